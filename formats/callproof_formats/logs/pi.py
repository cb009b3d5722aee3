"""The sessions of the pi coding agent."""

from callproof_formats.logs.building import Session
from callproof_formats.logs.format import Gap, LogFormat, LogPart, NotRun, TurnEnd
from callproof_formats.parts import (
    Call,
    Given,
    Json,
    Result,
    mapping,
    mappings,
    prose,
    speech,
    string,
    text_or_empty,
)

_BOOKKEEPING = ("model_change", "thinking_level_change", "label", "session_info", "custom")
_CONTEXT_ROLES = ("bashExecution", "custom", "hookMessage", "branchSummary", "compactionSummary")


def owns(value: Json) -> bool:
    return value.get("type") == "session" and "cwd" in value and "id" in value


class PiSession(Session):
    name = "pi"

    def starts_another(self, value: Json) -> bool:
        return owns(value)

    def read(self, value: Json) -> None:
        kind = value.get("type")
        if kind == "session":
            self.log.id = string(value.get("id"))
        elif kind == "message":
            self._read_message(mapping(value.get("message")))
        elif kind in ("compaction", "branch_summary", "custom_message"):
            self.log.add(
                Gap("compacted"), Given(prose(value.get("summary") or value.get("content")))
            )
        elif kind not in _BOOKKEEPING:
            self.log.unknown("a record", value)

    def _read_message(self, message: Json) -> None:
        role, content = message.get("role"), message.get("content")
        if role == "user":
            self.log.add(*speech(role, content))
        elif role == "assistant":
            self._read_response(message)
        elif role == "toolResult":
            call_id, tool = string(message.get("toolCallId")), string(message.get("toolName"))
            self.log.add(Result(call_id, prose(content), tool, message.get("isError") is True))
        elif role in _CONTEXT_ROLES:
            self.log.add(Given(prose(content) or text_or_empty(message.get("output"))))
        else:
            self.log.unknown("a message", message)

    def _read_response(self, message: Json) -> None:
        blocks, reason = mappings(message.get("content")), message.get("stopReason")
        calls = [
            Call(string(each.get("id")), string(each.get("name")), each.get("arguments"))
            for each in blocks
            if each.get("type") == "toolCall"
        ]
        for block in blocks:
            if block.get("type") not in ("toolCall", "text", "thinking", "image"):
                self.log.unknown("a block", block)
        stopped = reason in ("aborted", "error")
        self.log.respond(
            [*speech("assistant", blocks), *calls],
            model=message.get("model"),
            finish="cancelled" if reason == "aborted" else "error" if stopped else None,
        )
        if stopped:
            dropped: list[LogPart] = [NotRun(call.call_id, "cancelled") for call in calls]
            self.log.add(*dropped, *[TurnEnd(stopped_by_user=True)] * (reason == "aborted"))


FORMAT = LogFormat(name=PiSession.name, owns=owns, read=PiSession.read_all, is_session=True)
