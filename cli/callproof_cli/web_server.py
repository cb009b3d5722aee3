"""What `callproof serve` and `callproof demo --serve` share."""

import threading
from collections.abc import Callable
from contextlib import ExitStack

import click

from callproof_cli.errors import BadInputError
from callproof_cli.storage import connected
from callproof_connectors.clickhouse import ClickHouseSettings, check_schema
from callproof_connectors.http import Listener
from callproof_connectors.web.server import run_server
from callproof_formats.masking import Masker
from callproof_streams.engine.policy import Policy
from callproof_streams.monitoring import Monitor

DEFAULT_PORT = 8080
PORT = click.IntRange(0, 65535)

_QUERIES_AT_A_TIME = 8


def serve(
    clickhouse: ClickHouseSettings,
    listener: Listener,
    policy: Policy,
    masker: Masker,
    monitor: Monitor,
    stop: threading.Event,
    on_listening: Callable[[str], None],
) -> None:
    with ExitStack() as stack:
        clients = [stack.enter_context(connected(clickhouse)) for _ in range(_QUERIES_AT_A_TIME)]
        check_schema(clients[0])
        try:
            run_server(
                clients,
                listener,
                policy=policy,
                masker=masker,
                monitor=monitor,
                stop=stop,
                on_listening=on_listening,
            )
        except OSError as error:
            raise BadInputError(
                f"cannot listen on {listener.host}:{listener.port}: {error.strerror}"
            ) from error
