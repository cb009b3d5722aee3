"""`callproof topics create`."""

import click

from callproof_cli.options import kafka_options, setting
from callproof_cli.terminal import print_table
from callproof_schemas import admin, topics
from callproof_schemas.settings import KafkaSettings

_POSITIVE = click.IntRange(min=1)


@click.group()
def command() -> None:
    """Create the Kafka topics."""


@command.command()
@kafka_options
@setting(
    "--partitions",
    type=_POSITIVE,
    show_default=f"as the topics that exist, or {admin.DEFAULT_PARTITIONS}",
    help="Of every topic. It is the most workers that can share the load, and cannot change.",
)
@setting(
    "--replication-factor", type=_POSITIVE, show_default="the broker's", help="Of every topic."
)
@setting(
    "--retention-days",
    type=_POSITIVE,
    default=admin.DEFAULT_RETENTION_DAYS,
    help="How long Kafka keeps events and verdicts.",
)
def create(
    kafka: KafkaSettings,
    partitions: int | None,
    replication_factor: int | None,
    retention_days: int,
) -> None:
    """Create the topics that are missing, check the rest, and register the schemas.

    Running it again changes nothing.
    """
    try:
        created = admin.create_topics(
            kafka,
            partitions=partitions,
            replication_factor=replication_factor,
            retention_days=retention_days,
        )
        schema_ids = admin.register_schemas(kafka)
    except admin.SetupError as error:
        raise click.ClickException(str(error)) from error
    names = [kafka.topic(each.name) for each in topics.declared_topics(retention_days)]
    print_table(
        ("Topic", "Status", "Registry schema"),
        [
            (name, "created" if name in created else "exists", schema_ids.get(name))
            for name in names
        ],
    )
