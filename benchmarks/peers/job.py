"""The part of the job that is the same in every Python peer."""

import json
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import fastavro

SCHEMAS = Path(__file__).parents[2] / "schemas" / "callproof_schemas" / "avro"
INPUTS = ("model-output", "tool-request", "execution-start", "execution-end", "verification")

_HEADER_BYTES = 10

Fields = dict[str, Any]


def decoder(topic: str) -> Callable[[bytes], Any]:
    # Timestamps stay integers, as in the worker: a datetime is slow to build.
    schema = fastavro.parse_schema(
        json.loads(
            (SCHEMAS / f"{topic}.v2.avsc").read_bytes(),
            object_hook=lambda node: node["type"] if "logicalType" in node else node,
        )
    )
    return lambda value: fastavro.schemaless_reader(BytesIO(value[_HEADER_BYTES:]), schema)


def join(call: Fields, event: Fields) -> bool:
    """Adds the event to its call. True if it is the one that completes the join."""
    was_joined = _is_joined(call)
    call["call_id"], call["tool"] = event["call_id"], event["tool"]
    if "phase" in event:
        if event["phase"] == "arguments_done":
            call["requested_at"] = event["occurred_at"]
    elif "attempt" in event:
        call["started_at"] = event["occurred_at"]
    elif "result" in event:
        call["ended_at"], call["outcome"] = event["occurred_at"], event["outcome"]
    else:
        call["verified_at"] = event["occurred_at"]
    return _is_joined(call) and not was_joined


def _is_joined(call: Fields) -> bool:
    return "requested_at" in call and "ended_at" in call
