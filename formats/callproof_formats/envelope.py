"""The fields that all five events share, to unpack into one of them."""

from typing_extensions import TypedDict

from callproof_schemas.records import Labels


class Envelope(TypedDict, closed=True):
    event_id: str
    conversation_id: str
    request_id: str
    agent: str
    occurred_at: int
    producer_id: str
    seq: int
    labels: Labels | None
