"""The Avro schemas, the pydantic models and the examples say the same thing."""

import json
from base64 import b64decode
from importlib.resources import files
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

import pytest
from pydantic import BaseModel

from callproof_schemas import events, results, topics
from callproof_schemas.catalog import current_schema
from callproof_schemas.codec import Codec
from callproof_schemas.errors import UnreadableRecordError

MODELS = {
    model.model_fields["type"].default: model
    for model in (
        *get_args(events.AnyEvent),
        results.Call,
        results.Claim,
        results.Anomaly,
        results.DeadLetter,
    )
}
EVERY_TOPIC = pytest.mark.parametrize("topic", topics.INPUTS + topics.OUTPUTS)
SCALARS = {str: "string", bool: "boolean", bytes: "bytes", NoneType: "null"}
INTEGERS = {events.Int: "int", events.Long: "long", events.Micros: "timestamp-micros"}
REQUIRED = "no default"


def avro_shape(schema):
    if isinstance(schema, str):
        return schema
    if isinstance(schema, list):
        return sorted(map(avro_shape, schema), key=lambda shape: shape != "null")
    match schema["type"]:
        case "record":
            return {
                field["name"]: (avro_shape(field["type"]), field.get("default", REQUIRED))
                for field in schema["fields"]
            }
        case "enum":
            return set(schema["symbols"])
        case "array":
            return ("array", avro_shape(schema["items"]))
        case "map":
            return ("map", avro_shape(schema["values"]))
    return schema["logicalType"]


def model_shape(annotation):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return next(name for known, name in INTEGERS.items() if known == annotation)
    if origin in (Union, UnionType):
        return sorted(map(model_shape, arguments), key=lambda shape: shape != "null")
    if origin is Literal:
        return set(arguments)
    if origin in (list, dict):
        return ("array" if origin is list else "map", model_shape(arguments[-1]))
    if issubclass(annotation, BaseModel):
        hints = get_type_hints(annotation, include_extras=True)
        return {
            name: (model_shape(hints[name]), REQUIRED if field.is_required() else field.default)
            for name, field in annotation.model_fields.items()
            if name != "type"
        }
    return SCALARS[annotation]


def example(topic):
    text = (files("callproof_schemas") / "examples" / f"{topic}.v1.json").read_text()
    return MODELS[topic].model_validate_json(text).model_dump()


def enums_in(node):
    if isinstance(node, dict) and node.get("type") == "enum":
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from enums_in(child)


@EVERY_TOPIC
def test_the_model_has_the_schemas_fields_types_and_defaults(topic):
    assert model_shape(MODELS[topic]) == avro_shape(current_schema(topic))


@EVERY_TOPIC
def test_the_example_survives_the_wire(topic):
    assert Codec().decode(topic, Codec().encode(example(topic))) == example(topic)


@EVERY_TOPIC
def test_the_first_wire_format_opens_whole(topic):
    sample = json.loads((Path(__file__).parents[1] / "stored/wire-v1.json").read_text())
    assert Codec().decode(topic, b64decode(sample[topic])) == example(topic)


def test_every_enum_has_a_default_for_symbols_of_later_releases():
    enums = [enum for topic in MODELS for enum in enums_in(current_schema(topic))]
    assert {enum.get("default") for enum in enums} == {"unrecognized"}


def test_the_five_inputs_share_one_envelope():
    envelopes = [current_schema(topic)["fields"][:8] for topic in topics.INPUTS]
    assert [field["name"] for field in envelopes[0]] == list(events.Event.model_fields)
    assert all(envelope == envelopes[0] for envelope in envelopes)


def test_a_time_may_be_written_as_text():
    event = example(topics.VERIFICATION) | {"occurred_at": "1970-01-01T01:00:01.000002+01:00"}
    assert events.parse_event(event)["occurred_at"] == 1_000_002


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
        events.parse_event(example(topics.VERIFICATION) | change)
    assert "sk-secret" not in str(refusal.value)
