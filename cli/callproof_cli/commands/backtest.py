"""`callproof backtest`."""

from collections import Counter
from pathlib import Path

import click

from callproof_cli.errors import BadInputError
from callproof_cli.options import (
    extractor_option,
    policy_option,
    rules_option,
)
from callproof_cli.storage import clickhouse_or_data_options, connected
from callproof_cli.stored_events import choice_options
from callproof_cli.terminal import print_table
from callproof_connectors.alerts.rehearsal import rehearse
from callproof_connectors.alerts.rules import Rules, RulesError, load_rules
from callproof_connectors.clickhouse import ClickHouseSettings, check_schema
from callproof_connectors.queries.backtest import Tried, backtest
from callproof_connectors.queries.export import Choice
from callproof_streams.engine.claims import ClaimExtractor
from callproof_streams.engine.policy import Policy


@click.command()
@policy_option
@rules_option
@extractor_option
@choice_options
@clickhouse_or_data_options
def command(
    policy: Policy,
    rules: Path | None,
    extractor: ClaimExtractor | None,
    choice: Choice,
    clickhouse: ClickHouseSettings,
) -> None:
    """Show which stored verdicts and alerts another policy would change. It changes nothing."""
    try:
        alert_rules = load_rules(rules)
    except RulesError as error:
        raise BadInputError(str(error)) from error
    with connected(clickhouse) as client:
        check_schema(client)
        conversations = list(backtest(client, choice, policy, extractor))
    changes = [change for each in conversations for change in each.changes]
    if changes:
        print_table(("Conversation", "What", "Now", "Would be", "Marked", "Text"), changes)
    now, then = _print_alerts(alert_rules, conversations)
    pages = [(_pages(each.before), _pages(each.after)) for each in changes]
    gone = Counter(each.mark for each in changes if each.after is None)
    click.echo(
        f"Conversations: {len(conversations):,}. Changes: {len(changes):,}. Critical anomalies: "
        f"{pages.count((False, True)):,} new, {pages.count((True, False)):,} gone. "
        f"Marked, and gone: {gone['false_alarm']:,} false alarms, {gone['true']:,} true. "
        f"Alerts: {now:,} now, and {then:,} would be.",
        err=True,
    )


def _print_alerts(rules: Rules, conversations: list[Tried]) -> tuple[int, int]:
    """Those that would fire more or less often. Returns how many fire in all, now and then."""
    now, then = (
        Counter((each.title, each.labels["severity"]) for each in rehearse(rules, records))
        for records in (
            [record for each in conversations for record in each.before],
            [record for each in conversations for record in each.after],
        )
    )
    if rows := [(*key, now[key], then[key]) for key in now | then if now[key] != then[key]]:
        print_table(("Alert", "Severity", "Now", "Would be"), rows)
    return now.total(), then.total()


def _pages(judged: str | None) -> bool:
    return (judged or "").startswith("critical")
