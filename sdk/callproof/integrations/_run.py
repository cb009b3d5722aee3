"""One run of a framework's agent: the turn it belongs to, and the calls it leaves open."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from callproof._call import CLOSING_PHASES
from callproof._core import process as _runtime
from callproof._core.prompts import links_in
from callproof._core.scope import Scope, scope
from callproof._turn import Conversation
from callproof.integrations._api import (
    Call,
    Execution,
    Prompt,
    Result,
    Tool,
    ToolError,
    Turn,
    begin_execution,
    conversation,
    current_execution,
    never_raises,
    report_result,
)


def pause(execution: Execution) -> None:
    """Ends an attempt that stopped to ask a person. Frameworks run it afresh after the answer."""
    execution.fail(
        ToolError("Paused for an answer", category="permission", code="paused", retryable=True)
    )
    execution.call.require_approval()


class Run:
    """Joins the turn or the tool that it is started in, or else is a turn of its own."""

    def __init__(self, agent: str | None, thread: object, opening: Prompt) -> None:
        self.is_answered = False
        """It resumes with a person's answer."""
        self._enclosing = current_execution()
        self._calls: dict[str, Call] = {}
        self._own_turn: Turn | None = None
        inside = scope.get()
        self._scope: Scope
        if isinstance(inside, Turn | Execution):
            self._scope = inside
        else:
            owner = inside if isinstance(inside, Conversation) else _owner(agent, thread, opening)
            self._scope = self._own_turn = owner.turn()
        self.turn = self._scope._current_turn()

    @contextmanager
    def active(self) -> Iterator[None]:
        """What runs in here, and the tasks that it starts, are part of the run."""
        token = scope.set(self._scope)
        try:
            yield
        finally:
            scope.reset(token)

    def expect(self, call: Call, call_id: str | None = None) -> None:
        """`call_id` is the framework's, where a wrapped client may know the call by another."""
        self._calls[call_id or call.id] = call

    def adopt(self, call_id: str, tool: str, arguments: object = None) -> Call:
        """A call from before a pause, which another process may have requested."""
        if call_id not in self._calls:
            is_stranger = self.turn._known_call(call_id) is None
            if is_stranger and self.turn.conversation._is_made_up:
                # Nothing names the conversation that holds its request.
                self.expect(call := self.turn.request(tool, arguments, call_id=call_id))
                if self.is_answered:
                    call.require_approval()
            else:
                self.expect(self.turn.call(call_id, tool=tool), call_id)
        return self._calls[call_id]

    def unstarted(self) -> dict[str, Call]:
        return {
            call_id: call
            for call_id, call in self._calls.copy().items()
            if call._attempt is None
            and call._executor == "client"
            and call._phase not in CLOSING_PHASES
        }

    def begin(
        self, tool: str, arguments: object, call_id: str | None, definition: Tool | None = None
    ) -> Execution:
        call = self._calls.get(call_id or "")
        if call and self.was_waiting(call):
            # A reviewer may edit the arguments, which is no fault of the runtime's.
            call._has_other_key = True
            call.approve()
        return begin_execution(
            tool,
            arguments,
            source="framework",
            call_id=call_id,
            definition=definition,
            turn=call.turn if call else None,
        )

    def was_waiting(self, call: Call) -> bool:
        """Of a call that another process requested, only the manner of resuming tells."""
        return call._phase == "approval_required" or (call._phase is None and self.is_answered)

    def settle(self, results: Iterable[Result]) -> None:
        """Ends the calls that nobody saw run, where the run ends on results that no model reads."""
        unstarted = self.unstarted()
        for result in results:
            if not result.earlier and (call := unstarted.pop(result.call_id or "", None)):
                error = str(result.content) if result.is_error else None
                report_result(call, result.content, error=error)

    def pause(self) -> None:
        """Whatever has not started waits with the run, whether or not it needs approval itself."""
        for call in self.unstarted().values():
            if call._phase != "approval_required":
                call.require_approval()
        if self._enclosing:
            pause(self._enclosing)

    @never_raises
    def end(self, error: BaseException | None) -> None:
        if self._own_turn:
            self._own_turn.end(error)


def _owner(agent: str | None, thread: object, opening: Prompt) -> Conversation:
    if thread is not None:
        return conversation(str(thread), agent=agent)
    # A history that the caller passes back in quotes the conversation that it came from.
    links = _runtime.current().links
    owner = conversation(next(filter(None, map(links.get, links_in(opening))), None), agent=agent)
    owner._is_made_up = True
    return owner
