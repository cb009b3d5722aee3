"""Empties the outboxes. Each receiver is posted to on its own, so a dead one delays no other."""

import asyncio
import logging
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field

from callproof_connectors.alerts.alert import Alert
from callproof_connectors.alerts.endpoints import Endpoint, Failure
from callproof_connectors.alerts.outbox import Notice, Outbox
from callproof_streams.monitoring import Monitor

log = logging.getLogger(__name__)

_BATCH = 50
_MAX_BACKOFF_SECONDS = 30
_MAX_RETRY_AFTER_SECONDS = 300


@dataclass
class _Line:
    """The attempt under way to one receiver, and when the next may start."""

    notices: list[Notice] = field(default_factory=list)
    attempt: Future[tuple[int, Failure | None]] | None = None
    backoff_seconds: int = 0
    not_before_ms: int = 0


class Courier:
    """For one thread, which alone touches the outboxes. Only the posting runs on another."""

    def __init__(self, outboxes: dict[str, Outbox], monitor: Monitor) -> None:
        self._outboxes = outboxes
        self._dropped = monitor.dropped
        self._endpoints: dict[str, Endpoint] = {}
        self._lines: dict[str, _Line] = {}
        self._notices = monitor.counter(
            "alert_notices", "Attempts to deliver a notice.", ["receiver", "outcome"]
        )
        self._failing = monitor.gauge(
            "alert_receiver_failing", "1 if the last attempt at a receiver failed.", ["receiver"]
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="courier", daemon=True)
        self._thread.start()

    def use(self, endpoints: dict[str, Endpoint]) -> None:
        for name in self._outboxes.keys() - endpoints.keys():
            owed = self._outboxes.pop(name).entries
            if unheard := sum(not entry.sent for entry in owed.values()):
                log.warning("Receiver %s is gone, with %d alerts undelivered", name, unheard)
                self._dropped.labels("receiver_removed").inc(unheard)
        self._endpoints = endpoints
        self._lines = {name: self._lines.get(name, _Line()) for name in endpoints}
        self._failing.clear()
        for name, line in self._lines.items():
            self._outboxes.setdefault(name, Outbox())
            self._failing.labels(name).set(line.backoff_seconds > 0)

    def takes(self, alert: Alert) -> bool:
        return any(each.receiver.takes(alert.labels) for each in self._endpoints.values())

    def queue(self, alerts: list[Alert]) -> None:
        for name, endpoint in self._endpoints.items():
            if dropped := self._outboxes[name].update(alerts, endpoint.receiver):
                log.error("Receiver %s is owed too much: dropped %d ended alerts", name, dropped)
                self._dropped.labels("outbox_full").inc(dropped)

    def send(self, now_ms: int) -> None:
        """Starts what is due, and does not wait."""
        for name, line in self._lines.items():
            if line.attempt or now_ms < line.not_before_ms:
                continue
            endpoint = self._endpoints[name]
            line.notices = self._outboxes[name].due(endpoint.receiver, now_ms)[:_BATCH]
            if line.notices:
                post = endpoint.post(line.notices)
                line.attempt = asyncio.run_coroutine_threadsafe(post, self._loop)

    def collect(self, now_ms: int) -> None:
        """Notes how the attempts that have finished went."""
        for name, line in self._lines.items():
            if line.attempt and line.attempt.done():
                taken, failure = line.attempt.result()
                line.attempt = None
                self._note(name, line, taken, failure, now_ms)

    def close(self) -> None:
        """Gives attempts under way a moment, so that a clean stop repeats no notice."""
        asyncio.run_coroutine_threadsafe(_finish_tasks(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        for line in self._lines.values():
            if line.attempt and line.attempt.cancelled():
                line.attempt = None

    def _note(
        self, name: str, line: _Line, taken: int, failure: Failure | None, now_ms: int
    ) -> None:
        outbox = self._outboxes[name]
        for notice in line.notices[:taken]:
            outbox.delivered(notice, now_ms)
        self._notices.labels(name, "delivered").inc(taken)
        self._failing.labels(name).set(failure is not None)
        if not failure:
            line.backoff_seconds = 0
            return
        outbox.failed(line.notices[taken], self._endpoints[name].receiver, now_ms)
        self._notices.labels(name, "failed").inc()
        line.backoff_seconds = min(line.backoff_seconds * 2 or 1, _MAX_BACKOFF_SECONDS)
        wait = max(line.backoff_seconds, min(failure.retry_after_seconds, _MAX_RETRY_AFTER_SECONDS))
        line.not_before_ms = now_ms + wait * 1000
        log.warning("Receiver %s: %s. Trying again in %d s", name, failure.cause, wait)


async def _finish_tasks() -> None:
    if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
        _, unfinished = await asyncio.wait(tasks, timeout=2)
        for task in unfinished:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
