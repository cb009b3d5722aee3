"""Reads MCP's tools, results and errors. 1.x spells fields as the wire does, 2.x in snake case."""

from typing import Any

from callproof.integrations._api import Execution, Tool, ToolError, never_raises
from callproof_formats.arguments import schema_problem
from callproof_formats.masking.content import NOT_JSON, encode, parse
from callproof_schemas.records import OutputCheck

# The request went out and no answer came: 2.x's timeout, 1.x's timeout, a closed connection.
_UNANSWERED = (-32001, 408, -32000)


def field(model: Any, name: str, wire_name: str) -> Any:
    """No default: a misspelt error flag must not read as false."""
    return getattr(model, name if name in type(model).model_fields else wire_name)


def definition(name: str, description: str | None, schema: object, annotations: Any) -> Tool:
    hints = annotations.model_dump(by_alias=True) if annotations else {}
    return Tool(
        name,
        description,
        schema,
        read_only=hints.get("readOnlyHint"),
        destructive=hints.get("destructiveHint"),
        idempotent=hints.get("idempotentHint"),
    )


def record_result(execution: Execution, result: Any, output_schema: object) -> None:
    texts = [block.text for block in result.content if block.type == "text"]
    structured = field(result, "structured_content", "structuredContent")
    text = "\n".join(texts)
    if field(result, "is_error", "isError"):
        execution.fail(text, result=text or structured, tool_error=True)
        return
    check = _check(structured, texts, output_schema)
    execution.succeed(text or structured, output_check=check)


def record_error(execution: Execution, error: BaseException) -> None:
    code = getattr(getattr(error, "error", None), "code", None)
    if code is None:
        execution.fail(error)
    elif code in _UNANSWERED:
        execution.unknown(ToolError(str(error), category="network", code=code))
    else:
        execution.fail(ToolError(str(error), category="protocol", code=code))


def _check(structured: object, texts: list[str], output_schema: object) -> OutputCheck | None:
    if output_schema is not None and _breaks(output_schema, structured):
        return "schema_mismatch"
    if structured is None:
        return None
    return "passed" if _text_agrees(structured, texts) else "text_mismatch"


@never_raises
def _breaks(schema: object, structured: object) -> bool:
    """A schema that is itself broken says nothing about the result."""
    return schema_problem(encode(schema), structured) is not None


def _text_agrees(structured: object, texts: list[str]) -> bool:
    """Servers wrap what is not an object as {"result": ...}, and give a list a block per item."""
    values = [parse(text) for text in texts]
    found = [value for value in values if isinstance(value, dict | list)]
    if not found:
        return True
    items = [
        text if value is NOT_JSON else value for text, value in zip(texts, values, strict=True)
    ]
    readings = [*found, found, items, *texts, texts]
    meanings = [structured]
    if isinstance(structured, dict) and structured.keys() == {"result"}:
        meanings.append(structured["result"])
    return any(_agree(meaning, reading) for meaning in meanings for reading in readings)


def _agree(one: object, other: object) -> bool:
    """Either may leave out fields that the other has."""
    if isinstance(one, dict) and isinstance(other, dict):
        shared = one.keys() & other.keys()
        if one and other and not shared:
            return False
        return all(_agree(one[key], other[key]) for key in shared)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_agree, one, other))
    return one == other
