"""`callproof sink`."""

import threading

import click

from callproof_cli.options import kafka_options, setting
from callproof_cli.service import service_options
from callproof_cli.storage import clickhouse_options, connected
from callproof_connectors.clickhouse import ClickHouseSettings, Sink
from callproof_schemas import admin, topics
from callproof_schemas.settings import KafkaSettings
from callproof_streams.monitoring import Monitor


@click.command()
@kafka_options
@clickhouse_options
@setting(
    "--group",
    envvar="CALLPROOF_SINK_GROUP",
    show_default="sink, after the topic prefix",
    help="Consumer group. A new one reads all that Kafka still holds.",
)
@setting("--drain", is_flag=True, help="Exit once the topics hold nothing more.")
@service_options("sink")
def command(
    kafka: KafkaSettings,
    clickhouse: ClickHouseSettings,
    group: str | None,
    drain: bool,
    monitor: Monitor,
    stop: threading.Event,
) -> None:
    """Copy events, calls, claims, anomalies and dead letters into ClickHouse."""
    with connected(clickhouse) as client:
        sink = Sink(kafka, client, group=group, monitor=monitor)
        try:
            admin.check_topics(kafka, (*topics.INPUTS, *topics.OUTPUTS))
        except admin.SetupError as error:
            raise click.ClickException(str(error)) from error
        sink.run(stop, drain=drain)
