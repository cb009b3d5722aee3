"""`callproof canary`."""

import atexit
import shutil
import tempfile
import threading

import click

import callproof
from callproof_cli.errors import BadInputError
from callproof_cli.options import kafka_options, setting
from callproof_cli.service import service_options
from callproof_cli.storage import clickhouse_options, connected
from callproof_connectors.canary import Canary
from callproof_connectors.clickhouse import ClickHouseSettings
from callproof_schemas import admin, topics
from callproof_schemas.settings import KafkaSettings
from callproof_streams.monitoring import Monitor

_SECONDS = click.FloatRange(1, 3600)


@click.command()
@setting(
    "--interval",
    envvar="CALLPROOF_CANARY_INTERVAL",
    type=_SECONDS,
    default=60,
    help="Seconds from one round of probes to the next.",
)
@setting(
    "--timeout",
    envvar="CALLPROOF_CANARY_TIMEOUT",
    type=_SECONDS,
    default=60,
    help="Seconds that a probe may take.",
)
@setting(
    "--once",
    envvar="CALLPROOF_CANARY_ONCE",
    is_flag=True,
    help="Run one round, and exit with 1 if a probe fails.",
)
@kafka_options
@clickhouse_options
@service_options("canary")
def command(
    interval: float,
    timeout: float,
    once: bool,
    kafka: KafkaSettings,
    clickhouse: ClickHouseSettings,
    monitor: Monitor,
    stop: threading.Event,
) -> None:
    """Send a probe through every partition, and wait for its verdict in ClickHouse."""
    try:
        partitions = admin.check_topics(kafka, topics.INPUTS)
    except admin.SetupError as error:
        raise click.ClickException(str(error)) from error
    # A probe is worthless once it is late, so its spool does not outlive the process.
    spool = tempfile.mkdtemp(prefix="callproof-canary-")
    atexit.register(shutil.rmtree, spool)
    with connected(clickhouse) as client:
        try:
            callproof.configure(kafka=kafka, sample_rate=1, spool_dir=spool)
        except ValueError as error:
            raise BadInputError(str(error)) from error
        canary = Canary(client, partitions=partitions, monitor=monitor)
        if not once:
            canary.run(stop, interval=interval, timeout=timeout)
        elif failed := canary.probe(stop, timeout=timeout):
            raise click.ClickException(f"{len(failed)} of {partitions} probes did not get through")
        else:
            click.echo(f"All {partitions} probes got through.")
