"""What provider wrappers and framework integrations build on.

Put `@never_raises` on each function of yours that records, and keep the agent's own code and the
SDK's call outside it.

A request to a model, streamed or not:

    response = begin_response(Prompt(model=..., tools=[Tool(...)], user_requests=[...],
                                     results=[Result(...)], last_answer=..., thread=...))
    response.identify(response_id, model)          # as soon as known; the first id stands
    call = response.open(tool, call_id, item_id=...)              # streamed calls only
    response.progress(call)                                       # on every delta: it throttles
    response.arguments_done(call, arguments, call_id=..., tool=...)   # id or name may have changed
    call = response.request(tool, arguments, call_id)             # a call that arrives whole
    response.end(text, finish)                     # once; later ends are ignored
    response.fail(error, text)                     # or this: "cancelled" for a Stop, else "error"

Call `begin_response` just before the request is sent, in the caller's context. It uses the turn
given, or the current one, or finds the implicit turn that the prompt continues; an implicit turn
ends with the first response that asks the client for nothing. `response.turn` is that turn.
Results shown, inferred ends, tools offered, schema checks and made-up ids are all handled here. A
framework passes `source="framework"`: if a wrapped client records the same response meanwhile,
the framework's copy is dropped, and its `request` returns the calls that the wrapper recorded.

A tool that the provider runs: `executor="provider"`, then `report_result(call, result, ...)`.
`Call` has `require_approval`, `approve`, `deny`, `skip(no_handler=)`, `cancel` and `dispatch`;
`turn.call(call_id, tool=...)` finds one again, also one that another process requested.

A tool that runs here:

    with begin_execution(tool, arguments, source="mcp", call_id=..., definition=Tool(...)) as run:
        run.succeed(result, output_check=...)      # or accept, unknown, fail(error, tool_error=)

Hooks that come in pairs keep the `Execution` and end it without `with`. It is matched to its
request by id, or else by tool and arguments. Layers of different `source` share one execution,
and the first to end it decides, so a swallowed failure stays a failure. `ToolError` carries a
category and a code; other exceptions are classified.

A framework that knows where a run begins and ends: `turn = current_turn()` if `in_turn()`, or
else `conversation(thread_id, agent=...).turn(user_request)`, ended by `with` or by
`turn.end(error)`. `turn.subagent(name)` is the same turn under another agent's name.

Tests: `with callproof.testing.Recorder() as recorder`, then its `events`, `calls`, `claims` and
`anomalies`.
"""

from callproof._call import Call
from callproof._core.declarations import Declaration
from callproof._core.errors import ToolError, is_stop
from callproof._core.matching import begin
from callproof._core.prompts import definition_of
from callproof._core.responses import Response, begin_response
from callproof._core.safety import never_raises, report_fault
from callproof._core.scope import current_execution, current_turn, scope
from callproof._execution import Attempt, Execution
from callproof._turn import Turn, conversation
from callproof_formats.parts import Prompt, Result, Tool

__all__ = [
    "Call",
    "Execution",
    "Prompt",
    "Response",
    "Result",
    "Tool",
    "ToolError",
    "Turn",
    "begin_execution",
    "begin_response",
    "conversation",
    "current_execution",
    "current_turn",
    "in_turn",
    "is_stop",
    "never_raises",
    "report_fault",
    "report_result",
]


def in_turn() -> bool:
    """Whether this is directly inside the block of a turn that the agent declared."""
    return isinstance(scope.get(), Turn)


def begin_execution(
    tool: str,
    arguments: object,
    *,
    source: str,
    call_id: str | None = None,
    definition: Tool | None = None,
    turn: Turn | None = None,
) -> Execution:
    """`source` names the layer: "framework", "mcp" or "provider"."""
    declaration = Declaration(tool, definition_of(definition)) if definition else None
    return Execution(begin(tool, arguments, source, declaration, call_id, turn))


def report_result(call: Call, result: object, *, error: BaseException | str | None = None) -> None:
    """The end of a call whose start nobody here could see."""
    Attempt(call, "provider", None).end("succeeded" if error is None else None, result, error)
