"""One conversation: its pages, and once it is awake, the indexes made from them."""

from collections.abc import Callable, Iterator
from typing import TypeVar, cast

from callproof_schemas.records import Event, Labels, Result
from callproof_streams.engine.detectors.answers import review_draft
from callproof_streams.engine.facts import EventFact, Output
from callproof_streams.engine.index import FactIndex
from callproof_streams.engine.past import NeedsHistoryError
from callproof_streams.engine.policy import Policy
from callproof_streams.engine.publisher import Publisher
from callproof_streams.engine.questions import Moment
from callproof_streams.engine.state.expired import Expired
from callproof_streams.engine.state.pages import Head, Pages, head_of
from callproof_streams.engine.state.redaction import redact
from callproof_streams.engine.state.store import SUMMARY, Change, Latest, PageStore, page_key
from callproof_streams.engine.state.summary import Summary, read_summary, restore, summarise

# Fewer are replayed about as quickly as a summary is read.
LONG_FACTS = 200

_T = TypeVar("_T")


class Session:
    __slots__ = (
        "_floors",
        "_has_summary",
        "_labels",
        "_policy",
        "_set_labels",
        "_store",
        "_summary",
        "head",
        "id",
        "pages",
        "publisher",
        "scheduled_ms",
    )

    def __init__(
        self, conversation_id: str, policy: Policy, store: PageStore | None, state: Head | Latest
    ) -> None:
        """A `Head` begins one that has no pages yet."""
        self.id = conversation_id
        self._policy = policy
        self._store = store
        stored = state if isinstance(state, Latest) else None
        self.head = head_of(state.page) if isinstance(state, Latest) else state
        self.pages = Pages(self.head, stored.number + 1 if stored else 0, durable=bool(store))
        self.publisher: Publisher | None = None
        self.scheduled_ms: int | None = None
        self._has_summary = bool(stored and stored.summary)
        self._summary: Summary | None = None
        self._floors: dict[str, int] = {}
        self._labels: Labels | None = None
        self._set_labels: Labels | None = None
        if stored and stored.summary:
            summary = read_summary(stored.summary)
            if summary.pages == self.pages.count:
                self._summary, self.head.wake_ms = summary, summary.past.wake_ms

    def has_seen(self, event: Event, expired: Expired) -> bool:
        """Where it goes on from a summary, `add` finds the rest."""
        if event["event_id"] in (self.publisher or self._wake()).known.facts:
            return True
        if not self.head.resumed:
            return False
        producer_id = event["producer_id"]
        if producer_id not in self._floors:
            self._floors[producer_id] = floor = expired.next_seq(self.id, producer_id)
            self.pages.note_floor(producer_id, floor)
        return event["seq"] < self._floors[producer_id]

    def add(self, fact: EventFact) -> None:
        # Labels rarely change, and a copy on every fact would double its size.
        if fact.labels != self._labels:
            self._labels = labels = fact.labels
            self._set_labels = labels and cast(Labels, {k: v for k, v in labels.items() if v})
        fact.labels = self._set_labels
        known = (self.publisher or self._wake()).known
        try:
            if known.past:
                known.past.admit(fact, self._policy.longest_duplicate_window)
            known.add(fact)
        except NeedsHistoryError:
            known = self._replay().known
            if fact.event_id in known.facts:
                return
            known.add(fact)
        self.pages.note_fact(fact)

    def update(self, moment: Moment) -> list[Result]:
        """The records that have changed."""
        changes: dict[str, Result] = {}

        def judge(publisher: Publisher) -> int | None:
            past_ms = publisher.known.past.wake_ms if publisher.known.past else None
            if past_ms is not None and past_ms <= moment.now_ms:
                raise NeedsHistoryError
            publisher.update(moment, changes)
            times = (past_ms, publisher.next_recheck_ms)
            return min((each for each in times if each is not None), default=None)

        self.head.wake_ms = self._with_history(judge)
        return [*changes.values()]

    def review(self, draft: Output, moment: Moment, *, saw_history: bool) -> list[Result]:
        def judge(publisher: Publisher) -> list[Result]:
            publisher.rejoin(moment.now_ms)
            ask = publisher.questions(None, moment)
            ask.may_lack_turns = not saw_history
            return review_draft(ask, draft)

        return self._with_history(judge)

    def take_pages(self) -> list[Change]:
        return [(page_key(self.id, number), value) for number, value in self.pages.take_unsaved()]

    def summary(self) -> Change | None:
        """Of one that is saved, and about to sleep."""
        known = self.publisher and self.publisher.known
        if not known or known.stale_turns or not (known.past or len(known.facts) > LONG_FACTS):
            return None
        value = summarise(known, self.pages.count, self.head.wake_ms)
        return (page_key(self.id, SUMMARY), value) if value else None

    def redact(self, until_ms: int) -> Iterator[Change]:
        """Of one that is saved. What is in memory goes too."""
        for number, value in redact(self._stored(), self.head, until_ms):
            yield page_key(self.id, number), value
        yield from self._summary_deleted()
        yield from self.take_pages()
        self.publisher, self._summary, self._has_summary = None, None, False

    def deletions(self) -> list[Change]:
        pages = ((page_key(self.id, number), None) for number in range(self.pages.count))
        return [*self._summary_deleted(), *pages]

    def next_seqs(self) -> dict[str, int]:
        if self.publisher and not self.publisher.known.past:
            return {id_: each.next_seq for id_, each in self.publisher.known.producers.items()}
        next_seqs: dict[str, int] = {}
        for fact in self.pages.read(self._stored())[1]:
            next_seqs[fact.producer_id] = max(fact.seq + 1, next_seqs.get(fact.producer_id, 0))
        return next_seqs

    def _summary_deleted(self) -> list[Change]:
        return [(page_key(self.id, SUMMARY), None)] if self._has_summary else []

    def _with_history(self, judge: Callable[[Publisher], _T]) -> _T:
        try:
            return judge(self.publisher or self._wake())
        except NeedsHistoryError:
            return judge(self._replay())

    def _wake(self) -> Publisher:
        summary, self._summary = self._summary, None
        if summary is None:
            return self._replay()
        self._floors = summary.floors
        known = FactIndex(self.id, self._policy, self._floors, self.head.redacted_ms)
        restore(known, summary)
        self.publisher = Publisher(known, self.pages, {})
        return self.publisher

    def _replay(self) -> Publisher:
        """Every subject starts stale, so the next update judges all of them again."""
        self._floors, facts, published = self.pages.read(self._stored())
        known = FactIndex(self.id, self._policy, self._floors, self.head.redacted_ms)
        for fact in facts:
            known.add(fact)
        self.publisher = Publisher(known, self.pages, published)
        return self.publisher

    def _stored(self) -> list[bytes]:
        return self._store.pages_of(self.id) if self._store and self.pages.count else []
