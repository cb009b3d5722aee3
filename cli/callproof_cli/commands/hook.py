"""`callproof hook`."""

import json
import sys
from pathlib import Path

import click

from callproof_cli.options import policy_option
from callproof_connectors.files.stop_hook import correction_at_stop
from callproof_streams.engine.policy import Policy


class _NeverBlocks(click.Command):
    """Claude Code reads exit code 2, which a bad option has, as an order to go on working."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.ClickException as error:
            raise click.ClickException(error.format_message()) from error


@click.command(cls=_NeverBlocks)
@click.argument("agent", type=click.Choice(["claude-code"]))
@policy_option
def command(agent: str, policy: Policy) -> None:
    """A Stop hook: sends the agent back when its last answer has an unsupported claim.

    Reads the hook's JSON from standard input. On a fault of its own it exits with 1, which lets
    the agent stop.
    """
    try:
        told = json.load(sys.stdin.buffer)
        log = Path(told["transcript_path"]).expanduser()
        reason = correction_at_stop(log, told.get("last_assistant_message"), policy)
    except Exception as error:
        raise click.ClickException(f"the answer of {agent} was not checked: {error!r}") from error
    if reason:
        click.echo(json.dumps({"decision": "block", "reason": reason}))
