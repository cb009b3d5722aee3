"""One call: the facts joined into it, and the state that they put it in.

Requests move a call as far as approval. Past that, only executors and verifiers do, and they
overrule any earlier phase. Among several attempts, the one that did the most wins: a success
is not undone by a later failure, and a failed retry does not clear an unknown outcome.
"""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from callproof_schemas.records import CallState
from callproof_streams.engine.claims.model import PastCall
from callproof_streams.engine.facts import (
    Arguments,
    CallFact,
    Delivery,
    End,
    Fact,
    Position,
    Request,
    Start,
    Verification,
    from_one_producer,
    position_of,
    seq_of,
)

OPENING_PHASES = frozenset({"opened", "progress", "arguments_done"})
FINAL_OUTCOMES = frozenset({"succeeded", "failed"})
TOOK_EFFECT = frozenset({"succeeded", "accepted"})
CALLED_OFF = frozenset({"denied", "skipped", "cancelled"})

_ABOUT_APPROVAL = frozenset({"approval_required", "approved", "denied"})
_STATE_AFTER: dict[str, CallState] = {
    "opened": "streaming",
    "progress": "streaming",
    "arguments_done": "requested",
    "approval_required": "waiting_for_approval",
    "approved": "requested",
    "dispatched": "requested",
    "denied": "denied",
    "skipped": "skipped",
    "cancelled": "cancelled",
}
# By rank first, so that a skewed clock cannot put a decision before its question.
_PHASE_RANK = {
    "opened": 1,
    "progress": 1,
    "arguments_done": 2,
    "approval_required": 3,
    "approved": 4,
    "denied": 4,
    "dispatched": 5,
    "skipped": 6,
    "cancelled": 6,
}
_ATTEMPT_RANK = {
    "denied": 0,
    "failed": 1,
    "unknown": 2,
    "running": 3,
    "accepted": 4,
    "succeeded": 5,
}


class Execution(Struct, eq=False, gc=False):
    first: Start | End
    start: Start | None
    ends: list[End]
    end: End | None = None
    """The last of `ends` that is final, or else the last."""

    def add_ends(self, ends: Iterable[End]) -> None:
        for end in ends:
            self.ends.append(end)
            settled = self.end is not None and self.end.outcome in FINAL_OUTCOMES
            if not settled or end.outcome in FINAL_OUTCOMES:
                self.end = end

    @property
    def state(self) -> CallState:
        end = self.end
        if self.start and self.start.refused and not (end and end.outcome in TOOK_EFFECT):
            return "denied"
        return end.outcome if end else "running"

    @property
    def inferred(self) -> bool:
        return isinstance(self.first, End) and self.first.inferred

    def restricted_to(self, keep: Callable[[Fact], bool]) -> "Execution":
        earlier = Execution(self.first, self.start, [])
        earlier.add_ends(filter(keep, self.ends))
        return earlier


class JoinedCall(Struct, eq=False, gc=False):
    """Fill in the lists, in order, then call `conclude`."""

    first: CallFact
    requests: list[Request]
    executions: list[Execution]
    verifications: list[Verification]
    deliveries: list[Delivery]

    position: Position = (0, 0, "")
    id: str = ""
    replaced: bool = False

    facts: Sequence[CallFact] = ()
    tool: str = ""
    operation: tuple[str, str] | None = None
    """The tool and the business key."""
    done: Request | None = None
    """The request event that completed the arguments."""
    phase: Request | None = None
    """The request event that took it furthest."""
    arguments: Arguments | None = None
    attempt: Execution | None = None
    """The execution that decides the state."""
    end: End | None = None
    """That of `attempt`."""
    verification: Verification | None = None
    """The read-back that decides the state."""
    state: CallState = "requested"

    is_unmet: bool = False
    """It came to nothing, so its bearing on its turn depends on the calls that follow."""
    as_past: PastCall | None = None
    """How the latest claim that came after all of it saw it."""
    _last: CallFact | None = None

    @property
    def call_id(self) -> str:
        """The latest, where it changed in mid-stream."""
        return (self.done and self.done.call_id) or self.first.call_id

    def conclude(self) -> None:
        self.position = position_of(self.first)
        self.facts = facts = self._collect_facts()
        self.tool = self.first.tool or next((fact.tool for fact in facts if fact.tool), "")
        self._conclude_requests()
        if executions := self.executions:
            self.attempt = attempt = (
                executions[0]
                if len(executions) == 1
                else max(reversed(executions), key=lambda each: _ATTEMPT_RANK[each.state])
            )
            self.end = attempt.end
            if not self._phase_overrules(attempt):
                self.state = attempt.state
            if self.arguments is None and attempt.start:
                self.arguments = attempt.start.arguments
        if self.verifications:
            self._conclude_verifications()
        if self.arguments and self.arguments.business_key:
            self.operation = self.tool, self.arguments.business_key

    def _collect_facts(self) -> list[CallFact]:
        facts: list[CallFact] = [*self.requests]
        for execution in self.executions:
            if execution.start:
                facts.append(execution.start)
            facts += execution.ends
        return [*facts, *self.verifications, *self.deliveries]

    def _conclude_requests(self) -> None:
        furthest = 0
        for request in self.requests:
            if request.phase == "arguments_done":
                self.done = request
                self.arguments = request.arguments or self.arguments
            # A newer emitter's phase means nothing to this release.
            if (rank := _PHASE_RANK.get(request.phase, -1)) >= furthest:
                furthest, self.phase = rank, request
        if self.phase:
            self.state = _STATE_AFTER[self.phase.phase]

    def _phase_overrules(self, attempt: Execution) -> bool:
        if attempt.state == "running":
            return self.state == "cancelled"
        # A tool may stop in order to ask for approval, and then run again.
        if attempt.state == "failed" and self.phase and self.phase.phase in _ABOUT_APPROVAL:
            return all(end.precedes(self.phase) for end in attempt.ends)
        return False

    def _conclude_verifications(self) -> None:
        for verification in self.verifications:
            if verification.outcome == "passed" or (
                verification.outcome == "failed" and self._reads_back_the_attempt(verification)
            ):
                self.verification = verification
        if self.verification:
            self.state = "verified" if self.verification.outcome == "passed" else "failed"

    def _reads_back_the_attempt(self, verification: Verification) -> bool:
        """Not one made while the work was going on, nor before a retry."""
        if self.attempt is None:
            return True
        if self.attempt.state in ("running", "accepted"):
            return False
        if len(self.executions) == 1:
            return True
        if verification.execution_id:
            return verification.execution_id == self.attempt.first.execution_id
        return self.attempt.first.precedes(verification)

    def state_as(self, effect: str) -> CallState:
        """A read that reports on unfinished work has itself finished."""
        end = self.end
        if self.state == "accepted" and effect == "read" and end and end.reported == "succeeded":
            return "succeeded"
        return self.state

    def wholly_precedes(self, other: Fact) -> bool:
        if self._last is None and from_one_producer(self.facts):
            self._last = max(self.facts, key=seq_of)
        if self._last and self._last.producer_id == other.producer_id:
            return self._last.seq < other.seq
        return all(fact.precedes(other) for fact in self.facts)

    @property
    def has_worked(self) -> bool:
        return self.state in ("accepted", "succeeded", "verified")

    @property
    def run_by_provider(self) -> bool:
        return bool(self.requests) and self.requests[0].executor != "client"

    def restricted_to(self, keep: Callable[[Fact], bool]) -> "JoinedCall":
        """The call as it stood when only the kept facts had happened."""
        earlier = JoinedCall(
            self.first,
            [request for request in self.requests if keep(request)],
            [each.restricted_to(keep) for each in self.executions if keep(each.first)],
            [verification for verification in self.verifications if keep(verification)],
            [],
        )
        earlier.conclude()
        return earlier
