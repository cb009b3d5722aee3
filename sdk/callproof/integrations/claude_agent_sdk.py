"""The Claude Agent SDK, through its hooks.

from callproof.integrations.claude_agent_sdk import instrument
async for message in query(prompt=prompt, options=instrument(options)): ...

No hook says when a tool starts: the one before it also precedes the question to the person, who
may take hours or refuse. So a call is recorded when its outcome is known.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from cachetools import LRUCache
from claude_agent_sdk import ClaudeAgentOptions, HookMatcher

from callproof.integrations._api import (
    Call,
    Prompt,
    Turn,
    begin_response,
    conversation,
    lock,
    never_raises,
    report_result,
)
from callproof_formats.given import INCOMPLETE
from callproof_formats.parts import Json

__all__ = ["instrument"]

_EVENTS = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop")
_MAX_SESSIONS = 10_000


@dataclass
class _Exchange:
    turn: Turn
    asked: dict[str, Json] = field(default_factory=dict)
    """Calls with no outcome yet, by id."""


_exchanges: LRUCache[str, _Exchange] = LRUCache(_MAX_SESSIONS)


def instrument(options: ClaudeAgentOptions | None = None) -> ClaudeAgentOptions:
    """A copy of the options with Callproof's hooks beside their own."""
    options = options or ClaudeAgentOptions()
    hooks = dict(options.hooks or {})
    for event in _EVENTS:
        others = [each for each in hooks.get(event, ()) if _hook not in each.hooks]
        hooks[event] = [*others, HookMatcher(hooks=[_hook])]
    return replace(options, hooks=hooks)


async def _hook(told: Json, _call_id: str | None, _context: object) -> Json:
    _record(told)
    return {}


@never_raises
def _record(told: Json) -> None:
    event, exchange = told["hook_event_name"], _exchange_for(told)
    if event == "PreToolUse":
        exchange.asked[told["tool_use_id"]] = told
    elif event == "Stop":
        _end(told["session_id"], told.get("last_assistant_message"))
    elif event != "UserPromptSubmit":
        exchange.asked.pop(told["tool_use_id"], None)
        _report(_request(exchange.turn, told), told)


def _exchange_for(told: Json) -> _Exchange:
    session = told["session_id"]
    if "prompt" in told:
        _end(session, None)  # An interrupted turn gets no Stop.
    with lock:
        exchange = _exchanges.get(session)
    if exchange is None:
        exchange = _Exchange(conversation(session).turn(told.get("prompt")))
        with lock:
            _exchanges[session] = exchange
    return exchange


def _request(turn: Turn, told: Json) -> Call:
    return turn.request(told["tool_name"], told["tool_input"], call_id=told["tool_use_id"])


def _report(call: Call, told: Json) -> None:
    result: Any = told.get("tool_response")
    fields = result if isinstance(result, dict) else {}
    if told.get("is_interrupt") or fields.get("interrupted"):
        call.cancel("Interrupted")
    elif job := fields.get("backgroundTaskId"):
        call.execute().accept(job, result)
    elif "stdout" in fields:
        report_result(call, f"{fields['stdout']}\n{fields.get('stderr', '')}".strip())
    else:
        report_result(call, result, error=told.get("error"))


def _end(session: str, answer: str | None) -> None:
    with lock:
        exchange = _exchanges.pop(session, None)
    if exchange is None:
        return
    for told in exchange.asked.values():
        call = _request(exchange.turn, told)
        if answer is None:
            call.cancel("Interrupted")
        else:
            call.deny("It did not run")
    # The hooks do not show the system prompt or the files that it loads.
    response = begin_response(Prompt(given=[INCOMPLETE]), source="framework", turn=exchange.turn)
    response.end(answer, "cancelled" if answer is None else "completed")
    exchange.turn.end()
