from collections import Counter
from random import Random

import pytest

from benchmarks.workload import conversations
from callproof_schemas.codec import Codec
from callproof_schemas.errors import UnreadableRecordError
from callproof_schemas.limits import MAX_EVENT_BYTES
from tests.support.durable import durable_engine
from tests.support.script import START_MS, Script

REQUEST = Codec().encode(Script().request("a", "create_ticket", {"title": "Printer"}))


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (None, "not_avro"),
        (b'{"tool": "create_ticket"}', "not_avro"),
        (REQUEST[:5], "not_avro"),
        (REQUEST[:-9], "malformed"),
        (REQUEST + b"\x00", "malformed"),
        (REQUEST[:2] + bytes(8) + REQUEST[10:], "unknown_schema"),
        (b"\x00\x00\x00\x00\x07" + REQUEST[10:], "unknown_schema"),
        (Codec().encode(Script().answer("Another topic's record.")), "unknown_schema"),
        (REQUEST + bytes(MAX_EVENT_BYTES), "oversized"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_record_names_its_cause(payload, cause):
    with pytest.raises(UnreadableRecordError) as refusal:
        Codec().decode("tool-request", payload)
    assert refusal.value.cause == cause


def test_damaged_bytes_are_refused_or_go_all_the_way_through_the_engine():
    random, codec, engine = Random(1), Codec(), durable_engine()
    outcomes = Counter()
    for events in conversations(150, fault_rate=0.2, start_micros=START_MS * 1000):
        for event in events:
            payload = bytearray(codec.encode(event))
            for _ in range(random.randint(0, 2)):
                payload[random.randrange(len(payload))] = random.randrange(256)
            try:
                engine.add(codec.decode(event["type"], bytes(payload)), START_MS)
                outcomes["read"] += 1
            except UnreadableRecordError:
                outcomes["refused"] += 1
    for record in engine.advance(START_MS + 3_000_000):
        assert codec.decode(record["type"], codec.encode(record))["id"] == record["id"]
    assert engine.take_state()
    assert min(outcomes["read"], outcomes["refused"]) > 1000
