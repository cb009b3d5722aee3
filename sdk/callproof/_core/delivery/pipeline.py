"""The queue in memory, and the thread that empties it."""

import atexit
import sys
import threading
import time
from collections import deque
from typing import Protocol

from callproof._core.config import Config
from callproof._core.ledgers import Ledger
from callproof._core.prepare import prepare
from callproof._core.process import lock
from callproof._core.raw import RawEvent
from callproof._core.safety import log, never_raises, report_fault, warn
from callproof_formats.masking.content import encode
from callproof_schemas.records import Event

MAX_QUEUE_BYTES = 64 * 1024 * 1024
LINGER_SECONDS = 0.05

_BATCH_BYTES = 256 * 1024
_MAX_MARKED_LOSSES = 10_000

_Queued = tuple[RawEvent, int, Ledger]


class Destination(Protocol):
    dropped: int

    def check(self, event: Event) -> None:
        """Raises for an event that would spoil the others."""

    def write(self, lines: bytes, *, urgent: bool = False) -> bool:
        """Takes masked events as JSON Lines, all or none. Urgent ones may pass its bound."""

    def flush(self, deadline: float) -> bool: ...

    def close(self, deadline: float) -> None: ...

    def abandon(self) -> None:
        """In a forked child: lets go of what is the parent's."""


class Pipeline:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._destination: Destination | None = None
        self._started = self._closed = False
        self._queue: deque[_Queued] = deque()
        self._queued_bytes = self._accepted = self._written = self._dropped = 0
        self._unmarked: dict[Ledger, Event] = {}
        self._has_work = threading.Event()
        self._hurry = threading.Event()
        self._progress = threading.Condition()

    @property
    def dropped(self) -> int:
        return self._dropped + (self._destination.dropped if self._destination else 0)

    def start(self) -> None:
        """Raises `ValueError` if the destination can never work."""
        self._started = True
        # A thread started during interpreter shutdown never runs, and starting it hangs.
        if not self._config.sample_rate or sys.is_finalizing():
            return
        if self._config.file:
            from callproof._core.delivery.file import FileDestination

            self._destination = FileDestination(self._config.file)
        else:
            from callproof._core.delivery.kafka import KafkaDestination

            self._destination = KafkaDestination(self._config)
        threading.Thread(target=self._run, name="callproof-writer", daemon=True).start()
        atexit.register(self.close)
        # A multiprocessing child leaves through os._exit, which skips atexit.
        if processes := sys.modules.get("multiprocessing.util"):
            processes.Finalize(None, self.close, exitpriority=0)

    def put(self, raw: RawEvent, size: int, ledger: Ledger) -> None:
        if not self._started:
            try:
                self.start()
            except (ValueError, RuntimeError) as error:
                log.error("Callproof sends nothing: %s", error)
                self._destination = None
        if self._destination is None or self._queued_bytes > MAX_QUEUE_BYTES:
            self._drop(raw.event, ledger)
            return
        self._queue.append((raw, size, ledger))
        self._queued_bytes += size
        self._accepted += 1
        if self._closed:
            # From an exit handler that runs after ours.
            self._write_queued(self._destination)
        elif not self._has_work.is_set():
            self._has_work.set()

    def flush(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        if self._destination is None:
            return not self._dropped
        return self._wait_for_writer(deadline) and self._destination.flush(deadline)

    @never_raises
    def close(self) -> None:
        if self._closed or self._destination is None:
            return
        atexit.unregister(self.close)
        deadline = time.monotonic() + self._config.exit_timeout
        if not self._wait_for_writer(deadline):
            log.warning("Callproof ran out of time, and lost %d events", len(self._queue))
        self._closed = True
        self._has_work.set()
        self._destination.close(deadline)
        if self.dropped:
            log.warning("Callproof dropped %d events in all", self.dropped)

    def for_child(self) -> "Pipeline":
        if self._destination:
            self._destination.abandon()
        self._destination = None
        return Pipeline(self._config)

    def _wait_for_writer(self, deadline: float) -> bool:
        target = self._accepted
        self._hurry.set()
        with self._progress:
            return self._progress.wait_for(
                lambda: self._written >= target, deadline - time.monotonic()
            )

    def _run(self) -> None:
        while not self._closed and (destination := self._destination):
            self._has_work.wait()
            self._hurry.wait(LINGER_SECONDS)
            self._has_work.clear()
            self._hurry.clear()
            self._write_queued(destination)

    def _write_queued(self, destination: Destination) -> None:
        while batch := self._take_batch():
            self._write(destination, batch)
            self._mark_losses(destination)
            with self._progress:
                self._written += len(batch)
                self._progress.notify_all()

    def _take_batch(self) -> list[_Queued]:
        batch, size = [], 0
        with lock:
            while self._queue and size < _BATCH_BYTES:
                batch.append(self._queue.popleft())
                size += batch[-1][1]
            self._queued_bytes -= size
        return batch

    def _write(self, destination: Destination, batch: list[_Queued]) -> None:
        lines, kept = [], []
        for raw, _, ledger in batch:
            try:
                masked = prepare(raw, self._config.masker)
                destination.check(masked)
                lines.append(encode(masked))
                kept.append((raw.event, ledger))
            except Exception as error:
                report_fault(error)
                self._drop(raw.event, ledger)
        is_written = bool(lines) and destination.write(b"\n".join(lines) + b"\n")
        for event, ledger in kept:
            if is_written:
                ledger.has_marked_loss = False
            else:
                self._drop(event, ledger)

    def _drop(self, event: Event, ledger: Ledger) -> None:
        with lock:
            self._dropped += 1
            # One marker is enough for a run of losses.
            if not ledger.has_marked_loss and len(self._unmarked) < _MAX_MARKED_LOSSES:
                self._unmarked[ledger] = event
        if self._destination:
            warn("Callproof is dropping events, %d so far. They show as gaps.", self._dropped)

    @never_raises
    def _mark_losses(self, destination: Destination) -> None:
        with lock:
            unmarked, self._unmarked = self._unmarked, {}
        for ledger, lost in unmarked.items():
            marker = prepare(ledger.marker_after(lost), self._config.masker)
            ledger.has_marked_loss = destination.write(encode(marker) + b"\n", urgent=True)
