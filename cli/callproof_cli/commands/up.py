"""`callproof up`."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from callproof_cli.data_folder import DataFolder
from callproof_cli.errors import BadInputError
from callproof_cli.masking import masker_options
from callproof_cli.options import (
    extractor_option,
    is_given,
    kafka_options,
    policy_option,
    rules_option,
    setting,
)
from callproof_cli.service import stop_on_signal
from callproof_cli.storage import connected
from callproof_cli.web_server import DEFAULT_PORT, PORT, serve
from callproof_connectors.alerts.marks import Marks
from callproof_connectors.alerts.rules import RulesError
from callproof_connectors.alerts.service import Configuration, run_alerter
from callproof_connectors.alerts.state import StateError
from callproof_connectors.clickhouse import Sink, migrate
from callproof_connectors.gateway.server import DEFAULT_LIMITS, kafka_publisher, run_gateway
from callproof_connectors.http import Listener
from callproof_connectors.local.log import Log, LogConsumer, LogPublisher
from callproof_connectors.local.worker import run_engine
from callproof_formats.masking import Masker
from callproof_schemas import admin
from callproof_schemas.settings import KafkaSettings
from callproof_streams.engine.claims import ClaimExtractor
from callproof_streams.engine.policy import Policy
from callproof_streams.monitoring import Monitor
from callproof_streams.worker import run_worker


@click.command()
@setting(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="callproof-data",
    help="Folder for all that it stores.",
)
@setting("--host", envvar="CALLPROOF_UP_HOST", default="127.0.0.1", help="Address to bind.")
@setting(
    "--port", envvar="CALLPROOF_SERVE_PORT", type=PORT, default=DEFAULT_PORT, help="Of the pages."
)
@setting(
    "--intake-port", envvar="CALLPROOF_GATEWAY_PORT", type=PORT, default=4318, help="For agents."
)
@setting("--token", envvar="CALLPROOF_SERVE_TOKEN", help="Of the pages. Required off loopback.")
@setting(
    "--intake-token", envvar="CALLPROOF_GATEWAY_TOKEN", help="Of agents. Required off loopback."
)
@rules_option
@policy_option
@extractor_option
@masker_options
@kafka_options
def command(
    data: Path,
    host: str,
    port: int,
    intake_port: int,
    token: str | None,
    intake_token: str | None,
    rules: Path | None,
    policy: Policy,
    extractor: ClaimExtractor | None,
    masker: Masker,
    kafka: KafkaSettings,
) -> None:
    """Run everything in one process: intake, the engine, storage, alerts, the API and the pages.

    It needs no Kafka. Given --bootstrap-servers, it runs the same services on yours.
    """
    try:
        pages = Listener(host=host, port=port, token=token)
        intake = Listener(host=host, port=intake_port, token=intake_token)
    except ValueError as error:
        raise BadInputError(f"{error}: set --token and --intake-token") from error
    os.umask(0o077)
    folder, on_kafka = DataFolder(data), is_given("bootstrap_servers")
    try:
        with ExitStack() as stack:
            stop = stack.enter_context(stop_on_signal())
            stack.enter_context(folder.owned())
            migrate(client := stack.enter_context(connected(folder.own_clickhouse)))
            services = stack.enter_context(_Services(stop))
            if on_kafka:
                admin.check_topics(kafka)
                judging = {"policy": policy, "extractor": extractor, "cache_dir": data / "cache"}
                services.start(partial(run_worker, kafka, stop, **judging))  # type: ignore[arg-type]
            else:
                Log(folder.log).close()
                services.start(partial(run_engine, folder.log, policy, extractor, stop))

            def reading(name: str) -> Callable[..., LogConsumer] | None:
                return None if on_kafka else partial(LogConsumer, folder.log, name)

            services.start(partial(Sink(kafka, client, consume=reading("sink")).run, stop))
            pages_url = services.listen(
                partial(serve, folder.own_clickhouse, pages, policy, masker, Monitor("serve"), stop)
            )
            alerting = Configuration(rules, serve_url=pages_url, variables=os.environ)
            services.start(
                lambda: run_alerter(
                    kafka,
                    alerting,
                    state_path=folder.alerts,
                    monitor=Monitor("alerts"),
                    stop=stop,
                    consume=reading("alerts"),
                    marks=Marks(folder.own_clickhouse, stop),
                )
            )
            publisher = (
                kafka_publisher(kafka, masker) if on_kafka else LogPublisher(folder.log, masker)
            )
            gateway = partial(
                run_gateway, publisher, intake, DEFAULT_LIMITS, Monitor("gateway"), stop
            )
            url = services.listen(lambda on_listening: asyncio.run(gateway(on_listening)))
            click.echo(f"Pages and API: {pages_url}\nIn your agent: CALLPROOF_URL={url}")
            services.wait()
    except (OSError, RulesError, StateError, admin.SetupError) as error:
        raise BadInputError(str(error)) from error


class _Services(ThreadPoolExecutor):
    """Each runs on a thread until `stop` is set. When one ends, all do."""

    def __init__(self, stop: threading.Event) -> None:
        super().__init__(8, "service")
        self._stop = stop
        self._running: list[Future[object]] = []

    def start(self, service: Callable[[], object]) -> None:
        self._running.append(self.submit(service))

    def listen(self, server: Callable[[Callable[[str], None]], object]) -> str:
        """Returns its address, once it has one."""
        address = Future[object]()
        self.start(partial(server, address.set_result))
        wait([address, self._running[-1]], return_when=FIRST_COMPLETED)
        return str((address if address.done() else self._running[-1]).result())

    def wait(self) -> None:
        for ended in wait(self._running, return_when=FIRST_COMPLETED).done:
            ended.result()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._stop.set()
        super().shutdown(wait, cancel_futures=cancel_futures)
