"""`callproof export`."""

import json

import click

from callproof_cli.storage import clickhouse_or_data_options, connected
from callproof_cli.stored_events import choice_options
from callproof_connectors.clickhouse import ClickHouseSettings, check_schema
from callproof_connectors.queries.export import Choice, stored_conversations


@click.command()
@choice_options
@clickhouse_or_data_options
def command(choice: Choice, clickhouse: ClickHouseSettings) -> None:
    """Print stored events as JSON Lines, which `audit` and `replay` read.

    A conversation with one event that fits is printed whole.
    """
    count = 0
    with connected(clickhouse) as client:
        check_schema(client)
        for conversation in stored_conversations(client, choice):
            click.echo("\n".join(json.dumps(event) for event, _ in conversation))
            count += 1
    click.echo(f"Conversations: {count:,}.", err=True)
