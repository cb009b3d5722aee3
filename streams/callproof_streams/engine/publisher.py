"""Judges a conversation's stale subjects, and publishes what differs from last time."""

from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from itertools import count

import msgspec

from callproof_schemas import topics
from callproof_schemas.records import Result
from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.detectors.answers import judge_output
from callproof_streams.engine.detectors.calls import judge_call
from callproof_streams.engine.detectors.gaps import judge_sequence
from callproof_streams.engine.facts import Output
from callproof_streams.engine.index import FactIndex, Subject
from callproof_streams.engine.questions import Moment, Questions
from callproof_streams.engine.state.pages import Pages, Published

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder().decode
_tiebreak = count()


class Publisher:
    __slots__ = ("_pages", "_published", "_rechecks", "_timers", "_unclaimed", "known")

    def __init__(self, known: FactIndex, pages: Pages, published: Published) -> None:
        self.known = known
        self._pages = pages
        self._published = published
        # Scopes whose subject may be gone: withdrawn unless one is judged under them again.
        self._unclaimed = dict.fromkeys(published)
        self._timers: list[tuple[int, int, Subject]] = []
        self._rechecks: dict[Subject, int] = {}

    def rejoin(self, now_ms: int) -> None:
        for call in self.known.rejoin(now_ms):
            self._unclaimed[call.first.event_id] = None
            self._rechecks.pop(call, None)

    def questions(self, subject: Subject | None, moment: Moment) -> Questions:
        return Questions(self.known, subject, moment, self._pages.resumed, self._pages.lost_ms)

    def update(self, moment: Moment) -> list[Result]:
        self.rejoin(moment.now_ms)
        stale = self.known.stale
        while (due_ms := self.next_recheck_ms) is not None and due_ms <= moment.now_ms:
            subject = heappop(self._timers)[2]
            del self._rechecks[subject]
            stale[subject] = None
        changes: dict[str, Result] = {}
        while stale:
            subject = stale.popitem()[0]
            if not (isinstance(subject, JoinedCall) and subject.replaced):
                self._judge(subject, moment, changes)
        for scope in self._unclaimed:
            self._withdraw(scope, list(self._published.get(scope, ())), moment, changes)
        self._unclaimed.clear()
        return list(changes.values())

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
        before = self._published.get(scope, {})
        gone = set(before)
        for due_ms, record in verdicts:
            id_ = record["id"]
            gone.discard(id_)
            if record["type"] == topics.ANOMALIES and id_ not in before:
                due_ms = max(due_ms, moment.hold_ms)
            if due_ms > moment.now_ms:
                ask.recheck_at(due_ms)
            elif (encoded := _encode_unrevised(record)) != before.get(id_):
                self._published.setdefault(scope, {})[id_] = encoded
                self._pages.note_published(scope, id_, encoded)
                changes[id_] = record
        if ask.doubt_ms > moment.now_ms:
            # An anomaly must not flap because one topic is a moment behind another.
            ask.recheck_at(ask.doubt_ms)
        elif gone:
            self._withdraw(scope, gone, moment, changes)
        if ask.recheck_ms is None:
            self._rechecks.pop(subject, None)
        elif self._rechecks.get(subject) != ask.recheck_ms:
            self._rechecks[subject] = ask.recheck_ms
            heappush(self._timers, (ask.recheck_ms, next(_tiebreak), subject))

    def _withdraw(
        self, scope: str, ids: Iterable[str], moment: Moment, changes: dict[str, Result]
    ) -> None:
        for id_ in ids:
            record: Result = _decode(self._published[scope].pop(id_))
            self._pages.note_published(scope, id_, None)
            if record["type"] == topics.ANOMALIES:
                changes[id_] = record | {"status": "resolved", "resolved_at": moment.now_ms * 1000}
            else:
                changes[id_] = record | {"retracted": True}


def _encode_unrevised(record: Result) -> bytes:
    fields = dict(record)
    del fields["revision"]
    return _encode(fields)


def _verdicts_on(ask: Questions, subject: Subject) -> tuple[str, Iterator[tuple[int, Result]]]:
    """The scope under which a subject's records are filed, and those records."""
    if isinstance(subject, JoinedCall):
        return subject.first.event_id, judge_call(ask, subject)
    if isinstance(subject, Output):
        return subject.event_id, judge_output(ask, subject)
    return f"\0{subject.id}", judge_sequence(ask, subject)
