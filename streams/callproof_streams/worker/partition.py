"""One partition's working state: fetches and probes go in, changes to commit come out.

It does no I/O and reads no clock, but through the codec and the engine's store.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from aiokafka.partitioner import murmur2

from callproof_schemas import topics
from callproof_schemas.codec import Codec
from callproof_schemas.errors import UnreadableRecordError
from callproof_schemas.records import DeadLetter, Event, Result
from callproof_schemas.settings import RECONNECT_BACKOFF_MAX_MS
from callproof_streams.engine import Engine
from callproof_streams.engine.state.store import StoreError
from callproof_streams.worker.checkpoint import Checkpoint
from callproof_streams.worker.clock import BrokerClock, Inputs, Message, Probe, Stamp, Timed

log = logging.getLogger(__name__)

HOLD_MS = RECONNECT_BACKOFF_MAX_MS + 3000
"""After a restart or an outage, emitters get this long to deliver what they have kept."""

MAX_UNCOMMITTED_RECORDS = 5000
"""Fetching waits here for a commit, since no conversation sleeps until it is saved."""

_DEAD_LETTER_BYTES = 4096
_DEAD_LETTER_KEY_BYTES = 1024


class Fetch(NamedTuple):
    """What one input holds from offset `start` up to `end`."""

    start: int
    end: int
    messages: Sequence[Message] = ()
    lost: bool = False
    """Kafka has no offset `start`, and its oldest is `end`. Then `messages` is empty."""
    oldest_ms: int | None = None
    """After a loss, the timestamp at `end`, if there is a record."""


@dataclass(kw_only=True)
class _Loss:
    """Waits in an input as an unreadable record, so a restart meanwhile finds the loss too."""

    offset: int
    timestamp: int
    summary: str
    key: bytes | None = None
    value: bytes | None = None


class Changes(NamedTuple):
    """What one transaction writes."""

    outputs: list[Result | DeadLetter]
    state: list[tuple[bytes, bytes | None]]
    checkpoint: Checkpoint


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What all partitions have in common."""

    codec: Codec
    topic_prefix: str
    partition_count: int
    hold_ms: int = HOLD_MS


class Partition:
    def __init__(
        self,
        number: int,
        layout: Layout,
        engine: Engine,
        checkpoint: Checkpoint,
        barrier: Stamp,
    ) -> None:
        self.inputs = Inputs(checkpoint.offsets, checkpoint.clock_ms)
        self.broker_clock = BrokerClock(barrier)
        self.clock_ms = checkpoint.clock_ms
        self.uncommitted = 0
        self._lineage = checkpoint.lineage
        self._number = number
        self._layout = layout
        self._engine = engine
        # By id: a reader wants only the last revision that a checkpoint saw.
        self._results: dict[tuple[str, str], Result] = {}
        self._dead_letters: list[DeadLetter] = []
        self._hold_from(barrier.acked_local_ms)

    def wanted(self) -> dict[str, int]:
        """The inputs to fetch next, with the offset to start at."""
        if self.uncommitted >= MAX_UNCOMMITTED_RECORDS:
            return {}
        return {name: each.fetch_offset for name, each in self.inputs.items() if each.has_room}

    def receive(self, name: str, fetch: Fetch, local_ms: int) -> None:
        source = self.inputs[name]
        if fetch.start != source.fetch_offset:
            return  # Asked for before a restore, or delivered twice around a rebalance.
        messages = [self._loss(name, fetch, local_ms)] if fetch.lost else fetch.messages
        source.receive(messages, fetch.end)

    def delay_ms(self, local_ms: int) -> int:
        """How far the clock is behind the broker's. Zero until the clock has started."""
        return self.clock_ms and self.broker_clock.at(local_ms) - self.clock_ms

    @property
    def conversation_count(self) -> int:
        return self._engine.conversation_count

    def step(self, probe: Probe, local_ms: int) -> int:
        """Gives the engine all that the clock has reached, and returns how many records that is.

        Raises `RegistryError`, having given it nothing, or `StoreError`.
        """
        self._follow(probe, local_ms)
        due = _by_conversation(self.inputs.due())
        events = [self._read(name, message) for _, name, message in due]
        self.inputs.release()
        for (at_ms, name, message), event in zip(due, events, strict=True):
            if isinstance(event, UnreadableRecordError):
                self._refuse(name, message, at_ms, event)
                continue
            try:
                self._engine.add(event, at_ms)
            except StoreError:
                raise
            except Exception as error:  # A bug of ours. A restart would only meet it again.
                log.exception("The engine failed on %s", self._place(name, message.offset))
                self._dead_letter(name, message, "engine_error", type(error).__name__)
        self.uncommitted += len(due)
        if due or self.inputs.clock_ms > self.clock_ms:
            self.clock_ms = self.inputs.clock_ms
            for result in self._engine.advance(self.clock_ms):
                self._results[result["type"], result["id"]] = result
        return len(due)

    def take_changes(self) -> Changes:
        """If these are not committed, the partition must be dropped and restored."""
        outputs: list[Result | DeadLetter] = [*self._results.values(), *self._dead_letters]
        self._results, self._dead_letters, self.uncommitted = {}, [], 0
        offsets = {name: each.next_offset for name, each in self.inputs.items()}
        checkpoint = Checkpoint(clock_ms=self.clock_ms, lineage=self._lineage, offsets=offsets)
        return Changes(outputs, self._engine.take_state(), checkpoint)

    def _follow(self, probe: Probe, local_ms: int) -> None:
        asked_ms = self.broker_clock.at(probe.asked_local_ms)
        for name, source in self.inputs.items():
            if (end_offset := probe.end_offsets.get((name, self._number))) is not None:
                source.probed(end_offset, asked_ms)
        # Records can move the clock before any probe has shown that an outage is over.
        self._hold_from(probe.back_local_ms if probe.is_recent(local_ms) else local_ms)

    def _hold_from(self, local_ms: int) -> None:
        self._engine.hold(self.broker_clock.at(local_ms) + self._layout.hold_ms)

    def _read(self, name: str, message: Message) -> Event | UnreadableRecordError:
        try:
            event = self._layout.codec.decode_event(name, message.value)
        except UnreadableRecordError as error:
            return error
        if message.key != event["conversation_id"].encode():
            return UnreadableRecordError("wrong_key", "the key is not the conversation_id in UTF-8")
        if (home := _partition_of(message.key, self._layout.partition_count)) != self._number:
            return UnreadableRecordError(
                "wrong_partition", f"murmur2 puts this key on partition {home}"
            )
        return event

    def _refuse(self, name: str, message: Message, at_ms: int, why: UnreadableRecordError) -> None:
        if isinstance(message, _Loss):
            log.error(message.summary)
            self._engine.report_loss(self._place(name, message.offset), message.summary, at_ms)
        else:
            self._dead_letter(name, message, why.cause, why.detail)

    def _dead_letter(self, name: str, message: Message, cause: str, detail: str) -> None:
        value = message.value or b""
        self._dead_letters.append(
            {
                "type": topics.DEAD_LETTERS,
                "topic": self._layout.topic_prefix + name,
                "partition": self._number,
                "offset": message.offset,
                "received_at": message.timestamp * 1000,
                "cause": cause,
                "detail": detail,
                "key": message.key and message.key[:_DEAD_LETTER_KEY_BYTES],
                "payload": value[:_DEAD_LETTER_BYTES],
                "size": len(value),
            }
        )

    def _loss(self, name: str, fetch: Fetch, local_ms: int) -> _Loss:
        place = self._place(name, fetch.start)
        if fetch.end > fetch.start:
            summary = f"Kafka deleted {fetch.end - fetch.start} unread records from {place} on."
        else:
            summary = f"The log no longer reaches {place}. It was truncated or created anew."
        # Conversations that the other inputs begin before this time have lost evidence too. So the
        # engine is told when the clock gets there, and until then it accuses nobody.
        until_ms = fetch.oldest_ms or self.broker_clock.at(local_ms)
        self._engine.hold(until_ms + 1)
        return _Loss(offset=fetch.start, timestamp=until_ms, summary=summary)

    def _place(self, name: str, offset: int) -> str:
        return f"{self._layout.topic_prefix}{name}[{self._number}]@{offset}"


def _by_conversation(due: list[Timed]) -> list[Timed]:
    """One conversation's records after another, which keeps its state in the CPU's cache."""
    groups: defaultdict[bytes | None, list[Timed]] = defaultdict(list)
    for timed in due:
        groups[timed[2].key].append(timed)
    # A loss has no key. It bears on the conversations begun before it, so it keeps its place.
    return due if None in groups else list(chain.from_iterable(groups.values()))


@lru_cache(maxsize=1 << 16)  # The hash is pure Python, and costs as much as decoding the event.
def _partition_of(key: bytes, partition_count: int) -> int:
    return int(murmur2(key) & 0x7FFFFFFF) % partition_count
