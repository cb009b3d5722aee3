"""Anthropic Messages."""

import re

from callproof_formats.parts import (
    AssistantText,
    Call,
    Given,
    Json,
    Part,
    Result,
    Tool,
    declared_tool,
    mapping,
    mappings,
    prose,
    result_content,
    speech,
    string,
)
from callproof_formats.providers.chat import call_entries
from callproof_formats.providers.format import (
    ProviderFormat,
    blocks_beyond_text,
    check_content,
)
from callproof_formats.providers.reader import Listener, Reader
from callproof_formats.providers.request import Request, read_all, request_of
from callproof_schemas.records import Finish

_FINISHES: dict[str, Finish] = {
    "pause_turn": "paused",
    "compaction": "paused",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "filtered",
    "schema_enforcement_failed": "error",
    "server_timeout": "error",
}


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
        parts += speech(role, blocks)
    elif role != "user":
        parts += speech(role, text)
    documents = (mapping(block.get("source")) for block in blocks)
    parts += (Given(string(each.get("data"))) for each in documents if each.get("type") == "text")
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


def unknown_blocks(message: Json) -> list[Json]:
    return [
        block
        for block in blocks_beyond_text(message)
        if not string(block.get("type")).endswith(("tool_use", "tool_result", "tool_addition"))
    ]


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


def read_request(body: Json) -> Request:
    previous = mapping(body.get("thread")).get("previous_message_id")
    # A thread may hold the tools, and a toolset that the client runs does not list its members.
    has_unseen_tools = (previous and "tools" not in body) or any(
        "_toolset_" in string(each.get("type")) for each in mappings(body.get("tools"))
    )
    return request_of(
        body,
        read_all(read_message, body.get("messages")),
        None if has_unseen_tools else read_tools(body.get("tools")),
        body.get("tool_choice"),
        previous,
    )


class AnthropicReader(Reader):
    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._stop_reason = ""

    def read_event(self, event: Json) -> None:
        kind, index = event.get("type"), event.get("index")
        delta = mapping(event.get("delta"))
        if kind == "content_block_delta":
            self.say(delta.get("text"))
            self.extend(index, delta.get("partial_json"))
        elif kind == "content_block_start":
            parts = read_block(mapping(event.get("content_block")))
            if parts and isinstance(parts[0], Call):
                self.open(index, parts[0])
            else:
                self.take(parts)
        elif kind == "content_block_stop":
            self.close(index)
        elif kind == "message_start":
            if self.response_id:  # A proxy started over in mid-stream.
                self.end("interrupted")
            self._read_message(mapping(event.get("message")))
        elif kind == "message_stop" or (kind == "message_delta" and delta.get("stop_reason")):
            self.end(
                _FINISHES.get(string(delta.get("stop_reason")) or self._stop_reason, "completed")
            )
        elif kind == "error":
            self.end("error")

    def read_body(self, body: Json) -> None:
        self._read_message(body)
        self.end(_FINISHES.get(self._stop_reason, "completed"))

    def _read_message(self, message: Json) -> None:
        self.is_over = False
        self.identify(message.get("id"), message.get("model"))
        self._stop_reason = string(message.get("stop_reason"))
        parts = [part for block in mappings(message.get("content")) for part in read_block(block)]
        # The API turns cut-off arguments into an object that looks whole.
        if _FINISHES.get(self._stop_reason) == "length" and parts and isinstance(parts[-1], Call):
            self.take(parts[:-1])
            self.open(object(), parts[-1])
        else:
            self.take(parts)


def _owns_message(message: Json) -> bool:
    if "role" not in message or message["role"] in ("tool", "function"):
        return False
    kinds = (string(block.get("type")) for block in mappings(message.get("content")))
    # Chat Completions has text blocks too.
    return any(kind == "text" or "tool_" in kind for kind in kinds) and not call_entries(message)


FORMAT = ProviderFormat(
    name="anthropic",
    path=re.compile(r"^/v1/messages$"),
    read_request=read_request,
    reader=AnthropicReader,
    read_message=read_message,
    read_tools=read_tools,
    owns_message=_owns_message,
    owns_tool=lambda declaration: "input_schema" in declaration,
    check=check_content,
    unknown_blocks=unknown_blocks,
)
