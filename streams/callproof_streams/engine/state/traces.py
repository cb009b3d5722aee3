"""What is kept of a published record: enough to see a change, and to take the record back."""

from hashlib import blake2b

import msgspec

from callproof_schemas import topics
from callproof_schemas.records import AnomalyRecord, Result

Published = dict[str, dict[str, bytes]]
"""The trace of each live record, by scope and id."""

_DIGEST_BYTES = 8
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder().decode


def trace_of(record: Result) -> bytes:
    """Of a record whose revision is not set yet. An anomaly is kept whole, to be resolved."""
    if record["type"] == topics.ANOMALIES:
        return _encode(record)
    return blake2b(_encode(record), digest_size=_DIGEST_BYTES).digest()


def anomaly_in(trace: bytes) -> AnomalyRecord | None:
    return _decode(trace) if len(trace) > _DIGEST_BYTES else None
