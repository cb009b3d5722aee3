"""All that a process remembers, as plain data. `lock` guards it."""

import threading
from collections import OrderedDict, deque
from dataclasses import dataclass, field
from typing import Any, Protocol

from cachetools import FIFOCache

from callproof._core.config import Config
from callproof._core.raw import RawEvent
from callproof_formats.envelope import Envelope
from callproof_formats.masking.content import Content
from callproof_schemas.records import BlindSpot, Executor, Labels, Outcome, Phase, ShownResult

CLOSING_PHASES = frozenset({"denied", "skipped", "cancelled"})
_MAX_LINKS = 32_768
_MAX_FORGOTTEN = 65_536

lock = threading.RLock()
"""Never held while the agent's own code runs."""


class Sink(Protocol):
    @property
    def dropped(self) -> int: ...

    def put(self, raw: RawEvent, size: int, ledger: "Ledger") -> None:
        """Called with `lock` held."""

    def secure(self) -> None:
        """A piece of work has ended, and the process may now end without notice."""

    def flush(self, timeout: float) -> bool: ...

    def close(self) -> None: ...

    def for_child(self) -> "Sink":
        """What takes its place after a fork."""


@dataclass(eq=False, slots=True)
class Runtime:
    config: Config
    sink: Sink
    ledgers: OrderedDict[str, "Ledger"] = field(default_factory=OrderedDict)
    """The least recently used first."""
    links: FIFOCache[int, str] = field(default_factory=lambda: FIFOCache(_MAX_LINKS))
    forgotten: FIFOCache[int, None] = field(default_factory=lambda: FIFOCache(_MAX_FORGOTTEN))
    """Hashes of the ids of conversations that were let go."""
    remembered_bytes: int = 0
    open_turns: dict["TurnState", None] = field(default_factory=dict)
    """Those that the agent declared, and has not ended."""
    unplaced_calls: int = 0
    """How many executions could have been any open turn's."""


@dataclass(eq=False, slots=True)
class Ledger:
    """One conversation. Each has a producer id of its own, so a forgotten one counts from 0."""

    conversation_id: str
    runtime: Runtime
    producer_id: str = ""
    seq: int = 0
    private_seq: int = 0
    occurred_at: int = 0
    is_sampled: bool = True
    has_marked_loss: bool = False
    has_past: bool = False
    """Whether calls from before this process saw the conversation have been looked for."""
    was_forgotten: bool = False
    calls: deque["CallState"] = field(default_factory=deque)
    open_calls: dict[str, list["CallState"]] = field(default_factory=dict)
    """By tool: the calls that are yet to run, or running."""
    implicit_turn: "TurnState | None" = None
    links: deque[int] = field(default_factory=lambda: deque(maxlen=64))
    announced: dict[object, object] = field(default_factory=dict)
    """What this producer has said once, and need not say again."""
    history: deque[tuple[RawEvent, int]] = field(default_factory=deque)
    """Raw events, with their sizes, that the guard has not read yet."""
    judge: Any = None
    history_bytes: int = 0
    call_bytes: int = 0
    judged_bytes: int = 0
    charged_bytes: int = 0
    """What `Runtime.remembered_bytes` counts for it."""


@dataclass(eq=False, slots=True)
class ConversationState:
    ledger: Ledger
    agent: str
    labels: Labels | None
    is_made_up: bool = False
    """Its id was, so the turns that continue it are found by what they quote."""
    is_new: bool = False
    """No other process can have seen it."""
    handle: Any = None


@dataclass(eq=False, slots=True)
class TurnState:
    conversation: ConversationState
    ledger: Ledger
    id: str
    agent: str
    header: Envelope
    read_only: bool
    unplaced_calls: int
    """The runtime's count when this turn last owned up to them."""
    drafts: bool = False
    user_request: str | None = None
    user_request_sent: bool = False
    given: list[str] | None = None
    """Context that the agent declared."""
    blind_spot: BlindSpot | None = None
    """For its next output."""
    parent_call_id: str | None = None
    has_ended: bool = False
    is_implicit: bool = False
    """No block of the agent's ends it: the model's final answer does."""
    is_borrowed: bool = False
    """Another process, or another block, ends it."""
    is_watched: bool = False
    """The model's requests are being recorded, so an execution without one is a finding."""
    is_unplaced: bool = False
    """Its calls belong to some other turn, whose subject is not known."""
    framework_is_asking: bool = False
    wire_responses: int = 0
    last_text: str | None = None
    unsent_shown: list[ShownResult] = field(default_factory=list)
    ran: dict[tuple[str, int], "CallState"] = field(default_factory=dict)
    """By tool and the hash of the arguments."""
    subagents: dict[str, "TurnState"] = field(default_factory=dict)
    handle: Any = None


@dataclass(eq=False, slots=True)
class CallState:
    turn: TurnState
    tool: str
    id: str
    has_made_up_id: bool
    parent_call_id: str | None
    source: str = "manual"
    response_id: str | None = None
    item_id: str | None = None
    model: str | None = None
    executor: Executor = "client"
    phase: Phase | None = None
    arguments: Content | None = None
    size: int = 0
    ran_as: tuple[str, int] = ("", 0)
    """Its key in `TurnState.ran`."""
    attempt: "Attempt | None" = None
    aliases: tuple[str, ...] = ()
    was_shown: bool = False
    may_be_edited: bool = False
    """A reviewer may have changed its arguments, which is no fault of the runtime's."""
    verified: bool | None = None
    handle: Any = None

    def has_id(self, call_id: str) -> bool:
        return call_id == self.id or call_id in self.aliases


@dataclass(eq=False, slots=True)
class Attempt:
    """Shared by all the layers that see it. The innermost ends first, and its word stands."""

    call: CallState
    id: str
    number: int
    sources: list[str]
    arguments: Content | None
    idempotency_key: str | None = None
    outcome: Outcome | None = None
    operation_id: str | None = None
    inner_turn: TurnState | None = None
    """Where a model that the tool itself calls is recorded."""

    @property
    def went_wrong(self) -> bool:
        return self.outcome in ("failed", "unknown")
