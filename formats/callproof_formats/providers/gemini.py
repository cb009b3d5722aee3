"""Gemini `generate_content`. The API takes every field in camelCase or snake_case."""

from functools import cache
from typing import Any

from pydantic.alias_generators import to_camel, to_snake

from callproof_formats.parts import (
    AssistantText,
    Call,
    Json,
    Part,
    Result,
    Tool,
    UserText,
    declared_tool,
    mapping,
    mappings,
    string,
)

_CODE_EXECUTION = "code_execution"
_RENAMED = {"defs": "$defs", "ref": "$ref"}
_snake_name = cache(to_snake)


def read_message(content: Json) -> list[Part]:
    parts = [part for entry in mappings(content.get("parts")) if (part := read_part(entry))]
    text = "".join([part.text for part in parts if isinstance(part, AssistantText)])
    actions: list[Part] = [part for part in parts if not isinstance(part, AssistantText)]
    if content.get("role") == "model":
        return [AssistantText(text), *actions] if text else actions
    return [*actions, UserText(text)] if text or not actions else actions


def read_part(part: Json) -> Part | None:
    """Reads a part as the model's."""
    if text := string(part.get("text")):
        return None if part.get("thought") else AssistantText(text)
    if call := mapping(field(part, "functionCall")):
        name = string(call.get("name"))
        return Call(string(call.get("id")), name, call.get("args"))
    if result := mapping(field(part, "functionResponse")):
        return _read_result(result)
    return _read_hosted(part)


def read_tools(tools: object) -> list[Tool]:
    return [
        declared_tool(
            each, field(each, "parametersJsonSchema") or _json_schema(each.get("parameters"))
        )
        for entry in mappings(tools)
        for each in mappings(field(entry, "functionDeclarations"))
    ]


def field(source: Json, camel_name: str) -> Any:
    return source.get(camel_name) or source.get(_snake_name(camel_name))


def _read_result(result: Json) -> Result:
    response = result.get("response")
    fields = mapping(response)
    # The API takes only objects, so its SDKs wrap whatever a function returns in one key.
    if len(fields) == 1:
        response = fields.get("result", fields.get("output", response))
    return Result(
        string(result.get("id")),
        response,
        string(result.get("name")),
        is_error=True if fields.get("error") else None,
        running=bool(field(result, "willContinue")),
    )


def _read_hosted(part: Json) -> Call | Result | None:
    if call := mapping(field(part, "toolCall")):
        tool = string(field(call, "toolName") or field(call, "toolType"))
        arguments = call.get("args")
        return Call(string(call.get("id")), tool, arguments, "provider", built_in=True)
    if result := mapping(field(part, "toolResponse")):
        return Result(
            string(result.get("id")),
            result.get("response"),
            string(field(result, "toolType")),
            is_error=bool(mapping(result.get("response")).get("error")),
            executor="provider",
        )
    if code := mapping(field(part, "executableCode")):
        call_id, source = string(code.get("id")), string(code.get("code"))
        return Call(call_id, _CODE_EXECUTION, source, "provider", free_text=True, built_in=True)
    if result := mapping(field(part, "codeExecutionResult")):
        return Result(
            string(result.get("id")),
            string(result.get("output")),
            _CODE_EXECUTION,
            is_error=result.get("outcome") != "OUTCOME_OK",
            executor="provider",
        )
    return None


def _json_schema(schema: object) -> Json | None:
    """Gemini's `Schema` is OpenAPI's: upper-case types, `nullable`, and counts as strings."""
    if not isinstance(schema, dict):
        return None
    converted: Json = {}
    for name, value in schema.items():
        keyword = to_camel(name) if "_" in name else name
        if value is not None:
            converted[_RENAMED.get(keyword, keyword)] = _convert_keyword(keyword, value)
    if converted.get("type") == "type_unspecified":
        del converted["type"]
    if converted.get("type") in ("integer", "number"):
        converted.pop("enum", None)  # Its members are written as strings, the values are not.
    if converted.pop("nullable", False):
        return {"anyOf": [converted, {"type": "null"}]}
    return converted


def _convert_keyword(keyword: str, value: Any) -> Any:
    if keyword in ("properties", "defs"):
        return {name: _json_schema(each) or {} for name, each in mapping(value).items()}
    if keyword == "anyOf":
        return [_json_schema(each) for each in mappings(value)]
    if keyword in ("items", "additionalProperties") and isinstance(value, dict):
        return _json_schema(value)
    if not isinstance(value, str):
        return value
    if keyword.startswith(("min", "max")) and value.isdecimal():
        return int(value)
    if keyword == "ref":
        return value.replace("#/defs/", "#/$defs/")
    return value.lower() if keyword == "type" else value
