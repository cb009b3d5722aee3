"""The slow half of recording an event, done off the agent's thread: checks, digests and masks.

A raw event may carry `_schema`, `_free_form` and `_requested`, which are used up here.
"""

from functools import lru_cache
from typing import Any, get_args

import jsonschema
import referencing
from jsonschema.protocols import Validator

from callproof._errors import Category
from callproof_formats.masking import Masker
from callproof_formats.masking.content import NOT_JSON, Content, as_text, parse
from callproof_schemas import Record, topics

_CATEGORIES = get_args(Category)


def prepare(raw: Record, masker: Masker) -> Record:
    """Leaves `raw` as it is."""
    event = raw.copy()
    event["event_id"] = f"{raw['producer_id']}-{raw['seq']}"
    if event["type"] == topics.EXECUTION_START:
        _drop_arguments_if_as_requested(event, masker)
    elif "_schema" in event or "_free_form" in event:
        _check_arguments(event)
    elif (error := event.get("error")) and error.get("category", "other") not in _CATEGORIES:
        event["error"] = error | {"category": "other"}
    return masker.mask(event)


def _drop_arguments_if_as_requested(event: Record, masker: Masker) -> None:
    used, requested = event["arguments"], event.pop("_requested")
    if used is not None and requested is not None:
        digest = event["arguments_digest"] = masker.digest(used)
        if used is requested or digest == masker.digest(requested):
            event["arguments"] = None


def _check_arguments(event: Record) -> None:
    schema = event.pop("_schema", None)
    if event.pop("_free_form", False) or event["arguments"] is None:
        return
    # Providers send nothing at all for a call without arguments.
    text = event["arguments"] = as_text(event["arguments"]).strip() or "{}"
    arguments = parse(text)
    event["syntax_valid"] = arguments is not NOT_JSON
    if arguments is NOT_JSON:
        problem: str | None = "The arguments are not valid JSON"
    elif schema:
        try:
            problem = schema_problem(schema, arguments)
        except Exception:  # The schema is broken or refers elsewhere: not the model's fault.
            return
        event["schema_valid"] = problem is None
    else:
        return
    if problem:
        event["detail"] = event.get("detail", {}) | {"note": problem}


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
