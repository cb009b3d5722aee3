"""The queue in memory, and the thread that empties it."""

import atexit
import sys
import threading
import time
from collections import deque
from pathlib import Path
from typing import Protocol

from callproof._core.config import Config
from callproof._core.ledgers import marker_after
from callproof._core.prepare import prepare
from callproof._core.raw import RawEvent
from callproof._core.safety import log, never_raises, report_fault, warn
from callproof._core.state import Ledger, lock
from callproof_formats.masking.content import encode
from callproof_schemas.records import Event

MAX_QUEUE_BYTES = 16 * 1024 * 1024
LINGER_SECONDS = 0.05
PATIENCE_SECONDS = 1
"""How long an event waits for room in a full queue, while the writer is getting on."""

_FORKED_WITHOUT_EXEC = 0x40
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
    def __init__(self, config: Config, *, is_child: bool = False) -> None:
        self._config = config
        self._destination: Destination | None = None
        self._started = self._closed = False
        self._queue: deque[_Queued] = deque()
        self._queued_bytes = self._accepted = self._written = self._dropped = 0
        self._reported_drops = 0
        self._gave_up_at: int | None = None
        self._is_child = is_child or _is_child_process()
        self._unmarked: dict[Ledger, Event] = {}
        self._has_work = threading.Event()
        self._hurry = threading.Event()
        self._counting = threading.RLock()
        self._progress = threading.Condition(self._counting)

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
        elif self._config.url:
            from callproof._core.delivery.http import HttpDestination

            self._destination = HttpDestination(self._config, self._config.url)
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
        if self._destination is None or (
            self._queued_bytes > MAX_QUEUE_BYTES and not self._wait_for_room()
        ):
            self._drop(raw.event, ledger)
            return
        with self._counting:
            self._queue.append((raw, size, ledger))
            self._queued_bytes += size
            self._accepted += 1
        if self._closed:
            # From an exit handler that runs after ours.
            self._write_queued(self._destination)
        elif not self._has_work.is_set():
            self._has_work.set()

    def secure(self) -> None:
        """A child may be terminated, or leave through `os._exit`, the moment its job is done."""
        if self._is_child and self._destination:
            self._wait_for_writer(time.monotonic() + self._config.exit_timeout)

    def flush(self, timeout: float) -> bool:
        deadline, destination = time.monotonic() + timeout, self._destination
        is_sent = not destination or (
            self._wait_for_writer(deadline) and destination.flush(deadline)
        )
        reported, self._reported_drops = self._reported_drops, self.dropped
        return is_sent and self._reported_drops == reported

    def _wait_for_room(self) -> bool:
        """A brief wait is better than a loss. A writer that is stuck is not waited for twice."""
        if self._gave_up_at == self._written:
            return False
        self._hurry.set()
        with self._progress:
            has_room = self._progress.wait_for(
                lambda: self._queued_bytes <= MAX_QUEUE_BYTES, PATIENCE_SECONDS
            )
        self._gave_up_at = None if has_room else self._written
        return has_room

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
        return Pipeline(self._config, is_child=True)

    def _wait_for_writer(self, deadline: float) -> bool:
        target = self._accepted
        if self._written >= target:
            return True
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
        with self._progress:
            while self._queue and size < _BATCH_BYTES:
                batch.append(self._queue.popleft())
                size += batch[-1][1]
            self._queued_bytes -= size
            self._progress.notify_all()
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
        if not self._unmarked:
            return
        with lock:
            unmarked, self._unmarked = self._unmarked, {}
        for ledger, lost in unmarked.items():
            marker = prepare(marker_after(ledger, lost), self._config.masker)
            ledger.has_marked_loss = destination.write(encode(marker) + b"\n", urgent=True)


def _is_child_process() -> bool:
    """Also where Callproof was first imported after the fork, as in a job queue's worker."""
    if (processes := sys.modules.get("multiprocessing")) and processes.parent_process():
        return True
    try:
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
    except (OSError, ValueError, IndexError):
        return False
    return bool(flags & _FORKED_WITHOUT_EXEC)
