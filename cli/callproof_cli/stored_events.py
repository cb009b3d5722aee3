"""The flags that choose stored conversations."""

import functools
import time
from datetime import UTC, datetime
from typing import Any

import click

from callproof_cli.masking import masker_options
from callproof_cli.options import Command
from callproof_connectors.queries.export import Choice
from callproof_formats.masking import Masker
from callproof_streams.engine.policy import parse_duration_ms

_EARLIEST, _LATEST = 86_400, 2**32 - 1


def _seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    try:
        if text[-1:] in "smhd":
            seconds = time.time() - parse_duration_ms(text) / 1000
        else:
            moment = datetime.fromisoformat(text)
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError as error:
        raise click.BadParameter("expected an age such as 24h, or a time in ISO 8601") from error
    return min(max(round(seconds), _EARLIEST), _LATEST)


def choice_options(function: Command) -> Command:
    """Passes `choice`."""

    @click.option(
        "--since", callback=_seconds, help="An age such as 24h, or a time, in UTC by default."
    )
    @click.option("--until", callback=_seconds, help="The same.")
    @click.option("--agent", "agents", multiple=True, help="May be repeated.")
    @click.option("--conversation", "names", multiple=True, help="Its id. May be repeated.")
    @masker_options
    @functools.wraps(function)
    def with_choice(
        since: int | None,
        until: int | None,
        agents: tuple[str, ...],
        names: tuple[str, ...],
        masker: Masker,
        **arguments: Any,
    ) -> Any:
        stored = [*names, *map(masker.identifier, names)]
        choice = Choice(since or _EARLIEST, until or _LATEST, list(agents), stored)
        return function(choice=choice, **arguments)

    return with_choice
