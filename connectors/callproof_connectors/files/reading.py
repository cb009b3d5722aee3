"""Finds the transcripts and events in files."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from callproof_formats.json_values import BadValue, InputError, read_values
from callproof_formats.logs.messages import (
    Transcript,
    is_message,
    is_transcript,
    read_transcript,
)
from callproof_schemas import Record, topics
from callproof_schemas.errors import UnreadableRecordError
from callproof_schemas.models import parse_event

OnProblem = Callable[[str], None]
"""Takes `file:line: cause`. Reading goes on when it returns."""


@dataclass(frozen=True)
class LoggedEvent:
    event: Record
    source: str


def read_files(
    paths: Iterable[Path],
    on_problem: OnProblem,
    watch: Callable[[BinaryIO], BinaryIO] = lambda file: file,
) -> Iterator[Transcript | LoggedEvent]:
    """`watch` may wrap each file, to follow how much of it has been read."""
    for path in paths:
        try:
            with path.open("rb") as file:
                for source, value in _entries(watch(file), path, on_problem):
                    try:
                        yield _read_entry(value, source)
                    except (InputError, UnreadableRecordError) as error:
                        on_problem(f"{source}: {error}")
        except OSError as error:
            on_problem(f"{path}: {error.strerror}")


def _entries(file: BinaryIO, path: Path, on_problem: OnProblem) -> Iterator[tuple[str, Any]]:
    """Opens arrays, and gathers messages that stand one to a line into one transcript."""
    loose: list[tuple[str, Any]] = []
    is_empty = True
    for found in read_values(file):
        is_empty = False
        source = f"{path}:{found.line}"
        if isinstance(found, BadValue):
            on_problem(f"{source}: {found.cause}")
        elif _is_bare_message(found.value):
            loose.append((source, found.value))
        elif not isinstance(found.value, list):
            yield source, found.value
        elif any(map(_is_bare_message, found.value)):
            yield source, {"messages": found.value}
        else:
            for index, entry in enumerate(found.value):
                bare = isinstance(entry, list)
                yield f"{source}[{index}]", {"messages": entry} if bare else entry
    if loose:
        yield loose[0][0], {"messages": [message for _, message in loose]}
    if is_empty:
        on_problem(f"{path}: the file is empty")


def _is_event(value: object) -> bool:
    return isinstance(value, dict) and ("event_id" in value or value.get("type") in topics.INPUTS)


def _is_bare_message(value: object) -> bool:
    return is_message(value) and not is_transcript(value) and not _is_event(value)


def _read_entry(value: Any, source: str) -> Transcript | LoggedEvent:
    if is_transcript(value):
        return read_transcript(value, source)
    if _is_event(value):
        return LoggedEvent(parse_event(value), source)
    raise InputError("expected a transcript with `messages`, a list of messages, or an event")
