"""`callproof demo`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import chdb  # noqa: F401 (so that a missing extra is named before anything starts)
import click

from callproof_cli import web_server
from callproof_cli.demo.faulty import FAULTY, POLICY
from callproof_cli.demo.honest import HONEST
from callproof_cli.demo.pipeline import DIGEST_KEY, Pipeline, in_background, running
from callproof_cli.demo.report import report_input, report_scenes
from callproof_cli.demo.traffic import (
    SCENES,
    play_each_once,
    play_files,
    play_until_stopped,
    policy_for_files,
)
from callproof_cli.input_files import InputFiles
from callproof_cli.options import EXISTING_FILE, read_policy
from callproof_cli.service import stop_on_signal
from callproof_connectors.http import Listener
from callproof_formats.masking import Masker
from callproof_streams.engine.policy import Policy
from callproof_streams.monitoring import Monitor


@click.command()
@click.option(
    "--input",
    "paths",
    metavar="FILE",
    type=EXISTING_FILE,
    multiple=True,
    help="Run these transcripts or events in place of the scripted agents.",
)
@click.option("--policy", "policy_path", type=EXISTING_FILE, help="Policy file for --input.")
@click.option("--serve", is_flag=True, help="Serve the pages and the API until Ctrl-C.")
@click.option(
    "--port",
    type=web_server.PORT,
    default=web_server.DEFAULT_PORT,
    help="Of --serve, on loopback. 0 takes any free port.",
)
def command(paths: tuple[Path, ...], policy_path: Path | None, serve: bool, port: int) -> None:
    """Run the whole pipeline in one process, and print what ClickHouse then holds.

    It needs no server, reads no CALLPROOF_* setting, and keeps nothing.
    """
    if policy_path and not paths:
        raise click.UsageError("--policy needs --input: the scripted agents have their own.")
    policy = policy_for_files(read_policy(policy_path)) if paths else POLICY
    logging.getLogger("callproof_streams").setLevel(logging.WARNING)
    click.echo("Starting the built-in broker, the worker and the sink.", err=True)
    with (
        stop_on_signal() as stop,
        running(policy, stop) as pipeline,
        _serving(pipeline, policy, port) if serve else nullcontext("") as url,
    ):
        if paths:
            _run_input(pipeline, InputFiles(paths), url)
        else:
            _run_scenes(pipeline, url)


def _run_input(pipeline: Pipeline, files: InputFiles, url: str) -> None:
    play_files(pipeline, files)
    report_input(pipeline.client)
    if url:
        click.echo(f"\nOpen {url}/ and press Ctrl-C to end.")
        pipeline.stop.wait()
    files.fail_on_problems()


def _run_scenes(pipeline: Pipeline, url: str) -> None:
    click.echo(f"Running {len(HONEST)} honest agents and {len(FAULTY)} faulty ones.", err=True)
    play_each_once(pipeline)
    report_scenes(pipeline.client, SCENES, examples=[HONEST[0], FAULTY[0]])
    if url:
        click.echo(f"\nOpen {url}/?range=5m&live=on and press Ctrl-C to end.")
        play_until_stopped(pipeline)


@contextmanager
def _serving(pipeline: Pipeline, policy: Policy, port: int) -> Iterator[str]:
    urls: list[str] = []
    listener, monitor = Listener(port=port), Monitor("serve")
    settings = pipeline.clickhouse, listener, policy, Masker(key=DIGEST_KEY), monitor, pipeline.stop
    with in_background(pipeline.stop, partial(web_server.serve, *settings, urls.append)):
        while not urls:
            pipeline.pause(0.05)
        yield urls[0]
