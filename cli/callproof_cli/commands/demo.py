"""`callproof demo`."""

import logging
from pathlib import Path

import chdb  # noqa: F401 (so that a missing extra is named before anything starts)
import click

from callproof_cli.demo.faulty import FAULTY, POLICY
from callproof_cli.demo.honest import HONEST
from callproof_cli.demo.pipeline import running
from callproof_cli.demo.report import report_input, report_scenes
from callproof_cli.demo.traffic import SCENES, play_each_once
from callproof_cli.input_files import InputFiles
from callproof_cli.options import EXISTING_FILE
from callproof_cli.service import stop_on_signal
from callproof_connectors.transcripts.replaying import _events
from callproof_streams.engine.policy import Policy


@click.command()
@click.option(
    "--input",
    "paths",
    metavar="FILE",
    type=EXISTING_FILE,
    multiple=True,
    help="Run these transcripts or events in place of the scripted agents.",
)
def command(paths: tuple[Path, ...]) -> None:
    """Run the whole pipeline in one process, and print what ClickHouse then holds.

    It needs no server, reads no CALLPROOF_* setting, and keeps nothing.
    """
    logging.getLogger("callproof_streams").setLevel(logging.WARNING)
    click.echo("Starting the built-in broker, the worker and the sink.", err=True)
    with stop_on_signal() as stop, running(Policy() if paths else POLICY, stop) as pipeline:
        if paths:
            files = InputFiles(paths)
            pipeline.feed(_events(files))
            report_input(pipeline.client)
            files.fail_on_problems()
        else:
            click.echo(f"Running {len(HONEST)} honest agents and {len(FAULTY)} faulty.", err=True)
            play_each_once(pipeline)
            report_scenes(pipeline.client, SCENES, examples=[HONEST[0], FAULTY[0]])
