"""One attempt at a call: its start, its one end, and the read-back after it."""

import os
import platform
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from callproof._core.declarations import Declaration, declared
from callproof._core.errors import classify, is_stop
from callproof._core.ledgers import new_id
from callproof._core.process import lock
from callproof._core.raw import RawEvent, as_field
from callproof._core.safety import never_raises
from callproof._core.scope import Scope
from callproof._core.verification import Findings, ReadBack, read_back, read_back_async
from callproof_formats.masking.content import NOT_JSON, Content, parse, snapshot
from callproof_schemas.records import (
    EndDetail,
    Environment,
    ExecutionEnd,
    ExecutionStart,
    Outcome,
    OutputCheck,
)

if TYPE_CHECKING:
    from callproof._call import Call
    from callproof._turn import Turn

T = TypeVar("T")


class Attempt:
    """Shared by all the layers that see it. The innermost ends first, and its word stands."""

    outcome: Outcome | None = None
    operation_id: str | None = None
    inner_turn: "Turn | None" = None
    """Where a model that the tool itself calls is recorded."""

    def __init__(
        self, call: "Call", source: str, arguments: Content | None, key: str | None = None
    ) -> None:
        self.call = call
        self.sources = [source]
        self.arguments = arguments
        self.idempotency_key = None if key is None else str(key)
        self.number: int = call._attempt.number + 1 if call._attempt else 1
        self.id = new_id()
        call._attempt = self

    @property
    def went_wrong(self) -> bool:
        return self.outcome in ("failed", "unknown")

    @never_raises
    def start(
        self,
        declaration: Declaration | None,
        permission: Mapping[str, Any] | None = None,
        environment: Mapping[str, Any] | None = None,
    ) -> None:
        call, ledger = self.call, self.call.turn._ledger
        # A framework starts the attempt before the decorated function is reached.
        decorated = declared.get(call.tool)
        if self.idempotency_key is None and decorated and decorated.key_of:
            self.idempotency_key = decorated.idempotency_key(ledger, self.arguments)
        event: ExecutionStart = {
            "type": "execution-start",
            **call.turn._header,
            "call_id": call.id,
            "tool": call.tool,
            "execution_id": self.id,
            "attempt": self.number,
            "arguments": None if call._has_other_key else as_field(self.arguments),
            "idempotency_key": self.idempotency_key,
        }
        if permission:
            event["permission"] = parse(snapshot(permission) or "")
        with lock:
            ledger.refresh()
            ledger.open(call)
            if ledger.is_news("environment") or environment:
                event["environment"] = _environment() | parse(snapshot(environment or {}) or "")
            if (known := declaration or decorated) and ledger.is_news(("definition", call.tool)):
                event["definition"] = known.definition
            ledger.emit(RawEvent(event, requested=call._arguments), len(self.arguments or ""))

    @never_raises
    def end(
        self,
        outcome: Outcome | None,
        result: object = None,
        error: BaseException | str | None = None,
        **detail: Unpack[EndDetail],
    ) -> None:
        """Without an `outcome`, the error decides."""
        if self.outcome is not None:
            return
        content = snapshot(result)
        call = self.call
        event: ExecutionEnd = {
            "type": "execution-end",
            **call.turn._header,
            "call_id": call.id,
            "tool": call.tool,
            "execution_id": self.id,
            "outcome": outcome or "succeeded",
            "result": as_field(content),
        }
        if error is not None:
            implied, event["error"] = classify(error)
            event["outcome"] = outcome or implied
        if self.operation_id:
            detail["operation_id"] = self.operation_id
        if detail:
            event["detail"] = detail
        with lock:
            self.outcome = event["outcome"]
            if call._attempt is self:
                call.turn._ledger.close(call)
            call.turn._ledger.emit(RawEvent(event), len(content or ""))


class Execution(Scope):
    """Made by `callproof.execute` and `Call.execute`, and under way from then on.

    It ends with the first of `succeed`, `accept`, `fail` and `unknown`, or else with its block.
    An exception that leaves the block is recorded and raised on.
    """

    _result: object = None
    _arguments: Mapping[str, Any] | None = None

    def __init__(self, attempt: Attempt, verify: ReadBack | None = None, settle: float = 0) -> None:
        self.call = attempt.call
        self._attempt = attempt
        self._read_back = verify
        self._settle = settle

    @property
    def idempotency_key(self) -> str | None:
        """The same for every attempt at one business operation. Pass it to the service."""
        return self._attempt.idempotency_key

    def succeed(self, result: T = None, *, output_check: OutputCheck | None = None) -> T:  # type: ignore[assignment]
        """Returns `result`."""
        self._result = result
        if output_check:
            self._attempt.end("succeeded", result, output_check=output_check)
        else:
            self._attempt.end("succeeded", result)
        return result

    def accept(self, operation_id: str, result: object = None) -> str:
        """The work goes on elsewhere. Returns the context that `callproof.complete` takes."""
        from callproof._core.contexts import write_context

        self._attempt.operation_id = str(operation_id)
        self._attempt.end("accepted", result)
        return write_context(self.call.turn, self.call, self._attempt)

    def fail(
        self, error: BaseException | str, *, result: object = None, tool_error: bool | None = None
    ) -> None:
        """A timeout or a lost connection is recorded as `unknown`.

        `tool_error` is the tool's own error flag, such as MCP's `isError`.
        """
        self._attempt.end(None, result, error or "", tool_error=tool_error)

    def unknown(self, error: BaseException | str) -> None:
        """It may or may not have taken effect."""
        self._attempt.end("unknown", None, error)

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        try:
            if verify := self._end_block(error):
                self._report(*read_back(verify, self._used(), self._result, self._settle))
        finally:
            self._step_out()

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        try:
            if verify := self._end_block(error):
                self._report(
                    *await read_back_async(verify, self._used(), self._result, self._settle)
                )
        finally:
            self._step_out()

    def _end_block(self, error: BaseException | None) -> ReadBack | None:
        """Returns the read-back, if it is due."""
        attempt = self._attempt
        if attempt.outcome is None:
            attempt.end("succeeded" if error is None else None, None, error)
        if self._read_back and attempt.outcome in ("succeeded", "unknown") and not is_stop(error):
            return self._read_back
        return None

    def _used(self) -> Mapping[str, Any]:
        if self._arguments is not None:
            return self._arguments
        arguments = parse(self._attempt.arguments or "{}")
        return {} if arguments is NOT_JSON else arguments

    def _report(self, findings: Findings, note: str | None) -> None:
        self.call.verify(findings, note=note)

    def _current_turn(self) -> "Turn":
        return self.call.turn

    def _current_execution(self) -> "Execution":
        return self


@cache
def _environment() -> Environment:
    system = os.uname()
    return {
        "host": system.nodename,
        "os": f"{system.sysname} {system.release}",
        "user": os.environ.get("USER"),
        "working_directory": os.path.realpath(os.curdir),
        "versions": {"python": platform.python_version()},
    }
