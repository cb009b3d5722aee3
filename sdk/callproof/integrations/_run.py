"""One run of a framework's agent: the turn it belongs to, and the calls it leaves open."""

from collections.abc import Iterable
from contextlib import AbstractContextManager

from callproof.integrations._api import (
    Call,
    Conversation,
    Execution,
    Prompt,
    Result,
    Tool,
    ToolError,
    Turn,
    approve_with_edits,
    begin_execution,
    conversation,
    current_execution,
    enclosing,
    inside,
    is_known,
    is_made_up,
    is_unstarted,
    never_raises,
    phase_of,
    quoted_conversation,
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
        block = enclosing()
        if block is None or isinstance(block, Conversation):
            block = self._own_turn = (block or _owner(agent, thread, opening)).turn()
        self._block = block
        self.turn = block if isinstance(block, Turn) else block.call.turn

    def active(self) -> AbstractContextManager[None]:
        """What runs in here, and the tasks that it starts, are part of the run."""
        return inside(self._block)

    def expect(self, call: Call, call_id: str | None = None) -> None:
        """`call_id` is the framework's, where a wrapped client may know the call by another."""
        self._calls[call_id or call.id] = call

    def adopt(self, call_id: str, tool: str, arguments: object = None) -> Call:
        """A call from before a pause, which another process may have requested."""
        if call_id not in self._calls:
            if not is_known(self.turn, call_id) and is_made_up(self.turn):
                # Nothing names the conversation that holds its request.
                self.expect(call := self.turn.request(tool, arguments, call_id=call_id))
                if self.is_answered:
                    call.require_approval()
            else:
                self.expect(self.turn.call(call_id, tool=tool), call_id)
        return self._calls[call_id]

    def unstarted(self) -> dict[str, Call]:
        return {call_id: call for call_id, call in self._calls.copy().items() if is_unstarted(call)}

    def begin(
        self, tool: str, arguments: object, call_id: str | None, definition: Tool | None = None
    ) -> Execution:
        call = self._calls.get(call_id or "")
        if call and self.was_waiting(call):
            approve_with_edits(call)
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
        return phase_of(call) == "approval_required" or (
            phase_of(call) is None and self.is_answered
        )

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
            if phase_of(call) != "approval_required":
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
    return quoted_conversation(opening, agent)
