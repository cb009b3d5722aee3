"""`callproof worker`."""

import threading
from pathlib import Path

import click

from callproof_cli.options import extractor_option, kafka_options, policy_option, setting
from callproof_cli.service import service_options
from callproof_schemas.admin import SetupError
from callproof_schemas.settings import KafkaSettings
from callproof_streams.engine.claims import ClaimExtractor
from callproof_streams.engine.policy import Policy
from callproof_streams.monitoring import Monitor
from callproof_streams.worker import DEFAULT_SESSION_TIMEOUT_SECONDS, run_worker


@click.command()
@kafka_options
@policy_option
@extractor_option
@setting(
    "--session-timeout",
    type=click.FloatRange(1, 300),
    default=DEFAULT_SESSION_TIMEOUT_SECONDS,
    help="Seconds until a silent worker's partitions go to another.",
)
@setting(
    "--cache-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="~/.cache/callproof/worker",
    help="Holds a copy of the state topic, so that memory stays flat and a restart is quick.",
)
@click.option("--embedded", is_flag=True, hidden=True)
@service_options("worker")
def command(
    kafka: KafkaSettings,
    policy: Policy,
    extractor: ClaimExtractor | None,
    session_timeout: float,
    cache_dir: Path,
    embedded: bool,
    monitor: Monitor,
    stop: threading.Event,
) -> None:
    """Join events into calls and claims, and detect anomalies.

    Run as many workers as you need, up to one a partition, all with the same policy.
    """
    try:
        run_worker(
            kafka,
            stop,
            policy=policy,
            extractor=extractor,
            monitor=monitor,
            session_timeout=session_timeout,
            cache_dir=cache_dir.expanduser(),
            embedded=embedded,
        )
    except SetupError as error:
        raise click.ClickException(str(error)) from error
