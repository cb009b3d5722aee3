"""OpenAI Chat Completions, and the servers that copy it."""

import re
from collections.abc import Hashable

from callproof_formats.parts import (
    Call,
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
    text_or_empty,
)
from callproof_formats.providers.format import (
    ProviderFormat,
    blocks_beyond_text,
    check_content,
)
from callproof_formats.providers.reader import Reader, Slot, is_json
from callproof_formats.providers.request import Request, read_all, request_of
from callproof_schemas.records import Finish

_FINISHES: dict[str, Finish] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "filtered",
    "error": "error",
}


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


def read_request(body: Json) -> Request:
    return request_of(
        body,
        read_all(read_message, body.get("messages")),
        read_tools(body.get("tools") or body.get("functions")),
        body.get("tool_choice") or body.get("function_call"),
    )


class ChatReader(Reader):
    """Of several choices, the first is read: an agent acts on only one."""

    def read_event(self, event: Json) -> None:
        self.identify(event.get("id"), event.get("model"))
        if event.get("error"):
            self.end("error")
            return
        choice = _first_choice(event)
        delta = mapping(choice.get("delta"))
        self.say(prose(delta.get("content") or delta.get("refusal")))
        self.say(mapping(delta.get("audio")).get("transcript"))
        for entry in call_entries(delta):
            self._read_fragment(entry)
        if reason := string(choice.get("finish_reason")):
            self.end(_FINISHES.get(reason, "completed"))

    def read_body(self, body: Json) -> None:
        self.identify(body.get("id"), body.get("model"))
        choice = _first_choice(body)
        self.take(read_message({**mapping(choice.get("message")), "role": "assistant"}))
        reason = "error" if body.get("error") else string(choice.get("finish_reason"))
        self.end(_FINISHES.get(reason, "completed"))

    def end(self, finish: Finish) -> None:
        # No event says that a call's arguments are complete.
        for key, slot in self.slots.items():
            if finish == "completed" or _is_whole(slot):
                self.close(key)
        super().end(finish)

    def _read_fragment(self, entry: Json) -> None:
        call = read_call(entry)
        key: Hashable = entry.get("index")
        latest = next(reversed(self.slots), None)
        if key is None:
            key = latest
        slot = self.slots.get(key)
        if slot is None or _starts_another(slot, call.call_id, call.tool):
            if latest in self.slots and _is_whole(self.slots[latest]):
                self.close(latest)
            slot = self.open(key, call)
        slot.call.tool = slot.call.tool or call.tool
        slot.call.call_id = slot.call.call_id or call.call_id
        self.extend(key, text_or_empty(call.written))


def _first_choice(body: Json) -> Json:
    return next((each for each in mappings(body.get("choices")) if not each.get("index")), {})


def _is_whole(slot: Slot) -> bool:
    return is_json("".join(slot.fragments))


def _starts_another(slot: Slot, call_id: str, tool: str) -> bool:
    """Some servers give parallel calls one index, or none. Others repeat id or name throughout."""
    if not tool or not slot.call.tool:
        return False
    if call_id and slot.call.call_id:
        return call_id != slot.call.call_id or (tool != slot.call.tool and _is_whole(slot))
    return tool != slot.call.tool or _is_whole(slot)


FORMAT = ProviderFormat(
    name="chat",
    path=re.compile(r"^/chat/completions$"),
    read_request=read_request,
    reader=ChatReader,
    read_message=read_message,
    read_tools=read_tools,
    owns_message=lambda message: "role" in message,
    owns_tool=lambda declaration: "name" not in declaration,
    check=check_content,
    unknown_blocks=blocks_beyond_text,
)
