"""The fields that all five events share, to unpack into one of them."""

from typing import TypedDict

from callproof_schemas.records import Labels


class Envelope(TypedDict):
    event_id: str
    conversation_id: str
    request_id: str
    agent: str
    occurred_at: int
    producer_id: str
    seq: int
    labels: Labels | None
