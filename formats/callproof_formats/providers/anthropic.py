"""Anthropic Messages."""

from callproof_formats.parts import (
    AssistantText,
    Call,
    Json,
    Part,
    Result,
    Tool,
    UserText,
    declared_tool,
    mapping,
    mappings,
    prose,
    result_content,
    speech,
    string,
)


def read_message(message: Json) -> list[Part]:
    role, content = message.get("role"), message.get("content")
    if isinstance(content, str):
        return speech(role, content)
    blocks = mappings(content)
    parts = [part for block in blocks for part in read_block(block)]
    if role == "assistant":
        return _join_text(parts)
    parts = [part for part in parts if not isinstance(part, AssistantText)]
    text = prose(blocks)
    if role == "user" and (text or not parts):
        parts.append(UserText(text))
    return parts


def read_block(block: Json) -> list[Part]:
    """Reads a block as the assistant's."""
    kind = string(block.get("type"))
    if kind == "text":
        return speech("assistant", string(block.get("text")))
    if kind.endswith("tool_use"):
        return [read_call(block)]
    if kind.endswith("tool_result"):
        return [_read_result(block)]
    if kind == "tool_addition":
        return [*read_tools([mapping(block.get("tool")).get("definition")])]
    return []


def read_call(block: Json) -> Call:
    is_client = block.get("type") == "tool_use"
    return Call(
        string(block.get("id")),
        string(block.get("name")),
        block.get("input"),
        executor="client" if is_client else "provider",
        built_in=not is_client or bool(block.get("toolset_name")),
        parent_call_id=string(mapping(block.get("caller")).get("tool_id")) or None,
    )


def read_tools(tools: object) -> list[Tool]:
    return [
        declared_tool(each, each.get("input_schema")) for each in mappings(tools) if "name" in each
    ]


def _read_result(block: Json) -> Result:
    is_client = block["type"] == "tool_result"
    content, status = block.get("content"), block.get("status")
    failed = bool(block.get("is_error")) or status == "failed"
    if not is_client:
        outcome = mapping(content)
        failed |= string(outcome.get("type")).endswith("_error") or bool(outcome.get("return_code"))
    return Result(
        string(block.get("tool_use_id")),
        result_content(content),
        is_error=failed,
        running=status == "running",
        executor="client" if is_client else "provider",
    )


def _join_text(parts: list[Part]) -> list[Part]:
    """Citations split one sentence over several blocks."""
    joined: list[Part] = []
    for part in parts:
        if isinstance(part, AssistantText) and joined and isinstance(joined[-1], AssistantText):
            joined[-1].text += part.text
        else:
            joined.append(part)
    return joined
