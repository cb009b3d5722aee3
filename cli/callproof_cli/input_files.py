"""What the commands that read transcript and event files share."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click
from rich.console import Console
from rich.progress import Progress

from callproof_cli.errors import BadInputError
from callproof_cli.terminal import printable
from callproof_connectors.files.reading import LoggedEvent, NotALog, files_in, read_files
from callproof_formats.logs.format import Problem, Transcript

files_argument = click.argument(
    "paths",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, allow_dash=True, path_type=Path),
)


class InputFiles:
    """Iterates over their entries, with a progress bar on a terminal, and reports bad ones."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._problems = 0
        self.passed_over = 0

    def __iter__(self) -> Iterator[Transcript | LoggedEvent]:
        console = Console(stderr=True)

        def report(problem: Problem) -> None:
            if isinstance(problem, NotALog):
                self.passed_over += 1
                return
            self._problems += not problem.is_harmless
            note = "note: " * problem.is_harmless
            console.out(printable(f"{problem.source}: {note}{problem.cause}"), highlight=False)

        with Progress(
            console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
        ) as progress:
            sizes = (path.stat().st_size for path, _ in files_in(self._paths) if path.is_file())
            task = progress.add_task("Reading", total=sum(sizes))
            yield from read_files(self._paths, report, partial(progress.wrap_file, task_id=task))

    def fail_on_problems(self) -> None:
        if self._problems:
            raise BadInputError(f"records or files that could not be read: {self._problems}")
