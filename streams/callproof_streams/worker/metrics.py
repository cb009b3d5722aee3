"""What the worker tells its monitor. Everything is counted by the batch, never by the record."""

from collections import Counter
from collections.abc import Mapping

from callproof_schemas import topics
from callproof_schemas.settings import KafkaSettings
from callproof_streams.monitoring import Monitor
from callproof_streams.worker.partition import Changes, Partition


class Metrics:
    def __init__(self, monitor: Monitor, kafka: KafkaSettings) -> None:
        self._monitor = monitor
        self._kafka = kafka
        self._records = monitor.counter("records", "Input records processed.")
        self._outputs = monitor.counter("outputs", "Records committed.", ["topic"])
        self._conversations = monitor.gauge("conversations", "Held in memory.", ["partition"])

    def turn(self, records: int, *, ready: bool) -> None:
        self._records.inc(records)
        self._monitor.ready = ready
        self._monitor.beat()

    def measure(self, partitions: Mapping[int, Partition], local_ms: int) -> None:
        for number, partition in partitions.items():
            self._monitor.clock_delay.labels(number).set(partition.delay_ms(local_ms) / 1000)
            self._conversations.labels(number).set(partition.conversation_count)
            for name, source in partition.inputs.items():
                self._monitor.lag.labels(self._kafka.topic(name), number).set(source.lag)

    def forget(self, number: int) -> None:
        self._monitor.clock_delay.remove(number)
        self._conversations.remove(number)
        for name in topics.INPUTS:
            self._monitor.lag.remove(self._kafka.topic(name), number)

    def committed(self, changes: Changes) -> None:
        self._monitor.checkpoints.labels("committed").inc()
        for name, count in Counter(output["type"] for output in changes.outputs).items():
            self._outputs.labels(self._kafka.topic(name)).inc(count)
        causes = Counter(
            output["cause"] for output in changes.outputs if output["type"] == topics.DEAD_LETTERS
        )
        for cause, count in causes.items():
            self._monitor.dead_letters.labels(cause).inc(count)

    def dropped(self) -> None:
        self._monitor.dropped.labels("engine_error").inc()

    def failed(self) -> None:
        self._monitor.checkpoints.labels("failed").inc()
