"""`callproof migrate`."""

import click

from callproof_cli.errors import BadInputError
from callproof_cli.options import setting
from callproof_cli.storage import clickhouse_options, connected
from callproof_connectors.clickhouse import ClickHouseSettings, migrate
from callproof_connectors.clickhouse.retention import MAX_DAYS, Retention

_DAYS = click.IntRange(1, MAX_DAYS)


@click.command()
@clickhouse_options
@setting(
    "--identifier-days",
    type=_DAYS,
    show_default=f"as it is, at first {Retention.identifier_days}",
    help="How long rows are kept: ids, labels, states and times.",
)
@setting(
    "--content-days",
    type=_DAYS,
    show_default=f"as it is, at first {Retention.content_days}",
    help="How long text, arguments and results are kept in them.",
)
def command(
    clickhouse: ClickHouseSettings, identifier_days: int | None, content_days: int | None
) -> None:
    """Create or upgrade the ClickHouse tables, and set how long they keep data.

    Running it again changes nothing.
    """
    with connected(clickhouse) as client:
        try:
            applied, retention = migrate(
                client, identifier_days=identifier_days, content_days=content_days
            )
        except ValueError as error:
            raise BadInputError(str(error)) from error
    for name in applied:
        click.echo(f"Applied {name}")
    click.echo(
        f"Database {clickhouse.clickhouse_database} is up to date. It keeps content for "
        f"{retention.content_days} days and identifiers for {retention.identifier_days}."
    )
