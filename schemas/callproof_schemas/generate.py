"""Writes `records.py` from the `.avsc` files: `make generate`."""

from collections.abc import Iterator
from pathlib import Path

from callproof_schemas import topics
from callproof_schemas.catalog import AvroType, Schema, current_schema

_HEADER = '''"""The topics' records as types. `make generate` writes this from the `.avsc` files.

An event may leave out a field that has a default, and a result never does. `type` is the
record's topic, and times are microseconds.
"""

from typing import Literal, NotRequired, TypedDict
'''
_SCALARS = {
    "null": "None",
    "boolean": "bool",
    "int": "int",
    "long": "int",
    "bytes": "bytes",
    "string": "str",
}


def source() -> str:
    """Unformatted."""
    declared: dict[str, str] = {}
    for topic in topics.INPUTS + topics.OUTPUTS:
        _declare_record(current_schema(topic), declared, topic)
    unions = (
        f"{name} = {' | '.join(_class_name(current_schema(topic), topic) for topic in members)}"
        for name, members in (("Event", topics.INPUTS), ("Result", topics.RESULTS))
    )
    return "\n\n".join(
        [_HEADER, *declared.values(), *unions, "AnyRecord = Event | Result | DeadLetter"]
    )


def _class_name(schema: Schema, topic: str | None) -> str:
    # The SDK and the judge have a `Call` and a `Claim` of their own.
    return f"{schema['name']}Record" if topic in topics.RESULTS else str(schema["name"])


def _declare_record(schema: Schema, declared: dict[str, str], topic: str | None = None) -> str:
    name = _class_name(schema, topic)
    body = "\n".join(f"    {line}" for line in _record_lines(schema, declared, topic))
    return _declare(name, f"class {name}(TypedDict):\n{body}", declared)


def _record_lines(schema: Schema, declared: dict[str, str], topic: str | None) -> Iterator[str]:
    if topic:
        yield f'type: Literal["{topic}"]'
    for field in schema["fields"]:
        annotation = _annotation(field["type"], declared)
        optional = "default" in field and topic not in topics.OUTPUTS
        yield f"{field['name']}: {f'NotRequired[{annotation}]' if optional else annotation}"


def _annotation(avro: AvroType, declared: dict[str, str]) -> str:
    if isinstance(avro, str):
        return _SCALARS[avro]
    if isinstance(avro, list):
        return " | ".join(_annotation(branch, declared) for branch in reversed(avro))
    match avro["type"]:
        case "record":
            return _declare_record(avro, declared)
        case "enum":
            return _declare(avro["name"], f"{avro['name']} = Literal{avro['symbols']}", declared)
        case "array":
            return f"list[{_annotation(avro['items'], declared)}]"
        case "map":
            return f"dict[str, {_annotation(avro['values'], declared)}]"
    return _SCALARS[avro["type"]]


def _declare(name: str, text: str, declared: dict[str, str]) -> str:
    if declared.setdefault(name, text) != text:
        raise ValueError(f"the schemas define {name} in two ways")
    return name


if __name__ == "__main__":
    Path(__file__).with_name("records.py").write_text(source())
