"""The worker beside its peers, beside the sink, and beside a second worker."""

from collections.abc import Callable, Iterator

from confluent_kafka.admin import AdminClient, NewTopic

from benchmarks.report import Figure
from benchmarks.worker import checks, contenders
from benchmarks.worker.bench import Bench, Worked
from benchmarks.worker.contenders import Contender
from benchmarks.worker.meter import PARTITIONS, Run, drain
from callproof_connectors.clickhouse import ClickHouseSettings, connect, migrate
from callproof_schemas.settings import KafkaSettings


def worker(bench: Bench) -> Iterator[Figure]:
    kafka, traffic, run = bench.large
    checks.agrees_with_the_engine(kafka, traffic)
    yield Figure("Events", len(traffic))
    yield Figure("Bytes an event", sum(len(each[2]) for each in traffic.messages) / len(traffic))
    yield from _speeds("Worker", run)


def release(bench: Bench) -> Iterator[Figure]:
    _, traffic, ours = bench.large
    kafka = bench.backlog(traffic.in_first_format())
    run = drain(contenders.released_worker(kafka, bench.folder), len(traffic))
    checks.every_call_published(kafka, traffic.call_ids)
    yield from _speeds("Last release", run)
    yield Figure("Worker / last release", ours.per_cpu_second / run.per_cpu_second, at_least=1.4)


def decode(bench: Bench) -> Iterator[Figure]:
    yield from _beside("Decode loop", contenders.decode_loop, bench.large)


def quix(bench: Bench) -> Iterator[Figure]:
    yield from _beside("Quix Streams", contenders.quix, bench.large, at_least=0.7)


def streams(bench: Bench) -> Iterator[Figure]:
    yield from _beside("Kafka Streams", contenders.kafka_streams, bench.large, at_least=0.5)


def faust(bench: Bench) -> Iterator[Figure]:
    # The large backlog would take it as long as all the other measures together.
    yield from _speeds("Worker, small backlog", bench.small.run)
    yield from _beside("Faust", contenders.faust, bench.small)


def sink(bench: Bench) -> Iterator[Figure]:
    kafka, traffic, ours = bench.large
    folder = bench.folder / "clickhouse"
    settings = ClickHouseSettings(clickhouse_folder=str(folder))
    with connect(settings) as client:
        migrate(client)
    run = drain(contenders.sink(kafka, folder), len(traffic))
    with connect(settings) as client:
        calls = {call_id for (call_id,) in client.query("SELECT call_id FROM calls").result_rows}
        checks.same("calls in ClickHouse", calls, traffic.call_ids)
        checks.same("event count", {client.command("SELECT count() FROM events")}, {len(traffic)})
        stored = client.command("SELECT sum(bytes_on_disk) FROM system.parts WHERE active")
    yield from _speeds("Sink with chDB", run)
    yield Figure("ClickHouse's disk, bytes an event", int(stored) / len(traffic))
    yield Figure("Sink with chDB / worker", run.per_cpu_second / ours.per_cpu_second, at_least=1)


def two_workers(bench: Bench) -> Iterator[Figure]:
    _, traffic, one = bench.large
    two = bench.work(traffic, workers=2).run
    yield from _speeds("Two workers", two)
    yield Figure("CPU an event, two / one", one.per_cpu_second / two.per_cpu_second, at_most=1.2)


def _beside(
    name: str,
    new_peer: Callable[[KafkaSettings], Contender],
    worked: Worked,
    *,
    at_least: float | None = None,
) -> Iterator[Figure]:
    kafka, traffic, ours = worked
    peer = new_peer(kafka)
    client = AdminClient(kafka.client_config())
    for topic in map(kafka.topic, peer.outputs):
        client.create_topics([NewTopic(topic, PARTITIONS)])[topic].result()
    run = drain(peer, len(traffic))
    checks.joined_each_call_once(peer, traffic)
    yield from _speeds(name, run)
    yield Figure(f"Worker / {name}", ours.per_cpu_second / run.per_cpu_second, at_least=at_least)
    if (warm := run.part(0.5)).events and (ours_warm := ours.part(0.5)).events:
        yield Figure(f"{name}, second half, events a CPU-second", warm.per_cpu_second)
        yield Figure(
            f"Worker / {name}, second half", ours_warm.per_cpu_second / warm.per_cpu_second
        )


def _speeds(name: str, run: Run) -> Iterator[Figure]:
    yield Figure(f"{name}, events a CPU-second", run.per_cpu_second)
    yield Figure(f"{name}, events a second", run.per_second)
    yield Figure(f"{name}, start-up CPU-seconds, not counted", run.samples[0].cpu_seconds)
    yield Figure(f"{name}, peak MB", run.peak_megabytes)
