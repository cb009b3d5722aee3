"""What the readers of logs share: building a transcript, and accounting for what is not read."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from callproof_formats.errors import InputError
from callproof_formats.json_values import LimitError
from callproof_formats.logs.format import Found, Gap, LogPart, Message, Problem, Record, Transcript
from callproof_formats.parts import AssistantText, Json, Result, Tool, string
from callproof_schemas.limits import MAX_NAME_CHARS, YEAR_2100_MICROS
from callproof_schemas.records import Finish

MAX_MESSAGES = 200_000
MAX_RECORDS = 1_000_000
MAX_UNREAD = 1_000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_KIND_KEYS = ("type", "kind", "part_kind", "role", "from", "action", "observation")
_PLAIN_NAME = re.compile(r"[A-Za-z$_][A-Za-z$_.:-]{0,39}\d{0,2}")
_WORD = re.compile(r"[A-Z]?[a-z]+")
_WORDS_OF_CALLS = {
    *("tool", "tools", "call", "calls", "function", "action", "command", "cmd", "observation"),
    *("exec", "execution", "invoke", "invocation", "args", "arguments", "parameters"),
    *("input", "output", "result", "results", "response"),
}


class Builder:
    """One conversation. What is added stands at the place and time of the latest `at`."""

    def __init__(self, format_name: str, first: Record) -> None:
        self.format = format_name
        self.id = ""
        self.agent = format_name
        self.tools: list[Tool] = []
        self.messages: list[Message] = []
        self.identity: object = first.found.value
        """Stays the same as a session's log grows."""
        self.hides_its_prompt = False
        self._first = self.record = first
        self._entry: object = None
        self.index = -1
        self._at_us: int | None = None
        self._response: Message | None = None
        self._problems: list[Problem] = []
        self._noted: set[str] = set()

    def at(self, entry: object, time: object = None, record: Record | None = None) -> None:
        """Moves on to the log's next entry, which lies in `record` or else in the same one."""
        self.record, self._entry, self._at_us = record or self.record, entry, micros(time)
        self.index += 1
        if self.index >= MAX_RECORDS or len(self.messages) > MAX_MESSAGES:
            raise LimitError(
                f"a conversation has more than {MAX_MESSAGES:,} messages or {MAX_RECORDS:,} records"
            )

    def add(self, *parts: LogPart, time: object = None, delegated_by: str | None = None) -> None:
        """What is not a response of the agent's."""
        if parts:
            message = self._add(parts)
            message.at_us, message.delegated_by = micros(time) or self._at_us, delegated_by

    def respond(
        self,
        parts: Sequence[LogPart],
        *,
        response_id: object = None,
        model: object = None,
        finish: Finish | None = None,
        in_pieces: bool = False,
    ) -> None:
        """With `in_pieces`, a response goes on until a result comes, or while its id is kept."""
        parts = [p for p in parts if not isinstance(p, AssistantText) or p.text.strip()]
        speaks = any(isinstance(part, AssistantText) for part in parts)
        name, response = string(response_id)[:MAX_NAME_CHARS], self._response
        if not (parts or finish):
            return
        is_last = bool(self.messages) and response is self.messages[-1]
        continues = in_pieces and (is_last or (name and not speaks))
        if continues and response and response.response_id == name:
            response.parts += parts
            response.finish = finish or response.finish
            if speaks:
                response.source = self.record.source(self._entry)
            return
        self._response = response = self._add(parts)
        response.response_id, response.model, response.finish = name, string(model), finish

    def end_response(self) -> None:
        self._response = None

    def unknown(self, what: str, value: object) -> None:
        """For a record, message or block of a kind that its reader does not know."""
        cause = f"{what} {_kind_of(value)}is not read"
        if may_hold_call(value):
            self.unread(cause)
        elif cause not in self._noted and len(self._noted) < MAX_UNREAD:
            self._noted.add(cause)
            self._problems.append(Problem(self.record.source(self._entry), cause, True))

    def unread(self, cause: str) -> None:
        """For what could hold a call."""
        source = self.record.source(self._entry)
        if len(self._problems) >= 2 * MAX_UNREAD:
            raise LimitError(f"over {MAX_UNREAD:,} of a conversation's records are not read")
        self._problems.append(Problem(source, f"{cause}, so nothing after it is accused"))
        self.add(Gap("unread_record"))

    def finish(self, *, is_interactive: bool = False) -> Iterator[Found]:
        yield from self._problems
        if not any(not isinstance(part, Gap) for each in self.messages for part in each.parts):
            return
        content = json.dumps(self.identity, sort_keys=True)
        fingerprint = hashlib.sha256(content.encode()).hexdigest()[:32]
        yield Transcript(
            id=self.id or f"transcript-{fingerprint[:12]}",
            fingerprint=fingerprint,
            source=self._first.source(),
            format=self.format,
            agent=self.agent,
            tools=self.tools,
            messages=self.messages,
            hides_its_prompt=self.hides_its_prompt or is_interactive,
            is_interactive=is_interactive,
        )

    def _add(self, parts: Iterable[LogPart]) -> Message:
        source = self.record.source(self._entry)
        message = Message(
            parts=[*parts], index=max(self.index, 0), source=source, at_us=self._at_us
        )
        self.messages.append(message)
        return message


class Session:
    """Reads one conversation from a log that has a record for each thing that happened."""

    name: str
    is_interactive = True

    def __init__(self, first: Record) -> None:
        self.log = Builder(self.name, first)

    def starts_another(self, value: Json) -> bool:
        """Logs may be joined into one file."""
        return False

    def read(self, value: Json) -> None:
        raise NotImplementedError

    def finish(self) -> Iterator[Found]:
        return self.log.finish(is_interactive=self.is_interactive)

    @classmethod
    def read_all(cls, records: Iterator[Record]) -> Iterator[Found]:
        session = None
        for record in records:
            value = record.value
            if session and session.starts_another(value):
                yield from session.finish()
                session = None
            session = session or cls(record)
            session.log.at(value, value.get("timestamp"), record)
            if record.fault or not isinstance(record.found.value, dict):
                session.log.unread(record.fault or "expected an object")
            else:
                session.read(value)
        if session:
            yield from session.finish()


def one_by_one(
    read: Callable[[Record], Iterable[Found]],
) -> Callable[[Iterator[Record]], Iterator[Found]]:
    """For a format whose every record stands alone. `read` may raise `InputError`."""

    def read_all(records: Iterator[Record]) -> Iterator[Found]:
        for record in records:
            try:
                yield from read(record)
            except InputError as error:
                yield Problem(record.source(), str(error))

    return read_all


def command_result(call_id: str, output: str, exit_code: object) -> Result:
    """One form for every harness's shell. Without an exit code, the command still runs."""
    if not isinstance(exit_code, int):
        return Result(call_id, output, running=True)
    text = f"Exit code {exit_code}\n{output}" if exit_code else output
    return Result(call_id, text, is_error=bool(exit_code))


def micros(time: object) -> int | None:
    """From ISO 8601, where no offset means UTC, or from seconds to nanoseconds since 1970."""
    if isinstance(time, str) and time.isdecimal() and len(time) < 25:
        time = int(time)
    if isinstance(time, str):
        try:
            moment = datetime.fromisoformat(time)
        except ValueError:
            return None
        time = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    elif isinstance(time, int | float) and 0 < time < 1000 * YEAR_2100_MICROS:
        # Only one unit puts a number between 1973 and 2100.
        scaled = (time * 1_000_000, time * 1000, time, time // 1000)
        time = int(next(each for each in scaled if each < YEAR_2100_MICROS))
    # Events that follow take the next microseconds.
    return time if isinstance(time, int) and 0 < time < YEAR_2100_MICROS - 10**9 else None


def may_hold_call(value: object) -> bool:
    """By the words in its keys and its kinds. In doubt it may."""
    if isinstance(value, list):
        return any(map(may_hold_call, value))
    if not isinstance(value, dict):
        return False
    filled = {key: each for key, each in value.items() if isinstance(each, str | dict | list)}
    names = [key for key, each in filled.items() if each]
    names += [string(value.get(key))[:100] for key in _KIND_KEYS]
    return (
        any(word.lower() in _WORDS_OF_CALLS for word in _WORD.findall(" ".join(names)))
        or ("name" in value and any(isinstance(each, dict) for each in filled.values()))
        or any(map(may_hold_call, filled.values()))
    )


def _kind_of(value: object) -> str:
    """Quotes only what looks like a name: the content has not been masked."""
    fields = value if isinstance(value, dict) else {}
    names = (*(string(fields.get(key)) for key in _KIND_KEYS), *fields)
    name = next(filter(None, names), "")
    return f"of the kind `{name}` " if _PLAIN_NAME.fullmatch(name) else "of an unknown kind "
