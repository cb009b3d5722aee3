"""The Vercel AI SDK's model messages, which its logs and its spans share."""

from callproof_formats.parts import (
    Call,
    Json,
    Part,
    Result,
    mapping,
    mappings,
    result_content,
    speech,
    string,
)


def read_call(block: Json) -> Call:
    hosted = bool(block.get("providerExecuted"))
    return Call(
        string(block.get("toolCallId")),
        string(block.get("toolName")),
        block.get("input", block.get("args")),
        "provider" if hosted else "client",
    )


def read_message(message: Json) -> list[Part]:
    role, content = message.get("role"), message.get("content")
    blocks = mappings(content)
    parts = speech(role, [each for each in blocks if each.get("type") != "reasoning"] or content)
    parts = (
        parts
        if not blocks or role == "user" or any(b.get("type") == "text" for b in blocks)
        else []
    )
    for block in blocks:
        output = mapping(block.get("output"))
        if block.get("type") == "tool-call":
            parts.append(read_call(block))
        elif block.get("type") == "tool-result" and output.get("type") != "execution-denied":
            value = output.get("value", block.get("output", block.get("result")))
            failed = string(output.get("type")).startswith("error") or block.get("isError") is True
            call = read_call(block)
            parts.append(Result(call.call_id, result_content(value), call.tool, failed))
    return parts
