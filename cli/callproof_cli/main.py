"""Finds a command by name and imports only that one."""

import importlib
import io
import logging
import sys
from typing import NamedTuple

import click

from callproof_cli.errors import BadInputError


class _Entry(NamedTuple):
    summary: str
    extra: str | None = None


_COMMANDS = {
    "alerts": _Entry("Evaluate alert rules and deliver the alerts.", "server"),
    "audit": _Entry("Judge logs, traces or events, with no servers."),
    "backtest": _Entry("Show what another policy would have made of stored events.", "server"),
    "canary": _Entry("Prove, again and again, that events get through.", "server"),
    "demo": _Entry("Run the whole pipeline on an embedded broker.", "all"),
    "erase": _Entry("Erase a conversation or a subject from ClickHouse.", "server"),
    "export": _Entry("Print stored events.", "server"),
    "gateway": _Entry("Take OTLP spans and JSON events over HTTP.", "server"),
    "hook": _Entry("Send a coding agent back when its answer is unsupported."),
    "migrate": _Entry("Create or upgrade the ClickHouse tables.", "server"),
    "policy": _Entry("Check a policy file, or draft one."),
    "replay": _Entry("Publish transcript or event files to Kafka."),
    "serve": _Entry("Serve the API and pages.", "server"),
    "show": _Entry("Print one conversation's timeline.", "server"),
    "sink": _Entry("Copy events and verdicts into ClickHouse.", "server"),
    "topics": _Entry("Create the Kafka topics."),
    "up": _Entry("Run everything in one process, with no Kafka.", "all"),
    "worker": _Entry("Join events and detect anomalies.", "server"),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        try:
            module = importlib.import_module(f"callproof_cli.commands.{cmd_name}")
        except ModuleNotFoundError as error:
            if not (extra := _COMMANDS[cmd_name].extra):
                raise
            raise BadInputError(
                f"`callproof {cmd_name}` needs the `{extra}` extra ({error.name} is missing). "
                f"Install callproof[{extra}]."
            ) from error
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, entry.summary) for name, entry in _COMMANDS.items()])


@click.group(cls=_LazyGroup, context_settings={"show_default": True, "max_content_width": 100})
@click.version_option(package_name="callproof")
@click.option(
    "--log-level",
    envvar="CALLPROOF_LOG_LEVEL",
    show_envvar=True,
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    help="Of Callproof's own log, on standard error.",
)
def main(log_level: str) -> None:
    """Checks what agents say they did against what their tools really did."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Users' text may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    for package in ("callproof", "callproof_cli", "callproof_connectors", "callproof_streams"):
        logging.getLogger(package).setLevel(log_level.upper())
