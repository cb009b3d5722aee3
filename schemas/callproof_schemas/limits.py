"""Bounds on an event, so that no single one can wedge a partition or a table."""

from typing import Final

from callproof_schemas.errors import UnreadableRecordError
from callproof_schemas.records import Event, Labels

MAX_EVENT_BYTES = 512 * 1024
MAX_NAME_CHARS = 256
MAX_LABEL_CHARS = 4096
YEAR_2100_MICROS = 4_102_444_800_000_000

_REQUIRED_NAMES: Final = ("event_id", "conversation_id", "producer_id")
_NAMES = (*_REQUIRED_NAMES, "request_id", "agent", "call_id", "tool", "execution_id")


def check_event(event: Event, encoded_bytes: int = MAX_EVENT_BYTES) -> None:
    """Refuses what the Avro types allow and the pipeline cannot hold."""
    for name in _REQUIRED_NAMES:
        if not event[name]:
            raise UnreadableRecordError("invalid_event", f"{name} is empty")
    for name in _NAMES:
        if isinstance(value := event.get(name), str) and len(value) > MAX_NAME_CHARS:
            raise UnreadableRecordError(
                "invalid_event", f"{name} is longer than {MAX_NAME_CHARS} characters"
            )
    if event["seq"] < 0:
        raise UnreadableRecordError("invalid_event", "seq is negative")
    if not 0 <= event["occurred_at"] < YEAR_2100_MICROS:
        raise UnreadableRecordError(
            "invalid_event", "occurred_at is not a time from 1970 to 2099, in microseconds"
        )
    # Labels are slow to count, and cannot hold more than the whole event does.
    labels = encoded_bytes > MAX_LABEL_CHARS and event.get("labels")
    if labels and _label_chars(labels) > MAX_LABEL_CHARS:
        raise UnreadableRecordError(
            "invalid_event", f"labels hold more than {MAX_LABEL_CHARS} characters"
        )


def _label_chars(labels: Labels) -> int:
    chars = sum([len(value) for value in labels.values() if isinstance(value, str)])
    if attributes := labels.get("attributes"):
        chars += sum([len(key) + len(value) for key, value in attributes.items()])
    return chars
