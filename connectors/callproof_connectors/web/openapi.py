"""The API's description, made from its routes and models."""

from typing import Any, get_type_hints

from pydantic.json_schema import models_json_schema

from callproof_connectors.http import JSON
from callproof_connectors.web.api import ROUTES
from callproof_connectors.web.models import Problem
from callproof_connectors.web.routing import Route

_REFERENCE = "#/components/schemas/{model}"
_PROBLEMS = (
    "400: a bad parameter. 401: no token, or a wrong one. 404: not stored, or not yet. "
    "409: several calls have the id. 503: ClickHouse does not answer."
)


def describe_api() -> dict[str, Any]:
    responses = [*map(_response_model, ROUTES), Problem]
    _, schemas = models_json_schema(
        [(model, "serialization") for model in responses], ref_template=_REFERENCE
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "Callproof", "version": "1"},
        "paths": {route.path: {route.method.lower(): _operation(route)} for route in ROUTES},
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}, {}],
    }


def _response_model(route: Route) -> Any:
    return get_type_hints(route.answer)["return"]


def _operation(route: Route) -> dict[str, Any]:
    parameters, body = [], {}
    for name, schema in route.parameters.model_json_schema()["properties"].items():
        in_path = f"{{{name}}}" in route.path
        place = "path" if in_path else "query"
        if in_path or route.method == "GET":
            parameters.append({"name": name, "in": place, "required": in_path, "schema": schema})
        else:
            body[name] = schema
    content = {JSON: {"schema": {"type": "object", "properties": body}}}
    return {
        **({"requestBody": {"content": content}} if body else {}),
        "operationId": f"{route.method.lower()}_{route.answer.__name__}",
        "summary": route.answer.__doc__,
        "parameters": parameters,
        "responses": {
            "200": _response("As ClickHouse has it now.", _response_model(route)),
            "default": _response(_PROBLEMS, Problem),
        },
    }


def _response(description: str, model: type) -> dict[str, Any]:
    schema = {"$ref": _REFERENCE.format(model=model.__name__)}
    return {"description": description, "content": {JSON: {"schema": schema}}}
