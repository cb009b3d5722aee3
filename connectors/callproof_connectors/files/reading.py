"""Finds the conversations and events in files and folders, whatever their format."""

import gzip
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import BinaryIO, cast

from callproof_formats.errors import InputError
from callproof_formats.json_values import BadValue, LimitError, Value, read_values
from callproof_formats.logs.format import LogFormat, Problem, Record, Span, Transcript
from callproof_formats.registry import LOGS, log_format_of
from callproof_formats.traces import Translator
from callproof_schemas import topics
from callproof_schemas.errors import UnreadableRecordError
from callproof_schemas.models import parse_event
from callproof_schemas.records import Event

MAX_UNKNOWN_RECORDS = 1000
STANDARD_INPUT = Path("-")

_OPENING_RECORDS = 200
_KNOWN = ", ".join(dict.fromkeys(["events", *[log.name for log in LOGS], "tempo"]))
_EVENTS = LogFormat(name="events", owns=lambda value: True, read=lambda records: iter(()))


@dataclass(frozen=True)
class LoggedEvent:
    event: Event
    source: str
    format: str = "events"


Entry = Transcript | LoggedEvent
OnProblem = Callable[[Problem], None]
"""Reading goes on when it returns."""


class NotALog(Problem):
    """A file in a folder, which is passed over."""


def files_in(paths: Iterable[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it was named."""
    for path in paths:
        if path != STANDARD_INPUT and path.is_dir():
            yield from ((each, False) for each in sorted(path.rglob("*")) if each.is_file())
        else:
            yield path, True


def read_files(
    paths: Iterable[Path],
    on_problem: OnProblem,
    watch: Callable[[BinaryIO], BinaryIO] = lambda file: file,
) -> Iterator[Entry]:
    """`watch` may wrap each file, to follow how much of it has been read."""
    for path, is_named in files_in(paths):
        if not is_named and path.parent.name == "subagents" and _session_of(path).is_file():
            continue
        try:
            with ExitStack() as files:
                own = (
                    [path, *sorted(path.with_suffix("").glob("subagents/*.jsonl"))]
                    if path.suffix
                    else [path]
                )
                records = (_records(each, files, watch, on_problem) for each in own)
                yield from _read(chain.from_iterable(records), path, is_named, on_problem)
        except InputError as error:
            on_problem(Problem(str(path), str(error)))
        except (OSError, EOFError, zlib.error) as error:
            on_problem(
                Problem(str(path), getattr(error, "strerror", None) or "it is not whole gzip")
            )


def _session_of(path: Path) -> Path:
    """A sub-agent's log lies in a folder named as its session's."""
    return path.parents[1].with_name(f"{path.parents[1].name}.jsonl")


def _records(
    path: Path, files: ExitStack, watch: Callable[[BinaryIO], BinaryIO], on_problem: OnProblem
) -> Iterator[Record]:
    file = (
        sys.stdin.buffer if path == STANDARD_INPUT else watch(files.enter_context(path.open("rb")))
    )
    if path.suffix == ".gz":
        file = cast(BinaryIO, files.enter_context(gzip.GzipFile(fileobj=file)))
    count = 0
    for count, found in enumerate(read_values(file), 1):
        if not isinstance(found, BadValue):
            yield Record(str(path), found)
        elif found.is_unfinished and count > 1:
            on_problem(Problem(f"{path}:{found.line}", "the last line is not finished yet", True))
        else:
            yield Record(str(path), Value(found.line, None), found.cause)


def _format_of(record: Record) -> LogFormat | None:
    value = record.found.value
    if isinstance(value, dict) and (value.get("type") in topics.INPUTS or "producer_id" in value):
        return _EVENTS
    return log_format_of(value)


def _as_transcript(record: Record) -> Record:
    """A list of messages inside a list is a conversation."""
    value = record.found.value
    if not isinstance(value, list):
        return record
    return record._replace(found=record.found._replace(value={"messages": value}))


def _read(
    records: Iterator[Record], path: Path, is_named: bool, on_problem: OnProblem
) -> Iterator[Entry]:
    records = map(_as_transcript, records)
    opening = []
    for record in islice(records, _OPENING_RECORDS):
        opening.append(record)
        if first := _format_of(record):
            break
    else:
        on_problem(_unrecognised(opening, path, is_named))
        return
    spans: list[Span] = []
    for log, run in groupby(chain(opening, records), _Sorter(first)):
        if log is None or log is _EVENTS:
            yield from _read_events(run, log is None, on_problem)
            continue
        for found in log.read(run):
            if isinstance(found, Problem):
                on_problem(found)
            elif isinstance(found, Span):
                spans.append(found)
            else:
                yield found
    if spans:
        yield from _read_spans(spans, on_problem)


def _unrecognised(opening: list[Record], path: Path, is_named: bool) -> Problem:
    if not is_named:
        return NotALog(str(path), "not a log", True)
    if not opening:
        return Problem(str(path), "the file is empty")
    if opening[0].fault and not any(each.value for each in opening):
        return Problem(opening[0].source(), f"{opening[0].fault}. Known formats: {_KNOWN}")
    return Problem(str(path), f"it is in no known format. Known formats: {_KNOWN}")


class _Sorter:
    """Says which format reads each record. A log that is one conversation takes the strays."""

    def __init__(self, first: LogFormat) -> None:
        self._current: LogFormat | None = first
        self._strays = 0

    def __call__(self, record: Record) -> LogFormat | None:
        current = self._current
        if current and current.is_session:
            return current
        log = _format_of(record)
        self._strays += log is None
        if self._strays > MAX_UNKNOWN_RECORDS:
            raise LimitError(f"over {MAX_UNKNOWN_RECORDS:,} of its records are in no known format")
        if log or not (current and current.gathers):
            self._current = log
        return self._current


def _read_events(run: Iterable[Record], unknown: bool, on_problem: OnProblem) -> Iterator[Entry]:
    for record in run:
        if unknown:
            cause = "expected a transcript with `messages`, a list of messages, or an event"
            on_problem(Problem(record.source(), record.fault or cause))
            continue
        try:
            yield LoggedEvent(parse_event(record.value), record.source())
        except UnreadableRecordError as error:
            on_problem(Problem(record.source(), str(error)))


def _read_spans(spans: list[Span], on_problem: OnProblem) -> Iterator[Entry]:
    translator = Translator()
    unread = [each.signal for each in spans if not each.step and not each.is_log]
    batch = translator.of_spans(unread, [each.step for each in spans if each.step], is_whole=True)
    logged = translator.of_logs([each.signal for each in spans if each.is_log])
    sources = {each.signal.trace_id: each for each in reversed(spans)}
    for signal in batch.unread:
        cause = "a span tells of a call in no known convention, so its trace is not accused"
        on_problem(Problem(sources[signal.trace_id].source, cause))
    if batch.rejected or not (batch.events or logged.events or batch.unread):
        cause = (
            "a span lacks its ids or its time"
            if batch.rejected
            else "no span is a model's or a tool's"
        )
        on_problem(Problem(spans[0].source, cause))
    for event in (*batch.events, *logged.events):
        span = sources[(event.get("labels") or {}).get("trace_id") or ""]
        yield LoggedEvent(event, span.source, span.format)
