"""Amazon Bedrock's Converse API, whose blocks are named by their one key."""

import re

from callproof_formats.given import INCOMPLETE
from callproof_formats.parts import (
    AssistantText,
    Call,
    Given,
    Json,
    Part,
    Result,
    Tool,
    UserText,
    declared_tool,
    mapping,
    mappings,
    prose,
    speech,
    string,
    text_or_empty,
)
from callproof_formats.providers.format import ProviderFormat, check_content
from callproof_formats.providers.reader import Reader
from callproof_formats.providers.request import Request, read_all, request_of
from callproof_schemas.records import Finish

_MEDIA = ("image", "document", "video", "audio")
_BLOCKS = {
    "text",
    "toolUse",
    "toolResult",
    "reasoningContent",
    "cachePoint",
    "guardContent",
    *_MEDIA,
}
_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("end_turn", "stop_sequence"), "completed"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("guardrail_intervened", "content_filtered"), "filtered"),
    "tool_use": "tool_calls",
}


def read_message(message: Json) -> list[Part]:
    blocks, role = mappings(message.get("content")), message.get("role")
    actions: list[Part] = [_call(block["toolUse"]) for block in blocks if "toolUse" in block]
    actions += [_result(mapping(block["toolResult"])) for block in blocks if "toolResult" in block]
    text = prose(blocks)
    if role != "user":
        return [*speech(role, text), *actions]
    unread = [Given(INCOMPLETE)] * any(kind in block for block in blocks for kind in _MEDIA)
    return [*actions, *[UserText(text)] * bool(text or not actions), *unread]


def _call(use: object) -> Call:
    fields = mapping(use)
    hosted = fields.get("type") == "server_tool_use"
    name, call_id = string(fields.get("name")), string(fields.get("toolUseId"))
    return Call(call_id, name, fields.get("input"), "provider" if hosted else "client")


def _result(result: Json) -> Result:
    blocks = mappings(result.get("content"))
    content = "\n".join([text_or_empty(each.get("text", each.get("json"))) for each in blocks])
    is_error = result["status"] == "error" if result.get("status") else None
    return Result(string(result.get("toolUseId")), content, is_error=is_error)


def read_tools(declarations: object) -> list[Tool]:
    specs = [mapping(each["toolSpec"]) for each in mappings(declarations) if "toolSpec" in each]
    return [declared_tool(spec, mapping(spec.get("inputSchema")).get("json")) for spec in specs]


def read_request(body: Json) -> Request:
    config = mapping(body.get("toolConfig"))
    choice = mapping(config.get("toolChoice"))
    return request_of(
        {**body, "model": body.get("modelId")},
        read_all(read_message, body.get("messages")),
        read_tools(config.get("tools")),
        choice.get("tool") or next(iter(choice), None),
    )


class ConverseReader(Reader):
    def read_event(self, event: Json) -> None:
        if start := mapping(event.get("contentBlockStart")):
            if use := mapping(start.get("start")).get("toolUse"):
                self.open(start.get("contentBlockIndex"), _call(use))
        elif change := mapping(event.get("contentBlockDelta")):
            delta = mapping(change.get("delta"))
            self.say(delta.get("text"))
            self.extend(change.get("contentBlockIndex"), mapping(delta.get("toolUse")).get("input"))
        elif stop := mapping(event.get("contentBlockStop")):
            self.close(stop.get("contentBlockIndex"))
        elif end := mapping(event.get("messageStop")):
            self.end(_FINISHES.get(string(end.get("stopReason")), "error"))

    def read_body(self, body: Json) -> None:
        parts = read_message(mapping(mapping(body.get("output")).get("message")))
        self.take([part for part in parts if isinstance(part, AssistantText | Call | Result)])
        self.end(_FINISHES.get(string(body.get("stopReason")), "error"))


def _owns_message(message: Json) -> bool:
    blocks = mappings(message.get("content"))
    is_typeless = bool(blocks) and all("type" not in block for block in blocks)
    return is_typeless and message.get("role") in ("user", "assistant", "system")


FORMAT = ProviderFormat(
    name="bedrock-converse",
    path=re.compile(r"/model/(?P<modelId>[^/]+)/converse(?:-stream)?$"),
    read_request=read_request,
    reader=ConverseReader,
    read_message=read_message,
    read_tools=read_tools,
    owns_message=_owns_message,
    owns_tool=lambda declaration: "toolSpec" in declaration or "cachePoint" in declaration,
    check=check_content,
    unknown_blocks=lambda m: [
        each for each in mappings(m.get("content")) if _BLOCKS.isdisjoint(each)
    ],
)
