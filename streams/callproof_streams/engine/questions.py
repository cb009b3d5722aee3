"""The questions that detectors ask while they judge one subject.

Not seen is not "did not happen", so every question about an absence goes through here. Each one
also arranges for the subject to be judged again when its answer could change.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable

from msgspec import Struct

from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.facts import End, Fact, Output, seq_of, turn_of
from callproof_streams.engine.index import BLIND_SPOT, FactIndex, Subject
from callproof_streams.engine.sequence import Hole

NEW_GAP = "new_gap"

# How many of a turn's outputs are searched for the one that follows a call.
NEARBY_OUTPUTS = 16


class Moment(Struct, frozen=True, gc=False):
    now_ms: int
    deadline_ms: int
    """The time for deadlines. It is behind `now_ms` where a caller only skips the graces."""
    hold_ms: int


class Overdue(Struct, frozen=True, gc=False):
    due_ms: int
    confirmed: bool


class Questions:
    __slots__ = (
        "_subject",
        "doubt_ms",
        "known",
        "lost_ms",
        "may_lack_turns",
        "moment",
        "recheck_ms",
        "resumed",
    )

    def __init__(
        self, known: FactIndex, subject: Subject | None, moment: Moment, resumed: bool, lost_ms: int
    ) -> None:
        self.known = known
        self.moment = moment
        self.resumed = resumed
        """Whether the conversation has a past that expired."""
        self.lost_ms = lost_ms
        """Input up to this time may have been lost to retention."""
        self.may_lack_turns = False
        """Other turns may have been recorded where this engine does not see them."""
        self._subject = subject
        self.recheck_ms: int | None = None
        self.doubt_ms = 0
        """Until then, a hole that the subject ran into may only be a topic running late."""

    def recheck_at(self, at_ms: int) -> None:
        if self.recheck_ms is None or at_ms < self.recheck_ms:
            self.recheck_ms = at_ms

    def after_grace(self, *facts: Fact) -> int:
        return max([fact.at_ms for fact in facts]) + self.known.policy.timing.grace

    def unbroken(self, first: Fact, last: Fact) -> bool:
        """Whether one producer made both, and everything that it sent between them is here."""
        if first.producer_id != last.producer_id:
            return False
        low, high = (first, last) if first.seq <= last.seq else (last, first)
        hole = self.known.producers[first.producer_id].hole_after(low.seq)
        return not (hole and hole.first < high.seq and self._hidden_by(hole))

    def gap_before(self, fact: Fact) -> bool:
        """Whether a lost event of any producer could have come before this one."""
        if hole := self._own_hole_before(fact):
            return self._hidden_by(hole)
        for producer in self.known.with_holes:
            if producer.id != fact.producer_id:
                hole = producer.holes[0]
                same_turn = hole.after.request_id == fact.request_id
                if same_turn or (hole.before or hole.after).precedes(fact):
                    return self._hidden_by(hole)
                self.wait((producer, hole.first))
        return False

    def hidden_before(self, fact: Fact) -> bool:
        """`gap_before` for an accusation, which a gap that shows only later must also lift."""
        self.wait(NEW_GAP)
        return self.gap_before(fact)

    def gap_after(self, fact: Fact, within_ms: int) -> bool:
        """Whether its producer lost an event soon after this one."""
        self.wait(NEW_GAP)
        hole = self.known.producers[fact.producer_id].hole_after(fact.seq)
        soon = hole and hole.before and hole.before.at_ms <= fact.at_ms + within_ms
        return bool(hole and soon and self._hidden_by(hole))

    def gap_elsewhere(self, fact: Fact) -> bool:
        """Whether another producer lost an event that could have followed this one."""
        self.wait(NEW_GAP)
        for producer in self.known.with_holes:
            hole = producer.holes[-1]
            if producer.id != fact.producer_id and fact.precedes(hole.after):
                return self._hidden_by(hole)
        return False

    def has_passed(self, deadline_ms: int) -> bool:
        if deadline_ms <= self.moment.deadline_ms:
            return True
        self.recheck_at(max(deadline_ms, self.moment.now_ms + 1))
        return False

    def overdue(self, last: Fact, wait_ms: int, *, from_elsewhere: bool = False) -> Overdue | None:
        """Whether what should follow `last` is late, and no lost event could explain that."""
        due_ms = last.at_ms + wait_ms
        if not self.has_passed(due_ms) or last.at_ms <= self.lost_ms or self.gap_elsewhere(last):
            return None
        producer = self.known.producers[last.producer_id]
        hole = producer.hole_after(last.seq)
        newest = hole.before if hole else producer.latest
        if newest and newest.at_ms >= due_ms:
            if from_elsewhere:
                return Overdue(due_ms, confirmed=False)
            # Dated from its confirmation, or an alert rule would take it for old news.
            return Overdue(min(newest.at_ms, self.moment.now_ms), confirmed=True)
        if hole:
            self._hidden_by(hole)
            return None
        self.wait((producer, producer.next_seq))
        return Overdue(due_ms, confirmed=False)

    def turn_end(self, after: Fact) -> Output | None:
        """The end of the turn, if nothing that the producer sent until then is missing."""
        turn = turn_of(after)
        ends = self.known.turn_ends.get(turn, [])
        index = bisect_right(ends, after.seq, key=seq_of)
        if index == len(ends):
            self.wait(("turn_end", turn))
            return None
        return ends[index] if self.unbroken(after, ends[index]) else None

    def response(self, call: JoinedCall) -> Output | None:
        """The end of the response that made the call."""
        if not call.requests:
            return None
        request = call.requests[0]
        wanted = request.response_id
        found = self.next_output(
            request,
            lambda output: output.finish is not None and wanted in (None, output.response_id),
            "output",
        )
        if found or wanted is None:
            return found
        # An emitter may report a whole response before the calls in it.
        outputs = self.known.outputs.get(turn_of(request), [])
        index = bisect_right(outputs, request.seq, key=seq_of)
        if self._own_hole_before(request):
            self.wait(("output", turn_of(request)))
        return outputs[index - 1] if index and outputs[index - 1].response_id == wanted else None

    def next_output(
        self, after: Fact, matches: Callable[[Output], bool], waits_for: str
    ) -> Output | None:
        turn = turn_of(after)
        outputs = self.known.outputs.get(turn, [])
        index = bisect_right(outputs, after.seq, key=seq_of)
        nearby = outputs[index : index + NEARBY_OUTPUTS]
        for output in nearby:
            if matches(output):
                return output if self.unbroken(after, output) else None
        if len(nearby) < NEARBY_OUTPUTS:
            self.wait((waits_for, turn))
        else:
            self.unbroken(after, nearby[-1])
        return None

    def offer(self, output: Output) -> Output | None:
        """The output that lists the tools this one's model had, if that is known for sure."""
        offer = self.known.toolbox.offer_for(output)
        if offer and self.unbroken(offer, output):
            return offer
        if self._own_hole_before(output):
            self.wait(("offer", output.producer_id))
        return None

    def result_in_turn(self, request_id: str, digest: str) -> End | None:
        self.wait(("result", (request_id, digest)))
        return self.known.results.get((request_id, digest))

    def called_in_turn(self, request_id: str, tool: str) -> bool:
        self.wait(("called", request_id, tool))
        return self.known.groups.used_in_turn(request_id, tool)

    def blind_spot(self, fact: Output) -> str | None:
        """Why its producers could not see all that happened before it, or in its turn."""
        self.wait(BLIND_SPOT)
        spots = self.known.blind_spots
        for spot in (*spots[:1], *spots[-NEARBY_OUTPUTS:]):
            if spot.request_id == fact.request_id or not fact.precedes(spot):
                return spot.blind_spot
        return fact.blind_spot

    def wait(self, key: Hashable) -> None:
        if self._subject is not None:
            self.known.wait(self._subject, key)

    def _own_hole_before(self, fact: Fact) -> Hole | None:
        producer = self.known.producers.get(fact.producer_id)
        if producer and producer.holes and producer.holes[0].first < fact.seq:
            return producer.holes[0]
        return None

    def _hidden_by(self, hole: Hole) -> bool:
        self.wait((self.known.producers[hole.after.producer_id], hole.first))
        self.doubt_ms = max(self.doubt_ms, hole.after.at_ms + self.known.policy.timing.gap)
        return True
