"""Whether a call's arguments are JSON, and fit the tool's schema."""

from functools import lru_cache
from typing import Any

import jsonschema
import referencing
from jsonschema.protocols import Validator

from callproof_formats.masking.content import NOT_JSON, Content, as_text, parse
from callproof_schemas.records import ToolRequest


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
    error = jsonschema.exceptions.best_match(_validator(schema).iter_errors(value))
    if error is None:
        return None
    if error.validator in ("required", "additionalProperties"):
        return f"{error.json_path}: {error.message}"
    return f"{error.json_path} breaks {error.validator}: {error.validator_value}"


@lru_cache(maxsize=512)
def _validator(text: Content) -> Validator:
    schema = parse(text)
    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    # An empty registry: by default, a remote $ref would be fetched.
    return kind(schema, registry=referencing.Registry())
