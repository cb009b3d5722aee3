"""Erases conversations and subjects, and keeps them erased.

`erase` first records a digest of each name, and then deletes. The sink looks at the digests
before each insert and again after it. So one of the two always removes a row that was in flight.
"""

import hashlib
import re
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError

from callproof_connectors.clickhouse.connection import StorageError
from callproof_connectors.clickhouse.rows import DEAD_LETTERS, TABLES, Row

_CONVERSATION, _SUBJECT, _LETTER = "conversation", "subject", "dead_letter"
# Otherwise ClickHouse's query log would keep the very names that are being erased.
_UNLOGGED = {"log_queries": 0}
_LETTER_PLACE = (
    "concatWithSeparator(':', topic, partition, offset, toUnixTimestamp64Micro(received_at))"
)
_NAMES_PER_QUERY = 200
_POLL_SECONDS = 0.1
_CLEANING_SECONDS = 120


class Erased(NamedTuple):
    conversations: int
    """Those that had events or verdicts stored."""
    rows: dict[str, int]
    """Stored rows, old revisions too, by table."""


def erase(
    client: Client,
    *,
    conversations: Collection[str] = (),
    subjects: Collection[str] = (),
    masked: Callable[[str], str] = str,
    erase_elsewhere: Callable[[Collection[str]], object] = lambda conversations: None,
) -> Erased:
    """Erases these conversations, and every conversation in which a record names these subjects.

    Returns when the rows are gone. Safe to run again, which also finishes an interrupted run.
    `masked` gives a name as agents store it.
    `erase_elsewhere` is called while a second run could still find a subject's conversations.
    """
    if not all([*conversations, *subjects]):
        raise ValueError("an empty name would match every record that has none")
    given = [*conversations, *subjects]
    conversations = _as_stored(client, "conversation_id", conversations, masked)
    subjects = _as_stored(client, "subject", subjects, masked)
    _remember(client, _SUBJECT, subjects)
    found = {*conversations, *_conversations_of(client, subjects)}
    _remember(client, _CONVERSATION, found)
    _remember(client, _LETTER, _letters_naming(client, [*{*found, *subjects, *given}]))
    # Counted first: a sink that hears of the erasure starts deleting too.
    erased = _count_erased(client)
    erase_elsewhere(found)
    _purge(client)
    while _purging(client):
        time.sleep(_POLL_SECONDS)
    return erased


def drop_replaced_parts(client: Client) -> None:
    """For chDB, which would keep their text until some later process has run for eight minutes."""
    for table in TABLES:
        client.command(f"ALTER TABLE {table} MODIFY SETTING old_parts_lifetime = 0")
    query = (
        "SELECT count() FROM system.parts"
        " WHERE database = currentDatabase() AND table IN {tables:Array(String)} AND NOT active"
    )
    deadline = time.monotonic() + _CLEANING_SECONDS
    try:
        while client.query(query, {"tables": list(TABLES)}).result_rows[0][0]:
            if time.monotonic() > deadline:
                raise StorageError("the rows are deleted, but not yet their files. Run it again.")
            for table in TABLES:
                client.command(f"SYSTEM START CLEANUP {table}")  # Or it sleeps for minutes.
            time.sleep(_POLL_SECONDS)
    finally:
        for table in TABLES:
            client.command(f"ALTER TABLE {table} RESET SETTING old_parts_lifetime")


class Erasures:
    """The sink's copy of the digests."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._version: object = None
        self._has_news = False
        self._erased_at: dict[tuple[str, bytes], int] = {}

    def screen(self, tables: dict[str, list[Row]]) -> dict[str, list[Row]]:
        """Returns the rows that are not erased."""
        self._refresh()
        if not self._erased_at:
            return tables
        self._follow_subjects(chain.from_iterable(tables.values()))
        kept = {table: self._kept(table, rows) for table, rows in tables.items()}
        if self._has_news and kept != tables:
            # These rows may have been stored after `erase` had done its deleting.
            _purge(self._client)
        self._has_news = False
        return kept

    def _refresh(self) -> None:
        version = self._client.query("SELECT count(), max(erased_at) FROM erasures").result_rows
        if version != self._version:
            rows = self._client.query(
                "SELECT kind, digest, toUnixTimestamp64Micro(max(erased_at)) FROM erasures"
                " GROUP BY kind, digest"
            ).result_rows
            self._erased_at = {(kind, digest): at for kind, digest, at in rows}
            self._version = version
            self._has_news = True

    def _follow_subjects(self, rows: Iterable[Row]) -> None:
        """Erases an erased subject's conversations that were still in Kafka at the time."""
        found = {row["conversation_id"] for row in rows if self._predates_erasure_of_subject(row)}
        new = [name for name in found if name and not self._has(_CONVERSATION, name)]
        if new:
            _remember(self._client, _CONVERSATION, new)
            self._refresh()

    def _kept(self, table: str, rows: list[Row]) -> list[Row]:
        names = {row["conversation_id"] for row in rows}
        erased = {name for name in names if self._has(_CONVERSATION, name)}
        rows = [row for row in rows if row["conversation_id"] not in erased]
        if table == DEAD_LETTERS:
            place = "{topic}:{partition}:{offset}:{received_at}".format_map
            rows = [row for row in rows if not self._has(_LETTER, place(row))]
        return rows

    def _has(self, kind: str, name: str) -> bool:
        return (kind, _digest(name)) in self._erased_at

    def _predates_erasure_of_subject(self, row: Row) -> bool:
        if not (subject := row.get("subject")):
            return False
        erased_at = self._erased_at.get((_SUBJECT, _digest(subject)))
        since: int = min(row["received_at"], row.get("occurred_at") or row["received_at"])
        return erased_at is not None and since <= erased_at


def _digest(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()


def _count_erased(client: Client) -> Erased:
    conversations, rows = set(), {}
    for table, erased in _erased_rows(client).items():
        query = f"SELECT conversation_id, count() FROM {table} WHERE {erased} GROUP BY 1"
        found = client.query(query).result_rows
        rows[table] = sum(count for _, count in found)
        if table != DEAD_LETTERS:
            conversations |= {name for name, _ in found}
    return Erased(len(conversations), rows)


def _purge(client: Client) -> None:
    """Starts to delete all that was ever erased. ClickHouse finishes it, across restarts too."""
    for table, erased in _erased_rows(client).items():
        # A mutation rewrites the parts. `DELETE FROM` would only hide the rows.
        client.command(f"ALTER TABLE {table} DELETE WHERE {erased}")


def _purging(client: Client) -> bool:
    # Polled, since rewriting a large table outlasts any timeout on a request.
    try:
        return _mutating(client)
    except ClickHouseError as error:
        if not re.search(r"(?i)code:? 497\b", str(error)):
            raise
    # A user of one database may not see mutations, but can see whether the rows are gone.
    return any(_count_erased(client).rows.values())


def _mutating(client: Client) -> bool:
    failures = client.query(
        "SELECT latest_fail_reason FROM system.mutations"
        " WHERE database = currentDatabase() AND table IN {tables:Array(String)} AND NOT is_done",
        {"tables": list(TABLES)},
    ).result_rows
    for (failure,) in failures:
        if failure:
            raise StorageError(f"the rows are not deleted yet; ClickHouse keeps trying: {failure}")
    return bool(failures)


def _erased_rows(client: Client) -> dict[str, str]:
    conditions = dict.fromkeys(TABLES, _is_erased(client, _CONVERSATION, "conversation_id"))
    conditions[DEAD_LETTERS] += f" OR {_is_erased(client, _LETTER, _LETTER_PLACE)}"
    return conditions


def _is_erased(client: Client, kind: str, name: str) -> str:
    # A mutation runs later, in no database.
    digests = f"SELECT digest FROM {client.database}.erasures WHERE kind = '{kind}'"
    return f"SHA256({name}) IN ({digests})"


def _remember(client: Client, kind: str, names: Collection[str]) -> None:
    client.insert("erasures", [(kind, _digest(name)) for name in names], ["kind", "digest"])


def _as_stored(
    client: Client, column: str, names: Collection[str], masked: Callable[[str], str]
) -> set[str]:
    """The original only where a producer stored it, since its digest lets a guess be tested."""
    query = " UNION DISTINCT ".join(
        f"SELECT {column} FROM {table} WHERE {column} IN {{names:Array(String)}}"
        for table in TABLES
    )
    return {*map(masked, names), *(row[0] for row in _query_names(client, query, list(names)))}


def _conversations_of(client: Client, subjects: Collection[str]) -> list[str]:
    query = " UNION DISTINCT ".join(
        f"SELECT conversation_id FROM {table}"
        " WHERE subject IN {names:Array(String)} AND conversation_id != ''"
        for table in TABLES
    )
    return [row[0] for row in _query_names(client, query, list(subjects))]


def _letters_naming(client: Client, names: list[str]) -> list[str]:
    """The places of dead letters that hold one of the names as a whole word, in any form."""
    query = (
        f"SELECT {_LETTER_PLACE}, hex(concatWithSeparator(' ', subject, key, detail, payload)"
        f" AS held) FROM {DEAD_LETTERS}"
        " WHERE arrayExists(name -> position(held, name) > 0, {names:Array(String)})"
    )
    word = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, names))})(?![\w-])".encode())
    rows = _query_names(client, query, names)
    return [place for place, held in rows if word.search(bytes.fromhex(held))]


def _query_names(client: Client, query: str, names: list[str]) -> list[Sequence[Any]]:
    return [
        row
        for start in range(0, len(names), _NAMES_PER_QUERY)
        for row in client.query(
            query, {"names": names[start : start + _NAMES_PER_QUERY]}, _UNLOGGED
        ).result_rows
    ]
