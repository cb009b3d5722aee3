"""`callproof show`."""

import click

from callproof_cli.masking import masker_options
from callproof_cli.printed_timeline import print_timeline
from callproof_cli.storage import clickhouse_or_data_options, connected
from callproof_connectors.clickhouse import ClickHouseSettings, check_schema
from callproof_connectors.queries.outline import EVENTS_PER_PAGE
from callproof_connectors.queries.timeline import read_timeline
from callproof_connectors.queries.typed import stored_id
from callproof_formats.masking import Masker


@click.command()
@click.argument("conversation")
@click.option(
    "--page", type=click.IntRange(min=1), default=1, help=f"A page has {EVENTS_PER_PAGE} events."
)
@masker_options
@clickhouse_or_data_options
def command(conversation: str, page: int, masker: Masker, clickhouse: ClickHouseSettings) -> None:
    """Print one conversation: requests, executions, read-backs, claims, and the layer that broke.

    Exits with 1 if ClickHouse holds no event of it.
    """
    with connected(clickhouse) as client:
        check_schema(client)
        timeline = read_timeline(client, stored_id(client, masker, conversation), page)
    if timeline is None:
        raise click.ClickException(f"no conversation has the id {conversation!r}")
    print_timeline(timeline)
    if timeline.pages > 1:
        click.echo(f"Page {timeline.page:,} of {timeline.pages:,}. Choose another with --page.")
    if timeline.pages_with_anomalies:
        click.echo(
            f"Pages with open anomalies: {', '.join(map(str, timeline.pages_with_anomalies))}"
        )
