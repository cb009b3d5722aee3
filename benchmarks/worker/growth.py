"""What an event costs when there is ten times as much of something."""

from collections.abc import Iterator

from benchmarks.report import Figure
from benchmarks.worker.bench import CONCURRENT, Bench
from benchmarks.worker.traffic import Traffic

_QUICK_EXPIRY = '[timing]\nidle = "1m"\n'


def growth(bench: Bench) -> Iterator[Figure]:
    many = Traffic.of(bench.conversations(10), concurrent=CONCURRENT)
    long = Traffic.of(bench.conversations(turns=40), concurrent=CONCURRENT)
    expiring = bench.work(many, *bench.policy(_QUICK_EXPIRY)).run
    runs = {
        "events": expiring,
        "conversations at once": bench.large.run,
        "conversation length": bench.work(long).run,
    }
    base = bench.small.run.per_cpu_second
    for name, run in runs.items():
        yield Figure(f"CPU an event, 10 x the {name}", base / run.per_cpu_second, at_most=1.3)
    early, late = expiring.part(0, 0.5).peak_megabytes, expiring.part(0.5).peak_megabytes
    yield Figure("With expiry, peak MB in the first half", early)
    yield Figure("With expiry, peak MB, second half / first", late / early, at_most=1.1)
