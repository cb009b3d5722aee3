"""Judges a conversation's stale subjects, and publishes what differs from last time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import count

from callproof_schemas import topics
from callproof_schemas.records import Result
from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.detectors import bearings
from callproof_streams.engine.detectors.answers import judge_output, retracted_claim
from callproof_streams.engine.detectors.calls import judge_call, retracted_call
from callproof_streams.engine.detectors.gaps import judge_sequence
from callproof_streams.engine.detectors.turns import judge_turn
from callproof_streams.engine.facts import Output
from callproof_streams.engine.index import FactIndex, Subject
from callproof_streams.engine.questions import Moment, Questions
from callproof_streams.engine.sequence import Producer
from callproof_streams.engine.state.pages import Pages
from callproof_streams.engine.state.traces import Published, anomaly_in, trace_of
from callproof_streams.engine.turns import Bearing, Turn

_tiebreak = count()
_NOTHING: dict[str, bytes] = {}


class Publisher:
    __slots__ = ("_bearings", "_pages", "_published", "_rechecks", "_timers", "_unclaimed", "known")

    def __init__(self, known: FactIndex, pages: Pages, published: Published) -> None:
        self.known = known
        self._pages = pages
        self._published = published
        # Scopes whose subject may be gone: withdrawn unless one is judged under them again.
        self._unclaimed = dict.fromkeys(published)
        self._timers: list[tuple[int, int, Subject]] = []
        self._rechecks: dict[Subject, int] = {}
        self._bearings: dict[Subject, Sequence[Bearing]] = {}

    def rejoin(self, now_ms: int) -> None:
        for call in self.known.rejoin(now_ms):
            self._unclaimed[call.first.event_id] = None
            self._rechecks.pop(call, None)
            self._bear(call, ())

    def questions(self, subject: Subject | None, moment: Moment) -> Questions:
        head = self._pages.head
        return Questions(self.known, subject, moment, head.resumed, head.lost_ms)

    def update(self, moment: Moment, changes: dict[str, Result]) -> None:
        """Adds to `changes`, by id."""
        self.rejoin(moment.now_ms)
        stale, stale_turns = self.known.stale, self.known.stale_turns
        while (due_ms := self.next_recheck_ms) is not None and due_ms <= moment.now_ms:
            subject = heappop(self._timers)[2]
            del self._rechecks[subject]
            if isinstance(subject, Turn):
                stale_turns[subject] = None
            else:
                stale[subject] = None
        while stale:
            subject = stale.popitem()[0]
            if not (isinstance(subject, JoinedCall) and subject.replaced):
                self._judge(subject, moment, changes)
        while stale_turns:
            self._judge(stale_turns.popitem()[0], moment, changes)
        for scope in self._unclaimed:
            if (published := self._published.get(scope)) and not self._has_lost_its_text(scope):
                self._withdraw(self.questions(None, moment), scope, list(published), changes)
        self._unclaimed.clear()

    @property
    def next_recheck_ms(self) -> int | None:
        timers = self._timers
        while timers and self._rechecks.get(timers[0][2]) != timers[0][0]:
            heappop(timers)
        return timers[0][0] if timers else None

    def _judge(self, subject: Subject, moment: Moment, changes: dict[str, Result]) -> None:
        ask = self.questions(subject, moment)
        scope, verdicts = _verdicts_on(ask, subject)
        self._unclaimed.pop(scope, None)
        before = self._published.get(scope, _NOTHING)
        gone = set(before)
        # What was published on the whole evidence stands.
        is_frozen = bool(self.known.redacted_ms) and _last_ms(subject) <= self.known.redacted_ms
        due, is_final = [], True
        for due_ms, record in verdicts:
            id_ = record["id"]
            if id_ in gone:
                gone.remove(id_)
                _keep_date(record, before[id_])
            elif record["type"] == topics.ANOMALIES:
                due_ms = max(due_ms, moment.hold_ms)
            if due_ms > moment.now_ms:
                ask.recheck_at(due_ms)
                is_final = False
                continue
            due.append(record)
            if is_frozen and due_ms <= self.known.redacted_ms:
                continue
            if (trace := trace_of(record)) != before.get(id_):
                self._published.setdefault(scope, {})[id_] = trace
                self._pages.note_published(scope, id_, trace)
                changes[id_] = record
        if not isinstance(subject, Turn):
            self._bear(subject, _bearings_of(ask, subject, due, is_final))
        if ask.doubt_ms > moment.now_ms:
            # An anomaly must not flap because one topic is a moment behind another.
            ask.recheck_at(ask.doubt_ms)
        elif gone and not is_frozen:
            self._withdraw(ask, scope, gone, changes)
        if ask.recheck_ms is None:
            self._rechecks.pop(subject, None)
        elif self._rechecks.get(subject) != ask.recheck_ms:
            self._rechecks[subject] = ask.recheck_ms
            heappush(self._timers, (ask.recheck_ms, next(_tiebreak), subject))

    def _has_lost_its_text(self, scope: str) -> bool:
        anchor = self.known.facts.get(scope)
        return isinstance(anchor, Output) and anchor.at_ms <= self.known.redacted_ms

    def _bear(self, subject: Subject, new: Sequence[Bearing]) -> None:
        old = self._bearings.pop(subject, ())
        if new:
            self._bearings[subject] = new
        if new != old:
            for each in old:
                self.known.count(each, -1)
            for each in new:
                self.known.count(each, 1)

    def _withdraw(
        self, ask: Questions, scope: str, ids: Iterable[str], changes: dict[str, Result]
    ) -> None:
        for id_ in ids:
            anomaly = anomaly_in(self._published[scope].pop(id_))
            self._pages.note_published(scope, id_, None)
            if anomaly:
                resolved_at = ask.moment.now_ms * 1000
                changes[id_] = anomaly | {"status": "resolved", "resolved_at": resolved_at}
            elif isinstance(anchor := self.known.facts[scope], Output):
                changes[id_] = retracted_claim(ask, anchor, id_)
            else:
                changes[id_] = retracted_call(ask, anchor, id_)


def _keep_date(record: Result, trace: bytes) -> None:
    """Judged again weeks later, the same anomaly must not look like news to an alert rule."""
    if record["type"] != topics.ANOMALIES or not (old := anomaly_in(trace)):
        return
    if all(old.get(name) == record.get(name) for name in ("reason", "severity", "confirmed")):
        record["due_at"] = old["due_at"]


def _verdicts_on(ask: Questions, subject: Subject) -> tuple[str, Iterator[tuple[int, Result]]]:
    """The scope under which a subject's records are filed, and those records."""
    if isinstance(subject, JoinedCall):
        return subject.first.event_id, judge_call(ask, subject)
    if isinstance(subject, Output):
        return subject.event_id, judge_output(ask, subject)
    if isinstance(subject, Turn):
        return f"\1{subject.first.request_id}", judge_turn(ask, subject)
    return f"\0{subject.id}", judge_sequence(ask, subject)


def _bearings_of(
    ask: Questions, subject: JoinedCall | Output | Producer, due: Sequence[Result], is_final: bool
) -> Sequence[Bearing]:
    if isinstance(subject, JoinedCall):
        return bearings.bearings_of_call(ask, subject, due, is_final)
    if isinstance(subject, Output):
        return bearings.bearings_of_output(ask, subject, due, is_final)
    return bearings.bearings_of_sequence(ask, subject)


def _last_ms(subject: Subject) -> float:
    if isinstance(subject, JoinedCall):
        return max(fact.at_ms for fact in subject.facts)
    if isinstance(subject, Output):
        return subject.at_ms
    return subject.last_ms if isinstance(subject, Turn) else math.inf
