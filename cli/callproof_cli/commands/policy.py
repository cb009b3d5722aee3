"""`callproof policy check` and `callproof policy suggest`."""

from pathlib import Path

import click

from callproof_cli.input_files import InputFiles, files_argument
from callproof_cli.options import EXISTING_FILE, read_policy
from callproof_cli.terminal import print_table
from callproof_connectors.files.policy_draft import draft_policy
from callproof_streams.engine.policy import ToolRule


@click.group()
def command() -> None:
    """Check a policy file, or draft one."""


@command.command()
@click.argument("path", metavar="FILE", type=EXISTING_FILE)
def check(path: Path) -> None:
    """Check a policy file, and list its tools. Exits with 2 if it is wrong."""
    tools = read_policy(path).tools
    if tools:
        print_table(
            ("Tool", "Effect", "Repeatable", "Business key", "Complete on"),
            [_row(name, rule) for name, rule in tools.items()],
        )
    click.echo(f"The policy is valid. Tools: {len(tools)}.")


@command.command()
@files_argument
def suggest(paths: tuple[Path, ...]) -> None:
    """Print a draft policy for the tools in transcript or event files."""
    files = InputFiles(paths)
    click.echo(draft_policy(files).encode(), nl=False)
    files.fail_on_problems()


def _row(name: str, rule: ToolRule) -> tuple[str, ...]:
    repeatable = {None: "inferred", True: "yes", False: "no"}[rule.repeatable]
    key = ", ".join(rule.business_key) or "all arguments"
    return (name, rule.effect or "inferred", repeatable, key, rule.complete_on)
