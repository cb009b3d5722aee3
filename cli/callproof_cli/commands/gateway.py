"""`callproof gateway`."""

import asyncio
import threading

import click

from callproof_cli.errors import BadInputError
from callproof_cli.masking import masker_options
from callproof_cli.options import kafka_options, setting
from callproof_cli.service import service_options
from callproof_connectors.gateway.server import DEFAULT_LIMITS, Limits, kafka_publisher, run_gateway
from callproof_connectors.http import Listener
from callproof_formats.masking import Masker
from callproof_schemas import admin, topics
from callproof_schemas.settings import KafkaSettings
from callproof_streams.monitoring import Monitor


@click.command()
@setting("--host", envvar="CALLPROOF_GATEWAY_HOST", default="127.0.0.1", help="Address to bind.")
@setting(
    "--port",
    envvar="CALLPROOF_GATEWAY_PORT",
    type=click.IntRange(0, 65535),
    default=4318,
    help="0 takes any free port.",
)
@setting(
    "--token",
    envvar="CALLPROOF_GATEWAY_TOKEN",
    help="Bearer token that senders must give. Required off loopback.",
)
@setting(
    "--max-body-mib",
    type=click.IntRange(1, 64),
    default=DEFAULT_LIMITS.body_bytes >> 20,
    help="Largest request, as sent and once decompressed.",
)
@setting(
    "--max-requests",
    type=click.IntRange(min=1),
    default=DEFAULT_LIMITS.requests,
    help="Requests handled at one time. Others are told to retry.",
)
@masker_options
@kafka_options
@service_options("gateway")
def command(
    host: str,
    port: int,
    token: str | None,
    max_body_mib: int,
    max_requests: int,
    masker: Masker,
    kafka: KafkaSettings,
    monitor: Monitor,
    stop: threading.Event,
) -> None:
    """Take OTLP spans and logs, and JSON events, over HTTP.

    POST to /v1/traces, /v1/logs or /v1/events. Success means that Kafka has the events.
    """
    try:
        listener = Listener(host=host, port=port, token=token)
    except ValueError as error:
        raise BadInputError(f"{error}: set --token or CALLPROOF_GATEWAY_TOKEN") from error
    limits = Limits(max_body_mib * 1024 * 1024, max_requests)
    try:
        admin.check_topics(kafka, topics.INPUTS)
        asyncio.run(run_gateway(kafka_publisher(kafka, masker), listener, limits, monitor, stop))
    except admin.SetupError as error:
        raise click.ClickException(str(error)) from error
    except OSError as error:
        raise BadInputError(f"cannot listen on {host}:{port}: {error.strerror}") from error
