"""`callproof erase`."""

import sqlite3
from collections.abc import Collection

import click

from callproof_cli.data_folder import DataFolder
from callproof_cli.errors import BadInputError
from callproof_cli.masking import masker_options
from callproof_cli.options import is_given, kafka_options
from callproof_cli.storage import clickhouse_or_data_options, connected
from callproof_cli.terminal import print_table
from callproof_connectors.alerts.state import StateError, erase_from_file
from callproof_connectors.clickhouse import ClickHouseSettings, check_schema, erase
from callproof_connectors.clickhouse.erasure import drop_replaced_parts
from callproof_connectors.kafka.erasing import erasure_events
from callproof_connectors.kafka.publishing import Publisher, PublishError
from callproof_connectors.local.erasing import erase_from_running, erase_from_stopped
from callproof_formats.masking import Masker
from callproof_schemas.settings import KafkaSettings

_KAFKA_SECONDS = 30


@click.command()
# No variables for these two: one left in a shell must not erase anything.
@click.option("--conversation", "conversations", multiple=True, help="Its id. May be repeated.")
@click.option("--subject", "subjects", multiple=True, help="A `subject` label. May be repeated.")
@masker_options
@clickhouse_or_data_options
@kafka_options
def command(
    conversations: tuple[str, ...],
    subjects: tuple[str, ...],
    masker: Masker,
    clickhouse: ClickHouseSettings,
    kafka: KafkaSettings,
) -> None:
    """Erase conversations, or all of a subject's conversations, from ClickHouse for good.

    The sink never stores them again. Given --bootstrap-servers, the worker forgets them too.
    Kafka keeps its copy of the events until the topics' retention ends.
    """
    if not conversations and not subjects:
        raise BadInputError("name a --conversation or a --subject")

    data = click.get_current_context().params["data"]
    folder = DataFolder(data) if data else None
    # A running `up` is reached over HTTP, and cannot start while this process has its tables open.
    is_stopped = clickhouse.clickhouse_folder is not None

    def erase_from_services(found: Collection[str]) -> None:
        if folder and is_stopped:
            erase_from_file(folder.alerts, found)
        if is_given("bootstrap_servers"):
            Publisher(kafka, masker, timeout_seconds=_KAFKA_SECONDS).publish(erasure_events(found))
        elif folder and folder.log.exists():
            (erase_from_stopped if is_stopped else erase_from_running)(folder.log, found)
        else:
            click.echo("No --bootstrap-servers, so a worker's state is not erased.", err=True)

    with connected(clickhouse) as client:
        check_schema(client)
        try:
            erased = erase(
                client,
                conversations=conversations,
                subjects=subjects,
                masked=masker.identifier,
                erase_elsewhere=erase_from_services,
            )
            if clickhouse.clickhouse_folder or folder:
                drop_replaced_parts(client)
        except (PublishError, StateError, sqlite3.Error) as error:
            raise click.ClickException(f"{error}. It is not erased yet: run it again.") from error
        except ValueError as error:
            raise BadInputError(str(error)) from error
    print_table(
        ("Table", "Rows deleted"),
        erased.rows.items(),
        title=f"Conversations erased: {erased.conversations}",
    )
    if not any(erased.rows.values()):
        click.echo(
            "Nothing was stored. Check the spelling, and the agents' --digest-key.", err=True
        )
