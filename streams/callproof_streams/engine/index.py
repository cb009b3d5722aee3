"""One conversation's facts, indexed, and which verdicts each new fact makes stale.

Verdicts are derived one subject at a time: a call, a message, a producer's sequence or a turn.
A subject that looks for a fact and does not find it waits on a key, and goes stale when a fact
with that key arrives. So an event costs what it touches, however long the conversation is.
"""

from bisect import bisect_left, insort
from collections.abc import Hashable, Mapping

from callproof_streams.engine.calls.call import FINAL_OUTCOMES, JoinedCall
from callproof_streams.engine.calls.groups import Bucket, Groups
from callproof_streams.engine.calls.index import CallIndex
from callproof_streams.engine.calls.join import join
from callproof_streams.engine.facts import (
    CallFact,
    Definition,
    End,
    EventFact,
    Fact,
    Output,
    Position,
    Start,
    TurnKey,
    position_of,
    seq_of,
    turn_of,
)
from callproof_streams.engine.ids import record_id
from callproof_streams.engine.past import CALL, OPERATION, TOOL, NeedsHistoryError, Past
from callproof_streams.engine.policy import Policy
from callproof_streams.engine.sequence import Producer
from callproof_streams.engine.toolbox import Toolbox
from callproof_streams.engine.turns import Bearing, Turn

BLIND_SPOT = "blind_spot"
Subject = JoinedCall | Output | Producer | Turn

# A group with more calls than this lets go of those that have long ended.
_CROWDED_GROUP = 16


class FactIndex:
    def __init__(
        self, conversation_id: str, policy: Policy, floors: Mapping[str, int], redacted_ms: int
    ) -> None:
        """`floors` holds the `seq` at which each producer of an expired history goes on."""
        self.conversation_id = conversation_id
        self.policy = policy
        self.floors = floors
        self.past: Past | None = None
        """Set where it goes on from a summary. Any method may then raise `NeedsHistoryError`."""
        self.facts: dict[str, EventFact] = {}
        """By event id."""
        self.redacted_ms = redacted_ms
        """Facts up to this time have lost their text."""
        self.turns: dict[str, Turn] = {}
        self.stale_turns: dict[Turn, None] = {}
        self.producers: dict[str, Producer] = {}
        self.keys: dict[str, Fact] = {}
        """A fact made under each digest key."""
        self.with_holes: dict[Producer, None] = {}
        self.groups = Groups()
        self.calls = CallIndex()
        self.toolbox = Toolbox(policy)
        self.outputs: dict[TurnKey, list[Output]] = {}
        self.turn_ends: dict[TurnKey, list[Output]] = {}
        self.user_requests: list[Output] = []
        self.givens: dict[tuple[str, str], list[Output]] = {}
        self.blind_spots: list[Output] = []
        self.results: dict[tuple[str, str], End] = {}
        self.unmatched_deliveries: dict[Bucket, CallFact] = {}
        self.stale: dict[Subject, None] = {}
        self._claiming: list[Output] = []
        self._closers: dict[str, End] = {}
        self._accepted: dict[str, set[Bucket]] = {}
        self._waiting: dict[Hashable, set[Subject]] = {}
        self._earliest_change: Position | None = None

    def add(self, fact: EventFact) -> None:
        self.facts[fact.event_id] = fact
        if (turn := self.turns.get(fact.request_id)) is None:
            turn = self.turns[fact.request_id] = Turn(fact)
        turn.add(fact)
        self.stale_turns[turn] = None
        self._add_to_sequence(fact)
        if isinstance(fact, Output):
            self._add_output(fact)
            return
        self.groups.add(fact)
        if isinstance(fact, End):
            self._add_end(fact)
        elif isinstance(fact, Start) and fact.definition:
            self._define(fact.tool, fact.definition, fact)

    def count(self, bearing: Bearing, change: int) -> None:
        if (turn := self.turns.get(bearing.request_id)) is None:
            raise NeedsHistoryError
        turn.count(bearing, change)
        self.stale_turns[turn] = None

    def wait(self, subject: Subject, key: Hashable) -> None:
        self._waiting.setdefault(key, set()).add(subject)

    def is_awaited(self, key: Hashable) -> bool:
        return key in self._waiting

    def awaited_tools(self) -> list[str]:
        return [key[1] for key in self._waiting if isinstance(key, tuple) and key[0] == "tool"]

    def wake(self, key: Hashable) -> None:
        if subjects := self._waiting.pop(key, None):
            self.stale.update(dict.fromkeys(subjects))

    def rejoin(self, now_ms: int) -> list[JoinedCall]:
        """Joins the groups that changed. Returns the calls that this replaces."""
        replaced: list[JoinedCall] = []
        changed = self.groups.changed
        while changed:
            group = self.groups.group_of(next(reversed(changed)))
            for bucket in group:
                changed.pop(bucket, None)
                if self.past and not bucket.requested:
                    self.past.avoid(CALL, bucket.call_id)
                replaced += bucket.calls
                self._discard_calls(bucket)
            self._join_group(group, now_ms)
        if self._earliest_change:
            index = bisect_left(self._claiming, self._earliest_change, key=position_of)
            self.stale.update(dict.fromkeys(self._claiming[index:]))
            self._earliest_change = None
        return replaced

    def _add_to_sequence(self, fact: Fact) -> None:
        producer = self.producers.get(fact.producer_id)
        if producer is None:
            producer = Producer(fact.producer_id, self.floors.get(fact.producer_id, 0))
            self.producers[producer.id] = producer
        if fact.key_id not in self.keys and fact.key_id:
            self.keys[fact.key_id] = fact
            self.stale.update(dict.fromkeys(self.producers.values() if len(self.keys) > 1 else ()))
        in_sequence = fact.seq == producer.next_seq
        missing = producer.add(fact)
        if self._waiting:
            self.wake((producer, missing))
        if not in_sequence:
            self.stale[producer] = None
            if producer.holes:
                self.with_holes[producer] = None
            else:
                self.with_holes.pop(producer, None)

    def _add_output(self, output: Output) -> None:
        turn = turn_of(output)
        insort(self.outputs.setdefault(turn, []), output, key=seq_of)
        self.wake(("output", turn))
        if output.turn_ended:
            insort(self.turn_ends.setdefault(turn, []), output, key=seq_of)
            self.wake(("turn_end", turn))
        if output.deliveries is not None:
            self.wake(("shown", turn))
            for delivery in output.deliveries:
                self.groups.add(delivery)
        if output.offered is not None:
            self.wake(("offer", output.producer_id))
            for tool, definition in output.offered.items():
                if definition:
                    self._define(tool, definition, output)
        self.add_context(output)
        if output.claims or output.promise:
            insort(self._claiming, output, key=position_of)
        if output.claims or output.promise or output.unreadable or output.written_calls:
            self.stale[output] = None

    def add_context(self, output: Output) -> None:
        """What later claims are judged by, besides calls."""
        if output.offered is not None:
            self.toolbox.add_offer(output)
        if output.intent:
            insort(self.user_requests, output, key=position_of)
        if output.given is not None:
            givens = self.givens.setdefault((output.producer_id, output.agent), [])
            insort(givens, output, key=seq_of)
        if output.blind_spot:
            insort(self.blind_spots, output, key=position_of)
            self.wake(BLIND_SPOT)
        if output.intent or output.given is not None:
            self._note_change(position_of(output))

    def _add_end(self, end: End) -> None:
        if end.digest:
            key = (end.request_id, end.digest)
            self.results[key] = _earlier(end, self.results.get(key))
            self.wake(("result", key))
        if end.operation_id and end.outcome in FINAL_OUTCOMES:
            self._closers[end.operation_id] = _earlier(end, self._closers.get(end.operation_id))
            self.groups.changed.update(dict.fromkeys(self._accepted.get(end.operation_id, ())))

    def _define(self, tool: str, definition: Definition, source: Fact) -> None:
        if self.toolbox.define(tool, definition, source):
            if self.past:
                raise NeedsHistoryError
            self.stale.update(dict.fromkeys([*self.calls.by_tool.get(tool, ()), *self._claiming]))

    def _discard_calls(self, bucket: Bucket) -> None:
        for call in bucket.calls:
            self._touch(call)
            self.calls.remove(call)
            call.replaced = True
        bucket.calls = ()
        if self.unmatched_deliveries and (delivery := self.unmatched_deliveries.pop(bucket, None)):
            self._note_change(position_of(delivery))

    def _join_group(self, group: list[Bucket], now_ms: int) -> None:
        home = group[0]

        def closer_of(operation_id: str) -> End | None:
            self._accepted.setdefault(operation_id, set()).add(home)
            return self._closers.get(operation_id)

        facts = (
            home.facts if len(group) == 1 else [fact for bucket in group for fact in bucket.facts]
        )
        calls = join(facts, closer_of)
        for call in calls:
            call.id = record_id(self.conversation_id, call.first.event_id, "call")
            self.calls.add(call)
            self.stale[call] = None
            self._touch(call)
            self.wake(("called", call.first.request_id, call.tool))
            self.wake(("called", call.first.request_id))
        if not calls and facts:
            delivery = self.unmatched_deliveries[home] = min(facts, key=position_of)
            self._note_change(position_of(delivery))
        if len(calls) > _CROWDED_GROUP:
            calls = _without_long_ended(group, calls, now_ms - self.policy.timing.gap)
        home.calls = tuple(calls)

    def _touch(self, call: JoinedCall) -> None:
        """Later claims, and other tries at the same thing, are judged by this call."""
        if self.past:
            self.past.avoid(TOOL, call.tool)
            self.past.avoid(OPERATION, "".join(call.operation or ()))
        self._note_change(call.position)
        self.wake(("tool", call.tool))
        if others := self.calls.resting_on(call):
            self.stale.update(dict.fromkeys(others))

    def _note_change(self, position: Position) -> None:
        if self._earliest_change is None or position < self._earliest_change:
            self._earliest_change = position


def _earlier(end: End, other: End | None) -> End:
    return other if other and position_of(other) < position_of(end) else end


def _without_long_ended(
    group: list[Bucket], calls: list[JoinedCall], before_ms: int
) -> list[JoinedCall]:
    """Some servers give every call the same id. Their group must not grow without end."""
    ended = {
        call
        for call in calls[:-_CROWDED_GROUP]
        if call.end and call.end.outcome in FINAL_OUTCOMES and call.end.at_ms < before_ms
    }
    settled = {fact for call in ended for fact in call.facts}
    for bucket in group:
        bucket.facts = [fact for fact in bucket.facts if fact not in settled]
    return [call for call in calls if call not in ended]
