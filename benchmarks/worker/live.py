"""The worker under a steady load: its CPU, its disk, and how soon it reports a missed deadline."""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType

from benchmarks import workload
from benchmarks.report import Figure
from benchmarks.worker import checks, contenders
from benchmarks.worker.bench import Bench
from benchmarks.worker.meter import PARTITIONS, Meter, Run
from benchmarks.worker.traffic import EVENTS_A_SECOND_EACH, Traffic
from callproof_schemas import topics
from callproof_schemas.codec import Codec
from callproof_schemas.settings import KafkaSettings
from callproof_streams.worker.partition import HOLD_MS
from tests.support.script import Script
from tests.support.topic_io import Publisher

_LIGHT_RATE = 1000
_DEADLINE_SECONDS = 3
_POLICY = f'[tools.never_starts.deadlines]\nstart = "{_DEADLINE_SECONDS}s"\n'
_PROBES_A_SECOND = 20
_PATIENCE_SECONDS = 120


def live(bench: Bench) -> Iterator[Figure]:
    rates = {"Light load": _LIGHT_RATE, "Half load": bench.large.run.per_second / 2}
    for name, rate in rates.items():
        concurrent = round(rate / EVENTS_A_SECOND_EACH)
        # As many as run at once, and half as many again: about half a minute.
        conversations = workload.conversations(bench.scaled(1.5 * concurrent))
        traffic = Traffic.of(conversations, concurrent=concurrent)
        kafka = bench.cluster.fresh_topics(PARTITIONS)
        idle, run, delays = _run(contenders.worker(kafka, *bench.policy(_POLICY)), traffic)
        percentiles = statistics.quantiles(delays, n=100, method="inclusive")
        yield Figure(f"{name}, events a second", traffic.rate)
        yield Figure(f"{name}, events a CPU-second", run.per_cpu_second)
        yield Figure(f"{name}, share of a core", traffic.rate / run.per_cpu_second)
        yield Figure(f"{name}, deadline to anomaly, median seconds", percentiles[49])
        yield Figure(f"{name}, deadline to anomaly, p99 seconds", percentiles[98], at_most=2)
    yield Figure("No load, share of a core", idle.cpu_seconds / idle.seconds)
    kinds = {"input": topics.INPUTS, "output": topics.OUTPUTS, "state": (topics.STATE,)}
    for kind, names in kinds.items():
        stored = sum(_bytes_on_disk(kafka, name) for name in names)
        yield Figure(f"Kafka's disk at half load, {kind} bytes an event", stored / run.events)


def _run(worker: contenders.Contender, traffic: Traffic) -> tuple[Run, Run, list[float]]:
    """Returns the run before the traffic, the run with it, and the delay of each probe."""
    kafka = worker.kafka
    probes = max(2, round(len(traffic) / traffic.rate * _PROBES_A_SECOND))
    with worker.running() as process, ThreadPoolExecutor() as threads:
        meter = Meter(worker, [process])
        meter.wait_for_assignment()
        time.sleep(HOLD_MS / 2000)
        idle_since = meter.sample()
        time.sleep(HOLD_MS / 2000)
        idle = Run([idle_since, meter.sample()])
        published = threads.submit(traffic.publish_live, kafka)
        due = threads.submit(_send_probes, kafka, probes)
        seen = threads.submit(_see_probes, kafka, probes, len(traffic) / traffic.rate)
        run = meter.until_done(len(traffic) + probes)
        published.result()
        delays = [seen.result()[name] - at for name, at in due.result().items()]
    checks.every_call_published(kafka, traffic.call_ids | {"probe"})
    return idle, run, delays


def _send_probes(kafka: KafkaSettings, count: int) -> dict[str, float]:
    """Requests calls that never start, and returns the deadline of each conversation."""
    publisher = Publisher(kafka, **{"linger.ms": 0})
    due = {}
    for number in range(count):
        name = f"probe-{number}"
        due[name] = time.monotonic() + _DEADLINE_SECONDS
        publisher.send(Script(name).request("probe", "never_starts"))
        time.sleep(1 / _PROBES_A_SECOND)
    publisher.flush()
    return due


def _see_probes(kafka: KafkaSettings, count: int, seconds: float) -> dict[str, float]:
    """When a reader of committed records first sees an anomaly in each probe's conversation."""
    config = {"group.id": "probes", "enable.auto.commit": False, "fetch.wait.max.ms": 20}
    codec, topic = Codec(), kafka.topic(topics.ANOMALIES)
    deadline = time.monotonic() + seconds + _PATIENCE_SECONDS
    seen: dict[str, float] = {}
    with closing(Consumer(kafka.client_config() | config)) as consumer:
        consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
        while len(seen) < count:
            if time.monotonic() > deadline:
                raise RuntimeError(f"only {len(seen)} of {count} missed deadlines were reported")
            if message := consumer.poll(0.1):
                anomaly = codec.decode(topics.ANOMALIES, message.value())
                if anomaly["call_id"] == "probe":
                    seen.setdefault(anomaly["conversation_id"], time.monotonic())
    return seen


def _bytes_on_disk(kafka: KafkaSettings, topic: str) -> int:
    client, broker = AdminClient(kafka.client_config()), ConfigResource(ResourceType.BROKER, "0")
    folder = Path(client.describe_configs([broker])[broker].result()["log.dirs"].value)
    return sum(log.stat().st_size for log in folder.glob(f"{kafka.topic(topic)}-*/*.log"))
