"""One service's metrics and health: `/metrics`, `/healthz` and `/readyz`.

A service takes a `Monitor`, calls `beat()` on every turn of its loop that went well (an idle turn
too) and sets `ready` while it does its job. `Monitor("sink")` alone opens no port.

The shipped Prometheus rules read the metrics below, so services take them from these properties:

| Property | Metric | Labels | Exported by |
|---|---|---|---|
| (automatic) | `callproof_healthy`, `callproof_ready` | service | all |
| `lag` | `callproof_lag_records` | topic, partition | all consumers |
| `clock_delay` | `callproof_clock_delay_seconds` | partition | worker |
| `checkpoints` | `callproof_checkpoints_total` | outcome (committed, failed) | all consumers |
| `dead_letters` | `callproof_dead_letters_total` | cause | worker |
| `dropped` | `callproof_dropped_total` | cause | whoever gives up on a record |

Remove a partition's gauges when it is revoked. Anything else comes from `counter`, `gauge` and
`histogram`.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from http import HTTPStatus

from aiohttp import web
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

_NAMESPACE = "callproof"


class Monitor:
    """Thread-safe. `stall_seconds=None` suits a service that only answers requests."""

    def __init__(
        self,
        service: str,
        *,
        stall_seconds: float | None = 120,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.ready = False
        self.registry = CollectorRegistry()
        self._stall_seconds = stall_seconds
        self._clock = clock
        self._last_beat = clock()
        ProcessCollector(registry=self.registry)
        healthy = self.gauge("healthy", "1 while the service's loop makes progress.", ["service"])
        healthy.labels(service).set_function(lambda: self.healthy)
        ready = self.gauge("ready", "1 while the service does its job.", ["service"])
        ready.labels(service).set_function(lambda: self.healthy and self.ready)

    def beat(self) -> None:
        self._last_beat = self._clock()

    @property
    def healthy(self) -> bool:
        return self._stall_seconds is None or self._clock() - self._last_beat < self._stall_seconds

    def counter(self, name: str, about: str, labels: Sequence[str] = ()) -> Counter:
        """Exported as `callproof_NAME_total`."""
        return Counter(name, about, labels, namespace=_NAMESPACE, registry=self.registry)

    def gauge(self, name: str, about: str, labels: Sequence[str] = ()) -> Gauge:
        return Gauge(name, about, labels, namespace=_NAMESPACE, registry=self.registry)

    def histogram(self, name: str, about: str, labels: Sequence[str] = ()) -> Histogram:
        return Histogram(name, about, labels, namespace=_NAMESPACE, registry=self.registry)

    @cached_property
    def lag(self) -> Gauge:
        return self.gauge("lag_records", "Records not read yet.", ["topic", "partition"])

    @cached_property
    def clock_delay(self) -> Gauge:
        about = "How far a partition's clock is behind the wall clock."
        return self.gauge("clock_delay_seconds", about, ["partition"])

    @cached_property
    def checkpoints(self) -> Counter:
        checkpoints = self.counter("checkpoints", "Attempts to make progress durable.", ["outcome"])
        for outcome in ("committed", "failed"):
            checkpoints.labels(outcome)
        return checkpoints

    @cached_property
    def dead_letters(self) -> Counter:
        return self.counter("dead_letters", "Records sent to the dead-letters topic.", ["cause"])

    @cached_property
    def dropped(self) -> Counter:
        return self.counter("dropped", "Records given up on, and kept nowhere.", ["cause"])

    def routes(self) -> list[web.RouteDef]:
        """For a service with an aiohttp application of its own: `app.add_routes(routes())`."""
        return [
            web.get("/metrics", self._metrics),
            web.get("/healthz", self._healthz),
            web.get("/readyz", self._readyz),
        ]

    @contextmanager
    def serving(self, *, host: str = "127.0.0.1", port: int) -> Iterator[int]:
        """Serves the routes and yields the port. Raises `OSError` if it cannot be bound.

        The server has a thread of its own, so that it still answers when the service is stuck.
        """
        app = web.Application()
        app.add_routes(self.routes())
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, name="monitoring", daemon=True)
        thread.start()
        try:
            asyncio.run_coroutine_threadsafe(_listen(runner, host, port), loop).result()
            yield runner.addresses[0][1]
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    async def _metrics(self, _request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(self.registry), content_type="text/plain")

    async def _healthz(self, _request: web.Request) -> web.Response:
        return _verdict(self.healthy, "stalled")

    async def _readyz(self, _request: web.Request) -> web.Response:
        return _verdict(self.healthy and self.ready, "not ready")


async def _listen(runner: web.AppRunner, host: str, port: int) -> None:
    await runner.setup()
    await web.TCPSite(runner, host, port).start()


def _verdict(good: bool, problem: str) -> web.Response:
    if good:
        return web.Response(text="ok\n")
    return web.Response(text=f"{problem}\n", status=HTTPStatus.SERVICE_UNAVAILABLE)
