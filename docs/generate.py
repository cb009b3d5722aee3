"""Writes `docs/reference/` from the code: `make generate`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from callproof_cli.main import main
from callproof_cli.options import kafka_options
from callproof_cli.storage import clickhouse_options
from callproof_streams.engine.kinds import DOUBTS, KINDS, MEANINGS

FOLDER = Path(__file__).parent / "reference"
_NOTICE = "<!-- `make generate` writes this file from the code. Do not edit it. -->"
_FLAG_COLUMNS = ("Flag", "Variable", "Default", "Meaning")
# Flags that many commands take, and that the page lists once.
_SHARED = {"Kafka": kafka_options, "ClickHouse": clickhouse_options}

Row = tuple[str, ...]


def pages() -> dict[str, str]:
    """The text of each file, by its name."""
    return {
        name: "\n\n".join([_NOTICE, *filter(None, blocks)]) + "\n"
        for name, blocks in {"anomalies.md": _anomalies(), "commands.md": _commands()}.items()
    }


def _anomalies() -> Iterator[str]:
    yield "# Anomaly reference"
    yield (
        "Every kind and reason. [Anomalies](../anomalies.md) explains the severities and owners. "
        "The deadlines are defaults, which a [policy](../configuration.md#deadlines) changes."
    )
    yield (
        "In the sequences, `open` is a call announced in a stream, `args` its arguments complete, "
        "`resp(x)` a response that ends with x, `start` and `end` its execution, and `shown` its "
        "result given to the model."
    )
    for kind, reasons in KINDS.items():
        yield f"## `{kind}`"
        yield MEANINGS[kind]
        yield _table(
            ("Reason", "How it looks", "Severity", "Layer", "Owner", "Check first"),
            [
                (f"`{reason}`", each.meaning, each.severity, each.layer, each.owner, each.advice)
                for reason, each in reasons.items()
            ],
        )
    yield "## Why a claim is not checkable"
    yield _table(("Reason", "Because"), [(f"`{name}`", why) for name, why in DOUBTS.items()])


def _commands() -> Iterator[str]:
    shared = {
        name: _flags(click.Context(click.command(name)(add_options(lambda: None))))
        for name, add_options in _SHARED.items()
    }
    yield "# Command reference"
    yield (
        "Every command, flag and variable. A flag wins over its variable. "
        "[Configuration](../configuration.md) has the SDK's settings and the policy file."
    )
    for context in _walk(click.Context(main, info_name="callproof")):
        arguments = [
            each.make_metavar(context)
            for each in context.command.params
            if isinstance(each, click.Argument)
        ]
        flags = _flags(context)
        groups = [name for name, rows in shared.items() if set(rows) <= set(flags)]
        own = [row for row in flags if not any(row in shared[name] for name in groups)]
        yield f"## `{context.command_path}`"
        if arguments:
            yield f"`{context.command_path} [OPTIONS] {' '.join(arguments)}`"
        for paragraph in (context.command.help or "").split("\n\n"):
            yield " ".join(paragraph.split())
        yield _table(_FLAG_COLUMNS, own)
        if groups:
            links = (f"the [{name} flags](#{name.lower()}-flags)" for name in groups)
            yield f"It takes {' and '.join(links)}."
    for name, rows in shared.items():
        yield f"## {name} flags"
        yield _table(_FLAG_COLUMNS, rows)


def _walk(context: click.Context) -> Iterator[click.Context]:
    group = context.command
    if group.params or not isinstance(group, click.Group):
        yield context
    if isinstance(group, click.Group):
        for name in group.list_commands(context):
            if command := group.get_command(context, name):
                yield from _walk(click.Context(command, parent=context, info_name=name))


def _flags(context: click.Context) -> list[Row]:
    return [
        (
            _code(_usage(option, context)),
            _code(option.envvar),
            _default(option),
            option.help or "",
        )
        for option in context.command.params
        if isinstance(option, click.Option) and not option.hidden
    ]


def _usage(option: click.Option, context: click.Context) -> str:
    names = ", ".join(option.opts + option.secondary_opts)
    if option.is_flag:
        return names
    return f"{names} {option.make_metavar(context).removesuffix(' RANGE')}"


def _default(option: click.Option) -> str:
    if isinstance(option.show_default, str):
        return option.show_default
    return "" if option.is_flag else _code(option.to_info_dict()["default"])


def _code(value: object) -> str:
    return "" if value in (None, "") else f"`{value}`"


def _table(columns: Row, rows: Sequence[Row]) -> str:
    if not rows:
        return ""
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"
        for row in (columns, ("---",) * len(columns), *rows)
    )


if __name__ == "__main__":
    for file_name, text in pages().items():
        (FOLDER / file_name).write_text(text, encoding="utf-8")
