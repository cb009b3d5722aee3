"""The thread that sends the spool on, one segment at a time."""

import hashlib
import threading
import time
from abc import ABC, abstractmethod

from callproof._core.config import Config
from callproof._core.delivery.spool import Segment, Spool
from callproof._core.safety import log, report_fault
from callproof_schemas.records import Event

_IDLE_SECONDS = 2
_RETRY_SECONDS = 1
_LAST_WAIT_SECONDS = 0.2


class SpooledDestination(ABC):
    def __init__(self, config: Config, receiver: str) -> None:
        self.dropped = 0
        # Agents that share a machine and not a receiver must not send each other's events.
        name = hashlib.sha256(receiver.encode()).hexdigest()[:16]
        self._folder = config.spool_dir.expanduser() / name
        self._spool = Spool(self._folder, int(config.spool_max_mb * 1024 * 1024))
        self._is_failing = False
        self._has_work = threading.Event()
        self._stopping = threading.Event()
        self._sender = threading.Thread(target=self._run, name="callproof-sender", daemon=True)

    @abstractmethod
    def _send(self, segment: Segment) -> bool:
        """Sending a segment again is safe: readers drop duplicates by `event_id`."""

    def _idle(self) -> None:  # noqa: B027
        pass

    def check(self, event: Event) -> None:  # noqa: B027
        """The receiver's schema is the check."""

    def write(self, lines: bytes, *, urgent: bool = False) -> bool:
        written = self._spool.append(lines, urgent=urgent)
        self._has_work.set()
        return written

    def flush(self, deadline: float, *, patient: bool = True) -> bool:
        written = self._spool.unsent()
        self._has_work.set()
        while written & self._spool.unsent():
            if time.monotonic() >= deadline or (self._is_failing and not patient):
                return False
            time.sleep(0.01)
        return True

    def close(self, deadline: float) -> None:
        # While the receiver is known to be down, waiting would only hold up the exit.
        if not self.flush(deadline, patient=False):
            log.warning("Callproof left events in %s, for the next run to send", self._folder)
        self._stopping.set()
        self._has_work.set()
        self._sender.join(max(deadline - time.monotonic(), _LAST_WAIT_SECONDS))

    def abandon(self) -> None:
        self._spool.abandon()

    def _run(self) -> None:
        segment = None
        while not self._stopping.is_set():
            self._has_work.clear()
            try:
                segment = segment or self._spool.take()
                if segment is None:
                    self._idle()
                    self._has_work.wait(_IDLE_SECONDS)
                    continue
                if self._send(segment):
                    self._spool.remove(segment)
                    segment, self._is_failing = None, False
                    continue
            except Exception as error:
                report_fault(error)
            self._is_failing = True
            self._stopping.wait(_RETRY_SECONDS)
        self._spool.let_go()
