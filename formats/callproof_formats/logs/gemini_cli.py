"""Gemini CLI's sessions: one object, or a header and a line for each message."""

import re
from collections.abc import Iterator

from callproof_formats.logs.building import Session
from callproof_formats.logs.format import Found, LogFormat, LogPart, NotRun, Record
from callproof_formats.parts import (
    Call,
    Json,
    Result,
    mapping,
    mappings,
    speech,
    string,
    text_or_empty,
)

_EXIT_CODE = re.compile(r"^Exit Code: [1-9]\d*$", re.MULTILINE)
_NOTICES = ("info", "error", "warning")


def owns(value: Json) -> bool:
    return "sessionId" in value and "projectHash" in value


class GeminiSession(Session):
    name = "gemini-cli"

    def __init__(self, first: Record) -> None:
        super().__init__(first)
        self._latest: dict[object, tuple[Json, Record]] = {}

    def starts_another(self, value: Json) -> bool:
        return owns(value) and value["sessionId"] != self.log.id

    def read(self, value: Json) -> None:
        """A message is written again each time it gains a result, so the last copy counts."""
        if owns(value):
            self.log.id = self.log.identity = string(value["sessionId"])
        for message in mappings(value.get("messages")) or [value] * ("type" in value):
            self._latest[string(message.get("id")) or id(message)] = message, self.log.record
        if not (owns(value) or "type" in value or any(key.startswith("$") for key in value)):
            self.log.unknown("a record", value)

    def finish(self) -> Iterator[Found]:
        self.log.index = -1
        for message, record in self._latest.values():
            self.log.at(message, message.get("timestamp"), record)
            self._read_message(message)
        return super().finish()

    def _read_message(self, message: Json) -> None:
        kind, entries = message.get("type"), mappings(message.get("toolCalls"))
        if kind == "user":
            self.log.add(*speech("user", message.get("content")))
        elif kind == "gemini":
            calls = [
                Call(string(c.get("id")), string(c.get("name")), c.get("args")) for c in entries
            ]
            said = speech("assistant", message.get("content"))
            self.log.respond([*said, *calls], model=message.get("model"))
            for entry in entries:
                self.log.add(*_outcome(entry), time=entry.get("timestamp"))
        elif kind not in _NOTICES:
            self.log.unknown("a message", message)


def _outcome(entry: Json) -> list[LogPart]:
    call_id, status = string(entry.get("id")), entry.get("status")
    if status not in ("success", "error"):
        return [NotRun(call_id, "denied")] if status == "cancelled" else []
    responses = [mapping(each.get("functionResponse")) for each in mappings(entry.get("result"))]
    body = mapping(responses[0].get("response")) if responses else {}
    text = text_or_empty(body.get("output", body.get("error", body or entry.get("resultDisplay"))))
    # A command that fails still has the status "success".
    failed = status == "error" or _EXIT_CODE.search(text) is not None
    return [Result(call_id, text.replace("\nOutput: ", "\nOutput:\n", 1), is_error=failed)]


FORMAT = LogFormat(name=GeminiSession.name, owns=owns, read=GeminiSession.read_all, is_session=True)
