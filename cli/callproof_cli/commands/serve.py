"""`callproof serve`."""

import threading

import click

from callproof_cli.errors import BadInputError
from callproof_cli.masking import masker_options
from callproof_cli.options import policy_option, setting
from callproof_cli.service import service_options
from callproof_cli.storage import clickhouse_options
from callproof_cli.web_server import DEFAULT_PORT, PORT, serve
from callproof_connectors.clickhouse import ClickHouseSettings
from callproof_connectors.http import Listener
from callproof_formats.masking import Masker
from callproof_streams.engine.policy import Policy
from callproof_streams.monitoring import Monitor


@click.command()
@setting("--host", envvar="CALLPROOF_SERVE_HOST", default="127.0.0.1", help="Address to bind.")
@setting(
    "--port",
    envvar="CALLPROOF_SERVE_PORT",
    type=PORT,
    default=DEFAULT_PORT,
    help="0 takes any free port.",
)
@setting(
    "--token",
    envvar="CALLPROOF_SERVE_TOKEN",
    help="Bearer token of the API, and password of the pages. Required off loopback.",
)
@policy_option
@masker_options
@clickhouse_options
@service_options("serve", stall_seconds=None)
def command(
    host: str,
    port: int,
    token: str | None,
    policy: Policy,
    masker: Masker,
    clickhouse: ClickHouseSettings,
    monitor: Monitor,
    stop: threading.Event,
) -> None:
    """Serve the API and pages.

    Give it the worker's policy, so that it knows which tools need a read-back to be done, and the
    agents' digest key, so that it finds digested ids.
    """
    try:
        listener = Listener(host=host, port=port, token=token)
    except ValueError as error:
        raise BadInputError(f"{error}: set --token or CALLPROOF_SERVE_TOKEN") from error
    serve(
        clickhouse,
        listener,
        policy,
        masker,
        monitor,
        stop,
        lambda url: click.echo(f"Serving on {url}"),
    )
