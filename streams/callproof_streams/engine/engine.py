"""The conversations of one partition: when each is judged, put to sleep, saved and expired."""

from collections.abc import Callable, Iterable
from heapq import heappop, heappush
from itertools import chain

import msgspec

from callproof_schemas import topics
from callproof_schemas.records import Event, ModelOutput, Result
from callproof_streams.engine.claims import ClaimExtractor
from callproof_streams.engine.detectors.finding import Finding
from callproof_streams.engine.detectors.records import anomaly_record, erasure_notice
from callproof_streams.engine.facts import Fact, Output
from callproof_streams.engine.policy import Policy
from callproof_streams.engine.questions import Moment
from callproof_streams.engine.reduce import Reducer
from callproof_streams.engine.session import LONG_FACTS, Session
from callproof_streams.engine.state.expired import Expired
from callproof_streams.engine.state.pages import FORMAT_VERSION, Head, versioned_body
from callproof_streams.engine.state.store import Change, PageStore, StoreError

ERASER_AGENT = "callproof-erase"
"""An event of this agent makes the engine forget its conversation, and tell the alerter to."""

# The other state keys are those of pages, and b"x<bucket>".
_REVISION_KEY = b"revision"
_LOSS_KEY = b"loss"

# Asleep, a conversation is only in the store. Where many are awake, the shorter one is the sooner
# it sleeps. A long one waits until its next event can go on from its summary.
_QUIET_MS = 300_000
_LONGEST_QUIET_MS = 3_600_000
_WOKEN_AT_ONCE = 5000
_CROWDED = 400
_CROWDED_QUIET_MS_A_FACT = 500


class Engine:
    """Keeps facts, and derives verdicts from them, the policy and the time it is told.

    The final verdicts depend neither on the order of events nor on redelivery. Not thread-safe.
    """

    def __init__(
        self,
        policy: Policy | None = None,
        *,
        extractor: ClaimExtractor | None = None,
        turns: bool = False,
        store: PageStore | None = None,
        on_error: Callable[[str, Exception], None] | None = None,
    ) -> None:
        """With `turns`, its results also say whether each turn is done.

        With a store it goes on from what that holds, and the caller must call `take_state`.

        With `on_error`, a bug met while judging a conversation costs that conversation alone: it
        is reported with its id and dropped, since a restart would only meet the bug again. Its
        later events find a hole in `seq`, and accuse nobody.
        """
        self._on_error = on_error
        self._turns = turns
        self._policy = policy or Policy()
        self._reducer = Reducer(self._policy, extractor)
        self._store = store
        self._durable = store is not None
        self._grace_ms = self._policy.timing.grace
        self._batch_ms = self._policy.batch_ms
        self._conversations: dict[str, Session] = {}
        self._schedule: list[tuple[int, str]] = []
        self._expired = Expired()
        self._clock_ms = self._hold_ms = 0
        self._revision = self._saved_revision = 0
        self._notices: list[Result] = []
        self._unsaved: dict[Session, None] = {}
        self._forgotten: dict[str, list[Change]] = {}
        self._summaries: dict[str, Change] = {}
        self._overdue_text: dict[Session, None] = {}
        self._lost_ms = self._saved_lost_ms = 0
        if store:
            self._resume(store)

    @property
    def clock_ms(self) -> int:
        return self._clock_ms

    @property
    def next_wake_ms(self) -> int | None:
        """Before this time, `advance` has nothing to do."""
        if self._notices:
            return self._clock_ms
        times = [at_ms for at_ms, _ in self._schedule[:1]]
        if self._store and self._store.next_look_ms is not None:
            times.append(self._store.next_look_ms)
        return min(times, default=None)

    @property
    def conversation_count(self) -> int:
        """Those in memory."""
        return len(self._conversations)

    def add(self, event: Event, at_ms: int) -> None:
        """`at_ms` is when the log received the event. Deadlines run from it."""
        conversation = self._conversation(event["conversation_id"], at_ms)
        if event["agent"] == ERASER_AGENT:
            self._expire(conversation)
            self._notices.append(erasure_notice(conversation.id, self._reducer.read(event, at_ms)))
            return
        if conversation.has_seen(event, self._expired):
            return
        fact = self._reducer.read(event, at_ms)
        conversation.add(fact)
        ends_turn = isinstance(fact, Output) and fact.turn_ended
        due_ms, head = at_ms + (self._grace_ms if ends_turn else self._batch_ms), conversation.head
        if head.wake_ms is None or due_ms < head.wake_ms:
            head.wake_ms = due_ms
            self._look_at(conversation, due_ms)
        if self._durable:
            self._unsaved[conversation] = None

    def advance(self, now_ms: int) -> list[Result]:
        """Returns the records that have changed, each once."""
        self._clock_ms = max(self._clock_ms, now_ms)
        return self._run(Moment(self._clock_ms, self._clock_ms, self._hold_ms))

    def settle(self, now_ms: int) -> list[Result]:
        """Like `advance`, for a caller who knows that no event is still on its way."""
        policy = self._policy
        settling = (policy.deadlines_of(tool).settle for tool in ("", *policy.tools))
        skipped_ms = max(self._batch_ms, policy.timing.gap, *settling)
        self._clock_ms = max(self._clock_ms, now_ms + skipped_ms)
        return self._run(Moment(self._clock_ms, now_ms, self._hold_ms))

    def hold(self, until_ms: int) -> None:
        """Opens no anomaly before then, so that emitters can catch up after an outage."""
        self._hold_ms = max(self._hold_ms, until_ms)

    def report_loss(self, source: str, summary: str, at_ms: int) -> None:
        """Input up to `at_ms` was deleted unread. It may have been any conversation's."""
        anchor = Fact(source, "", "", at_ms * 1000, "", 0, at_ms, None, None)
        finding = Finding("telemetry_gap", "retention", "critical", summary, [], at_ms)
        self._notices.append(anomaly_record("", finding, anchor))
        self._lost_ms = max(self._lost_ms, at_ms)
        for conversation in self._conversations.values():
            conversation.head.lost_ms = max(at_ms, conversation.head.last_event_ms)
            if self._durable:
                self._unsaved[conversation] = None

    def review(
        self,
        draft: ModelOutput,
        *,
        extractor: ClaimExtractor | None = None,
        saw_history: bool = True,
    ) -> list[Result]:
        """The claims and other faults of a turn's last output, before it is sent. None is kept."""
        reducer = Reducer(self._policy, extractor) if extractor else self._reducer
        said = reducer.output(draft, self._clock_ms)
        conversation = self._conversation(draft["conversation_id"], self._clock_ms)
        moment = Moment(self._clock_ms, self._clock_ms, 0)
        return conversation.review(said, moment, saw_history=saw_history)

    def forget(self, conversation_id: str) -> None:
        """Drops a conversation and its open work, and keeps no trace of it."""
        if conversation := self._conversations.pop(conversation_id, None):
            self._unsaved.pop(conversation, None)
            self._overdue_text.pop(conversation, None)
            if deletions := conversation.deletions():
                self._forgotten[conversation_id] = deletions
            # A caller that never advances would otherwise fill the schedule with the forgotten.
            if len(self._schedule) > 4 * len(self._conversations) + 64:
                self._schedule = sorted(e for e in self._schedule if e[1] in self._conversations)

    def take_state(self) -> list[Change]:
        """Writes what changed since the last call to the store, and returns it, in order."""
        state = [*chain.from_iterable(self._forgotten.values()), *self._summaries.values()]
        for conversation in self._unsaved:
            state += conversation.take_pages()
        for bucket in self._expired.changed:
            state.append((b"x%d" % bucket, FORMAT_VERSION + self._expired.buckets[bucket]))
        if self._revision != self._saved_revision:
            state.append((_REVISION_KEY, FORMAT_VERSION + msgspec.msgpack.encode(self._revision)))
        if self._lost_ms != self._saved_lost_ms:
            state.append((_LOSS_KEY, FORMAT_VERSION + msgspec.msgpack.encode(self._lost_ms)))
        self._saved_revision, self._saved_lost_ms = self._revision, self._lost_ms
        self._forgotten, self._summaries, self._unsaved, self._expired.changed = {}, {}, {}, set()
        if self._store:
            self._store.write(state)
            while self._overdue_text:
                conversation = self._overdue_text.popitem()[0]
                redacted = [*conversation.redact(self._clock_ms - self._policy.timing.content)]
                self._store.write(redacted)
                state += redacted
        return state

    def _resume(self, store: PageStore) -> None:
        for key, value in store.shared().items():
            if key.startswith(b"x"):
                self._expired.buckets[int(key[1:])] = bytes(versioned_body(value))
            elif key == _REVISION_KEY:
                self._revision = msgspec.msgpack.decode(versioned_body(value), type=int)
            elif key == _LOSS_KEY:
                self._lost_ms = msgspec.msgpack.decode(versioned_body(value), type=int)
        self._saved_revision, self._saved_lost_ms = self._revision, self._lost_ms
        self._clock_ms = self._revision // 1000

    def _conversation(self, conversation_id: str, at_ms: int) -> Session:
        conversation = self._conversations.get(conversation_id) or self._load(conversation_id)
        if conversation is None:
            head = Head(last_event_ms=at_ms, resumed=conversation_id in self._expired)
            conversation = Session(conversation_id, self._policy, self._store, head)
            self._conversations[conversation_id] = conversation
        if conversation.scheduled_ms is None:
            batched_ms = at_ms + self._batch_ms
            self._look_at(conversation, min(conversation.head.wake_ms or batched_ms, batched_ms))
        return conversation

    def _load(self, conversation_id: str) -> Session | None:
        if self._store is None or conversation_id in self._forgotten:
            return None
        if not (stored := self._store.latest_of(conversation_id)):
            return None
        # The session could not delete a summary that is written behind its back.
        self._summaries.pop(conversation_id, None)
        conversation = Session(conversation_id, self._policy, self._store, stored)
        if conversation.head.last_event_ms <= self._lost_ms:
            conversation.head.lost_ms = max(conversation.head.lost_ms, self._lost_ms)
        self._conversations[conversation_id] = conversation
        return conversation

    def _wake_due(self, store: PageStore, now_ms: int) -> None:
        for conversation_id in store.take_due(now_ms, _WOKEN_AT_ONCE):
            if conversation_id not in self._conversations and (
                conversation := self._load(conversation_id)
            ):
                self._look_at(conversation, now_ms)

    def _look_at(self, conversation: Session, at_ms: int) -> None:
        if conversation.scheduled_ms is None or at_ms < conversation.scheduled_ms:
            conversation.scheduled_ms = at_ms
            heappush(self._schedule, (at_ms, conversation.id))

    def _run(self, moment: Moment) -> list[Result]:
        records, self._notices = self._notices, []
        store = self._store
        if store and store.next_look_ms is not None and store.next_look_ms <= moment.now_ms:
            self._wake_due(store, moment.now_ms)
        due: list[Session] = []
        while self._schedule and self._schedule[0][0] <= moment.now_ms:
            at_ms, conversation_id = heappop(self._schedule)
            conversation = self._conversations.get(conversation_id)
            if conversation and conversation.scheduled_ms == at_ms:
                conversation.scheduled_ms = None
                due.append(conversation)
        for conversation in due:
            try:
                records += self._update(conversation, moment)
                self._rest_or_expire(conversation, moment.now_ms)
            except Exception as error:
                # A damaged store is rebuilt, and costs no conversation.
                if self._on_error is None or isinstance(error, StoreError):
                    raise
                self.forget(conversation.id)
                self._on_error(conversation.id, error)
        if records:
            # From the clock, so that it also grows where state was lost or has expired.
            self._revision = max(self._revision + 1, moment.now_ms * 1000)
            for record in records:
                record["revision"] = self._revision
        return records

    def _update(self, conversation: Session, moment: Moment) -> list[Result]:
        wake_ms = conversation.head.wake_ms
        if wake_ms is None or wake_ms > moment.now_ms:
            return []
        records = conversation.update(moment)
        if self._durable and records:
            self._unsaved[conversation] = None
        return records if self._turns else [r for r in records if r["type"] != topics.TURNS]

    def _rest_or_expire(self, conversation: Session, now_ms: int) -> None:
        head, timing = conversation.head, self._policy.timing
        quiet_ms = now_ms - head.last_event_ms
        if head.wake_ms is None and quiet_ms >= timing.idle:
            self._expire(conversation)
            return
        if head.redact_ms(timing) <= now_ms:
            self._overdue_text[conversation] = None
            self._look_at(conversation, now_ms + 1)
            return
        if self._store:
            sleeps_after_ms = self._sleeps_after_ms(conversation)
            if quiet_ms < sleeps_after_ms:
                self._look_at(conversation, head.last_event_ms + sleeps_after_ms)
            elif conversation in self._unsaved:
                self._look_at(conversation, now_ms + 1)
            else:
                if summary := conversation.summary():
                    self._summaries[conversation.id] = summary
                del self._conversations[conversation.id]
                self._store.look_at(conversation.id, head.next_look_ms(timing))
                return
        self._look_at(conversation, head.next_look_ms(timing))

    def _sleeps_after_ms(self, conversation: Session) -> int:
        if conversation.publisher is None:
            return 0
        facts = conversation.pages.fact_count
        if facts > LONG_FACTS or conversation.publisher.known.past:
            return min(max(_QUIET_MS, self._policy.longest_duplicate_window), _LONGEST_QUIET_MS)
        crowded_ms = min(_QUIET_MS, facts * _CROWDED_QUIET_MS_A_FACT)
        is_early = self._clock_ms - conversation.head.last_event_ms < crowded_ms
        return crowded_ms if is_early or len(self._conversations) > _CROWDED else _QUIET_MS

    def _expire(self, conversation: Session) -> None:
        self._expired.remember(conversation.id, conversation.next_seqs())
        self.forget(conversation.id)


def latest(records: Iterable[Result]) -> list[Result]:
    """The highest revision of each record, in order of first sight, without those retracted."""
    current: dict[str, Result] = {}
    for record in records:
        known = current.get(record["id"])
        if known is None or record["revision"] >= known["revision"]:
            current[record["id"]] = record
    return [record for record in current.values() if not record.get("retracted")]
