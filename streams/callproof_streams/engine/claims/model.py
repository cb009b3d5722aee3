"""What the claim reader, the judge and the engine hand each other."""

from collections.abc import Sequence
from typing import Literal, Protocol

from msgspec import Struct

from callproof_streams.engine.policy import Effect, ToolRule

Reason = Literal[
    "no_call",
    "call_failed",
    "denied",
    "not_finished",
    "outcome_unknown",
    "unverified",
    "verification_failed",
    "wrong_target",
]

Voice = Literal["own", "passive", "past", "state"]
"""How surely the wording says that the agent acted: "I closed it" or "closed successfully";
"it has been closed"; "it was closed"; "it is closed". The last three may describe a record."""


class Statement(Struct, frozen=True, array_like=True, gc=False):
    """One statement that an action was completed. Stored in state: only add fields at the end."""

    start: int
    end: int
    action: str
    objects: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    count: int | None = None
    voice: Voice = "own"
    tool: str | None = None
    """The only tool that can support it."""
    references: tuple[str, ...] = ()
    """Ids given for the outcome, as in "Your confirmation number is X1"."""
    begun: bool = False
    """Says only that work was started, which an accepted call supports."""
    resulting: bool = False
    """Names the state that resulted ("it is now booked"), which other actions lead to as well."""
    recap: bool = False
    inline: bool = False
    """The message shows the work itself, so it may have needed no tool."""
    candid: bool = False
    """The message admits that something failed."""
    waiting: bool = False
    """The message admits that something is not finished."""


class ClaimExtractor(Protocol):
    def extract(self, text: str) -> Sequence[Statement] | None:
        """The claims in a message, or None where its language is not covered."""


class ResultReading(Struct, frozen=True, gc=False):
    """What a result says of itself. `success` is affirmative; `neutral` is plain data."""

    status: Literal["success", "neutral", "pending", "error"]
    operation_id: str | None = None


class ToolProfile(Struct, frozen=True):
    name: str
    effect: Effect
    repeatable: bool
    rule: ToolRule
    kind: Literal["specific", "interpreter", "delegate", "unknown"] = "specific"
    """Whether its name says what a call does, its arguments do, or nothing does."""
    verbs: frozenset[str] = frozenset()
    actions: frozenset[str] = frozenset()
    """Families of actions in the lexicon."""
    objects: tuple[str, ...] = ()
    topics: frozenset[str] = frozenset()
    """The kinds of its objects, and words from its namespace and description."""
    bulk: bool = False


class PastCall(Struct, frozen=True):
    """A call as it stood when the claim was made."""

    id: str
    tool: ToolProfile
    state: str
    same_turn: bool
    arguments: str | None
    result: str | None
    whole: bool
    """Whether `arguments` and `result` are all there was: neither cut short nor withheld."""
    verification_failed: bool


class Scene(Struct, frozen=True):
    """What had happened when a message was said."""

    calls: Sequence[PastCall]
    """Oldest first: the latest calls, and the latest few of every tool before those."""
    offered: Sequence[ToolProfile]
    user_requests: Sequence[str]
    """Excerpts of the latest few, oldest first."""
    complete: bool
    """False where older calls were left out."""


class Judgement(Struct, frozen=True):
    verdict: Literal["verified", "supported", "unsupported"]
    reason: Reason | None = None
    calls: tuple[PastCall, ...] = ()
