"""Whether a call's arguments are JSON, and fit the tool's schema."""

from collections.abc import Iterator
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import jsonschema
import referencing
from jsonschema.protocols import Validator

from callproof_formats.masking.content import NOT_JSON, Content, as_text, parse
from callproof_formats.patterns import searcher
from callproof_schemas.records import ToolRequest

_MAX_REFERENCES = 20_000
_MAX_UNIQUE_ITEMS = 300
_references_left: ContextVar[Iterator[int]] = ContextVar("references_left")
_Errors = Iterator[jsonschema.ValidationError]


def check_arguments(event: ToolRequest, schema: Content | None) -> None:
    """Writes what it finds into `event`."""
    if (arguments := event.get("arguments")) is None:
        return
    # Providers send nothing at all for a call without arguments.
    text = event["arguments"] = as_text(arguments).strip() or "{}"
    value = parse(text)
    event["syntax_valid"] = value is not NOT_JSON
    if value is NOT_JSON:
        problem: str | None = "The arguments are not valid JSON"
    elif schema:
        try:
            problem = schema_problem(schema, value)
        except Exception:  # The schema is broken or refers elsewhere: not the model's fault.
            return
        event["schema_valid"] = problem is None
    else:
        return
    if problem:
        event["detail"] = {**(event.get("detail") or {}), "note": problem}


def schema_problem(schema: Content, value: Any) -> str | None:
    """Names the place and the rule, and not the value, which may be a secret."""
    _references_left.set(iter(range(_MAX_REFERENCES)))
    error = jsonschema.exceptions.best_match(_validator(schema).iter_errors(value))
    if error is None:
        return None
    if error.validator in ("required", "additionalProperties"):
        return f"{error.json_path}: {error.message}"
    return f"{error.json_path} breaks {error.validator}: {error.validator_value}"


@lru_cache(maxsize=512)
def _validator(text: Content) -> Validator:
    """Its keywords take bounded time, or raise."""
    schema = parse(text)
    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    # Under another `$schema`, or `unevaluatedProperties`, Python's own `re` would run.
    schema.pop("$schema", None)
    written = as_text(schema)
    if '"$schema"' in written or ("patternProperties" in written and "unevaluatedP" in written):
        raise ValueError("its patterns cannot be bounded")
    own = kind.VALIDATORS

    def reference(validator: Any, target: str, value: Any, part: Any) -> _Errors:
        if next(_references_left.get(), None) is None:
            raise TimeoutError
        yield from own["$ref"](validator, target, value, part)

    def unique(validator: Any, wanted: bool, value: Any, part: Any) -> _Errors:
        if isinstance(value, list) and len(value) <= _MAX_UNIQUE_ITEMS:
            yield from own["uniqueItems"](validator, wanted, value, part)

    def additional(validator: Any, allowed: Any, value: Any, part: Any) -> _Errors:
        if isinstance(value, dict) and (patterns := part.get("patternProperties")):
            value = {k: v for k, v in value.items() if not any(searcher(p)(k) for p in patterns)}
            part = {"properties": part.get("properties", {})}
        yield from own["additionalProperties"](validator, allowed, value, part)

    bounded = {
        "$ref": reference,
        "uniqueItems": unique,
        "additionalProperties": additional,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
    }
    # An empty registry: by default, a remote $ref would be fetched.
    extended = jsonschema.validators.extend(kind, bounded)  # type: ignore[no-untyped-call]
    validator: Validator = extended(schema, registry=referencing.Registry())
    return validator


def _pattern(_validator: Any, pattern: str, value: Any, _part: Any) -> _Errors:
    if isinstance(value, str) and not searcher(pattern)(value):
        yield jsonschema.ValidationError("does not match")


def _pattern_properties(validator: Any, patterns: Any, value: Any, _part: Any) -> _Errors:
    for pattern, schema in patterns.items() if isinstance(value, dict) else ():
        for key in filter(searcher(pattern), value):
            yield from validator.descend(value[key], schema, path=key, schema_path=pattern)
