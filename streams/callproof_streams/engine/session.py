"""One conversation: awake, with its indexes in memory, or asleep, as its pages alone."""

from callproof_schemas import Record
from callproof_streams.engine.facts import EventFact
from callproof_streams.engine.index import Ledger
from callproof_streams.engine.policy import Policy
from callproof_streams.engine.publisher import Verdicts
from callproof_streams.engine.state.expired import Expired
from callproof_streams.engine.state.pages import Journal


class Conversation:
    __slots__ = ("_floors", "_labels", "_set_labels", "id", "journal", "scheduled_ms", "verdicts")

    def __init__(self, conversation_id: str, journal: Journal) -> None:
        self.id = conversation_id
        self.journal = journal
        self.verdicts: Verdicts | None = None
        self.scheduled_ms: int | None = None
        self._floors: dict[str, int] = {}
        self._labels: Record | None = None
        self._set_labels: Record | None = None

    def wake(self, policy: Policy) -> Verdicts:
        """Every subject starts stale, so the next update judges all of them again."""
        self._floors, facts, published = self.journal.read_pages()
        ledger = Ledger(self.id, policy, self._floors)
        for fact in facts:
            ledger.add(fact)
        self.verdicts = Verdicts(ledger, self.journal, published)
        return self.verdicts

    def sleep(self) -> None:
        self.verdicts = self._labels = self._set_labels = None

    def saw_before_expiry(self, event: Record, expired: Expired) -> bool:
        producer_id = event["producer_id"]
        if producer_id not in self._floors:
            self._floors[producer_id] = floor = expired.next_seq(self.id, producer_id)
            self.journal.note_floor(producer_id, floor)
        return bool(event["seq"] < self._floors[producer_id])

    def add(self, ledger: Ledger, fact: EventFact) -> None:
        # Labels rarely change, and a copy on every fact would double its size.
        if fact.labels != self._labels:
            self._labels = labels = fact.labels
            self._set_labels = labels and {key: value for key, value in labels.items() if value}
        fact.labels = self._set_labels
        ledger.add(fact)
        self.journal.note_fact(fact)

    def next_seqs(self) -> dict[str, int]:
        if self.verdicts:
            return {id_: each.next_seq for id_, each in self.verdicts.ledger.producers.items()}
        next_seqs: dict[str, int] = {}
        for fact in self.journal.read_pages()[1]:
            next_seqs[fact.producer_id] = max(fact.seq + 1, next_seqs.get(fact.producer_id, 0))
        return next_seqs
