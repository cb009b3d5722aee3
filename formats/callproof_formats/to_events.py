"""The parts of a message as the fields of events, for transcripts and spans alike."""

from collections.abc import Iterable

from callproof._prepare import _check_arguments
from callproof_formats.parts import AssistantText, Call, Part, Result, Tool
from callproof_formats.masking.content import snapshot
from callproof_schemas import Record


def request(call: Call, tool: Tool | None) -> Record:
    """Empty arguments were not captured: a call that takes none has `{}`."""
    event = {
        "call_id": call.call_id,
        "tool": call.tool,
        "phase": "arguments_done",
        "executor": call.executor,
        "item_id": call.item_id,
        "arguments": call.arguments or None,
        "detail": {"former_call_id": call.former_call_id, "parent_call_id": call.parent_call_id},
        "_schema": snapshot(tool.schema) if tool else None,
        "_free_form": call.free_text,
    }
    _check_arguments(event)
    return {name: value for name, value in event.items() if not name.startswith("_")}


def end(result: Result, execution_id: str) -> Record:
    """The engine reads an inferred end's result for errors that carry no flag."""
    outcome = "failed" if result.is_error else "accepted" if result.running else "succeeded"
    return {
        "call_id": result.call_id,
        "tool": result.tool,
        "execution_id": execution_id,
        "outcome": outcome,
        "result": result.text,
        "detail": {"inferred": True, "tool_error": result.is_error},
    }


def shown(result: Result) -> Record:
    return {
        "call_id": result.call_id,
        "tool": result.tool,
        "is_error": result.is_error,
        "excerpt": result.text,
    }


def offered(tools: Iterable[Tool]) -> list[Record]:
    return [
        {
            "name": tool.name,
            "definition": {"description": tool.description, "input_schema": tool.schema}
            if tool.description or tool.schema
            else None,
        }
        for tool in tools
    ]


def said(parts: list[Part]) -> str | None:
    return "\n".join(part.text for part in parts if isinstance(part, AssistantText)) or None


def finish(parts: list[Part]) -> str:
    waits = any(isinstance(part, Call) and part.executor == "client" for part in parts)
    return "tool_calls" if waits else "completed"
