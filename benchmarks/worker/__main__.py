"""`python -m benchmarks.worker [--scale FACTOR] [NAME...]`."""

import sys
import tempfile
from pathlib import Path

import click

from benchmarks.report import report
from benchmarks.worker import throughput
from benchmarks.worker.bench import Bench
from benchmarks.worker.growth import growth
from benchmarks.worker.live import live
from benchmarks.worker.open_calls import open_calls
from tests.support.servers import Kafka

MEASURES = {
    "worker": throughput.worker,
    "release": throughput.release,
    "decode": throughput.decode,
    "streams": throughput.streams,
    "quix": throughput.quix,
    "sink": throughput.sink,
    "two-workers": throughput.two_workers,
    "faust": throughput.faust,
    "growth": growth,
    "live": live,
    "open-calls": open_calls,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(MEASURES))
@click.option(
    "--scale",
    type=click.FloatRange(0.1),
    default=1.0,
    help="Multiplies the number of conversations. The targets are set for 1.",
)
def main(names: tuple[str, ...], scale: float) -> None:
    """Runs the named measures, or all. Exits with 1 if any misses its target."""
    with Kafka(quick=False) as cluster, tempfile.TemporaryDirectory() as folder:
        bench = Bench(cluster, Path(folder), scale)
        statuses = [report(name, list(MEASURES[name](bench))) for name in names or MEASURES]
    sys.exit(max(statuses))


if __name__ == "__main__":
    main()
