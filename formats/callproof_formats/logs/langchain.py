"""LangChain's messages: as a graph's state has them, as `dumpd` writes them, or `{type, data}`."""

from callproof_formats.logs.building import Builder
from callproof_formats.logs.messages import MessageFormat
from callproof_formats.parts import (
    Call,
    Json,
    Result,
    mapping,
    mappings,
    result_content,
    speech,
    string,
)
from callproof_formats.providers import anthropic, chat

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "system": "system",
    "tool": "tool",
    "function": "tool",
}


def fields_of(value: Json) -> tuple[str, Json]:
    """Its role, which is empty for anything else, and its own fields."""
    kind, fields = string(value.get("type")), mapping(value.get("data")) or value
    if value.get("lc") == 1 and isinstance(path := value.get("id"), list) and path:
        kind, fields = string(path[-1]), mapping(value.get("kwargs"))
    role = _ROLES.get(kind.removesuffix("Chunk").removesuffix("Message").lower(), "")
    return role if "content" in fields and "role" not in value else "", fields


def read(value: Json, log: Builder) -> None:
    role, fields = fields_of(value)
    if role == "tool":
        content, is_error = result_content(fields.get("content")), fields.get("status") == "error"
        call_id, name = string(fields.get("tool_call_id")), string(fields.get("name"))
        log.add(Result(call_id, content, name, is_error or None))
    elif role == "assistant":
        model = mapping(fields.get("response_metadata")).get("model_name")
        log.respond([*speech(role, fields.get("content")), *_calls(fields)], model=model)
    else:
        log.add(*speech(role, fields.get("content")))


def _calls(fields: Json) -> list[Call]:
    """The provider's own form repeats them, and is all that older versions kept."""
    listed = [*mappings(fields.get("tool_calls")), *mappings(fields.get("invalid_tool_calls"))]
    own = [Call(string(c.get("id")), string(c.get("name")), c.get("args")) for c in listed]
    raw = chat.call_entries(mapping(fields.get("additional_kwargs")))
    blocks = [each for each in mappings(fields.get("content")) if each.get("type") == "tool_use"]
    return own or [*map(chat.read_call, raw)] or [*map(anthropic.read_call, blocks)]


FORMAT = MessageFormat(name="langchain", owns=lambda value: bool(fields_of(value)[0]), read=read)
