"""One call of a tool, from its request up to its execution."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from callproof._core.ledgers import new_id
from callproof._core.process import lock
from callproof._core.raw import RawEvent, as_field
from callproof._core.safety import never_raises
from callproof._core.verification import Findings, ReadBack, summarize
from callproof._execution import Attempt, Execution
from callproof_formats.masking.content import Content, snapshot
from callproof_schemas.records import Executor, Phase, RequestDetail, ToolRequest, Verification

if TYPE_CHECKING:
    from callproof._turn import Turn

CLOSING_PHASES = frozenset({"denied", "skipped", "cancelled"})


class Call:
    """Made by `Turn.request` and `Turn.call`."""

    verified: bool | None = None
    """What the last read-back found. None if there was none, or it was inconclusive."""

    _source = "manual"
    _response_id: str | None = None
    _item_id: str | None = None
    _model: str | None = None
    _executor: Executor = "client"
    _phase: Phase | None = None
    _arguments: Content | None = None
    _attempt: Attempt | None = None
    _aliases: tuple[str, ...] = ()
    _was_shown = False
    _has_other_key = False
    """It was requested by a process whose digests cannot be compared with ours."""

    def __init__(self, turn: "Turn", tool: str, id: str | None = None) -> None:
        self.turn = turn
        self.tool = tool
        self.id = str(id) if id else f"cp_{new_id()}"
        self._has_made_up_id = not id
        self._parent_call_id = turn._parent_call_id
        with lock:
            turn._ledger.calls.append(self)
            turn._ledger.open(self)

    def require_approval(self) -> None:
        self._enter("approval_required")

    def approve(self) -> None:
        self._enter("approved")

    def deny(self, reason: str | None = None) -> None:
        self._enter("denied", {"note": reason})

    def skip(self, reason: str | None = None, *, no_handler: bool = False) -> None:
        """The runtime chose not to run it, or has no code for this tool."""
        self._enter("skipped", {"note": reason, "no_handler": no_handler})

    def cancel(self, reason: str | None = None) -> None:
        self._enter("cancelled", {"note": reason})

    def dispatch(self) -> str:
        """Records that it is queued for another process, and returns the context to send along."""
        self._enter("dispatched")
        return self.context()

    def context(self) -> str:
        """Text for `callproof.resume`, to run or decide on this call in another process."""
        from callproof._core.contexts import write_context

        return write_context(self.turn, self)

    def execute(
        self,
        arguments: object = None,
        *,
        idempotency_key: str | None = None,
        verify: ReadBack | None = None,
        settle: float = 0,
        permission: Mapping[str, Any] | None = None,
        environment: Mapping[str, Any] | None = None,
    ) -> Execution:
        """Starts one attempt. Give `arguments` if they are not the requested ones."""
        used = self._arguments if arguments is None else snapshot(arguments)
        attempt = Attempt(self, "manual", used, idempotency_key)
        attempt.start(None, permission, environment)
        return Execution(attempt, verify, settle)

    @never_raises
    def verify(self, findings: Findings, *, note: str | None = None) -> None:
        """Records a read-back: checks, or just True or False. None is inconclusive."""
        outcome, checks = summarize(findings)
        self.verified = {"passed": True, "failed": False}.get(outcome)
        event: Verification = {
            "type": "verification",
            **self.turn._header,
            "call_id": self.id,
            "tool": self.tool,
            "execution_id": self._attempt.id if self._attempt else None,
            "outcome": outcome,
            "checks": checks,
            "note": note,
        }
        self.turn._ledger.emit(RawEvent(event))

    def _has_id(self, call_id: str) -> bool:
        return call_id == self.id or call_id in self._aliases

    def _is_waiting_in(self, turn: "Turn") -> bool:
        return self._attempt is None and self.turn.id == turn.id

    @never_raises
    def _arguments_done(
        self,
        arguments: Content | None,
        schema: Content | None,
        *,
        free_form: bool = False,
        detail: RequestDetail | None = None,
    ) -> None:
        self._arguments = arguments
        event = self._phase_event("arguments_done", detail or {})
        event["arguments"] = as_field(arguments)
        self.turn._ledger.emit(RawEvent(event, not free_form, schema), len(arguments or ""))

    @never_raises
    def _enter(self, phase: Phase, detail: RequestDetail | None = None) -> None:
        self.turn._ledger.emit(RawEvent(self._phase_event(phase, detail or {})))

    def _phase_event(self, phase: Phase, detail: RequestDetail) -> ToolRequest:
        self._phase = phase
        event: ToolRequest = {
            "type": "tool-request",
            **self.turn._header,
            "call_id": self.id,
            "tool": self.tool,
            "phase": phase,
        }
        if self._response_id:
            event["response_id"] = self._response_id
            event["item_id"] = self._item_id
            event["model"] = self._model
            event["executor"] = self._executor
        if self._parent_call_id:
            detail["parent_call_id"] = self._parent_call_id
        if self.turn._read_only:
            detail["read_only_turn"] = True
        if detail:
            event["detail"] = detail
        return event
