"""Reads the body of a request to each API: who asked what, with which tools and results."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from callproof import _observe
from callproof_formats.providers import anthropic, chat, gemini, interactions, responses
from callproof_formats.parts import (
    Approval,
    AssistantText,
    Call,
    Json,
    Part,
    Result,
    Tool,
    UserText,
    mapping,
    mappings,
    string,
)


@dataclass(slots=True)
class Request:
    prompt: _observe.Prompt
    approvals: list[Approval] = field(default_factory=list)
    """Those that the model has not seen yet."""
    in_background: bool = False
    """The response outlives the connection, and can be fetched again by its id."""


def chat_request(body: Json) -> Request:
    return _request(
        body,
        _read_all(chat.read_message, body.get("messages")),
        chat.read_tools(body.get("tools") or body.get("functions")),
        body.get("tool_choice") or body.get("function_call"),
    )


def responses_request(body: Json) -> Request:
    given, conversation = body.get("input"), body.get("conversation")
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    # A stored prompt has tools of its own, and the client's search loads more as it goes.
    has_unseen_tools = body.get("prompt") or any(
        tool.get("execution") == "client" and tool.get("type") == "tool_search"
        for tool in mappings(body.get("tools"))
    )
    return _request(
        body,
        _read_all(responses.read_message, items),
        None if has_unseen_tools else responses.read_tools(body.get("tools")),
        body.get("tool_choice"),
        body.get("previous_response_id") or mapping(conversation).get("id") or conversation,
    )


def anthropic_request(body: Json) -> Request:
    previous = mapping(body.get("thread")).get("previous_message_id")
    # A thread may hold the tools, and a toolset that the client runs does not list its members.
    has_unseen_tools = (previous and "tools" not in body) or any(
        "_toolset_" in string(each.get("type")) for each in mappings(body.get("tools"))
    )
    return _request(
        body,
        _read_all(anthropic.read_message, body.get("messages")),
        None if has_unseen_tools else anthropic.read_tools(body.get("tools")),
        body.get("tool_choice"),
        previous,
    )


def gemini_request(body: Json) -> Request:
    has_unseen_tools = body.get("cachedContent") or any(
        gemini.field(tool, "computerUse") for tool in mappings(body.get("tools"))
    )
    choice = gemini.field(mapping(body.get("toolConfig")), "functionCallingConfig")
    return _request(
        body,
        _read_all(gemini.read_message, body.get("contents")),
        None if has_unseen_tools else gemini.read_tools(body.get("tools")),
        string(mapping(choice).get("mode")).lower(),
    )


def interactions_request(body: Json) -> Request:
    given = body.get("input")
    steps = [{"type": "text", "text": given}] if isinstance(given, str) else given
    has_unseen_tools = body.get("agent") or any(
        tool.get("type") == "computer_use" for tool in mappings(body.get("tools"))
    )
    choice = mapping(body.get("generation_config")).get("tool_choice")
    return _request(
        {"model": body.get("agent"), **body},
        _read_all(interactions.read_message, [steps] if isinstance(steps, dict) else steps),
        None if has_unseen_tools else interactions.read_tools(body.get("tools")),
        mapping(choice).get("allowed_tools") or choice,
        body.get("previous_interaction_id"),
    )


def offered(tools: Iterable[Tool]) -> list[_observe.Tool]:
    return [_observe.Tool(tool.name, tool.description, tool.schema) for tool in tools]


def choice_name(choice: object) -> str | None:
    """A mode such as "auto", or the name of the one tool that must be called."""
    fields = mapping(choice)
    named = mapping(fields.get("function") or fields.get("custom")) or fields
    return string(named.get("name") or named.get("mode") or named.get("type") or choice) or None


def _read_all(read: Callable[[Json], list[Part]], messages: object) -> list[Part]:
    return [part for message in mappings(messages) for part in read(message)]


def _request(
    body: Json, parts: list[Part], tools: list[Tool] | None, choice: object, thread: object = None
) -> Request:
    last_spoke = max(
        (n for n, part in enumerate(parts) if isinstance(part, AssistantText | Call)), default=-1
    )
    approvals = [part for part in parts[last_spoke + 1 :] if isinstance(part, Approval)]
    answers = (part.text for part in reversed(parts) if isinstance(part, AssistantText))
    loaded = (part for part in parts if isinstance(part, Tool))
    prompt = _observe.Prompt(
        model=string(body.get("model")) or None,
        tools=None if tools is None else offered([*tools, *loaded]),
        tool_choice=choice_name(choice),
        user_requests=[part.text for part in parts if isinstance(part, UserText) and part.text],
        results=_results(parts, last_spoke),
        last_answer=next(answers, None),
        thread=string(thread) or (approvals[-1].call_id if approvals else None),
    )
    return Request(prompt, approvals, bool(body.get("background")))


def _results(parts: list[Part], last_spoke: int) -> list[_observe.Result]:
    """The client's results, each with the tool and arguments of its call."""
    results = []
    unanswered: dict[str, list[Call]] = {}
    for position, part in enumerate(parts):
        if isinstance(part, Call):
            unanswered.setdefault(part.call_id or part.tool, []).append(part)
        elif isinstance(part, Result):
            calls = unanswered.get(part.call_id or part.tool)
            # Calls without ids are answered in order. An id that recurs means its latest call.
            call = (calls[-1] if part.call_id else calls.pop(0)) if calls else None
            if part.executor == "client" and (call is None or call.executor == "client"):
                result = _observe.Result(
                    content=part.content,
                    call_id=part.call_id or None,
                    tool=call.tool if call else part.tool,
                    arguments=call.written if call else None,
                    is_error=part.is_error,
                    running=part.running,
                    earlier=position < last_spoke,
                )
                results.append(result)
    return results
