"""A partition's durable side: one transactional producer, on a thread of its own.

Taking a partition, in this order:

1. `init_transactions` fences the former owner, and aborts what it left open.
2. A barrier is committed to the state topic. All that was ever committed lies before it.
3. The state topic is read into the cache, `read_committed`, as far as the barrier.

From then on a checkpoint is one transaction: outputs, changed state, offsets and clock. Any
`KafkaException` from here means that the partition is lost and must be taken again, since a fenced
producer does not always say that it is, and a commit that failed may still have happened.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple, Self, TypeVar

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)

from callproof_schemas import topics
from callproof_schemas.codec import Codec
from callproof_schemas.records import DeadLetter, Result
from callproof_schemas.settings import KafkaSettings
from callproof_streams.engine.state.store import StoreError
from callproof_streams.worker import checkpoint
from callproof_streams.worker.cache import Cache
from callproof_streams.worker.checkpoint import Checkpoint
from callproof_streams.worker.clock import Stamp
from callproof_streams.worker.partition import Changes

log = logging.getLogger(__name__)

_BARRIER_KEY = b"_barrier"
# Also how long a dead worker's open transaction blocks readers, if nobody takes its partition.
_PATIENCE_SECONDS = 30
_WAIT_SECONDS = 1.0

_T = TypeVar("_T")
_Row = tuple[str, bytes, bytes | None]


class Receipt(NamedTuple):
    """For the last record of a transaction."""

    offset: int
    stamp: Stamp


def local_ms() -> int:
    return time.monotonic_ns() // 1_000_000


def group_id(settings: KafkaSettings) -> str:
    # Not a setting: a second group would share the state topic without fencing the first.
    return f"{settings.topic_prefix}worker"


class Store:
    def __init__(
        self, settings: KafkaSettings, codec: Codec, partition: int, cache: Cache, embedded: bool
    ) -> None:
        self.cache = cache
        self._embedded = embedded
        self._settings = settings
        self._codec = codec
        self._partition = partition
        self._closed = threading.Event()
        self._thread = ThreadPoolExecutor(1, f"store-{partition}")
        self._producer = Producer(
            settings.producer_config()
            | {
                "transactional.id": f"{group_id(settings)}-{partition}",
                "transaction.timeout.ms": _PATIENCE_SECONDS * 1000,
                # Back-to-back transactions are told to retry, and the default waits 100 ms.
                "retry.backoff.ms": 10,
                "logger": log,
            }
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        """Does not wait. Work on the thread gives up within a second."""
        self._closed.set()
        self._thread.submit(self.cache.close, keep=not isinstance(error, StoreError))
        self._thread.submit(self._close_producer)
        self._thread.shutdown(wait=False)

    async def run(self, function: Callable[[], _T]) -> _T:
        """Runs slow work off the event loop."""
        return await asyncio.wrap_future(self._thread.submit(function))

    async def fence(self) -> Receipt:
        """Returns the receipt of the barrier."""
        await self.run(lambda: self._see_through(self._producer.init_transactions))
        return await self.run(lambda: self._transact([], _BARRIER_KEY, b""))

    async def restore(self, barrier: Receipt) -> Checkpoint | None:
        """Brings the cache up to the barrier, and returns the last checkpoint."""
        return await self.run(lambda: self._restore(barrier))

    async def commit(self, changes: Changes) -> Receipt:
        """Raises `RegistryError` before anything is sent, so the same changes may be retried."""
        return await self.run(lambda: self._commit(changes))

    def _restore(self, barrier: Receipt) -> Checkpoint | None:
        mark = self.cache.open()
        if self._embedded:
            return None
        if mark and mark.offset < barrier.offset:
            # From the checkpoint that the cache stands at, so that it or a later one is seen.
            last = self._read(mark.offset, barrier.offset)
            if last and last.lineage == mark.lineage:
                return last
        if mark:
            self.cache.empty()
        last = self._read(OFFSET_BEGINNING, barrier.offset)
        self.cache.pages.check_whole()
        return last

    def _commit(self, changes: Changes) -> Receipt:
        rows: list[_Row] = [
            (self._settings.topic(output["type"]), _key(output), self._codec.encode(output))
            for output in changes.outputs
        ]
        state_topic = self._settings.topic(topics.STATE)
        rows += [(state_topic, key, value) for key, value in changes.state]
        return self._transact(rows, checkpoint.KEY, changes.checkpoint.to_bytes())

    def _transact(self, rows: Iterable[_Row], last_key: bytes, last_value: bytes) -> Receipt:
        receipts: list[Receipt] = []

        def note(error: KafkaError | None, message: Message) -> None:
            if not error:  # A failed delivery fails the commit.
                # The built-in broker has no clock, and its producers share this machine's.
                now_ms = time.time_ns() // 1_000_000 if self._embedded else message.timestamp()[1]
                stamp = Stamp(now_ms, sent_local_ms, local_ms())
                receipts.append(Receipt(message.offset() or 0, stamp))

        self._producer.begin_transaction()
        for topic, key, value in rows:
            self._produce(topic, key, value)
        sent_local_ms = local_ms()
        self._produce(self._settings.topic(topics.STATE), last_key, last_value, note)
        self._see_through(self._producer.commit_transaction)
        return receipts[0]

    def _produce(
        self,
        topic: str,
        key: bytes,
        value: bytes | None,
        on_delivery: Callable[[KafkaError | None, Message], None] | None = None,
    ) -> None:
        while True:
            try:
                return self._producer.produce(topic, value, key, self._partition, on_delivery)
            except BufferError:
                self._give_up_if_closed()
                self._producer.poll(0.05)

    def _see_through(self, operation: Callable[[float], None]) -> None:
        """Waits in short steps. Calling again after a timeout resumes the same operation."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            self._give_up_if_closed()
            try:
                return operation(_WAIT_SECONDS)
            except KafkaException as error:
                if not error.args[0].retriable() or time.monotonic() > deadline:
                    raise

    def _read(self, offset: int, barrier_offset: int) -> Checkpoint | None:
        config = self._settings.client_config() | {
            "group.id": group_id(self._settings),  # Required, though it is never joined.
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 20,
            "fetch.queue.backoff.ms": 10,
            "queued.max.messages.kbytes": 4096,
            "logger": log,
        }
        last, count = None, 0
        with closing(Consumer(config)) as consumer:
            topic = self._settings.topic(topics.STATE)
            consumer.assign([TopicPartition(topic, self._partition, offset)])
            while True:
                self._give_up_if_closed()
                for message in consumer.consume(1000, 0.05):
                    if error := message.error():
                        raise KafkaException(error)
                    if (message.offset() or 0) >= barrier_offset:
                        log.info("Read %d state records of partition %d", count, self._partition)
                        return Checkpoint.from_bytes(last) if last else None
                    key, count = message.key() or b"", count + 1
                    if key == checkpoint.KEY:
                        last = message.value()
                    elif key != _BARRIER_KEY:
                        self.cache.pages.write([(key, message.value())])

    def _give_up_if_closed(self) -> None:
        if self._closed.is_set():
            raise KafkaException(KafkaError(KafkaError._DESTROY, "the partition was given up"))

    def _close_producer(self) -> None:
        # `close` would try to abort an open transaction. That is left to the next owner.
        self._producer.purge()
        del self._producer


def _key(output: Result | DeadLetter) -> bytes:
    if output["type"] == topics.DEAD_LETTERS:
        return f"{output['topic']}:{output['partition']}:{output['offset']}".encode()
    return output["conversation_id"].encode()
