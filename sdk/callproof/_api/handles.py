"""Conversations, turns, calls and executions, as an agent holds them."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar, cast

from callproof._core import recorder, scope
from callproof._core.contexts import write_context
from callproof._core.errors import is_stop
from callproof._core.matching import find_attempt
from callproof._core.outcomes import failure_in, operation_in
from callproof._core.safety import never_raises
from callproof._core.state import Attempt, CallState, ConversationState, TurnState
from callproof._core.verification import Findings, ReadBack, read_back, read_back_async
from callproof_formats.masking.content import NOT_JSON, parse
from callproof_formats.masking.copying import snapshot
from callproof_schemas.records import Finish, Labels, OutputCheck

T = TypeVar("T")


def conversation(
    id: str | None = None,
    *,
    agent: str | None = None,
    tenant: str | None = None,
    subject: str | None = None,
    release: str | None = None,
    prompt_version: str | None = None,
    trace_id: str | None = None,
    attributes: Mapping[str, object] | None = None,
) -> "Conversation":
    """Begins a conversation, or goes on with the one of this id, whichever process began it."""
    named: Labels = {
        "tenant": tenant,
        "subject": subject,
        "release": release or None,
        "prompt_version": prompt_version,
        "trace_id": trace_id,
    }
    labels = cast(Labels, {name: str(each) for name, each in named.items() if each is not None})
    if attributes:
        labels["attributes"] = {str(key): str(value) for key, value in attributes.items()}
    name = None if id is None else str(id)
    return Conversation(recorder.new_conversation(name, agent and str(agent), labels or None))


def execute(
    tool: str,
    arguments: object = None,
    *,
    call_id: str | None = None,
    idempotency_key: str | None = None,
    verify: ReadBack | None = None,
    settle: float = 0,
    permission: Mapping[str, Any] | None = None,
    environment: Mapping[str, Any] | None = None,
) -> "Execution":
    """Starts an execution of the call that has this id, or else this tool and these arguments."""
    attempt, is_new = find_attempt(str(tool), snapshot(arguments), "manual", call_id)
    if is_new:
        attempt.idempotency_key = idempotency_key and str(idempotency_key)
        recorder.start(attempt, None, permission, environment)
    return Execution(attempt, verify, settle)


def current_turn() -> "Turn | None":
    """The turn whose block this is, or else the last one that a wrapped client began here."""
    turn = scope.turn_at(scope.current_place())
    return turn_of(turn) if turn else None


def current_execution() -> "Execution | None":
    """Inside a tool, its execution."""
    block = scope.current_block()
    return block.handle if block and isinstance(block.handle, Execution) else None


def turn_of(state: TurnState) -> "Turn":
    handle: Turn = state.handle or Turn(state)
    return handle


def call_of(state: CallState) -> "Call":
    handle: Call = state.handle or Call(state)
    return handle


class _Scoped:
    """Works with both `with` and `async with`. One may be entered on several threads at once."""

    state: scope.Place

    def __enter__(self) -> Self:
        scope.enter(self.state, self, sys._getframe(1))
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        try:
            self._leave(error)
        finally:
            scope.leave(self)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self.__exit__(None, error, None)

    def _leave(self, error: BaseException | None) -> None:
        raise NotImplementedError


class Conversation(_Scoped):
    """Made by `callproof.conversation`. Leaving its block does not end it."""

    state: ConversationState

    def __init__(self, state: ConversationState) -> None:
        self.state, state.handle = state, self
        self.id = state.ledger.conversation_id
        self.agent = state.agent

    def turn(
        self,
        user_request: str | None = None,
        *,
        id: str | None = None,
        read_only: bool = False,
        drafts: bool = False,
        given: str | Sequence[str] | None = None,
    ) -> "Turn":
        """One request of the user's, and all that the agent does for it.

        With `drafts`, what wrapped clients return is not taken as said: only `Turn.output` is.
        `given` is all else that the model gets, such as its system prompt, where no wrapped client
        sees that. Only the values in it are recorded.
        """
        turn = recorder.declare_turn(self.state, str(id) if id else None, bool(read_only))
        turn.user_request, turn.drafts = user_request, drafts
        if given is not None:
            turn.given = [given] if isinstance(given, str) else list(map(str, given))
        return Turn(turn)

    def _leave(self, error: BaseException | None) -> None:
        if error and (turn := self.state.ledger.implicit_turn):
            recorder.end_turn(turn, error)


class Turn(_Scoped):
    """Made by `Conversation.turn`. Leaving its block ends it."""

    state: TurnState

    def __init__(self, state: TurnState) -> None:
        self.state, state.handle = state, self
        self.id = state.id
        self.agent = state.agent

    @property
    def conversation(self) -> Conversation:
        handle: Conversation = self.state.conversation.handle or Conversation(
            self.state.conversation
        )
        return handle

    def output(
        self, text: str | None, *, model: str | None = None, finish: Finish = "completed"
    ) -> None:
        """Records what the agent says. Text that a wrapped client has just recorded is skipped."""
        recorder.say(self.state, text, model, finish)

    def request(
        self,
        tool: str,
        arguments: object = None,
        *,
        call_id: str | None = None,
        schema: Mapping[str, Any] | None = None,
    ) -> "Call":
        """Records that the model asked for a call. `arguments` is an object or its JSON text."""
        known = recorder.known_call(self.state, str(call_id)) if call_id else None
        is_waiting = known and known.attempt is None and known.turn.id == self.id
        if known and is_waiting and known.response_id and known.tool == tool:
            # A wrapped client has recorded it.
            return call_of(known)
        call = Call(recorder.new_call(self.state, str(tool), call_id))
        recorder.complete_arguments(call.state, snapshot(arguments), snapshot(schema))
        return call

    def call(self, call_id: str, *, tool: str = "") -> "Call":
        """A call that was requested already, here or, given its `tool`, in another process."""
        known = recorder.known_call(self.state, str(call_id))
        return call_of(known or recorder.new_call(self.state, str(tool), call_id))

    def subagent(self, agent: str) -> "Turn":
        """This turn, as worked on by another agent."""
        return turn_of(recorder.subagent_turn(self.state, str(agent)))

    def context(self) -> str:
        """Text for `callproof.resume`, to carry on with this turn in another process."""
        return write_context(self.state)

    def end(self, error: BaseException | None = None) -> None:
        """For a turn that is used without `with`. Ending it again does nothing."""
        recorder.end_turn(self.state, error)

    def _leave(self, error: BaseException | None) -> None:
        if self.state.is_borrowed:
            self.state.ledger.runtime.sink.secure()
        else:
            self.end(error)


class Call:
    """Made by `Turn.request` and `Turn.call`."""

    def __init__(self, state: CallState) -> None:
        self.state, state.handle = state, self

    @property
    def id(self) -> str:
        return self.state.id

    @property
    def tool(self) -> str:
        return self.state.tool

    @property
    def turn(self) -> Turn:
        return turn_of(self.state.turn)

    @property
    def verified(self) -> bool | None:
        """What the last read-back found. None if there was none, or it was inconclusive."""
        return self.state.verified

    def require_approval(self) -> None:
        recorder.enter_phase(self.state, "approval_required")

    def approve(self) -> None:
        recorder.enter_phase(self.state, "approved")

    def deny(self, reason: str | None = None) -> None:
        recorder.enter_phase(self.state, "denied", {"note": reason})

    def skip(self, reason: str | None = None, *, no_handler: bool = False) -> None:
        """The runtime chose not to run it, or has no code for this tool."""
        recorder.enter_phase(self.state, "skipped", {"note": reason, "no_handler": no_handler})

    def cancel(self, reason: str | None = None) -> None:
        recorder.enter_phase(self.state, "cancelled", {"note": reason})

    def dispatch(self) -> str:
        """Records that it is queued for another process, and returns the context to send along."""
        recorder.enter_phase(self.state, "dispatched")
        return self.context()

    def context(self) -> str:
        """Text for `callproof.resume`, to run or decide on this call in another process."""
        return write_context(self.state.turn, self.state)

    def execute(
        self,
        arguments: object = None,
        *,
        idempotency_key: str | None = None,
        verify: ReadBack | None = None,
        settle: float = 0,
        permission: Mapping[str, Any] | None = None,
        environment: Mapping[str, Any] | None = None,
    ) -> "Execution":
        """Starts one attempt. Give `arguments` if they are not the requested ones."""
        used = self.state.arguments if arguments is None else snapshot(arguments)
        attempt = recorder.new_attempt(self.state, "manual", used)
        attempt.idempotency_key = None if idempotency_key is None else str(idempotency_key)
        recorder.start(attempt, None, permission, environment)
        return Execution(attempt, verify, settle)

    def verify(self, findings: Findings, *, note: str | None = None) -> None:
        """Records a read-back: checks, or just True or False. None is inconclusive."""
        recorder.verify(self.state, findings, note)


class Execution(_Scoped):
    """Made by `callproof.execute` and `Call.execute`, and under way from then on.

    It ends with the first of `succeed`, `accept`, `fail` and `unknown`, or else with its block.
    An exception that leaves the block is recorded and raised on.
    """

    state: Attempt
    _result: object = None

    def __init__(
        self,
        state: Attempt,
        verify: ReadBack | None = None,
        settle: float = 0,
        arguments: Mapping[str, Any] | None = None,
    ) -> None:
        self.state = state
        self._read_back = verify
        self._settle = settle
        self._arguments = arguments

    @property
    def call(self) -> Call:
        return call_of(self.state.call)

    @property
    def idempotency_key(self) -> str | None:
        """The same for every attempt at one business operation. Pass it to the service."""
        return self.state.idempotency_key

    def succeed(self, result: T = None, *, output_check: OutputCheck | None = None) -> T:  # type: ignore[assignment]
        """Returns `result`. One that is itself a failure, such as an HTTP 500, is recorded so."""
        self._result = result
        if failure := _failure_in(self.state.call.tool, result):
            if failure[0] == "unknown":
                self.state.operation_id = self.state.operation_id or _operation_in(result)
            recorder.end(self.state, failure[0], result, failure[1])
        elif output_check:
            recorder.end(self.state, "succeeded", result, output_check=output_check)
        else:
            recorder.end(self.state, "succeeded", result)
        return result

    def accept(self, operation_id: str, result: object = None) -> str:
        """The work goes on elsewhere. Returns the context that `callproof.complete` takes."""
        attempt = self.state
        attempt.operation_id = str(operation_id)
        recorder.end(attempt, "accepted", result)
        return write_context(attempt.call.turn, attempt.call, attempt)

    def fail(
        self, error: BaseException | str, *, result: object = None, tool_error: bool | None = None
    ) -> None:
        """A timeout or a lost connection is recorded as `unknown`.

        `tool_error` is the tool's own error flag, such as MCP's `isError`.
        """
        recorder.end(self.state, None, result, error or "", tool_error=tool_error)

    def unknown(self, error: BaseException | str) -> None:
        """It may or may not have taken effect."""
        recorder.end(self.state, "unknown", None, error)

    def _leave(self, error: BaseException | None) -> None:
        if verify := self._end_block(error):
            recorder.verify(
                self.state.call, *read_back(verify, self._used(), self._result, self._settle)
            )

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        try:
            if verify := self._end_block(error):
                reading = await read_back_async(verify, self._used(), self._result, self._settle)
                recorder.verify(self.state.call, *reading)
        finally:
            scope.leave(self)

    def _end_block(self, error: BaseException | None) -> ReadBack | None:
        """Returns the read-back, if it is due."""
        attempt = self.state
        if attempt.outcome is None:
            recorder.end(attempt, "succeeded" if error is None else None, None, error)
        if self._read_back and attempt.outcome in ("succeeded", "unknown") and not is_stop(error):
            return self._read_back
        return None

    def _used(self) -> Mapping[str, Any]:
        if self._arguments is not None:
            return self._arguments
        arguments = parse(self.state.arguments or "{}")
        return {} if arguments is NOT_JSON else arguments


_failure_in = never_raises(failure_in)
_operation_in = never_raises(operation_in)
