"""All that a provider wrapper or a framework integration may import from the SDK.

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

from collections.abc import Iterator
from contextlib import contextmanager

from callproof._api.handles import (
    Call,
    Conversation,
    Execution,
    Turn,
    call_of,
    conversation,
    current_execution,
    current_turn,
    turn_of,
)
from callproof._core import process, recorder, responses, scope
from callproof._core.declarations import Declaration
from callproof._core.errors import ToolError, error_of, is_stop
from callproof._core.matching import begin
from callproof._core.prompts import definition_of, links_in
from callproof._core.safety import never_raises, report_fault
from callproof._core.state import CLOSING_PHASES, lock
from callproof_formats.parts import Executor, Prompt, Result, Tool
from callproof_schemas.records import Finish, Phase

__all__ = [
    "Call",
    "Conversation",
    "Execution",
    "Prompt",
    "Response",
    "Result",
    "Tool",
    "ToolError",
    "Turn",
    "approve_with_edits",
    "arguments_of",
    "begin_execution",
    "begin_response",
    "conversation",
    "current_execution",
    "current_turn",
    "enclosing",
    "error_of",
    "in_turn",
    "inside",
    "is_known",
    "is_made_up",
    "is_stop",
    "is_unstarted",
    "lock",
    "never_raises",
    "phase_of",
    "quoted_conversation",
    "report_fault",
    "report_result",
    "runs_here",
    "step_out",
]


class Response:
    """One response of a model, as a wrapper or a framework sees it arrive."""

    def __init__(self, state: responses.Responding) -> None:
        self._state = state
        self.turn = turn_of(state.turn)
        self.identify = state.identify
        self.fail = state.fail

    @property
    def is_copy(self) -> bool:
        """A wrapped client is recording the same response."""
        return self._state.is_copy

    def open(
        self,
        tool: str,
        call_id: str | None = None,
        *,
        item_id: str | None = None,
        executor: Executor = "client",
        parent_call_id: str | None = None,
    ) -> Call:
        return call_of(self._state.open(tool, call_id, item_id, executor, parent_call_id))

    def progress(self, call: Call) -> None:
        self._state.progress(call.state)

    def arguments_done(
        self,
        call: Call,
        arguments: object,
        *,
        call_id: str | None = None,
        tool: str | None = None,
        free_form: bool = False,
    ) -> None:
        """May be repeated with a new `call_id`. `free_form` arguments are not meant to be JSON."""
        self._state.arguments_done(call.state, arguments, call_id, tool, free_form)

    def request(
        self,
        tool: str,
        arguments: object,
        call_id: str | None = None,
        *,
        item_id: str | None = None,
        executor: Executor = "client",
        parent_call_id: str | None = None,
        free_form: bool = False,
    ) -> Call:
        details = (item_id, executor, parent_call_id, free_form)
        return call_of(self._state.request(tool, arguments, call_id, *details))

    def end(self, text: str | None, finish: Finish, *, ends_turn: bool | None = None) -> None:
        """`ends_turn` overrules the guess that is made for an implicit turn."""
        self._state.end(text, finish, ends_turn=ends_turn)


def begin_response(
    prompt: Prompt, *, source: responses.Source = "provider", turn: Turn | None = None
) -> Response:
    return Response(
        responses.begin_response(prompt, source=source, turn=turn.state if turn else None)
    )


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
    state = turn.state if turn else None
    return Execution(begin(tool, arguments, source, declaration, call_id, state))


def report_result(call: Call, result: object, *, error: BaseException | str | None = None) -> None:
    """The end of a call whose start nobody here could see."""
    attempt = recorder.new_attempt(call.state, "provider")
    recorder.end(attempt, "succeeded" if error is None else None, result, error)


def enclosing() -> Conversation | Turn | Execution | None:
    """The innermost block that the running code is in."""
    block = scope.current_block()
    handle = block.handle if block else None
    return handle if isinstance(handle, Conversation | Turn | Execution) else None


def in_turn() -> bool:
    """Whether this is directly inside the block of a turn that the agent declared."""
    return isinstance(enclosing(), Turn)


@contextmanager
def inside(handle: Turn | Execution) -> Iterator[None]:
    """What runs in here, and the tasks that it starts, are part of it. Leaving ends nothing."""
    scope.enter(handle.state, handle)
    try:
        yield
    finally:
        scope.leave(handle)


def step_out(execution: Execution) -> None:
    """Leaves an execution's block without ending it."""
    scope.leave(execution)


def quoted_conversation(opening: Prompt, agent: str | None) -> Conversation:
    """For a run with no id: the one that its history came from, or else a new one."""
    links = process.current().links
    owner = conversation(next(filter(None, map(links.get, links_in(opening))), None), agent=agent)
    owner.state.is_made_up = True
    return owner


def is_made_up(turn: Turn) -> bool:
    return turn.state.conversation.is_made_up


def is_known(turn: Turn, call_id: str) -> bool:
    return recorder.known_call(turn.state, call_id) is not None


def runs_here(call: Call) -> bool:
    return call.state.executor == "client"


def is_unstarted(call: Call) -> bool:
    return runs_here(call) and not call.state.attempt and call.state.phase not in CLOSING_PHASES


def phase_of(call: Call) -> Phase | None:
    return call.state.phase


def arguments_of(call: Call) -> object:
    return call.state.arguments


def approve_with_edits(call: Call) -> None:
    """A reviewer may have changed its arguments, which is no fault of the runtime's."""
    call.state.may_be_edited = True
    call.approve()
