"""What the engine keeps of each event: identifiers, digests and observations.

Facts are the stored state, and are encoded by position. Add fields only at the end, with a
default, and never to `Fact` or `CallFact`.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Literal, TypeVar

from msgspec import Struct

from callproof_schemas.records import BlindSpot, ErrorCategory, Labels, Outcome
from callproof_streams.engine.claims.model import Intent, Observation, Statement, Status

Position = tuple[int, int, str]
TurnKey = tuple[str, str, str]
Ending = Literal["succeeded", "accepted", "failed", "unknown"]


class Fact(Struct, array_like=True, eq=False, gc=False):
    event_id: str
    request_id: str
    agent: str
    occurred_at: int
    producer_id: str
    seq: int
    at_ms: int
    labels: Labels | None
    key_id: str | None
    """Digests and masks made under two keys cannot be compared."""

    def precedes(self, other: "Fact") -> bool:
        if self.producer_id == other.producer_id:
            return self.seq < other.seq
        return position_of(self) < position_of(other)


class CallFact(Fact):
    call_id: str
    tool: str


class Definition(Struct, array_like=True, frozen=True, gc=False):
    description: str | None
    read_only: bool | None
    destructive: bool | None
    idempotent: bool | None


class Arguments(Struct, array_like=True, gc=False):
    observed: Observation
    digest: str | None
    business_key: str | None


class Request(CallFact, tag=1):
    phase: str
    executor: str
    response_id: str | None
    item_id: str | None
    model: str | None
    arguments: Arguments | None
    syntax_valid: bool | None
    schema_valid: bool | None
    former_call_id: str | None = None
    note: str | None = None
    read_only_turn: bool = False
    no_handler: bool = False
    parent_call_id: str | None = None
    outside_turn: bool = False


class Start(CallFact, tag=2):
    execution_id: str
    arguments: Arguments | None
    idempotency_key: str | None
    refused: bool
    definition: Definition | None


class End(CallFact, tag=3):
    execution_id: str
    reported: Outcome
    """The outcome that the executor gave."""
    outcome: Ending
    """The outcome once the tool's error flag and its result have been read."""
    result: Observation
    digest: str | None
    operation_id: str | None
    inferred: bool
    tool_error: bool
    output_check: str | None
    category: ErrorCategory | None = None
    error_code: str | None = None
    retryable: bool | None = None


class Verification(CallFact, tag=4):
    execution_id: str | None
    outcome: str
    disagreement: str | None


class Delivery(CallFact, tag=5):
    """A result that the model was shown. It shares the envelope of its model output."""

    is_error: bool | None
    digest: str | None
    reads_as: Status | None


class Output(Fact, tag=6):
    model: str | None
    response_id: str | None
    finish: str | None
    turn_ended: bool
    intent: Intent | None
    offered: dict[str, Definition | None] | None
    deliveries: tuple[Delivery, ...] | None
    claims: tuple[tuple[Statement, str], ...]
    unreadable: str | None
    """Why its text could not be checked for claims."""
    written_calls: tuple[str, ...]
    """Names that its text uses the way a tool call would."""
    spoke: bool = False
    promise: tuple[Statement, str] | None = None
    given: Observation | None = None
    """None where it was not seen, or is what it was last time."""
    blind_spot: BlindSpot | None = None
    stopped: bool = False
    """A draft that the guard kept from the user."""


EventFact = Request | Start | End | Verification | Output
F = TypeVar("F", bound=Fact)

position_of: "attrgetter[Position]" = attrgetter("occurred_at", "seq", "event_id")
seq_of: "attrgetter[int]" = attrgetter("seq")
turn_of: "attrgetter[TurnKey]" = attrgetter("request_id", "producer_id", "agent")
"""A sub-agent or another process that shares the request has a turn of its own to end."""


_producer_of = attrgetter("producer_id")
_seq_first = attrgetter("seq", "occurred_at", "event_id")


def from_one_producer(facts: Iterable[Fact]) -> bool:
    return len(set(map(_producer_of, facts))) == 1


def in_order(facts: Sequence[F]) -> list[F]:
    """By `seq` where one producer made them all, since its clock may have stepped back."""
    return sorted(facts, key=_seq_first if from_one_producer(facts) else position_of)
