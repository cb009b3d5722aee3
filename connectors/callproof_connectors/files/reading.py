"""Finds the transcripts and events in files."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from callproof_formats.errors import InputError
from callproof_formats.json_values import BadValue, read_values
from callproof_formats.logs.format import LogFormat, Transcript
from callproof_formats.registry import log_format_of
from callproof_schemas import topics
from callproof_schemas.errors import UnreadableRecordError
from callproof_schemas.models import parse_event
from callproof_schemas.records import Event

OnProblem = Callable[[str], None]
"""Takes `file:line: cause`. Reading goes on when it returns."""


@dataclass(frozen=True)
class LoggedEvent:
    event: Event
    source: str


class _Entry(NamedTuple):
    source: str
    log: LogFormat | None
    values: list[Any]


def read_files(
    paths: Iterable[Path],
    on_problem: OnProblem,
    watch: Callable[[BinaryIO], BinaryIO] = lambda file: file,
) -> Iterator[Transcript | LoggedEvent]:
    """`watch` may wrap each file, to follow how much of it has been read."""
    for path in paths:
        try:
            with path.open("rb") as file:
                for entry in _entries(watch(file), path, on_problem):
                    try:
                        yield _read_entry(entry)
                    except (InputError, UnreadableRecordError) as error:
                        on_problem(f"{entry.source}: {error}")
        except OSError as error:
            on_problem(f"{path}: {error.strerror}")


def _entries(file: BinaryIO, path: Path, on_problem: OnProblem) -> Iterator[_Entry]:
    """Opens arrays, and gathers the lines of a log that is one conversation."""
    gathered: dict[LogFormat, _Entry] = {}
    is_empty = True
    for found in read_values(file):
        is_empty = False
        source = f"{path}:{found.line}"
        if isinstance(found, BadValue):
            on_problem(f"{source}: {found.cause}")
        elif log := _gathering([found.value]):
            gathered.setdefault(log, _Entry(source, log, [])).values.append(found.value)
        elif not isinstance(found.value, list):
            yield _entry(source, found.value)
        elif log := _gathering(found.value):
            yield _Entry(source, log, found.value)
        else:
            for index, value in enumerate(found.value):
                bare = isinstance(value, list)
                yield _entry(f"{source}[{index}]", {"messages": value} if bare else value)
    yield from gathered.values()
    if is_empty:
        on_problem(f"{path}: the file is empty")


def _gathering(values: list[Any]) -> LogFormat | None:
    logs = (log_format_of(value) for value in values if not _is_event(value))
    return next((log for log in logs if log and log.gathers), None)


def _entry(source: str, value: object) -> _Entry:
    log = log_format_of(value)
    # An event has a `type`, as a line of many logs has.
    return _Entry(source, None if log and log.gathers else log, [value])


def _is_event(value: object) -> bool:
    return isinstance(value, dict) and ("event_id" in value or value.get("type") in topics.INPUTS)


def _read_entry(entry: _Entry) -> Transcript | LoggedEvent:
    if entry.log:
        return entry.log.read(entry.values, entry.source)
    if _is_event(entry.values[0]):
        return LoggedEvent(parse_event(entry.values[0]), entry.source)
    raise InputError("expected a transcript with `messages`, a list of messages, or an event")
