"""Reads decoded records in batches, at least once: poll, do the work, then commit.

No call blocks for long, so the caller's loop can always notice that it should stop.
"""

import logging
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol, Self

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from callproof_schemas.codec import Codec
from callproof_schemas.errors import RegistryError, UnreadableRecordError
from callproof_schemas.records import AnyRecord
from callproof_schemas.settings import KafkaSettings

log = logging.getLogger(__name__)

_REGISTRY_RETRY_SECONDS = 1.0
_REQUEST_TIMEOUT_SECONDS = 5.0


class Consumed(NamedTuple):
    topic: str
    """Without the prefix."""
    partition: int
    offset: int
    timestamp_ms: int
    record: AnyRecord


class Unreadable(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    error: UnreadableRecordError


class Batch(NamedTuple):
    records: list[Consumed]
    unreadable: list[Unreadable]


class Records(Protocol):
    """What the sink and the alerter read: Kafka, or the log of `callproof up`."""

    @property
    def problem(self) -> str | None: ...
    def poll(self, *, timeout: float, max_records: int) -> Batch: ...
    def wait(self, seconds: float) -> object: ...
    def commit(self) -> object: ...
    def lag(self) -> dict[tuple[str, int], int] | None: ...


Consume = Callable[[Collection[str]], AbstractContextManager[Records]]
"""Opens these topics."""


class RecordConsumer:
    """A `read_committed` member of a consumer group, for one thread.

    `group` is used as given. `start` applies where the group has committed nothing.
    """

    def __init__(
        self,
        settings: KafkaSettings,
        topics: Iterable[str],
        *,
        group: str,
        start: Literal["earliest", "latest"] = "earliest",
    ) -> None:
        self._codec = Codec(settings)
        self._names = {settings.topic(name): name for name in topics}
        # Taken from Kafka and not yet handed to the caller.
        self._held: list[Message] = []
        self._paused = False
        self._kafka_problem: str | None = None
        self._registry_problem: str | None = None
        self._consumer = Consumer(
            settings.client_config()
            | {
                "group.id": group,
                "isolation.level": "read_committed",
                "enable.auto.commit": False,
                "auto.offset.reset": start,
                # A member that was killed holds its partitions this long.
                "session.timeout.ms": 15_000,
                # Other requests queue behind a waiting fetch.
                "fetch.wait.max.ms": 100,
                # The default idles for a second whenever the prefetch queue has been full.
                "fetch.queue.backoff.ms": 20,
                "topic.metadata.refresh.interval.ms": 10_000,
                "error_cb": self._note_error,
                "logger": log,
            }
        )
        self._consumer.subscribe(list(self._names))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Leaves the group, and commits nothing."""
        self._consumer.close()

    @property
    def assigned(self) -> bool:
        return bool(self._consumer.assignment())

    @property
    def problem(self) -> str | None:
        """Why records cannot be read now. A quiet topic shows Kafka's recovery only to `lag`."""
        return self._registry_problem or self._kafka_problem

    def poll(self, *, timeout: float = 0.5, max_records: int = 5000) -> Batch:
        """Waits `timeout` seconds for a full batch. Empty while the registry is failing."""
        if self._registry_problem:
            self.wait(_REGISTRY_RETRY_SECONDS)
        if not self._held:
            if self._paused:
                self._consumer.resume(self._consumer.assignment())
                self._paused = False
            self._take(max_records, timeout)
        try:
            batch = self._decode(self._held)
        except RegistryError as error:
            if not self._registry_problem:
                log.warning("Waiting for the schema registry: %s", error)
            self._registry_problem = str(error)
            return Batch([], [])
        self._held = []
        self._registry_problem = None
        return batch

    def wait(self, seconds: float) -> None:
        """Reads no further, yet stays in the group: for between attempts at a batch's work."""
        self._consumer.pause(self._consumer.assignment())
        self._paused = True
        # A partition assigned meanwhile is not paused, so one record may still come.
        self._take(1, seconds)

    def commit(self) -> None:
        """Marks all that `poll` has returned as done. If that fails, it is only read again."""
        if self._held:
            return  # The client's offsets are past these records. The next commit catches up.
        try:
            self._consumer.commit(asynchronous=False)
        except KafkaException as error:
            if error.args[0].code() != KafkaError._NO_OFFSET:
                log.warning("Offsets were not committed: %s", error.args[0].str())

    def lag(self) -> dict[tuple[str, int], int] | None:
        """Offsets past the last commit, by topic and partition. None if there is a `problem`."""
        try:
            assigned = self._consumer.assignment()
            if missing := self._missing_topics(assigned):
                self._kafka_problem = f"no such topics: {', '.join(missing)}"
                return None
            if not assigned:
                self._kafka_problem = None
                return {}
            ends = self._offsets_at(assigned, OFFSET_END)
            starts = self._offsets_at(assigned, OFFSET_BEGINNING)
            done = self._by_partition(self._consumer.committed(assigned, _REQUEST_TIMEOUT_SECONDS))
        except KafkaException as error:
            # The client's own report, such as a wrong password, says more than a timeout.
            self._kafka_problem = self._kafka_problem or error.args[0].str()
            return None
        self._kafka_problem = None
        return {key: max(0, end - max(starts[key], done[key])) for key, end in ends.items()}

    def _missing_topics(self, assigned: list[TopicPartition]) -> list[str]:
        if not (unassigned := self._names.keys() - {each.topic for each in assigned}):
            return []
        existing = self._consumer.list_topics(timeout=_REQUEST_TIMEOUT_SECONDS).topics
        return sorted(unassigned - existing.keys())

    def _offsets_at(self, assigned: list[TopicPartition], edge: int) -> dict[tuple[str, int], int]:
        # One request per broker, where asking for watermarks takes two per partition.
        wanted = [TopicPartition(each.topic, each.partition, edge) for each in assigned]
        found = self._consumer.offsets_for_times(wanted, _REQUEST_TIMEOUT_SECONDS)
        return self._by_partition(found)

    def _by_partition(self, offsets: list[TopicPartition]) -> dict[tuple[str, int], int]:
        return {(self._names[each.topic], each.partition): each.offset for each in offsets}

    def _take(self, count: int, timeout: float) -> None:
        for message in self._consumer.consume(count, timeout):
            if error := message.error():
                self._note_error(error)
            else:
                self._held.append(message)
                self._kafka_problem = None

    def _note_error(self, error: KafkaError) -> None:
        if error.fatal():
            raise KafkaException(error)
        # "All brokers are down" follows every failure and would hide its cause.
        if self._kafka_problem and error.code() == KafkaError._ALL_BROKERS_DOWN:
            return
        if not self._kafka_problem:
            log.warning("Kafka: %s", error.str())
        self._kafka_problem = error.str()

    def _decode(self, messages: list[Message]) -> Batch:
        batch = Batch([], [])
        for message in messages:
            topic = self._names[message.topic() or ""]
            place = topic, message.partition() or 0, message.offset() or 0, message.timestamp()[1]
            try:
                batch.records.append(Consumed(*place, self._codec.decode(topic, message.value())))
            except UnreadableRecordError as error:
                batch.unreadable.append(Unreadable(*place, error))
        return batch
