"""The Avro schemas, what is generated from them, and the examples."""

import ast
import json
from base64 import b64decode
from importlib.resources import files
from pathlib import Path

import pytest
from mypy import api as mypy

from callproof_schemas import generate, records, topics
from callproof_schemas.catalog import current_schema
from callproof_schemas.codec import Codec
from callproof_schemas.errors import UnreadableRecordError
from callproof_schemas.models import model_of, parse_event

TOPICS = topics.INPUTS + topics.OUTPUTS
EVERY_TOPIC = pytest.mark.parametrize("topic", TOPICS)


def example(topic):
    text = (files("callproof_schemas") / "examples" / f"{topic}.v1.json").read_text()
    return model_of(topic).model_validate_json(text).model_dump()


def enums_in(node):
    if isinstance(node, dict) and node.get("type") == "enum":
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from enums_in(child)


def test_the_typed_records_are_those_of_the_schemas():
    committed = Path(records.__file__).read_text()
    assert ast.dump(ast.parse(committed)) == ast.dump(ast.parse(generate.source())), "make generate"


def test_mypy_catches_a_misspelt_field(tmp_path):
    program = Path(records.__file__).read_text() + "def f(end: ExecutionEnd): end['outcom']"
    report, *_ = mypy.run(
        ["--config-file=", f"--cache-dir={tmp_path}", "--check-untyped-defs", "-c", program]
    )
    assert 'has no key "outcom"' in report


@EVERY_TOPIC
def test_the_example_survives_the_wire(topic):
    assert Codec().decode(topic, Codec().encode(example(topic))) == example(topic)


@pytest.mark.parametrize("topic", [each for each in TOPICS if each != topics.TURNS])
def test_the_first_wire_format_opens_whole(topic):
    sample = json.loads((Path(__file__).parents[1] / "stored/wire-v1.json").read_text())
    assert Codec().decode(topic, b64decode(sample[topic])) == example(topic)


def test_every_enum_has_a_default_for_symbols_of_later_releases():
    enums = [enum for topic in TOPICS for enum in enums_in(current_schema(topic))]
    assert {enum.get("default") for enum in enums} == {"unrecognized"}


def test_the_five_inputs_share_one_envelope():
    envelopes = [current_schema(topic)["fields"][:8] for topic in topics.INPUTS]
    assert envelopes[0][-1]["name"] == "labels"
    assert all(envelope == envelopes[0] for envelope in envelopes)


def test_a_time_may_be_written_as_text():
    event = example(topics.VERIFICATION) | {"occurred_at": "1970-01-01T01:00:01.000002+01:00"}
    assert parse_event(event)["occurred_at"] == 1_000_002


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"outcome": "sk-secret"}, "outcome"),
        ({"type": "call"}, "type"),
        ({"colour": "red"}, "colour"),
        ({"occurred_at": "2027-01-01T00:00:00"}, "occurred_at"),
        ({"occurred_at": 2**62}, "occurred_at"),
        ({"conversation_id": ""}, "conversation_id is empty"),
        ({"tool": "t" * 257}, "tool is longer"),
        ({"seq": -1}, "seq is negative"),
        ({"labels": {"attributes": {"note": "n" * 5000}}}, "labels hold more"),
    ],
)
def test_a_bad_event_is_refused_by_field_without_its_value(change, named):
    with pytest.raises(UnreadableRecordError, match=named) as refusal:
        parse_event(example(topics.VERIFICATION) | change)
    assert "sk-secret" not in str(refusal.value)
