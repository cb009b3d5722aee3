"""Copies all nine topics into ClickHouse: insert, then commit."""

import logging
import threading
import time
from functools import partial

from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError

from callproof_connectors.clickhouse.writer import Writer
from callproof_connectors.kafka.consuming import Batch, Consume, RecordConsumer, Records
from callproof_schemas import topics
from callproof_schemas.settings import KafkaSettings
from callproof_streams.monitoring import Monitor

log = logging.getLogger(__name__)

# ClickHouse does best with about one insert a second into a table.
_BATCH_SECONDS = 1.0
_BATCH_RECORDS = 20_000
_LAG_INTERVAL_SECONDS = 5.0
_MAX_RETRY_SECONDS = 5.0


class Sink:
    """Raises `StorageError` unless the client's database is migrated.

    `group` is the consumer group, by default `sink` after the topic prefix.
    """

    def __init__(
        self,
        kafka: KafkaSettings,
        client: Client,
        *,
        group: str | None = None,
        monitor: Monitor | None = None,
        consume: Consume | None = None,
    ) -> None:
        self._kafka = kafka
        group = group or kafka.topic("sink")
        self._consume: Consume = consume or partial(RecordConsumer, kafka, group=group)
        self._writer = Writer(client)
        self._monitor = monitor or Monitor("sink")
        self._rows = self._monitor.counter("sink_rows", "Rows inserted.", ["table"])
        self._unreadable = self._monitor.counter(
            "sink_unreadable", "Records that the sink could not decode.", ["topic", "cause"]
        )
        self._insert_seconds = self._monitor.histogram("sink_insert_seconds", "Time per batch.")
        self._checkpoints = self._monitor.checkpoints

    def run(self, stop: threading.Event, *, drain: bool = False) -> None:
        """Runs until `stop` is set or, with `drain`, until the topics hold nothing more."""
        subscribed = (*topics.INPUTS, *topics.OUTPUTS)
        lag_due = 0.0
        with self._consume(subscribed) as consumer:
            while not stop.is_set():
                batch = consumer.poll(timeout=_BATCH_SECONDS, max_records=_BATCH_RECORDS)
                if any(batch) and not self._store(batch, consumer, stop):
                    break
                # Also when idle, to move past the markers that end transactions.
                consumer.commit()
                if drain or time.monotonic() > lag_due:
                    lag = self._measure_lag(consumer)
                    lag_due = time.monotonic() + _LAG_INTERVAL_SECONDS
                    if drain and lag and not any(lag.values()):
                        break
                self._monitor.ready = not consumer.problem
                if not consumer.problem:
                    self._monitor.beat()
        self._monitor.ready = False

    def _store(self, batch: Batch, consumer: Records, stop: threading.Event) -> bool:
        """Tries until it works. False if told to stop first."""
        # With the prefix, as in the worker's dead letters, which replace these.
        unreadable = [
            each._replace(topic=self._kafka.topic(each.topic)) for each in batch.unreadable
        ]
        delay = 0.25
        while True:
            try:
                with self._insert_seconds.time():
                    written = self._writer.write(Batch(batch.records, unreadable))
                break
            except (ClickHouseError, OSError) as error:
                log.warning("ClickHouse did not take a batch; trying again: %s", error)
            self._checkpoints.labels("failed").inc()
            self._monitor.ready = False
            if stop.is_set():
                return False
            consumer.wait(delay)
            self._measure_lag(consumer)
            delay = min(2 * delay, _MAX_RETRY_SECONDS)
        self._checkpoints.labels("committed").inc()
        for table, count in written.items():
            self._rows.labels(table).inc(count)
        for record in batch.unreadable:
            self._unreadable.labels(record.topic, record.error.cause).inc()
        return True

    def _measure_lag(self, consumer: Records) -> dict[tuple[str, int], int] | None:
        if (lag := consumer.lag()) is not None:
            self._monitor.lag.clear()
            for (topic, partition), records in lag.items():
                self._monitor.lag.labels(topic, partition).set(records)
        return lag
