"""`callproof alerts`."""

import json
import os
import threading
from datetime import timedelta
from pathlib import Path

import click

from callproof_cli.errors import BadInputError
from callproof_cli.input_files import InputFiles
from callproof_cli.masking import masker_options
from callproof_cli.options import EXISTING_FILE, is_given, kafka_options, policy_option, setting
from callproof_cli.service import service_options
from callproof_cli.storage import clickhouse_options
from callproof_cli.terminal import print_table
from callproof_connectors.alerts.alert import Alert
from callproof_connectors.alerts.endpoints import ALERTMANAGER_VARIABLE
from callproof_connectors.alerts.marks import Marks
from callproof_connectors.alerts.messages import for_webhook, timestamp
from callproof_connectors.alerts.outbox import Notice
from callproof_connectors.alerts.rehearsal import judge_in_time, read_audit, rehearse
from callproof_connectors.alerts.rules import DEFAULT_RULES, Rules, RulesError, load_rules
from callproof_connectors.alerts.service import Configuration, run_alerter
from callproof_connectors.alerts.state import StateError
from callproof_connectors.clickhouse import ClickHouseSettings
from callproof_formats.errors import InputError
from callproof_formats.masking import Masker
from callproof_schemas.settings import KafkaSettings
from callproof_streams.engine.policy import Policy
from callproof_streams.monitoring import Monitor

_COLUMNS = ("Fired (UTC)", "Severity", "Alert", "Peak", "End", "Receivers", "Example")

_serve_url_option = setting(
    "--serve-url", default="http://127.0.0.1:8080", help="Where links find `callproof serve`."
)


class _RunByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = args and args[0] in self.commands
        return super().parse_args(ctx, args if named else ["run", *args])


command = _RunByDefault()


@command.command()
@setting(
    "--rules",
    envvar="CALLPROOF_ALERTS_RULES",
    type=EXISTING_FILE,
    show_default="the default rules",
    help="Rules, receivers and silences (TOML). Edits apply without a restart.",
)
@setting(
    "--state",
    envvar="CALLPROOF_ALERTS_STATE",
    type=click.Path(dir_okay=False, path_type=Path),
    default="callproof-alerts.json",
    help="Keeps alerts and unsent notices. Put it on a disk that outlives the process.",
)
@_serve_url_option
@setting("--alertmanager-url", help="A receiver, if the rules file names none.")
@setting(
    "--group",
    envvar="CALLPROOF_ALERTS_GROUP",
    show_default="alerts, after the topic prefix",
    help="Consumer group. Each running alerter needs its own.",
)
@kafka_options
@clickhouse_options
@service_options("alerts")
def run(
    rules: Path | None,
    state: Path,
    serve_url: str,
    alertmanager_url: str | None,
    group: str | None,
    kafka: KafkaSettings,
    clickhouse: ClickHouseSettings,
    monitor: Monitor,
    stop: threading.Event,
) -> None:
    """Evaluate alert rules and deliver the alerts. The word `run` may be left out.

    `callproof alerts test RULES FILE` shows what would have fired, and `callproof alerts defaults`
    prints the default rules. Given --clickhouse-url, a marked anomaly ends its alert.
    """
    variables = os.environ | {ALERTMANAGER_VARIABLE: alertmanager_url or ""}
    try:
        configuration = Configuration(rules, serve_url=serve_url, variables=variables)
        marks = Marks(clickhouse, stop) if is_given("clickhouse_url") else dict[str, str]
        run_alerter(
            kafka,
            configuration,
            state_path=state,
            group=group,
            monitor=monitor,
            stop=stop,
            marks=marks,
        )
    except (RulesError, StateError) as error:
        raise BadInputError(str(error)) from error


@command.command()
@click.argument("rules_path", metavar="RULES", type=EXISTING_FILE)
@click.argument("path", metavar="FILE", type=EXISTING_FILE)
@setting(
    "--format",
    "output_format",
    type=click.Choice(["table", "json"]),
    default="table",
    help="json prints one alert a line, as a webhook gets it.",
)
@_serve_url_option
@policy_option
@masker_options
def test(
    rules_path: Path, path: Path, output_format: str, serve_url: str, policy: Policy, masker: Masker
) -> None:
    """Show what would have fired. Nothing is sent.

    FILE holds events, transcripts, or the output of `callproof audit --format json`.
    """
    files = InputFiles([path])
    try:
        rules = load_rules(rules_path)
        records = read_audit(path)
    except (RulesError, InputError) as error:
        raise BadInputError(str(error)) from error
    if records and any(rule.rate for rule in rules.rules):
        click.echo("An audit lists no calls or claims, so every rate counts as 100%.", err=True)
    alerts = rehearse(rules, records or judge_in_time(files, masker=masker, policy=policy))
    if output_format == "json":
        for alert in alerts:
            click.echo(json.dumps(for_webhook(Notice("firing", alert, alert.id), serve_url)))
    elif alerts:
        print_table(_COLUMNS, [_row(alert, rules) for alert in alerts])
    pages = sum(alert.labels["severity"] == "critical" for alert in alerts)
    click.echo(f"Alerts: {len(alerts)} ({pages} critical).", err=True)
    files.fail_on_problems()


def _row(alert: Alert, rules: Rules) -> list[object]:
    lasted = timedelta(seconds=((alert.ended_ms or 0) - alert.started_ms) // 1000)
    return [
        timestamp(alert.started_ms)[:19],
        alert.labels["severity"],
        alert.title,
        alert.rate or alert.peak,
        f"{alert.ending} after {lasted}",
        ", ".join(name for name, each in rules.receivers.items() if each.takes(alert.labels)),
        alert.summary,
    ]


@command.command()
def defaults() -> None:
    """Print the default rules, to start a file of your own."""
    click.echo(DEFAULT_RULES.read_text(), nl=False)
