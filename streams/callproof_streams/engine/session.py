"""One conversation: its pages, and once it is awake, the indexes made from them."""

from typing import cast

from callproof_schemas.records import Event, Labels
from callproof_streams.engine.facts import EventFact
from callproof_streams.engine.index import FactIndex
from callproof_streams.engine.policy import Policy
from callproof_streams.engine.publisher import Publisher
from callproof_streams.engine.state.expired import Expired
from callproof_streams.engine.state.pages import Pages


class Session:
    __slots__ = ("_floors", "_labels", "_set_labels", "id", "pages", "publisher", "scheduled_ms")

    def __init__(self, conversation_id: str, pages: Pages) -> None:
        self.id = conversation_id
        self.pages = pages
        self.publisher: Publisher | None = None
        self.scheduled_ms: int | None = None
        self._floors: dict[str, int] = {}
        self._labels: Labels | None = None
        self._set_labels: Labels | None = None

    def wake(self, policy: Policy) -> Publisher:
        """Every subject starts stale, so the next update judges all of them again."""
        self._floors, facts, published = self.pages.read_pages()
        known = FactIndex(self.id, policy, self._floors)
        for fact in facts:
            known.add(fact)
        self.publisher = Publisher(known, self.pages, published)
        return self.publisher

    def saw_before_expiry(self, event: Event, expired: Expired) -> bool:
        producer_id = event["producer_id"]
        if producer_id not in self._floors:
            self._floors[producer_id] = floor = expired.next_seq(self.id, producer_id)
            self.pages.note_floor(producer_id, floor)
        return event["seq"] < self._floors[producer_id]

    def add(self, known: FactIndex, fact: EventFact) -> None:
        # Labels rarely change, and a copy on every fact would double its size.
        if fact.labels != self._labels:
            self._labels = labels = fact.labels
            self._set_labels = labels and cast(Labels, {k: v for k, v in labels.items() if v})
        fact.labels = self._set_labels
        known.add(fact)
        self.pages.note_fact(fact)

    def next_seqs(self) -> dict[str, int]:
        if self.publisher:
            return {id_: each.next_seq for id_, each in self.publisher.known.producers.items()}
        next_seqs: dict[str, int] = {}
        for fact in self.pages.read_pages()[1]:
            next_seqs[fact.producer_id] = max(fact.seq + 1, next_seqs.get(fact.producer_id, 0))
        return next_seqs
