"""Reads LangChain's messages and model settings."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.utils.function_calling import convert_to_openai_tool

from callproof.integrations._api import Prompt, Result, Tool, never_raises
from callproof_schemas.records import Finish

# LangChain passes on each provider's own word.
_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_CUT_SHORT: dict[str, Finish] = {
    **dict.fromkeys(("length", "max_tokens", "incomplete"), "length"),
    **dict.fromkeys(("content_filter", "refusal", "safety"), "filtered"),
}


def read_prompt(messages: Sequence[BaseMessage], settings: dict[str, Any]) -> Prompt:
    tools = _read_tools(settings["tools"]) if settings.get("tools") else None
    results = read_results(messages)
    answers = [message for message in messages if isinstance(message, AIMessage)]
    choice = settings.get("tool_choice")
    return Prompt(
        model=settings.get("model") or settings.get("model_name"),
        tools=tools,
        tool_choice=None if choice is None else str(choice),
        user_requests=[str(each.text) for each in messages if isinstance(each, HumanMessage)],
        given=[str(each.text) for each in messages if each.type == "system"],
        # A grader or a summariser inside the graph is not meant to see the results.
        results=results if results or tools else None,
        last_answer=str(answers[-1].text) if answers else None,
    )


@never_raises
def messages_of(state: object) -> list[BaseMessage]:
    """Those of a graph's input or state, where it keeps them under the usual key."""
    messages = state.get("messages") if isinstance(state, dict) else None
    return convert_to_messages(messages) if isinstance(messages, list) else []


def read_results(messages: Sequence[BaseMessage]) -> list[Result]:
    last_answer = max(
        (index for index, each in enumerate(messages) if isinstance(each, AIMessage)), default=-1
    )
    calls: dict[str | None, Any] = {}
    results = []
    for index, message in enumerate(messages):
        if isinstance(message, AIMessage):
            calls.update({call["id"]: call for call in message.tool_calls})
        elif isinstance(message, ToolMessage):
            call = calls.get(message.tool_call_id, {})
            results.append(
                Result(
                    content=str(message.text),
                    call_id=message.tool_call_id,
                    tool=call.get("name") or message.name or "",
                    arguments=call.get("args"),
                    is_error=message.status == "error",
                    earlier=index < last_answer,
                )
            )
    return results


def read_finish(message: AIMessage, *, has_calls: bool, is_cut_off: bool) -> Finish:
    reason = next(filter(None, map(message.response_metadata.get, _FINISH_KEYS)), None)
    if finish := _CUT_SHORT.get(str(reason).lower()):
        return finish
    if is_cut_off and reason is None:
        return "interrupted"
    return "tool_calls" if has_calls else "completed"


def _read_tools(offered: Sequence[Any]) -> list[Tool] | None:
    """None if one is in a form that LangChain cannot read back: a part would mislead."""
    try:
        entries = [convert_to_openai_tool(each) for each in offered]
    except ValueError:
        return None
    functions = [entry.get("function", entry) for entry in entries]
    return [
        Tool(each.get("name") or each["type"], each.get("description"), each.get("parameters"))
        for each in functions
    ]
