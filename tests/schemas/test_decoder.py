"""The compiled decoder and encoder against fastavro."""

from io import BytesIO
from random import Random

import fastavro
import pytest
from hypothesis import HealthCheck, given, settings

from callproof_schemas import topics
from callproof_schemas.catalog import current_schema
from callproof_schemas.codec import _parsed_current, _without_logical_types
from callproof_schemas.decoder import compile_decoder
from callproof_schemas.encoder import compile_encoder
from tests.support.avro_values import values_of


@pytest.mark.parametrize("topic", [*topics.INPUTS, *topics.OUTPUTS])
def test_it_reads_what_fastavro_reads_and_accepts_no_other_damage(topic):
    schema, random = _parsed_current(topic), Random(1)
    decode = compile_decoder(_without_logical_types(current_schema(topic)))
    encode = compile_encoder(_without_logical_types(current_schema(topic)))

    @settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=HealthCheck)
    @given(values_of(current_schema(topic)))
    def check(record):
        fastavro.schemaless_writer(buffer := BytesIO(), schema, record)
        whole = buffer.getvalue()
        assert encode(record, b"") == whole
        assert decode(whole, 0) == (record, len(whole))
        for _ in range(100):
            at = random.randrange(len(whole))
            damaged = whole[:at] + random.randbytes(random.randrange(3)) + whole[at + 1 :]
            try:
                read, end = decode(damaged, 0)
            except (ValueError, IndexError, OverflowError):
                continue
            if end == len(damaged):
                assert read == fastavro.schemaless_reader(BytesIO(damaged), schema)

    check()


def test_blocks_with_a_size():
    decode = compile_decoder({"type": "array", "items": "long"})
    assert decode(bytes([3, 4, 2, 4, 2, 6, 0]), 0) == ([1, 2, 3], 7)


@pytest.mark.parametrize(
    ("kind", "value"),
    [("long", 2**63), ("long", -(2**63) - 1), ("long", 1.5), ("string", 5), ("boolean", "no")],
)
def test_a_value_that_does_not_fit_is_not_written(kind, value):
    encode = compile_encoder({"type": "array", "items": ["null", kind]})
    with pytest.raises((OverflowError, TypeError, AttributeError, KeyError)):
        encode([value], b"")
