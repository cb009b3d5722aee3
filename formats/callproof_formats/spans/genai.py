"""OpenTelemetry's GenAI conventions: the current ones, and the log events of version 1.36."""

from collections import defaultdict
from collections.abc import Iterator

from callproof_formats.parts import (
    Call,
    Json,
    Part,
    Result,
    UserText,
    mapping,
    mappings,
    result_content,
    speech,
    string,
    text_or_empty,
)
from callproof_formats.providers import chat, responses
from callproof_formats.spans.steps import (
    CALL_ID_ATTRIBUTES,
    ModelStep,
    Signal,
    SpanFormat,
    Step,
    ToolStep,
    structured,
    without_arguments,
)

_MODEL_OPERATIONS = ("chat", "generate_content", "text_completion")
_ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "tool_arguments")
_RESULTS = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "tool_response")
_DETAILS_EVENT = "gen_ai.client.inference.operation.details"
_CHOICE_EVENT = "gen_ai.choice"
_ROLE_OF_EVENT = {f"gen_ai.{role}.message": role for role in ("user", "assistant", "tool")}


def read_span(span: Signal) -> Step | None:
    operation = span.text("gen_ai.operation.name")
    if operation in _MODEL_OPERATIONS or (
        operation.endswith("completion") and "gen_ai.input.messages" in span.attributes
    ):
        return _model_step(span)
    # ADK adds one more span for all the calls of a response.
    is_tool = operation == "execute_tool" and span.text("gen_ai.tool.name") != "(merged tools)"
    if is_tool or span.text("mcp.method.name") == "tools/call":
        return _tool_step(span)
    return None


def read_logs(logs: list[Signal]) -> Iterator[ModelStep]:
    # Version 1.36 logs each input message before the call and the choice after it, often in
    # another batch. They stay two steps, so that the events do not depend on the batching.
    inputs: dict[tuple[str, str], list[Signal]] = defaultdict(list)
    for log in logs:
        if log.name == _DETAILS_EVENT:
            if log.text("gen_ai.operation.name") in ("", *_MODEL_OPERATIONS):
                yield _model_step(log)
        elif log.name == _CHOICE_EVENT and not mapping(structured(log.body)).get("index"):
            yield _choice_step(log)
        elif log.name in _ROLE_OF_EVENT:
            inputs[log.trace_id, log.span_id].append(log)
    for messages in inputs.values():
        history = [
            part
            for log in messages
            for part in _logged_parts(_ROLE_OF_EVENT[log.name], mapping(structured(log.body)))
        ]
        yield ModelStep(signal=messages[-1], history=history, output=[], responded=False)


def _model_step(signal: Signal) -> ModelStep:
    get = signal.attributes.get
    inputs = mappings(structured(get("gen_ai.input.messages")))
    if instructions := structured(get("gen_ai.system_instructions")):
        inputs = inputs and [{"role": "system", "parts": instructions}, *inputs]
    # Several output messages are alternatives, of which an agent acts on the first.
    outputs = mappings(structured(get("gen_ai.output.messages")))[:1]
    reasons = get("gen_ai.response.finish_reasons") or [m.get("finish_reason") for m in outputs]
    definitions = mappings(structured(get("gen_ai.tool.definitions")))
    return ModelStep(
        signal=signal,
        history=[part for message in inputs for part in read_message(message)] if inputs else None,
        output=read_message(outputs[0] | {"role": "assistant"}) if _has_content(outputs) else None,
        tools=responses.read_tools([each.get("function", each) for each in definitions]),
        model=signal.text("gen_ai.response.model", "gen_ai.request.model"),
        finish_reason=string(reasons[0] if isinstance(reasons, list) and reasons else reasons),
    )


def _has_content(messages: list[Json]) -> bool:
    """With content off, Pydantic AI still lists the parts, but empty."""
    parts = [part for message in messages for part in mappings(message.get("parts"))]
    has_calls = any(message.get("tool_calls") for message in messages)
    return (bool(parts) or has_calls) and all(
        "content" in part for part in parts if part.get("type") == "text"
    )


def owns_message(message: Json) -> bool:
    return "role" in message and any("type" in part for part in mappings(message.get("parts")))


def read_message(message: Json) -> list[Part]:
    entries = mappings(message.get("parts"))
    text = "\n".join(string(each.get("content")) for each in entries if each.get("type") == "text")
    actions = [part for each in entries if (part := _action(each))]
    # LiteLLM keeps Chat Completions' own fields beside the parts.
    if message.get("role") == "tool" and not actions:
        return [Result(string(message.get("tool_call_id")), text, string(message.get("name")))]
    actions = actions or [*map(chat.read_call, chat.call_entries(message))]
    if message.get("role") != "user":
        return [*speech(message.get("role"), text), *actions]
    is_user = message.get("role") == "user" and (text or not actions)
    return [*actions, UserText(text)] if is_user else [*actions]


def _action(part: Json) -> Call | Result | None:
    kind, call_id, tool = string(part.get("type")), string(part.get("id")), string(part.get("name"))
    hosted = kind.startswith("server_") or bool(part.get("builtin"))
    if kind in ("tool_call", "server_tool_call"):
        key = "arguments" if kind == "tool_call" else kind
        call = Call(call_id, tool, part.get(key), "provider" if hosted else "client")
        return call if key in part else without_arguments(call)
    if kind in ("tool_call_response", "server_tool_call_response"):
        content = result_content(part.get("response", part.get("result", part.get(kind))))
        return Result(call_id, content, tool, executor="provider" if hosted else "client")
    return None


def _choice_step(log: Signal) -> ModelStep:
    body = mapping(structured(log.body))
    message = {"tool_calls": body.get("tool_calls")} | mapping(body.get("message"))
    return ModelStep(
        signal=log,
        history=None,
        output=_logged_parts("assistant", message) or None,
        finish_reason=string(body.get("finish_reason")),
    )


def _logged_parts(role: str, body: Json) -> list[Part]:
    """The body is a Chat Completions message, less its content where capture is off."""
    if role == "tool":
        return [Result(string(body.get("id")), result_content(body.get("content")))]
    parts = chat.read_message({"role": role, "content": body.get("content")})
    for entry in chat.call_entries(body):
        call = chat.read_call(entry)
        captured = "arguments" in mapping(entry.get("function"))
        parts.append(call if captured else without_arguments(call))
    return parts


def _tool_step(span: Signal) -> ToolStep:
    get = span.attributes.get
    result = next((get(name) for name in _RESULTS if get(name) is not None), None)
    arguments = next((get(name) for name in _ARGUMENTS if get(name) is not None), None)
    return ToolStep(
        signal=span,
        tool=span.text("gen_ai.tool.name") or span.name.partition(" ")[2],
        call_id=span.text(*CALL_ID_ATTRIBUTES),
        arguments=arguments,
        result=None if result is None else text_or_empty(result),
        description=span.text("gen_ai.tool.description"),
    )


FORMAT = SpanFormat(name="genai", read_span=read_span, read_logs=read_logs)
