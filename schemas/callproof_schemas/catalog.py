"""The `.avsc` files. Every released version stays here, so that its records stay readable."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

Schema = dict[str, Any]
AvroType = str | Schema | list[Any]


@cache
def schema_versions(topic: str) -> tuple[Schema, ...]:
    """Oldest first."""
    versions: list[Schema] = []
    while (path := files(__package__) / "avro" / f"{topic}.v{len(versions) + 1}.avsc").is_file():
        versions.append(json.loads(path.read_bytes()))
    return tuple(versions)


def current_schema(topic: str) -> Schema:
    return schema_versions(topic)[-1]
