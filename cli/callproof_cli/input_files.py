"""What the commands that read transcript and event files share."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click
from rich.console import Console
from rich.progress import Progress

from callproof_cli.errors import BadInputError
from callproof_cli.options import EXISTING_FILE
from callproof_cli.terminal import printable
from callproof_connectors.files.reading import LoggedEvent, read_files
from callproof_formats.logs.format import Transcript

files_argument = click.argument(
    "paths", metavar="FILE...", nargs=-1, required=True, type=EXISTING_FILE
)


class InputFiles:
    """Iterates over their entries, with a progress bar on a terminal, and reports bad ones."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._problems = 0

    def __iter__(self) -> Iterator[Transcript | LoggedEvent]:
        console = Console(stderr=True)

        def report(problem: str) -> None:
            self._problems += 1
            console.out(printable(problem), highlight=False)

        with Progress(
            console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
        ) as progress:
            task = progress.add_task("Reading", total=sum(p.stat().st_size for p in self._paths))
            yield from read_files(self._paths, report, partial(progress.wrap_file, task_id=task))

    def fail_on_problems(self) -> None:
        if self._problems:
            raise BadInputError(f"bad entries were left out: {self._problems}")
