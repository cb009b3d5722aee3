"""Parts as events, for transcripts and spans alike. They are not masked yet."""

from collections.abc import Iterable

from callproof_formats.arguments import check_arguments
from callproof_formats.envelope import Envelope
from callproof_formats.masking.content import as_text
from callproof_formats.masking.copying import snapshot
from callproof_formats.parts import AssistantText, Call, Result, Tool
from callproof_schemas.records import (
    ExecutionEnd,
    Finish,
    OfferedTool,
    ShownResult,
    ToolRequest,
)


def request(envelope: Envelope, call: Call, tool: Tool | None) -> ToolRequest:
    """Empty arguments were not captured: a call that takes none has `{}`."""
    event: ToolRequest = {
        "type": "tool-request",
        **envelope,
        "call_id": call.call_id,
        "tool": call.tool,
        "phase": "arguments_done",
        "executor": call.executor,
        "item_id": call.item_id,
        "arguments": call.arguments or None,
        "detail": {"former_call_id": call.former_call_id, "parent_call_id": call.parent_call_id},
    }
    if not call.free_text:
        check_arguments(event, snapshot(tool.schema) if tool else None)
    return event


def end(envelope: Envelope, result: Result, execution_id: str) -> ExecutionEnd:
    """The engine reads an inferred end's result for errors that carry no flag."""
    return {
        "type": "execution-end",
        **envelope,
        "call_id": result.call_id,
        "tool": result.tool,
        "execution_id": execution_id,
        "outcome": result.outcome,
        "result": result.text,
        "detail": {"inferred": True, "tool_error": result.is_error},
    }


def shown(result: Result) -> ShownResult:
    return {
        "call_id": result.call_id,
        "tool": result.tool,
        "is_error": result.is_error,
        "excerpt": result.text,
    }


def offered(tools: Iterable[Tool]) -> list[OfferedTool]:
    return [
        {
            "name": tool.name,
            "definition": {
                "description": tool.description,
                "input_schema": None if tool.schema is None else as_text(tool.schema),
            }
            if tool.description or tool.schema
            else None,
        }
        for tool in tools
    ]


def said(parts: Iterable[object]) -> str | None:
    return "\n".join(part.text for part in parts if isinstance(part, AssistantText)) or None


def finish(parts: Iterable[object]) -> Finish:
    waits = any(isinstance(part, Call) and part.executor == "client" for part in parts)
    return "tool_calls" if waits else "completed"
