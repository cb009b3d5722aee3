"""Stored rows as the events that they were."""

import time
from collections.abc import Iterator

import msgspec
from clickhouse_connect.driver import Client

from callproof_connectors.alerts.signals import CANARY_AGENT
from callproof_connectors.clickhouse.rows import Row
from callproof_schemas.catalog import current_schema
from callproof_schemas.models import parse_event
from callproof_schemas.records import Event, Labels, Result
from callproof_streams.engine import Engine, latest

_CONVERSATIONS_AT_A_TIME = 50
_STATUS_FIELDS = ("phase", "outcome", "finish")
_CHOSEN = """
    SELECT DISTINCT conversation_id FROM events_since(since = {since:UInt32})
    WHERE received_at < {until:UInt32} AND agent != {canary:String}
        AND (empty({agents:Array(String)}) OR agent IN {agents:Array(String)})
        AND (empty({names:Array(String)}) OR conversation_id IN {names:Array(String)})
    ORDER BY 1
"""
_EVENTS = """
    SELECT *, toUnixTimestamp64Micro(occurred_at) AS occurred,
        toUnixTimestamp64Milli(received_at) AS received_ms
    FROM events WHERE conversation_id IN {names:Array(String)}
    ORDER BY conversation_id, received_at, occurred_at, seq
"""


class Choice(msgspec.Struct, frozen=True):
    """Conversations with an event that fits. Times are in epoch seconds."""

    since: int
    until: int
    agents: list[str]
    names: list[str]


def stored_conversations(client: Client, choice: Choice) -> Iterator[list[tuple[Event, int]]]:
    """Each whole, since a part would be misjudged, with when its events were received.

    One whose content has passed its retention is left out, for the same reason.
    """
    found = client.query(_CHOSEN, {**msgspec.structs.asdict(choice), "canary": CANARY_AGENT})
    names = [name for (name,) in found.result_rows]
    for start in range(0, len(names), _CONVERSATIONS_AT_A_TIME):
        yield from stored_events(client, names[start : start + _CONVERSATIONS_AT_A_TIME])


def stored_events(client: Client, names: list[str]) -> Iterator[list[tuple[Event, int]]]:
    rows: dict[str, list[Row]] = {}
    for row in client.query(_EVENTS, {"names": names}).named_results():
        rows.setdefault(row["conversation_id"], []).append(row)
    for conversation in rows.values():
        if all(row["details"] for row in conversation):
            yield [(_event_of(row), row["received_ms"]) for row in conversation]


def judged_again(engine: Engine, events: list[tuple[Event, int]]) -> list[Result]:
    """As they stand now."""
    for event, at_ms in events:
        engine.add(event, at_ms)
    return latest(engine.advance(time.time_ns() // 1_000_000))


def _event_of(row: Row) -> Event:
    """`occurred` holds its time in microseconds."""
    row |= dict.fromkeys(_STATUS_FIELDS, row["status"]) | msgspec.json.decode(row["details"])
    row["occurred_at"] = row["occurred"]
    row["labels"] = {name: row[name] for name in Labels.__annotations__ if row.get(name)} or None
    event = {"type": row["type"]}
    for field in current_schema(row["type"])["fields"]:
        # A column has no null, so what was absent is stored empty.
        value = row.get(field["name"])
        if value is not None and (value != "" or field.get("default", "") is not None):
            event[field["name"]] = value
    return parse_event(event)
