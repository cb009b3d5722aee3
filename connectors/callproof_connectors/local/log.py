"""A log of events and results, which each reader follows at its own pace."""

import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

from callproof_connectors.kafka.consuming import Batch, Consumed
from callproof_connectors.kafka.publishing import PublishError
from callproof_formats.masking import Masker
from callproof_schemas.codec import Codec
from callproof_schemas.records import AnyRecord, Event

READERS = ("engine", "sink", "alerts")
"""A record is deleted once all of these have committed past it."""

_WAIT_SECONDS = 10
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS log
        (id INTEGER PRIMARY KEY AUTOINCREMENT, topic TEXT, at_ms INT, value BLOB);
    CREATE TABLE IF NOT EXISTS readers (name TEXT PRIMARY KEY, offset INT);
"""


class Log:
    """One thread's connection to it."""

    def __init__(self, path: Path) -> None:
        self.connection = sqlite3.connect(path, _WAIT_SECONDS)
        self.connection.executescript(_SCHEMA)
        self._codec = Codec()

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def writing(self) -> Iterator[int]:
        """One transaction. Yields the time, which no record that is written later precedes."""
        with self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            yield time.time_ns() // 1_000_000

    def append(self, records: Iterable[AnyRecord], at_ms: int) -> None:
        rows = [(record["type"], at_ms, self._codec.encode(record)) for record in records]
        self.connection.executemany("INSERT INTO log VALUES (NULL, ?, ?, ?)", rows)

    def read(self, after: int, topics: Collection[str], limit: int) -> tuple[list[Consumed], int]:
        """Also returns how far it has read."""
        query = "SELECT * FROM log WHERE id > ? ORDER BY id LIMIT ?"
        rows = self.connection.execute(query, (after, limit)).fetchall()
        records = [
            Consumed(topic, 0, offset, at_ms, self._codec.decode(topic, value))
            for offset, topic, at_ms, value in rows
            if topic in topics
        ]
        return records, rows[-1][0] if rows else after

    def behind(self, offset: int) -> int:
        (last,) = self.connection.execute("SELECT max(id) FROM log").fetchone()
        return max(0, (last or 0) - offset)

    def offset_of_slowest(self, readers: Iterable[str]) -> int:
        return min(map(self.offset_of, readers))

    def offset_of(self, reader: str) -> int:
        query = "SELECT coalesce(max(offset), 0) FROM readers WHERE name = ?"
        offset: int = self.connection.execute(query, (reader,)).fetchone()[0]
        return offset

    def commit(self, reader: str, offset: int) -> None:
        self.connection.execute("REPLACE INTO readers VALUES (?, ?)", (reader, offset))
        self.connection.execute("DELETE FROM log WHERE id <= ?", [self.offset_of_slowest(READERS)])

    def delete(self, conversations: Collection[str]) -> None:
        rows = self.connection.execute("SELECT id, topic, value FROM log")
        theirs = [
            (offset,)
            for offset, topic, value in rows
            if self._codec.decode(topic, value).get("conversation_id") in conversations
        ]
        self.connection.executemany("DELETE FROM log WHERE id = ?", theirs)

    def drop_old_pages(self) -> bool:
        """Until then, SQLite's files hold what was deleted. False if a reader is in the way."""
        is_busy, *_ = self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        return not is_busy


class LogPublisher:
    """Safe to share between threads."""

    def __init__(self, path: Path, masker: Masker) -> None:
        self._path = path
        self._masker = masker

    def publish(self, events: Iterable[Event]) -> int:
        """Returns their number once they are on the disk, or raises `PublishError`."""
        masked = [self._masker.mask(event) for event in events]
        try:
            with closing(Log(self._path)) as log, log.writing() as now_ms:
                log.append(masked, now_ms)
        except sqlite3.Error as error:
            raise PublishError(f"{self._path} did not take an event: {error}") from error
        return len(masked)

    def is_ready(self) -> bool:
        return self._path.exists()


class LogConsumer:
    problem = None

    def __init__(self, path: Path, reader: str, topics: Collection[str]) -> None:
        self._log = Log(path)
        self._reader = reader
        self._topics = topics
        self._offset = self._committed = self._log.offset_of(reader)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._log.close()

    def poll(self, *, timeout: float, max_records: int) -> Batch:
        if self._log.behind(self._offset) < max_records:
            self.wait(timeout)
        records, self._offset = self._log.read(self._offset, self._topics, max_records)
        return Batch(records, [])

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)

    def commit(self) -> None:
        if self._offset != self._committed:
            with self._log.writing():
                self._log.commit(self._reader, self._offset)
            self._committed = self._offset

    def lag(self) -> dict[tuple[str, int], int]:
        return {("log", 0): self._log.behind(self._offset)}
