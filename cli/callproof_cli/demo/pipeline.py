"""librdkafka's built-in broker, the real worker and sink, and chDB in a temporary folder."""

import os
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from clickhouse_connect.driver import Client
from confluent_kafka import Producer

import callproof
from callproof import embedding
from callproof_cli.storage import connected
from callproof_connectors.canary import Canary
from callproof_connectors.clickhouse import ClickHouseSettings, Sink, migrate
from callproof_connectors.kafka.publishing import Publisher
from callproof_formats.masking import Masker
from callproof_schemas import topics
from callproof_schemas.codec import Codec
from callproof_schemas.records import Event
from callproof_schemas.settings import KafkaSettings
from callproof_streams.engine.policy import Policy
from callproof_streams.monitoring import Monitor
from callproof_streams.worker import run_worker

# The broker keeps about 5 MB a partition, and silently drops the oldest.
_STEP_BYTES = 3_000_000
_PATIENCE_SECONDS = 120
_POLL_SECONDS = 0.1
DIGEST_KEY = secrets.token_hex()


@dataclass(frozen=True)
class Pipeline:
    policy: Policy
    clickhouse: ClickHouseSettings
    client: Client
    """For the thread that started the pipeline."""
    stop: threading.Event
    _kafka: KafkaSettings
    _canary: Canary
    _worker: Monitor
    _sink: Monitor

    def pause(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            raise click.Abort

    def feed(self, events: Iterable[Event]) -> None:
        """Publishes no more at a time than the broker holds, and lets each step get through."""
        publisher = Publisher(
            self._kafka, Masker(key=DIGEST_KEY), timeout_seconds=_PATIENCE_SECONDS
        )
        for number, step in enumerate(_steps(events)):
            if number:
                self._catch_up()
            publisher.publish(step)

    def settle(self, *, after_ms: int) -> None:
        """Returns once ClickHouse has all that was sent, and the verdicts due `after_ms` later."""
        callproof.flush(_PATIENCE_SECONDS)
        self.pause(after_ms / 1000)
        self._catch_up()

    def _catch_up(self) -> None:
        # A partition is judged in time order, so the verdict on a probe follows all earlier ones.
        stuck = self._canary.probe(self.stop, timeout=_PATIENCE_SECONDS)
        self.pause(0)
        if stuck:
            raise click.ClickException("the pipeline stopped making progress")
        due = _total(self._worker, "records") + _total(self._worker, "outputs")
        for _ in range(round(_PATIENCE_SECONDS / _POLL_SECONDS)):
            if _total(self._sink, "sink_rows") >= due:
                return
            self.pause(_POLL_SECONDS)
        raise click.ClickException(
            "the built-in broker dropped records before the sink read them. "
            "Use `callproof audit` for this input, or `callproof replay` with real Kafka."
        )


@contextmanager
def running(policy: Policy, stop: threading.Event) -> Iterator[Pipeline]:
    """Points the SDK at the pipeline. If a service fails, sets `stop` and raises its error."""
    # They may name a real cluster, and the SDK would read them.
    for name in [name for name in os.environ if name.startswith("CALLPROOF_")]:
        del os.environ[name]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="callproof-demo-")))
        broker = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        stack.callback(broker.close)
        [address] = broker.list_topics(timeout=_PATIENCE_SECONDS).brokers.values()
        kafka = KafkaSettings(bootstrap_servers=f"{address.host}:{address.port}")
        # This broker makes a topic when it is first asked about it.
        [partitions] = {
            len(broker.list_topics(name, _PATIENCE_SECONDS).topics[name].partitions)
            for name in map(kafka.topic, (*topics.INPUTS, *topics.OUTPUTS))
        }
        clickhouse = ClickHouseSettings(clickhouse_folder=str(folder / "clickhouse"))
        client = stack.enter_context(connected(clickhouse))
        migrate(client)
        worker_monitor, sink_monitor = Monitor("worker"), Monitor("sink")
        sink = Sink(kafka, stack.enter_context(connected(clickhouse)), monitor=sink_monitor)

        def work() -> None:
            run_worker(kafka, stop, policy=policy, monitor=worker_monitor, embedded=True)

        stack.enter_context(in_background(stop, work, lambda: sink.run(stop)))
        callproof.configure(kafka=kafka, spool_dir=folder / "spool", digest_key=DIGEST_KEY)
        stack.callback(embedding.close)
        canary = Canary(client, partitions=partitions, monitor=Monitor("canary"))
        yield Pipeline(
            policy, clickhouse, client, stop, kafka, canary, worker_monitor, sink_monitor
        )


@contextmanager
def in_background(stop: threading.Event, *services: Callable[[], None]) -> Iterator[None]:
    """Each runs until `stop`, which is set when one of them ends or the block is left."""
    with ThreadPoolExecutor(len(services)) as threads:
        futures = [threads.submit(service) for service in services]
        for future in futures:
            future.add_done_callback(lambda _: stop.set())
        try:
            yield
        finally:
            stop.set()
            for future in futures:
                future.result()


def _steps(events: Iterable[Event]) -> Iterator[list[Event]]:
    codec = Codec()
    step: list[Event] = []
    size = 0
    for event in events:
        step.append(event)
        size += len(codec.encode(event))
        if size >= _STEP_BYTES:
            yield step
            step, size = [], 0
    if step:
        yield step


def _total(monitor: Monitor, counter: str) -> float:
    samples = (sample for metric in monitor.registry.collect() for sample in metric.samples)
    return sum(sample.value for sample in samples if sample.name == f"callproof_{counter}_total")
