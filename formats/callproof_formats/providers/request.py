"""A request to a model, whichever the API: who asked what, with which tools and results."""

from collections.abc import Callable
from dataclasses import dataclass, field

from callproof_formats.parts import (
    Approval,
    AssistantText,
    Call,
    Given,
    Json,
    Part,
    Prompt,
    Result,
    Tool,
    UserText,
    mapping,
    mappings,
    prose,
    string,
)

_INSTRUCTION_FIELDS = (
    *("system", "instructions", "system_prompt"),
    *("systemInstruction", "system_instruction"),
)
# The provider keeps part of the prompt, under the name that one of these gives.
_STORED_PROMPT_FIELDS = ("prompt", "cachedContent", "agent")


@dataclass(slots=True)
class Request:
    prompt: Prompt
    approvals: list[Approval] = field(default_factory=list)
    """Those that the model has not seen yet."""
    in_background: bool = False
    """The response outlives the connection, and can be fetched again by its id."""


def choice_name(choice: object) -> str | None:
    """A mode such as "auto", or the name of the one tool that must be called."""
    fields = mapping(choice)
    named = mapping(fields.get("function") or fields.get("custom")) or fields
    return string(named.get("name") or named.get("mode") or named.get("type") or choice) or None


def read_all(read: Callable[[Json], list[Part]], messages: object) -> list[Part]:
    return [part for message in mappings(messages) for part in read(message)]


def instructions(body: Json) -> list[str]:
    """The system prompt, where it stands beside the messages."""
    values = (body.get(name) for name in _INSTRUCTION_FIELDS)
    texts = (prose(mapping(value).get("parts") or value) for value in values)
    return list(filter(None, texts))


def request_of(
    body: Json, parts: list[Part], tools: list[Tool] | None, choice: object, thread: object = None
) -> Request:
    last_spoke = max(
        (n for n, part in enumerate(parts) if isinstance(part, AssistantText | Call)), default=-1
    )
    approvals = [part for part in parts[last_spoke + 1 :] if isinstance(part, Approval)]
    answers = (part.text for part in reversed(parts) if isinstance(part, AssistantText))
    loaded = (part for part in parts if isinstance(part, Tool))
    given = [*instructions(body), *(part.text for part in parts if isinstance(part, Given))]
    is_stored = thread or any(map(body.get, _STORED_PROMPT_FIELDS))
    prompt = Prompt(
        model=string(body.get("model")) or None,
        tools=None if tools is None else [*tools, *loaded],
        tool_choice=choice_name(choice),
        user_requests=[part.text for part in parts if isinstance(part, UserText) and part.text],
        given=given or (None if is_stored else []),
        results=_results(parts, last_spoke),
        last_answer=next(answers, None),
        thread=string(thread) or (approvals[-1].call_id if approvals else None),
    )
    return Request(prompt, approvals, bool(body.get("background")))


def _results(parts: list[Part], last_spoke: int) -> list[Result]:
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
                result = Result(
                    content=part.content,
                    call_id=part.call_id,
                    tool=call.tool if call else part.tool,
                    arguments=call.written if call else None,
                    is_error=part.is_error,
                    running=part.running,
                    earlier=position < last_spoke,
                )
                results.append(result)
    return results
