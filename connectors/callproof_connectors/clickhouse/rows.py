"""Records as flat rows. A row may hold more than its table has columns for, or less."""

from functools import cache
from io import BytesIO
from typing import Any, cast

import fastavro
import msgspec

from callproof_connectors.kafka.consuming import Batch, Unreadable
from callproof_schemas import topics
from callproof_schemas.catalog import current_schema
from callproof_schemas.records import DeadLetter, Event

Row = dict[str, Any]

EVENTS = "stored_events"
DEAD_LETTERS = "stored_dead_letters"
_RESULT_TABLES = {name: f"stored_{name}" for name in topics.RESULTS}
TRIAGE = "stored_triage"
SINK_TABLES = (EVENTS, *_RESULT_TABLES.values(), DEAD_LETTERS)
TABLES = (*SINK_TABLES, TRIAGE)

# Fields that have columns. Whatever else an event holds, now or in a later schema, is a detail.
_NOT_DETAILS = {
    *("type", "event_id", "conversation_id", "request_id", "agent", "occurred_at", "labels"),
    *("producer_id", "seq", "model", "call_id", "tool", "phase", "outcome", "finish"),
    *("turn_ended", "response_id", "execution_id", "idempotency_key", "arguments_digest"),
    *("result_digest", "text", "arguments", "result", "stopped"),
}
_NOTHING: Row = {}


def rows_by_table(batch: Batch) -> dict[str, list[Row]]:
    tables: dict[str, list[Row]] = {name: [] for name in SINK_TABLES}
    for _, _, _, timestamp_ms, record in batch.records:
        if record["type"] == topics.DEAD_LETTERS:
            tables[DEAD_LETTERS].append(_dead_letter_row(record))
            continue
        row: Row = {**record, **(record.get("labels") or _NOTHING)}
        if table := _RESULT_TABLES.get(record["type"]):
            tables[table].append(row)
        else:
            tables[EVENTS].append(_event_row(cast(Event, record), row, timestamp_ms))
    tables[DEAD_LETTERS] += map(_unreadable_row, batch.unreadable)
    return tables


def _event_row(event: Event, row: Row, timestamp_ms: int) -> Row:
    row["details"] = msgspec.json.encode(
        {name: row[name] for name in event.keys() - _NOT_DETAILS if row[name] is not None}
    )
    row["received_at"] = timestamp_ms * 1000
    row["status"] = event.get("phase") or event.get("outcome") or event.get("finish")
    if event["type"] == topics.MODEL_OUTPUT and (prompt := event.get("prompt")):
        row["user_request"] = prompt.get("user_request")
    if event["type"] == topics.EXECUTION_END and (error := event.get("error")):
        row["error_category"] = error.get("category")
        row["error_code"] = error.get("error_code")
        row["error_message"] = error.get("message")
    return row


def _dead_letter_row(letter: DeadLetter) -> Row:
    key = letter.get("key") or b""
    envelope = _envelope(letter["payload"])
    return {
        **letter,
        "conversation_id": envelope.conversation_id or key.decode(errors="replace"),
        "subject": envelope.labels and envelope.labels.subject,
        "key": key,
        "from_worker": 1,
    }


def _unreadable_row(record: Unreadable) -> Row:
    return {
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "received_at": record.timestamp_ms * 1000,
        "conversation_id": "",
        "cause": record.error.cause,
        "detail": record.error.detail,
        "key": b"",
        "payload": b"",
    }


class _Labels(msgspec.Struct):
    subject: str | None = None


class _Envelope(msgspec.Struct):
    conversation_id: str | None = None
    labels: _Labels | None = None


def _envelope(payload: bytes) -> _Envelope:
    """Whom a dead letter is about, as far as it still says, so that erasure finds it."""
    try:
        if payload.lstrip().startswith(b"{"):
            return msgspec.json.decode(payload, type=_Envelope)
        body = BytesIO(payload[10:] if payload[0] else payload[5:])
        return msgspec.convert(fastavro.schemaless_reader(body, _envelope_schema()), _Envelope)
    except Exception:  # Bad bytes surface as a dozen built-in types.
        return _Envelope()


@cache
def _envelope_schema() -> Any:
    """The fields that all five events start with. They survive a payload that was cut short."""
    schema = current_schema(topics.VERIFICATION)
    shared = [field["name"] for field in schema["fields"]].index("labels") + 1
    fields = [
        field | {"type": "long"} if field["name"] == "occurred_at" else field
        for field in schema["fields"][:shared]
    ]
    return fastavro.parse_schema(schema | {"fields": fields})
