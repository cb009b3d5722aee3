"""Callproof's own events in a request body: one object, an array, or JSON Lines."""

from io import BytesIO

from callproof_formats.errors import InputError
from callproof_formats.json_values import BadValue, read_values
from callproof_formats.traces import Batch
from callproof_schemas.errors import UnreadableRecordError
from callproof_schemas.models import parse_event
from callproof_schemas.records import Event


def read_events(body: bytes, is_json: bool) -> Batch:
    """All or nothing, so that a sender never has to work out what was taken."""
    if not is_json:
        raise InputError("events are sent as JSON")
    events: list[Event] = []
    for found in read_values(BytesIO(body)):
        if isinstance(found, BadValue):
            raise InputError(f"line {found.line}: {found.cause}")
        if found.value == [] and not events:
            break
        try:
            events.append(parse_event(found.value))
        except UnreadableRecordError as error:
            raise InputError(f"event {len(events)}: {error.detail}") from None
    return Batch(events)
