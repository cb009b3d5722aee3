"""A `PageStore` on an SQLite connection that its caller has opened, and commits."""

import sqlite3
import zlib
from collections.abc import Iterable
from typing import Any

from callproof_streams.engine.policy import Timing
from callproof_streams.engine.state.pages import StateError, head_of
from callproof_streams.engine.state.store import SUMMARY, Change, Latest, StoreError, place_of

_TABLES = (
    # With a rowid, a new page is appended, and not written into the middle of the file.
    "CREATE TABLE IF NOT EXISTS pages"
    " (conversation TEXT, page INT, value BLOB, crc INT, UNIQUE (conversation, page))",
    "CREATE TABLE IF NOT EXISTS shared (key BLOB PRIMARY KEY, value BLOB, crc INT)",
    "CREATE TABLE IF NOT EXISTS looks (conversation TEXT PRIMARY KEY, at_ms INT) WITHOUT ROWID",
    "CREATE INDEX IF NOT EXISTS looks_by_time ON looks (at_ms)",
)


class SqliteStore:
    def __init__(self, connection: sqlite3.Connection, timing: Timing) -> None:
        self._connection = connection
        self._timing = timing
        for table in _TABLES:
            self.run(table)
        self.run("UPDATE looks SET at_ms = 0 WHERE at_ms IS NULL")
        self.next_look_ms = self._earliest_look()

    def run(self, statement: str, *parameters: object) -> list[Any]:
        try:
            return self._connection.execute(statement, parameters).fetchall()
        except sqlite3.Error as error:
            raise StoreError(str(error)) from error

    def write(self, changes: Iterable[Change]) -> None:
        for key, value in changes:
            place = place_of(key)
            if value is None and place:
                self.run("DELETE FROM pages WHERE conversation = ? AND page = ?", *place)
                if place[1] != SUMMARY:
                    self.run("DELETE FROM looks WHERE conversation = ?", place[0])
            elif value is None:
                self.run("DELETE FROM shared WHERE key = ?", key)
            elif place:
                self.run("REPLACE INTO pages VALUES (?, ?, ?, ?)", *place, value, zlib.crc32(value))
                if place[1] != SUMMARY:
                    self.look_at(place[0], head_of(value).next_look_ms(self._timing))
            else:
                self.run("REPLACE INTO shared VALUES (?, ?, ?)", key, value, zlib.crc32(value))

    def pages_of(self, conversation_id: str) -> list[bytes]:
        query = "SELECT page, value, crc FROM pages WHERE conversation = ? AND page >= 0 ORDER BY 1"
        pages = _checked(self.run(query, conversation_id))
        if pages and max(pages) != len(pages) - 1:
            raise StoreError(f"pages of conversation {conversation_id!r} are missing")
        return list(pages.values())

    def latest_of(self, conversation_id: str) -> Latest | None:
        query = "SELECT page, value, crc FROM pages WHERE conversation = ?"
        last = _checked(self.run(f"{query} AND page >= 0 ORDER BY 1 DESC LIMIT 1", conversation_id))
        if not last:
            return None
        summary = _checked(self.run(f"{query} AND page = ?", conversation_id, SUMMARY))
        return Latest(*last.popitem(), summary.get(SUMMARY))

    def check_whole(self) -> None:
        """Raises `StateError` where what was written to it lacks a page."""
        query = "SELECT conversation FROM pages GROUP BY 1 HAVING max(page) >= sum(page >= 0)"
        for (name,) in self.run(query):
            raise StateError(f"pages of conversation {name!r} are missing")

    def shared(self) -> dict[bytes, bytes]:
        return _checked(self.run("SELECT key, value, crc FROM shared"))

    def look_at(self, conversation_id: str, at_ms: int) -> None:
        self.run("REPLACE INTO looks VALUES (?, ?)", conversation_id, at_ms)
        if self.next_look_ms is None or at_ms < self.next_look_ms:
            self.next_look_ms = at_ms

    def take_due(self, now_ms: int, limit: int) -> list[str]:
        query = "SELECT conversation FROM looks WHERE at_ms <= ? ORDER BY at_ms LIMIT ?"
        due = [name for (name,) in self.run(query, now_ms, limit)]
        for name in due:
            self.run("UPDATE looks SET at_ms = NULL WHERE conversation = ?", name)
        self.next_look_ms = self._earliest_look()
        return due

    def _earliest_look(self) -> int | None:
        earliest: int | None = self.run("SELECT min(at_ms) FROM looks")[0][0]
        return earliest


def delete_conversation(connection: sqlite3.Connection, conversation_id: str) -> None:
    """Only while no engine has the store open."""
    for table in _TABLES:
        connection.execute(table)
    for table in ("pages", "looks"):
        connection.execute(f"DELETE FROM {table} WHERE conversation = ?", (conversation_id,))


def _checked(rows: list[Any]) -> dict[Any, bytes]:
    """SQLite notices damage to its own structure, but not to a value."""
    if any(not isinstance(value, bytes) or zlib.crc32(value) != crc for _, value, crc in rows):
        raise StoreError("a stored value is damaged")
    return {key: value for key, value, _ in rows}
