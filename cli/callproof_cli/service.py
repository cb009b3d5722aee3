"""What every long-running command needs: a monitoring port, and a clean stop.

    @click.command()
    @kafka_options
    @service_options("sink")
    def command(kafka: KafkaSettings, monitor: Monitor, stop: threading.Event) -> None: ...

`callproof_streams.monitoring` names the metrics to export: `monitor.lag`, `.clock_delay`,
`.checkpoints`, `.dead_letters` and `.dropped`.
"""

import functools
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from callproof_cli.errors import BadInputError
from callproof_cli.options import Command, Decorator, setting
from callproof_streams.monitoring import Monitor

METRICS_PORTS = {
    "worker": 9461,
    "sink": 9462,
    "alerts": 9463,
    "canary": 9465,  # 9464 is where OpenTelemetry's Prometheus exporter listens.
    "gateway": 9466,
    "serve": 9467,
}


def service_options(service: str, *, stall_seconds: float | None = 120) -> Decorator:
    """Adds `--metrics-host` and `--metrics-port`, and passes `monitor` and `stop`."""

    def decorate(function: Command) -> Command:
        @setting("--metrics-host", default="127.0.0.1", help="Address of the monitoring port.")
        @setting(
            "--metrics-port",
            type=click.IntRange(0, 65535),
            default=METRICS_PORTS[service],
            help="Serves /metrics, /healthz and /readyz. 0 takes any free port.",
        )
        @functools.wraps(function)
        def as_service(metrics_host: str, metrics_port: int, **arguments: Any) -> Any:
            monitor = Monitor(service, stall_seconds=stall_seconds)
            with ExitStack() as stack:
                stop = stack.enter_context(stop_on_signal())
                try:
                    port = stack.enter_context(
                        monitor.serving(host=metrics_host, port=metrics_port)
                    )
                except OSError as error:
                    raise BadInputError(
                        f"cannot serve metrics on {metrics_host}:{metrics_port}: "
                        f"{error.strerror or error}. Set --metrics-port or --metrics-host."
                    ) from error
                click.echo(f"Metrics and health on {metrics_host}:{port}", err=True)
                return function(**arguments, monitor=monitor, stop=stop)

        return as_service

    return decorate


@contextmanager
def stop_on_signal() -> Iterator[threading.Event]:
    """SIGTERM or SIGINT sets the event. The same signal again ends the process at once."""
    stop = threading.Event()

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    previous = {number: signal.signal(number, handle) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
