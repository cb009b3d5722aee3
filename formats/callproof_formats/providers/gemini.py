"""Gemini `generate_content`. The API takes every field in camelCase or snake_case."""

import re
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
    speech,
    string,
    text_or_empty,
)
from callproof_formats.providers.format import (
    ProviderFormat,
    check_objects,
    check_role,
)
from callproof_formats.providers.reader import Listener, Reader
from callproof_formats.providers.request import Request, read_all, request_of
from callproof_schemas.records import Finish

_CODE_EXECUTION = "code_execution"
_RENAMED = {"defs": "$defs", "ref": "$ref"}
_snake_name = cache(to_snake)
_FILTERS = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "MODEL_ARMOR"),
)
_FINISHES: dict[str, Finish] = {
    "STOP": "completed",
    "MAX_TOKENS": "length",
    "CONTINUATION": "paused",
    **dict.fromkeys(_FILTERS, "filtered"),
}
_PLAIN_FIELDS = {
    *("text", "thought", "thoughtSignature", "thought_signature"),
    *("inlineData", "inline_data", "fileData", "file_data"),
}
_STREAMING = "streaming"
"""The key of the call whose arguments are arriving. There is one at a time."""
_PATH_STEP = re.compile(r"""\.([^.\[]+)|\[(\d+)\]|\[['"](.*?)['"]\]""")


def read_message(content: Json) -> list[Part]:
    if content.get("role") == "system":
        return speech("system", content.get("parts"))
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


def read_request(body: Json) -> Request:
    has_unseen_tools = body.get("cachedContent") or any(
        field(tool, "computerUse") for tool in mappings(body.get("tools"))
    )
    choice = field(mapping(body.get("toolConfig")), "functionCallingConfig")
    return request_of(
        body,
        read_all(read_message, body.get("contents")),
        None if has_unseen_tools else read_tools(body.get("tools")),
        string(mapping(choice).get("mode")).lower(),
    )


class GeminiReader(Reader):
    """Of several candidates, the first is read."""

    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._arguments: Json | None = None

    def read_event(self, event: Json) -> None:
        self.identify(event.get("responseId"), event.get("modelVersion"))
        candidates = mappings(event.get("candidates"))
        candidate = next((each for each in candidates if not each.get("index")), {})
        for entry in mappings(mapping(candidate.get("content")).get("parts")):
            self._read_part(entry)
        reason = string(candidate.get("finishReason"))
        if reason and reason != "FINISH_REASON_UNSPECIFIED":
            self.end(_FINISHES.get(reason, "error"))
        elif mapping(event.get("promptFeedback")).get("blockReason"):
            self.end("filtered")
        elif event.get("error"):
            self.end("error")

    def read_body(self, body: Json) -> None:
        self.read_event(body)
        self.end("completed")

    def _read_part(self, entry: Json) -> None:
        part, piece = read_part(entry), entry.get("functionCall")
        if not isinstance(piece, dict):
            self.take([part] if part else [])
            return
        if isinstance(part, Call) and part.tool:
            if not piece.get("willContinue") and "partialArgs" not in piece:
                self.take([part])
                return
            self.open(_STREAMING, part)
            self._arguments = {}
        if self._arguments is None:
            return
        for partial in mappings(piece.get("partialArgs")):
            _apply(self._arguments, partial)
        self.extend(_STREAMING, None)
        if not piece.get("willContinue"):
            self.close(_STREAMING, text_or_empty(self._arguments or None))
            self._arguments = None


def _apply(arguments: Json, partial: Json) -> None:
    """Puts a value at its JSON path. A string arrives in pieces."""
    steps = [
        int(position) if position else name or quoted
        for name, position, quoted in _PATH_STEP.findall(string(partial.get("jsonPath")))
    ]
    holder: Any = arguments
    for step, following in zip(steps, [*steps[1:], None], strict=False):
        if isinstance(holder, list):
            if step >= len(holder):
                holder.append(None)
                step = len(holder) - 1
        else:
            holder.setdefault(step, None)
        if following is not None:
            if holder[step] is None:
                holder[step] = [] if isinstance(following, int) else {}
            holder = holder[step]
        elif "stringValue" in partial:
            holder[step] = string(holder[step]) + partial["stringValue"]
        else:
            holder[step] = partial.get("numberValue", partial.get("boolValue"))


def _check(content: Json) -> None:
    check_role(content)
    check_objects(content, "parts")


def unknown_parts(content: Json) -> list[Json]:
    return [
        part
        for part in mappings(content.get("parts"))
        if part and read_part(part) is None and _PLAIN_FIELDS.isdisjoint(part)
    ]


FORMAT = ProviderFormat(
    name="gemini",
    path=re.compile(r"(?P<model>[^/]+):(?:generateContent|streamGenerateContent)\b"),
    read_request=read_request,
    reader=GeminiReader,
    read_message=read_message,
    read_tools=read_tools,
    owns_message=lambda content: "parts" in content,
    owns_tool=lambda entry: bool(field(entry, "functionDeclarations")),
    check=_check,
    unknown_blocks=unknown_parts,
)
