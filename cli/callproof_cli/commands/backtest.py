"""`callproof backtest`."""

from collections import Counter

import click

from callproof_cli.options import extractor_option, policy_option
from callproof_cli.storage import clickhouse_or_data_options, connected
from callproof_cli.stored_events import choice_options
from callproof_cli.terminal import print_table
from callproof_connectors.clickhouse import ClickHouseSettings, check_schema
from callproof_connectors.queries.backtest import backtest
from callproof_connectors.queries.export import Choice
from callproof_streams.engine.claims import ClaimExtractor
from callproof_streams.engine.policy import Policy


@click.command()
@policy_option
@extractor_option
@choice_options
@clickhouse_or_data_options
def command(
    policy: Policy, extractor: ClaimExtractor | None, choice: Choice, clickhouse: ClickHouseSettings
) -> None:
    """Show which stored verdicts and anomalies another policy would change. It changes nothing."""
    with connected(clickhouse) as client:
        check_schema(client)
        conversations = list(backtest(client, choice, policy, extractor))
    changes = [change for each in conversations for change in each]
    if changes:
        print_table(("Conversation", "What", "Now", "Would be", "Marked", "Text"), changes)
    pages = [(_pages(each.before), _pages(each.after)) for each in changes]
    gone = Counter(each.mark for each in changes if each.after is None)
    click.echo(
        f"Conversations: {len(conversations):,}. Changes: {len(changes):,}. Critical anomalies: "
        f"{pages.count((False, True)):,} new, {pages.count((True, False)):,} gone. "
        f"Marked, and gone: {gone['false_alarm']:,} false alarms, {gone['true']:,} true.",
        err=True,
    )


def _pages(judged: str | None) -> bool:
    return (judged or "").startswith("critical")
