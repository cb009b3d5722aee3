"""One claim with all that bears on it. `match` builds it, and the checks and rules only read it."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Literal

from msgspec import Struct

from callproof_streams.engine.claims.concepts import NOTHING, Action, action_of
from callproof_streams.engine.claims.model import (
    Doubt,
    Intent,
    PastCall,
    Reason,
    Scene,
    Statement,
    ToolProfile,
)

DONE = ("succeeded", "verified")
_NO_INTENT = Intent()


class Deed(IntEnum):
    OTHER = 0
    POSSIBLE = 1
    SAME = 2


class Thing(IntEnum):
    OTHER = 0
    UNKNOWN = 1
    MENTIONED = 2
    """The tool's object is somewhere in the sentence, but is not what was acted on."""
    SAME_KIND = 3
    SAME_WORD = 4


class Topic(Struct, frozen=True, gc=False):
    """What a claim is about, in concepts."""

    claim: Statement
    action: Action
    nouns: tuple[str, ...]
    head: str
    kinds: frozenset[str]
    context: frozenset[str]
    run: str
    """The kind of run that alone can support it, such as `push`."""


class Able(Struct, frozen=True, gc=False):
    """A tool on offer or in use that could have done it."""

    tool: ToolProfile
    deed: Deed
    thing: Thing


class Candidate(Struct, frozen=True, gc=False):
    at: int
    call: PastCall
    deed: Deed
    thing: Thing
    firm: bool
    """Its success shows the work. Otherwise it only may have done it."""

    @property
    def fit(self) -> int:
        return self.deed + self.thing


class Fault(Struct, frozen=True, gc=False):
    candidate: Candidate
    reason: Reason

    @property
    def call(self) -> PastCall:
        return self.candidate.call


class Case(Struct, frozen=True, gc=False):
    claim: Statement
    topic: Topic
    scene: Scene
    able: Sequence[Able]
    good: Sequence[Candidate] = ()
    """The calls that fit and succeeded, oldest first."""
    faults: Sequence[Fault] = ()

    @property
    def latest(self) -> Intent:
        return self.scene.intents[-1] if self.scene.intents else _NO_INTENT

    @property
    def today(self) -> str:
        said = [intent.today for intent in self.scene.intents if intent.today]
        return said[-1] if said else self.scene.given.id if self.scene.given else ""

    @property
    def requested(self) -> frozenset[str]:
        """Looks back past "yes" and past answers to the agent's questions, to the request."""
        families = NOTHING
        for intent in reversed(self.scene.intents):
            if intent.enquiry:
                break
            families = families.union(intent.mentioned)
            if not intent.consent and (families or intent.thanks):
                break
        return families

    @property
    def was_asked(self) -> bool:
        asked, action = self.requested, self.topic.action
        return bool(action.same & asked) or any(
            action.families & action_of(each).same for each in asked
        )

    def sources(self) -> list[str]:
        """The terms of all that the agent was told, besides its calls."""
        given = [self.scene.given.terms] if self.scene.given else []
        return [*given, *[intent.terms for intent in self.scene.intents]]

    @property
    def saw_every_source(self) -> bool:
        scene = self.scene
        return (
            scene.given is not None
            and scene.given.complete
            and all(intent.complete for intent in scene.intents)
            and all(call.complete for call in scene.calls)
        )


class Check(Struct, frozen=True, gc=False):
    """What a check found. One that holds, and has no calls to name, returns None instead."""

    result: Literal["holds", "contradicted", "unknown"]
    reason: Reason | Doubt | None = None
    calls: tuple[PastCall, ...] = ()
    expected: str | None = None
    observed: str | None = None


def calls_of(candidates: Sequence[Candidate], limit: int = 3) -> tuple[PastCall, ...]:
    return tuple([each.call for each in candidates[-limit:]])
