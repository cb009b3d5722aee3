"""What a log format's file gives the registry, and what it reads a log into."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from callproof_formats.json_values import Value
from callproof_formats.parts import Json, Part, Tool, mapping
from callproof_formats.spans.steps import Signal, Step
from callproof_schemas.records import BlindSpot, Finish


class Record(NamedTuple):
    """One of a file's JSON values."""

    file: str
    found: Value
    fault: str = ""
    """Why it could not be parsed."""

    @property
    def value(self) -> Json:
        return mapping(self.found.value)

    def source(self, entry: object = None) -> str:
        """`file:line` of the record, or of an object inside it."""
        line, _, position, lines = self.found
        in_array = "" if position is None or lines else f"[{position}]"
        return f"{self.file}:{lines.get(id(entry), line)}{in_array}"


class Problem(NamedTuple):
    """Something that was not read."""

    source: str
    cause: str
    is_harmless: bool = False
    """It cannot hold a call."""


@dataclass(slots=True)
class NotRun:
    """A call that its harness refused or dropped."""

    call_id: str
    phase: Literal["denied", "skipped", "cancelled"]
    note: str | None = None


@dataclass(slots=True)
class TurnEnd:
    stopped_by_user: bool = False


@dataclass(slots=True)
class Gap:
    """Calls or results may be missing here."""

    kind: BlindSpot


LogPart = Part | NotRun | TurnEnd | Gap


@dataclass(slots=True, kw_only=True)
class Message:
    parts: list[LogPart]
    index: int
    """Its position in the log."""
    source: str
    at_us: int | None = None
    response_id: str = ""
    model: str = ""
    finish: Finish | None = None
    """Only where the response did not end in order."""
    is_item: bool = False
    """Responses gives each of a response's parallel calls an entry of its own."""
    delegated_by: str | None = None
    """For a sub-agent's calls and results: the call that started it, empty if that is unknown."""


@dataclass(frozen=True, kw_only=True)
class Transcript:
    id: str
    fingerprint: str
    """Tells logs with one id apart, whatever their key order and spacing."""
    source: str
    format: str
    agent: str = "transcript"
    tools: list[Tool] = field(default_factory=list)
    """Empty where they are not known."""
    messages: list[Message]
    hides_its_prompt: bool = False
    """The model was given more than the log shows."""
    is_interactive: bool = False
    """The user can stop the agent at any moment, which may leave a call without a result."""


class Span(NamedTuple):
    signal: Signal
    source: str
    format: str
    step: Step | None = None
    """Where its format has read it already."""
    is_log: bool = False


Found = Transcript | Span | Problem


@dataclass(frozen=True, kw_only=True)
class LogFormat:
    name: str
    owns: Callable[[Json], bool]
    """Whether one of a file's JSON values shows that it is in this format."""
    read: Callable[[Iterator[Record]], Iterator[Found]]
    """Takes a run of its records. May raise `LimitError`."""
    gathers: bool = False
    """Its records make up a conversation, so it also gets those that no format owns."""
    is_session: bool = False
    """It gathers every record, until another session's log begins."""
