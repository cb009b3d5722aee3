"""OpenTelemetry's GenAI conventions: the current ones, and the log events of version 1.36."""

from collections import defaultdict
from collections.abc import Iterator

from callproof_formats.parts import (
    AssistantText,
    Call,
    Json,
    Part,
    Result,
    UserText,
    mapping,
    mappings,
    result_content,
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
_DETAILS_EVENT = "gen_ai.client.inference.operation.details"
_CHOICE_EVENT = "gen_ai.choice"
_ROLE_OF_EVENT = {f"gen_ai.{role}.message": role for role in ("user", "assistant", "tool")}


def read_span(span: Signal) -> Step | None:
    operation = span.text("gen_ai.operation.name")
    if operation in _MODEL_OPERATIONS:
        return _model_step(span)
    if operation == "execute_tool" or span.text("mcp.method.name") == "tools/call":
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
    # Several output messages are alternatives, of which an agent acts on the first.
    outputs = mappings(structured(get("gen_ai.output.messages")))[:1]
    reasons = get("gen_ai.response.finish_reasons") or [m.get("finish_reason") for m in outputs]
    definitions = mappings(structured(get("gen_ai.tool.definitions")))
    return ModelStep(
        signal=signal,
        history=[part for message in inputs for part in _parts(message)] if inputs else None,
        output=_parts(outputs[0] | {"role": "assistant"}) if _has_content(outputs) else None,
        tools=responses.read_tools([each.get("function", each) for each in definitions]),
        model=signal.text("gen_ai.response.model", "gen_ai.request.model"),
        finish_reason=string(reasons[0] if isinstance(reasons, list) and reasons else reasons),
    )


def _has_content(messages: list[Json]) -> bool:
    """With content off, Pydantic AI still lists the parts, but empty."""
    parts = [part for message in messages for part in mappings(message.get("parts"))]
    return bool(parts) and all("content" in part for part in parts if part.get("type") == "text")


def _parts(message: Json) -> list[Part]:
    entries = mappings(message.get("parts"))
    text = "\n".join(string(each.get("content")) for each in entries if each.get("type") == "text")
    actions = [part for each in entries if (part := _action(each))]
    if message.get("role") == "assistant":
        return [AssistantText(text), *actions] if text else [*actions]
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
    result = span.attributes.get("gen_ai.tool.call.result")
    return ToolStep(
        signal=span,
        tool=span.text("gen_ai.tool.name") or span.name.partition(" ")[2],
        call_id=span.text(*CALL_ID_ATTRIBUTES),
        arguments=span.attributes.get("gen_ai.tool.call.arguments"),
        result=None if result is None else text_or_empty(result),
        description=span.text("gen_ai.tool.description"),
    )


FORMAT = SpanFormat(name="genai", read_span=read_span, read_logs=read_logs)
