"""One request's events, and what its calls, messages and gaps mean for its completion."""

from msgspec import Struct

from callproof_streams.engine.calls.call import OPENING_PHASES
from callproof_streams.engine.facts import End, Fact, Output, Request, position_of

_ORDERLY = (None, "completed", "tool_calls")
_MAY_HIDE_CALLS = ("unplaced_call", "unread_record")


class Bearing(Struct, frozen=True, gc=False):
    """What one subject means for one turn."""

    request_id: str
    own: str | None
    """A reason or a sign, for the turn alone."""
    lasting: str | None = None
    """The reason that is left for the conversation, once later turns are counted."""


class Turn:
    __slots__ = (
        "ended_by",
        "first",
        "has_outer_end",
        "has_output",
        "has_request",
        "is_blind",
        "is_stopped",
        "last",
        "last_ms",
        "last_response",
        "lasting",
        "may_not_end",
        "own",
        "seqs",
    )

    def __init__(self, fact: Fact) -> None:
        self.first = self.last = fact
        self.last_ms = 0
        self.seqs: dict[str, int] = {}
        self.ended_by: tuple[str, ...] = ()
        self.has_output = self.has_request = self.is_stopped = self.may_not_end = False
        self.has_outer_end = self.is_blind = False
        self.last_response: Output | None = None
        self.own: dict[str, int] = {}
        self.lasting: dict[str, int] = {}

    def add(self, fact: Fact) -> None:
        if fact.occurred_at > self.last.occurred_at:
            self.last = fact
        else:
            self.first = min(self.first, fact, key=position_of)
            self.last = max(self.last, fact, key=position_of)
        if fact.at_ms > self.last_ms:
            self.last_ms = fact.at_ms
        if fact.seq > self.seqs.get(fact.producer_id, -1):
            self.seqs[fact.producer_id] = fact.seq
        if type(fact) is Output:
            self.has_output = True
            self.is_blind |= fact.blind_spot in _MAY_HIDE_CALLS
            if fact.finish:
                self.last_response = max(self.last_response or fact, fact, key=position_of)
            if fact.turn_ended:
                self.has_outer_end |= fact.seq == 0 and fact.finish in (None, "error")
                self.ended_by += (fact.agent,) * (fact.agent not in self.ended_by)
                self.is_stopped |= fact.finish not in _ORDERLY
        elif type(fact) is Request and fact.phase in OPENING_PHASES:
            self.has_request = True
            self.may_not_end |= fact.outside_turn

    @property
    def has_ended(self) -> bool:
        """A sub-agent ends its part of it too, so not every end counts."""
        first, last = self.first, self.last
        # A sub-agent's own turn lasts as long as the call that it serves, which is judged.
        if first.agent in self.ended_by or (type(first) is Request and first.parent_call_id):
            return True
        # A trace's root span may be another service's, and be exported before the agent's last.
        if self.has_outer_end and self.last_response and self.last_response.finish != "tool_calls":
            return True
        if first is last and type(first) is Output and _is_unanswered_goodbye(first):
            return True
        # Late ends, read-backs and calls that were only seen in a history have no turn to end.
        is_recalled = self.may_not_end and type(last) is End and last.inferred
        return not self.has_output and (not self.has_request or is_recalled)

    @property
    def has_broken_off(self) -> bool:
        """An agent may catch the error of its last response, and end its turn as usual."""
        last = self.last_response
        return self.is_stopped or (last is not None and last.finish not in _ORDERLY)

    def count(self, bearing: Bearing, change: int) -> None:
        for counts, reason in ((self.own, bearing.own), (self.lasting, bearing.lasting)):
            if reason is not None:
                counts[reason] = total = counts.get(reason, 0) + change
                if not total:
                    del counts[reason]


def _is_unanswered_goodbye(output: Output) -> bool:
    """Many a log ends with the user's thanks, which leave no work."""
    asked = output.intent
    is_silent = output.finish is None and not output.spoke
    return is_silent and asked is not None and asked.thanks and not asked.actions
