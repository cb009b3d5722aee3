"""OpenAI Chat Completions, and the servers that copy it."""

from callproof_formats.parts import (
    Call,
    Json,
    Part,
    Result,
    Tool,
    declared_tool,
    mapping,
    mappings,
    result_content,
    speech,
    string,
)


def read_message(message: Json) -> list[Part]:
    role = message.get("role")
    if role in ("tool", "function"):
        call_id = string(message.get("tool_call_id"))
        return [
            Result(call_id, result_content(message.get("content")), string(message.get("name")))
        ]
    spoken = mapping(message.get("audio")).get("transcript")
    parts = speech(role, message.get("content") or message.get("refusal") or spoken)
    if role == "assistant":
        parts += map(read_call, call_entries(message))
    return parts


def call_entries(message: Json) -> list[Json]:
    """The `tool_calls` of a message or delta, counting the older `function_call` as one."""
    entries = mappings(message.get("tool_calls"))
    function = mapping(message.get("function_call"))
    # Some servers send every optional object, filled with empty strings.
    if not entries and any(function.values()):
        return [{"function": function}]
    return entries


def read_call(entry: Json) -> Call:
    call_id = string(entry.get("id"))
    custom = mapping(entry.get("custom"))
    if any(custom.values()):
        return Call(
            call_id, string(custom.get("name")), string(custom.get("input")), free_text=True
        )
    function = mapping(entry.get("function"))
    return Call(call_id, string(function.get("name")), function.get("arguments"))


def read_tools(tools: object) -> list[Tool]:
    """Also reads the older `functions`, whose entries have no wrapper."""
    declarations = (
        mapping(entry.get("function") or entry.get("custom") or entry) for entry in mappings(tools)
    )
    return [declared_tool(each, each.get("parameters")) for each in declarations if "name" in each]
