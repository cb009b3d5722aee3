"""A framework's messages inside a tracing product's record, in whichever form it wrote them."""

from dataclasses import replace

from callproof_formats.logs import langchain
from callproof_formats.logs.building import Builder
from callproof_formats.logs.format import Gap, Record
from callproof_formats.logs.messages import MessageReader
from callproof_formats.parts import (
    AssistantText,
    Json,
    Part,
    mapping,
    mappings,
    result_content,
    string,
    text_or_empty,
)
from callproof_formats.providers import vercel
from callproof_formats.spans.steps import ModelStep, Signal, ToolStep, structured

_WRAPPERS = (
    "messages",
    "generations",
    "choices",
    "candidates",
    "contents",
    "message",
    "output",
    "input",
)


def decoded(value: object) -> object:
    """It may be JSON in a string, even twice over."""
    for _ in range(2):
        value = value if (inner := structured(value)) is None else inner
    return value


def _messages(value: object, reader: MessageReader) -> list[Json]:
    value = decoded(value)
    if isinstance(value, list):
        return [message for each in value for message in _messages(each, reader)]
    fields = mapping(value)
    if reader.is_message(fields):
        return [fields]
    if "toolCallId" in fields:
        return [{"role": "assistant", "content": [{"type": "tool-call", **fields}]}]
    inner = next((fields[key] for key in (*_WRAPPERS, "content") if fields.get(key)), None)
    return _messages(inner, reader) if isinstance(inner, dict | list) else []


def _parts(value: object, reader: MessageReader, record: Record) -> list[Part] | None:
    """None where it holds something that cannot be read."""
    log = Builder("", record)
    for message in _messages(value, reader):
        # Langfuse lists the tools offered among the messages.
        if "function" not in mapping(message.get("content")):
            reader.read(message, log)
    parts = [part for message in log.messages for part in message.parts]
    if not parts or any(isinstance(part, Gap) for part in parts):
        return None
    return [part for part in parts if isinstance(part, Part)]


def model_step(
    signal: Signal, given: object, answer: object, reader: MessageReader, record: Record
) -> ModelStep:
    output = _parts(answer, reader, record)
    if output is None and isinstance(text := decoded(answer), str):
        output = [AssistantText(text)]
    elif output is None and "toolCalls" in (fields := mapping(decoded(answer))):
        calls = map(vercel.read_call, mappings(decoded(fields["toolCalls"])))
        output = [AssistantText(string(fields.get("text") or fields.get("content"))), *calls]
    model = signal.text("gen_ai.request.model")
    return ModelStep(
        signal=signal, history=_parts(given, reader, record), output=output, model=model
    )


def tool_step(signal: Signal, tool: str, call_id: str, given: object, answer: object) -> ToolStep:
    result = decoded(answer)
    step = ToolStep(
        signal=signal,
        tool=tool,
        call_id=call_id,
        arguments=decoded(given),
        result=None if answer is None else text_or_empty(result),
    )
    role, message = langchain.fields_of(mapping(result))
    if role != "tool":
        return step
    return replace(
        step,
        call_id=call_id or string(message.get("tool_call_id")),
        result=text_or_empty(result_content(message.get("content"))),
        is_error=message.get("status") == "error",
    )
