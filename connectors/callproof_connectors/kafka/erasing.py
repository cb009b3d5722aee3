"""The events that make a worker forget conversations."""

import time
import uuid
from collections.abc import Iterable

from callproof_schemas.records import Event
from callproof_streams.engine.engine import ERASER_AGENT


def erasure_events(conversations: Iterable[str]) -> list[Event]:
    return [
        {
            "type": "model-output",
            "event_id": (name := uuid.uuid4().hex),
            "conversation_id": conversation,
            "request_id": name,
            "agent": ERASER_AGENT,
            "producer_id": name,
            "seq": 0,
            "occurred_at": time.time_ns() // 1000,
        }
        for conversation in conversations
    ]
