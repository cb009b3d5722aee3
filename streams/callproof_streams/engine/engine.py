"""The conversations of one partition: when each is judged, put to sleep, saved and expired."""

from collections.abc import Callable, Iterable, Mapping
from heapq import heappop, heappush

import msgspec

from callproof_schemas.records import Event, ModelOutput, Result
from callproof_streams.engine.claims import ClaimExtractor
from callproof_streams.engine.detectors.answers import review_draft
from callproof_streams.engine.detectors.finding import Finding
from callproof_streams.engine.detectors.records import anomaly_record
from callproof_streams.engine.facts import Fact, Output
from callproof_streams.engine.policy import Policy
from callproof_streams.engine.publisher import Publisher
from callproof_streams.engine.questions import Moment
from callproof_streams.engine.reduce import Reducer
from callproof_streams.engine.session import Session
from callproof_streams.engine.state.expired import Expired
from callproof_streams.engine.state.pages import FORMAT_VERSION, Pages, StateError, versioned_body

# State keys: b"c<page>:<conversation>", b"x<bucket>" and b"revision".
_REVISION_KEY = b"revision"

# Asleep, a conversation takes a fraction of the memory, but waking it costs its length. So a
# long one never sleeps, and where many are awake, the shorter one is the sooner it does.
_QUIET_MS = 300_000
_SLEEPS_UP_TO_FACTS = 1000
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
        durable: bool = False,
        on_error: Callable[[str, Exception], None] | None = None,
    ) -> None:
        """A durable engine collects its changes, which the caller must take with `take_state`.

        With `on_error`, a bug met while judging a conversation costs that conversation alone: it
        is reported with its id and dropped, since a restart would only meet the bug again. Its
        later events find a hole in `seq`, and accuse nobody.
        """
        self._on_error = on_error
        self._policy = policy or Policy()
        self._reducer = Reducer(self._policy, extractor)
        self._durable = durable
        self._grace_ms = self._policy.timing.grace
        self._batch_ms = self._policy.batch_ms
        self._conversations: dict[str, Session] = {}
        self._awake = 0
        self._schedule: list[tuple[int, str]] = []
        self._expired = Expired()
        self._clock_ms = self._hold_ms = 0
        self._revision = self._saved_revision = 0
        self._losses: list[Result] = []
        self._unsaved: dict[Session, None] = {}
        self._deleted_keys: list[bytes] = []

    @property
    def clock_ms(self) -> int:
        return self._clock_ms

    @property
    def next_wake_ms(self) -> int | None:
        """Before this time, `advance` has nothing to do."""
        if self._losses:
            return self._clock_ms
        return self._schedule[0][0] if self._schedule else None

    @property
    def conversation_count(self) -> int:
        return len(self._conversations)

    def add(self, event: Event, at_ms: int) -> None:
        """`at_ms` is when the log received the event. Deadlines run from it."""
        conversation = self._conversation(event["conversation_id"], at_ms)
        known = (conversation.publisher or self._wake(conversation)).known
        pages = conversation.pages
        if event["event_id"] in known.event_ids or (
            pages.resumed and conversation.saw_before_expiry(event, self._expired)
        ):
            return
        fact = self._reducer.read(event, at_ms)
        conversation.add(known, fact)
        ends_turn = isinstance(fact, Output) and fact.turn_ended
        due_ms = at_ms + (self._grace_ms if ends_turn else self._batch_ms)
        if pages.wake_ms is None or due_ms < pages.wake_ms:
            pages.wake_ms = due_ms
            self._look_at(conversation, due_ms)
        if self._durable:
            self._unsaved[conversation] = None

    def advance(self, now_ms: int) -> list[Result]:
        """Returns the calls, claims and anomalies that have changed, each once."""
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
        self._losses.append(anomaly_record("", finding, anchor))
        for conversation in self._conversations.values():
            conversation.pages.lost_ms = max(at_ms, conversation.pages.last_event_ms)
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
        publisher = conversation.publisher or self._wake(conversation)
        publisher.rejoin(self._clock_ms)
        ask = publisher.questions(None, Moment(self._clock_ms, self._clock_ms, 0))
        ask.may_lack_turns = not saw_history
        return review_draft(ask, said)

    def forget(self, conversation_id: str) -> None:
        """Drops a conversation and its open work, and keeps no trace of it."""
        if conversation := self._conversations.pop(conversation_id, None):
            self._awake -= conversation.publisher is not None
            self._unsaved.pop(conversation, None)
            pages = range(len(conversation.pages.values))
            self._deleted_keys += [_page_key(conversation_id, page) for page in pages]
            # A caller that never advances would otherwise fill the schedule with the forgotten.
            if len(self._schedule) > 4 * len(self._conversations) + 64:
                self._schedule = sorted(e for e in self._schedule if e[1] in self._conversations)

    def take_state(self) -> list[tuple[bytes, bytes | None]]:
        """The keys that changed since the last call, to be written in order. None deletes."""
        state: list[tuple[bytes, bytes | None]] = [(key, None) for key in self._deleted_keys]
        for conversation in self._unsaved:
            pages = conversation.pages.values
            for page in range(conversation.pages.write_pages(), len(pages)):
                state.append((_page_key(conversation.id, page), pages[page]))
        for bucket in self._expired.changed:
            state.append((b"x%d" % bucket, FORMAT_VERSION + self._expired.buckets[bucket]))
        if self._revision != self._saved_revision:
            state.append((_REVISION_KEY, FORMAT_VERSION + msgspec.msgpack.encode(self._revision)))
        self._saved_revision = self._revision
        self._deleted_keys, self._unsaved, self._expired.changed = [], {}, set()
        return state

    def restore(self, state: Mapping[bytes, bytes]) -> None:
        """Loads the latest value of each key into a new engine. Raises `StateError`."""
        stored: dict[bytes, dict[int, bytes]] = {}
        for key, value in state.items():
            if key.startswith(b"c"):
                page, _, owner = key[1:].partition(b":")
                stored.setdefault(owner, {})[int(page)] = value
            elif key.startswith(b"x"):
                self._expired.buckets[int(key[1:])] = bytes(versioned_body(value))
            elif key == _REVISION_KEY:
                self._revision = msgspec.msgpack.decode(versioned_body(value), type=int)
        self._saved_revision = self._revision
        self._clock_ms = self._revision // 1000
        for owner, numbered in stored.items():
            if max(numbered) != len(numbered) - 1:
                raise StateError(f"pages of conversation {owner.decode()!r} are missing")
            pages = Pages.from_values([numbered[page] for page in range(len(numbered))])
            conversation = Session(owner.decode(), pages)
            self._conversations[conversation.id] = conversation
            self._plan(conversation)

    def _conversation(self, conversation_id: str, at_ms: int) -> Session:
        conversation = self._conversations.get(conversation_id)
        if conversation is None:
            pages = Pages(durable=self._durable, resumed=conversation_id in self._expired)
            pages.last_event_ms = at_ms
            conversation = Session(conversation_id, pages)
            self._conversations[conversation_id] = conversation
            self._look_at(conversation, at_ms + self._batch_ms)
        return conversation

    def _wake(self, conversation: Session) -> Publisher:
        self._awake += 1
        return conversation.wake(self._policy)

    def _look_at(self, conversation: Session, at_ms: int) -> None:
        if conversation.scheduled_ms is None or at_ms < conversation.scheduled_ms:
            conversation.scheduled_ms = at_ms
            heappush(self._schedule, (at_ms, conversation.id))

    def _run(self, moment: Moment) -> list[Result]:
        records, self._losses = self._losses, []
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
            except Exception as error:
                if self._on_error is None:
                    raise
                self.forget(conversation.id)
                self._on_error(conversation.id, error)
            else:
                self._rest_or_expire(conversation, moment.now_ms)
        if records:
            # From the clock, so that it also grows where state was lost or has expired.
            self._revision = max(self._revision + 1, moment.now_ms * 1000)
            for record in records:
                record["revision"] = self._revision
        return records

    def _update(self, conversation: Session, moment: Moment) -> list[Result]:
        pages = conversation.pages
        if pages.wake_ms is None or pages.wake_ms > moment.now_ms:
            return []
        publisher = conversation.publisher or self._wake(conversation)
        records = publisher.update(moment)
        pages.wake_ms = publisher.next_recheck_ms
        if self._durable and records:
            self._unsaved[conversation] = None
        return records

    def _rest_or_expire(self, conversation: Session, now_ms: int) -> None:
        pages = conversation.pages
        quiet_ms = now_ms - pages.last_event_ms
        if pages.wake_ms is None and quiet_ms >= self._policy.timing.idle:
            self._expired.remember(conversation.id, conversation.next_seqs())
            self.forget(conversation.id)
            return
        if conversation.publisher and self._durable and pages.fact_count <= _SLEEPS_UP_TO_FACTS:
            sleeps_after_ms = min(_QUIET_MS, pages.fact_count * _CROWDED_QUIET_MS_A_FACT)
            if quiet_ms >= sleeps_after_ms and self._awake <= _CROWDED:
                sleeps_after_ms = _QUIET_MS
            if quiet_ms < sleeps_after_ms:
                self._look_at(conversation, pages.last_event_ms + sleeps_after_ms)
            elif pages.saved:
                conversation.sleep()
                self._awake -= 1
            else:
                self._look_at(conversation, now_ms + 1)
        self._plan(conversation)

    def _plan(self, conversation: Session) -> None:
        pages = conversation.pages
        expiry_ms = pages.last_event_ms + self._policy.timing.idle
        self._look_at(conversation, expiry_ms if pages.wake_ms is None else pages.wake_ms)


def _page_key(conversation_id: str, page: int) -> bytes:
    return f"c{page}:{conversation_id}".encode()


def latest(records: Iterable[Result]) -> list[Result]:
    """The highest revision of each record, in order of first sight, without those retracted."""
    current: dict[str, Result] = {}
    for record in records:
        known = current.get(record["id"])
        if known is None or record["revision"] >= known["revision"]:
            current[record["id"]] = record
    return [record for record in current.values() if not record.get("retracted")]
