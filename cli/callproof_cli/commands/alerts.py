"""`callproof alerts`."""

import os
import threading
from pathlib import Path

import click

from callproof_cli.errors import BadInputError
from callproof_cli.options import EXISTING_FILE, kafka_options, setting
from callproof_cli.service import service_options
from callproof_connectors.alerts.endpoints import ALERTMANAGER_VARIABLE
from callproof_connectors.alerts.rules import DEFAULT_RULES, RulesError
from callproof_connectors.alerts.service import Configuration, run_alerter
from callproof_connectors.alerts.state import StateError
from callproof_schemas.settings import KafkaSettings
from callproof_streams.monitoring import Monitor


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
@setting("--serve-url", default="http://127.0.0.1:8000", help="Where links find `callproof serve`.")
@setting("--alertmanager-url", help="A receiver, if the rules file names none.")
@setting(
    "--group",
    envvar="CALLPROOF_ALERTS_GROUP",
    show_default="alerts, after the topic prefix",
    help="Consumer group. Each running alerter needs its own.",
)
@kafka_options
@service_options("alerts")
def run(
    rules: Path | None,
    state: Path,
    serve_url: str,
    alertmanager_url: str | None,
    group: str | None,
    kafka: KafkaSettings,
    monitor: Monitor,
    stop: threading.Event,
) -> None:
    """Evaluate alert rules and deliver the alerts. The word `run` may be left out.

    `callproof alerts test RULES FILE` shows what would have fired, and `callproof alerts defaults`
    prints the default rules.
    """
    variables = os.environ | {ALERTMANAGER_VARIABLE: alertmanager_url or ""}
    try:
        configuration = Configuration(rules, serve_url=serve_url, variables=variables)
        run_alerter(kafka, configuration, state_path=state, group=group, monitor=monitor, stop=stop)
    except (RulesError, StateError) as error:
        raise BadInputError(str(error)) from error


@command.command()
def defaults() -> None:
    """Print the default rules, to start a file of your own."""
    click.echo(DEFAULT_RULES.read_text(), nl=False)
