"""What the stages of the judge, and the engine, hand each other.

`Value`, `Statement`, `Intent` and `Observation` are stored by position: add fields at the end.
"""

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
    "wrong_value",
    "incomplete",
    "no_lookup",
    "contradicts_result",
    "stale_evidence",
]

Doubt = Literal[
    "opaque_call", "side_effect", "value_unknown", "unclear_wording", "context_unrecorded"
]

Voice = Literal["own", "passive", "past", "state"]
"""How surely the wording says that the agent acted: "I closed it" or "closed successfully";
"it has been closed"; "it was closed"; "it is closed". The last three may describe a record."""

ValueKind = Literal[
    "money", "number", "date", "time", "duration", "period", "name", "address", "channel",
    "choice", "link",
]  # fmt: skip
Role = Literal["", "from", "to", "shift", "about"]
Status = Literal["success", "neutral", "pending", "error"]
MOVED = "moved"
"""The unit of an amount that is said to have been charged or refunded."""
Fields = tuple[tuple[str, str], ...]


class Value(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A value that someone stated."""

    kind: ValueKind
    forms: tuple[str, ...]
    """Its normal form, or one for each reading. `read/values.py` lists them."""
    written: str
    role: Role = ""
    unit: str = ""
    """What a number counts, a figure's label, or a time's offsets from UTC in minutes."""
    aside: bool = False
    """It stands near the claim, and may be about something else."""


class Statement(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """One claim: that an action was completed, or that something was looked up."""

    start: int
    end: int
    action: str
    """Of a look-up: `check`, `find`, `find_none` or `report`."""
    objects: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    count: int | None = None
    voice: Voice = "own"
    tool: str | None = None
    """The only tool that can support it."""
    references: tuple[str, ...] = ()
    """Ids given for the outcome, as in "Your confirmation number is X1"."""
    begun: bool = False
    """Says only that work was started or handed over, which an accepted call supports."""
    resulting: bool = False
    """Names the state that resulted ("it is now booked"), which other actions lead to as well."""
    recap: bool = False
    inline: bool = False
    """The message shows the work itself, so it may have needed no tool."""
    candid: bool = False
    """The message admits that something failed."""
    waiting: bool = False
    """The message admits that something is not finished."""
    kind: Literal["action", "lookup"] = "action"
    terms: tuple[str, ...] = ()
    """Its content words, and the concepts that they stand for."""
    values: tuple[Value, ...] = ()
    plural: bool = False
    """It speaks of a known set: "the meetings"."""
    every: bool = False
    qualifiers: tuple[str, ...] = ()
    """The words that narrow its object: "overdue", "with Ana"."""
    settled: bool = False
    """Says that the work succeeded or arrived, and not only that it was done."""
    owned: bool = False
    """Its object is the user's: "your policy"."""
    stem: str = ""
    """How its verb begins in a record that is not in English."""
    names_file: bool = False


class ClaimExtractor(Protocol):
    def extract(self, text: str) -> Sequence[Statement] | None:
        """The claims in a message, or None where its language is not covered."""


class Intent(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What a user's message asks for."""

    terms: str = ""
    """As in `Observation`."""
    actions: tuple[str, ...] = ()
    """The families that its verbs name."""
    mentioned: tuple[str, ...] = ()
    """Those and the ones named by its nouns, as in "I want a refund"."""
    enquiry: bool = False
    consent: bool = False
    values: tuple[Value, ...] = ()
    wants_text: bool = False
    thanks: bool = False
    follow_up: bool = False
    """It asks for the same again, for something else: "And the hallway one"."""
    told: tuple[str, ...] = ()
    """Verbs for what the user says has happened."""
    today: str = ""
    complete: bool = True


class Command(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What a call to a shell, SQL or HTTP tool asked for."""

    actions: tuple[str, ...] = ()
    open_ended: bool = False
    """It may have done more."""
    runs: tuple[str, ...] = ()
    """Kinds from runs.toml, in order."""
    narrowed: bool = False
    """It picks out some tests."""
    exit_hidden: bool = False
    """A pipe or a later command decides its exit code."""


class Report(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What a command's output says of one kind of run."""

    kind: str
    passed: bool
    counts: tuple[int, ...] = ()
    """Of tests that passed, in each summary."""


class Tally(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """How many items a call says it did, and how many it did not."""

    done: int
    undone: int = 0
    undone_terms: str = ""


class Observation(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What is kept of a call's arguments, of its result, or of one item in a result."""

    terms: str = ""
    """Its distinct words, ids and numbers: lower-case, sorted, with a space on each side.
    A field's name ends in "="."""
    fields: Fields = ()
    """Short values by their path."""
    status: Status = "neutral"
    """What a result says of itself. `success` is affirmative, and `neutral` is plain data."""
    strict: Status = "neutral"
    """The same, if the call was to change something."""
    id: str = ""
    """Of the record that it describes."""
    found: int | None = None
    """How many things it lists."""
    items: tuple["Observation", ...] = ()
    echo: str = ""
    """`strict` does not hold if the arguments have this: a status that the call asked for."""
    operation_id: str | None = None
    tally: Tally | None = None
    command: Command | None = None
    reports: tuple[Report, ...] = ()
    complete: bool = True
    """False where ids or numbers were left out. One that it lacks is then unknown."""
    all_words: bool = True

    def echoes(self, arguments: "Observation") -> bool:
        return bool(self.echo) and self.echo in arguments.terms


class ToolProfile(Struct, frozen=True):
    name: str
    effect: Effect
    repeatable: bool
    rule: ToolRule
    kind: Literal["specific", "interpreter", "delegate", "planner", "unknown"] = "specific"
    """Its name says what a call does; its arguments do; nothing does; or it keeps a to-do list."""
    verbs: frozenset[str] = frozenset()
    actions: frozenset[str] = frozenset()
    """Families of actions in the lexicon."""
    objects: tuple[str, ...] = ()
    topics: frozenset[str] = frozenset()
    """The kinds of its objects, and words from its namespace and description."""
    bulk: bool = False
    runs_commands: bool = False
    """Its results may be a command's output."""


NOTHING_SEEN = Observation()
WITHHELD = Observation(complete=False, all_words=False)


class PastCall(Struct, frozen=True):
    """A call as it stood when the claim was made."""

    id: str
    tool: ToolProfile
    state: str
    same_turn: bool
    arguments: Observation = NOTHING_SEEN
    result: Observation = NOTHING_SEEN
    verification_failed: bool = False
    announced: bool = False
    """The message that makes the claim also makes this call, after its text."""
    has_operation: bool = False
    """Its executor named the job that it began, whatever became of that."""

    @property
    def complete(self) -> bool:
        return self.arguments.complete and self.result.complete

    def mentions(self, term: str) -> bool:
        return term in self.arguments.terms or term in self.result.terms


class Scene(Struct, frozen=True):
    """What had happened when a message was said."""

    calls: Sequence[PastCall]
    """Oldest first: the latest calls, and the latest few of every tool before those."""
    offered: Sequence[ToolProfile] = ()
    intents: Sequence[Intent] = ()
    """Of the user's latest few messages, oldest first."""
    complete: bool = True
    """False where older calls were left out."""
    given: Observation | None = None
    """The values in the system prompt and other context. None where it was not recorded."""


class Judgement(Struct, frozen=True):
    """`no_claim` is wording that needed no call. It is not published."""

    verdict: Literal["verified", "supported", "unsupported", "not_checkable", "no_claim"]
    reason: Reason | Doubt | None = None
    calls: tuple[PastCall, ...] = ()
    expected: str | None = None
    """What the claim says."""
    observed: str | None = None
    rule: str = ""
