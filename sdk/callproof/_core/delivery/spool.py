"""Masked events on disk, from when they are written until Kafka has them.

A segment is a file of JSON Lines: a header with the format's version, then events. Whoever writes
or sends one holds its `flock`, which dies with the process, so any process sharing the folder
sends what a killed one left.
"""

import fcntl
import os
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

from callproof._core.safety import warn

HEADER = b'{"callproof_spool":1}\n'

# The version is in the name too, so that a release leaves alone what a later one wrote.
_SUFFIX = ".v1.jsonl"
_SEGMENT_BYTES = 1024 * 1024
_MEMORY_BYTES = 16 * 1024 * 1024
_URGENT_SHARE = 1 / 8


@dataclass
class Segment:
    lines: list[bytes]
    path: Path | None = None


class Spool:
    """One thread appends, and another takes."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        self._segment_bytes = min(_SEGMENT_BYTES, max_bytes // 8)
        self._lock = threading.Lock()
        self._writing: FileIO | None = None
        self._sending: FileIO | None = None
        self._used_bytes = 0
        self._memory: deque[bytes] = deque()
        """What the disk refused. A read-only container can still reach Kafka."""
        self._memory_bytes = 0

    def append(self, lines: bytes, *, urgent: bool = False) -> bool:
        """False if there is no room."""
        allowance = 1 if urgent else 1 - _URGENT_SHARE
        with self._lock:
            try:
                return self._append_to_disk(lines, self._max_bytes * allowance)
            except OSError as error:
                warn("Callproof cannot spool to %s: %s", self._folder, error.strerror)
                self._seal()
            if self._memory_bytes + len(lines) > _MEMORY_BYTES * allowance:
                return False
            self._memory.append(lines)
            self._memory_bytes += len(lines)
            return True

    def take(self) -> Segment | None:
        """The oldest segment that no process is busy with. Give it to `remove` once it is sent."""
        with self._lock:
            if segment := self._claim_oldest():
                return segment
            if self._writing:
                self._seal()
                if segment := self._claim_oldest():
                    return segment
            return Segment(self._memory[0].splitlines()) if self._memory else None

    def remove(self, segment: Segment) -> None:
        with self._lock:
            if segment.path is None:
                self._memory_bytes -= len(self._memory.popleft())
                return
            segment.path.unlink(missing_ok=True)
            self._release()

    def unsent(self) -> set[str]:
        """What any process has written, such as a child that has ended since."""
        with self._lock:
            return {*self._names(), *["memory"] * bool(self._memory)}

    def let_go(self) -> None:
        """Leaves what is on disk to other processes."""
        with self._lock:
            self._seal()
            self._release()

    def abandon(self) -> None:
        """In a forked child, whose copies of the locks would outlive a killed parent."""
        for file in filter(None, (self._writing, self._sending)):
            file.close()

    def _append_to_disk(self, lines: bytes, limit: float) -> bool:
        if self._writing is None or self._used_bytes + len(lines) > limit:
            self._used_bytes = self._measure()
        if self._used_bytes + len(lines) > limit:
            return False
        file = self._writing = self._writing or self._create()
        rest = memoryview(lines)
        while rest:
            rest = rest[file.write(rest) :]
        self._used_bytes += len(lines)
        if file.tell() >= self._segment_bytes:
            self._seal()
        return True

    def _create(self) -> FileIO:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        name = f"{time.time_ns():020}-{os.urandom(4).hex()}"
        draft = self._folder / name
        file = FileIO(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w")
        try:
            # Locked before it has a name that other processes look for.
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(HEADER)
            draft.rename(self._folder / (name + _SUFFIX))
        except OSError:
            file.close()
            draft.unlink()
            raise
        return file

    def _claim_oldest(self) -> Segment | None:
        for name in self._names():
            try:
                file = self._sending = FileIO(self._folder / name)
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Another process may have sent and removed it since it was opened.
                if os.fstat(file.fileno()).st_nlink:
                    # After the last newline comes nothing, or a write that was cut short.
                    return Segment(file.readall().split(b"\n")[1:-1], self._folder / name)
            except OSError:
                pass
            self._release()
        return None

    def _names(self) -> list[str]:
        try:
            return sorted(name for name in os.listdir(self._folder) if name.endswith(_SUFFIX))  # noqa: PTH208
        except OSError:
            return []

    def _measure(self) -> int:
        size = 0
        for name in self._names():
            with suppress(FileNotFoundError):
                size += (self._folder / name).stat().st_size
        return size

    def _seal(self) -> None:
        file, self._writing = self._writing, None
        _unlock(file)

    def _release(self) -> None:
        file, self._sending = self._sending, None
        _unlock(file)


def _unlock(file: FileIO | None) -> None:
    if file:
        # Closing alone would leave the lock with a child that was forked a moment ago.
        with file, suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_UN)
