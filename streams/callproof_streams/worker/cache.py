"""A partition's state on the local disk: a cache of the state topic, which is the truth.

One SQLite transaction holds what one Kafka transaction does, and commits only after it. So the
file always equals the topic at the offset that it names, and a fenced owner's writes never count.
"""

import fcntl
import logging
import sqlite3
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from callproof_streams.engine.policy import Timing
from callproof_streams.engine.state.store import StoreError
from callproof_streams.sqlite_store import SqliteStore

log = logging.getLogger(__name__)

_IN_MEMORY = ":memory:"
_TEMPORARY = ""
_MARK_KEY = b"_cache"
# Kafka drops a deletion from a compacted topic after a day. An older cache could miss one.
_FRESH_MS = 12 * 3_600_000
_SCRUB_SECONDS = 60
_SOON_SECONDS = 3600


class Mark(msgspec.Struct, frozen=True):
    """Where in the topic the cache stands."""

    lineage: str
    offset: int
    at_ms: int
    kept_ms: tuple[int, int]
    """The times of expiry in it rest on these."""


class Cache:
    def __init__(
        self, folder: Path | None, partition: int, timing: Timing, *, on_disk: bool
    ) -> None:
        """Without a folder of its own it uses a temporary file."""
        self._timing = timing
        self._kept_ms = (timing.idle, timing.content)
        self._held = ExitStack()
        self._path = _claim(folder, partition, self._held) if folder and on_disk else None
        self._name = self._path or (_TEMPORARY if on_disk else _IN_MEMORY)
        self._connection: sqlite3.Connection | None = None
        self._scrubbed_at = time.monotonic()

    def open(self) -> Mark | None:
        """None where it is empty. What is stale or damaged is emptied."""
        try:
            self._connect()
            if stored := self.pages.shared().get(_MARK_KEY):
                mark = msgspec.json.decode(stored, type=Mark)
                if _now_ms() - mark.at_ms < _FRESH_MS and mark.kept_ms == self._kept_ms:
                    return mark
        except StoreError as error:
            log.warning("The cache %s is rebuilt: %s", self._name, error)
        self.empty()
        return None

    def empty(self) -> None:
        self._disconnect()
        self._delete()
        self._connect()

    def commit(self, lineage: str, offset: int) -> None:
        mark = Mark(lineage, offset, _now_ms(), self._kept_ms)
        self.pages.write([(_MARK_KEY, msgspec.json.encode(mark))])
        self.pages.run("COMMIT")
        if time.monotonic() - self._scrubbed_at > _SCRUB_SECONDS:
            # The log would keep the text of erased conversations until it is written over.
            self.pages.run("PRAGMA wal_checkpoint(TRUNCATE)")
            self._scrubbed_at = time.monotonic()

    def close(self, *, keep: bool) -> None:
        """What is not committed is dropped."""
        self._disconnect()
        if not keep:
            self._delete()
        self._held.close()

    def _connect(self) -> None:
        try:
            self._connection = sqlite3.connect(self._name, check_same_thread=False)
            for setting in ("journal_mode = WAL", "synchronous = NORMAL", "secure_delete = ON"):
                self._connection.execute(f"PRAGMA {setting}")
        except sqlite3.Error as error:
            raise StoreError(str(error)) from error
        self.pages = SqliteStore(self._connection, self._timing)

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()

    def _delete(self) -> None:
        if self._path:
            _delete_files(self._path)


class Caches:
    """Those of one worker."""

    def __init__(self, folder: Path | None, timing: Timing) -> None:
        self._folder = folder
        self._timing = timing
        self._failed_at: dict[int, float] = {}
        self._without_disk: set[int] = set()

    def of(self, partition: int) -> Cache:
        on_disk = partition not in self._without_disk
        return Cache(self._folder, partition, self._timing, on_disk=on_disk)

    def failed(self, partition: int) -> None:
        """A rebuild mends damage. A second failure so soon means that the disk is full or dying."""
        now, before = time.monotonic(), self._failed_at.get(partition)
        if before is not None and now - before < _SOON_SECONDS:
            log.error("Partition %d is kept in memory until the worker restarts", partition)
            self._without_disk.add(partition)
        self._failed_at[partition] = now

    def sweep(self, owned: Collection[int]) -> None:
        """Deletes the caches of partitions that went elsewhere, which no erasure would reach."""
        for path in self._folder.glob("*.db") if self._folder else ():
            if path.stem.isdecimal() and int(path.stem) not in owned:
                with ExitStack() as held:
                    if _claim(path.parent, int(path.stem), held):
                        _delete_files(path)


def _now_ms() -> int:
    return time.time_ns() // 1_000_000


def _claim(folder: Path, partition: int, held: ExitStack) -> Path | None:
    """None where the folder cannot be written, or a former owner still has the file."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = held.enter_context((folder / f"{partition}.lock").open("w"))
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        log.debug("Cannot use %s for partition %d: %s", folder, partition, error)
        return None
    return folder / f"{partition}.db"


def _delete_files(path: Path) -> None:
    for ending in ("", "-wal", "-shm"):
        with suppress(OSError):
            Path(f"{path}{ending}").unlink()
