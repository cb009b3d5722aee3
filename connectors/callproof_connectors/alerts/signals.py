"""An anomaly or a dead letter, cut down to what rules and notices need."""

import msgspec

from callproof_connectors.alerts.labels import Labels, labels_of
from callproof_schemas import topics
from callproof_schemas.limits import MAX_NAME_CHARS
from callproof_schemas.records import AnomalyRecord, DeadLetter

CANARY_AGENT = "callproof-canary"
"""No rule sees its records: Prometheus watches the canary."""

_MAX_TEXT_CHARS = 500
_DEAD_LETTER_ADVICE = (
    "Read the record on the dead-letters topic, and fix the producer that sent it."
)


class Signal(msgspec.Struct, kw_only=True):
    id: str
    source: str
    revision: int
    open: bool
    labels: Labels
    summary: str
    advice: str
    at_ms: int
    """Places it in a window, by Kafka's clock."""
    late: bool
    """It was already past the age cut-off when the worker published it."""
    seen_ms: int | None = None
    """The evaluator's watched time when it first counted."""


def signal_of(record: AnomalyRecord | DeadLetter, published_ms: int, max_age_ms: int) -> Signal:
    if record["type"] == topics.DEAD_LETTERS:
        return _of_dead_letter(record, published_ms, max_age_ms)
    return Signal(
        id=record["id"],
        source=topics.ANOMALIES,
        revision=record["revision"],
        open=record["status"] == "open",
        labels=labels_of(record),
        summary=record["summary"][:_MAX_TEXT_CHARS],
        advice=record["advice"][:_MAX_TEXT_CHARS],
        at_ms=record["due_at"] // 1000,
        late=published_ms - record["due_at"] // 1000 > max_age_ms,
    )


def _of_dead_letter(record: DeadLetter, published_ms: int, max_age_ms: int) -> Signal:
    place = f"{record['topic']} partition {record['partition']} offset {record['offset']}"
    key = (record.get("key") or b"").decode(errors="replace")[:MAX_NAME_CHARS]
    return Signal(
        id=place,
        source=topics.DEAD_LETTERS,
        revision=0,
        open=True,
        labels=labels_of(record)
        | {"owner": "pipeline"}
        | ({"conversation_id": key} if key else {}),
        summary=f"{place}: {record['detail']}"[:_MAX_TEXT_CHARS],
        advice=_DEAD_LETTER_ADVICE,
        at_ms=record["received_at"] // 1000,
        late=published_ms - record["received_at"] // 1000 > max_age_ms,
    )
