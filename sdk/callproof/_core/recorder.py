"""The one place where turns, calls and attempts change, and where their events are made."""

import os
import platform
from collections.abc import Mapping
from functools import cache
from typing import Any, Unpack

from callproof._core import process
from callproof._core.declarations import Declaration, declared
from callproof._core.errors import classify, is_stop
from callproof._core.ledgers import (
    EVENT_OVERHEAD_BYTES,
    MAX_CONVERSATIONS,
    become_producer,
    close_call,
    is_news,
    keep_call,
    ledger_for,
    new_id,
    number,
    open_call,
    unstamped,
)
from callproof._core.raw import RawEvent, as_field
from callproof._core.safety import never_raises
from callproof._core.state import Attempt, CallState, ConversationState, Ledger, TurnState, lock
from callproof._core.verification import Findings, summarize
from callproof_formats.masking.content import Content, parse
from callproof_formats.masking.copying import snapshot
from callproof_schemas.records import (
    EndDetail,
    Environment,
    ExecutionEnd,
    ExecutionStart,
    Finish,
    Labels,
    ModelOutput,
    Outcome,
    Phase,
    RequestDetail,
    ToolRequest,
    Verification,
)


def refresh(ledger: Ledger) -> None:
    if (runtime := process.current()) is not ledger.runtime:
        become_producer(ledger, runtime)


def emit(ledger: Ledger, raw: RawEvent, content_size: int = 0) -> None:
    """Takes over `raw`, whose content nobody may change afterwards."""
    size = content_size + EVENT_OVERHEAD_BYTES
    with lock:
        refresh(ledger)
        number(ledger, raw, size)
        if ledger.is_sampled:
            ledger.runtime.sink.put(raw, size, ledger)


def new_conversation(
    id: str | None = None, agent: str | None = None, labels: Labels | None = None
) -> ConversationState:
    runtime = process.current()
    if runtime.config.release:
        labels = {"release": runtime.config.release, **(labels or {})}
    ledger = ledger_for(runtime, id or new_id())
    return ConversationState(ledger, agent or runtime.config.agent, labels, is_new=not id)


def new_turn(
    owner: ConversationState, id: str | None, agent: str, read_only: bool = False
) -> TurnState:
    id, ledger = id or new_id(), owner.ledger
    header = unstamped(ledger.conversation_id, id, agent, owner.labels)
    return TurnState(owner, ledger, id, agent, header, read_only, ledger.runtime.unplaced_calls)


def declare_turn(owner: ConversationState, id: str | None, read_only: bool = False) -> TurnState:
    turn = new_turn(owner, id, owner.agent, read_only)
    with lock:
        open_turns = process.current().open_turns
        open_turns[turn] = None
        if len(open_turns) > MAX_CONVERSATIONS:
            del open_turns[next(iter(open_turns))]
    return turn


def subagent_turn(turn: TurnState, agent: str) -> TurnState:
    if agent == turn.agent:
        return turn
    with lock:
        sub = turn.subagents.get(agent)
        if sub is None or sub.has_ended:
            sub = turn.subagents[agent] = new_turn(
                turn.conversation, turn.id, agent, turn.read_only
            )
            sub.drafts = turn.drafts
    return sub


@never_raises
def say(turn: TurnState, text: str | None, model: str | None, finish: Finish) -> None:
    """Text that a wrapped client has just recorded is skipped."""
    if text is None or text != turn.last_text:
        said = as_field(snapshot(text))
        output(
            turn,
            {"type": "model-output", **turn.header, "text": said, "model": model, "finish": finish},
        )
    turn.last_text = None


@never_raises
def end_turn(turn: TurnState, error: BaseException | None = None) -> None:
    for sub in list(turn.subagents.values()):
        end_turn(sub, error)
    if not turn.has_ended:
        finish: Finish | None = "cancelled" if is_stop(error) else "error" if error else None
        output(turn, {"type": "model-output", **turn.header, "finish": finish, "turn_ended": True})


def output(turn: TurnState, event: ModelOutput, content_size: int = 0) -> None:
    ledger = turn.ledger
    with lock:
        refresh(ledger)
        if turn.user_request and not turn.user_request_sent:
            turn.user_request_sent = True
            request = snapshot(turn.user_request) or ""
            event["prompt"] = {**(event.get("prompt") or {}), "user_request": as_field(request)}
            content_size += len(request)
        if turn.given is not None:
            content_size += add_given(turn, event, [])
        if turn.unplaced_calls != ledger.runtime.unplaced_calls and not turn.is_unplaced:
            turn.unplaced_calls, turn.blind_spot = ledger.runtime.unplaced_calls, "unplaced_call"
        if turn.blind_spot:
            event["blind_spot"], turn.blind_spot = turn.blind_spot, None
        if ends := event.get("turn_ended"):
            turn.has_ended = True
            ledger.runtime.open_turns.pop(turn, None)
        emit(ledger, RawEvent(event), content_size + len(event.get("text") or ""))
    if ends:
        ledger.runtime.sink.secure()


def add_given(turn: TurnState, event: ModelOutput, seen: list[str]) -> int:
    """Only what has changed. Returns its size."""
    prompt = event.get("prompt") or {}
    given = [*(turn.given or ()), *seen]
    if "given" in prompt or (turn.is_watched and not seen and event.get("turn_ended")):
        return 0
    if not is_news(turn.ledger, ("given", turn.agent), hash(tuple(given))):
        return 0
    event["prompt"] = {**prompt, "given": given}
    return sum(map(len, given))


def new_call(turn: TurnState, tool: str, id: str | None = None) -> CallState:
    call = CallState(turn, tool, str(id) if id else f"cp_{new_id()}", not id, turn.parent_call_id)
    with lock:
        keep_call(call, EVENT_OVERHEAD_BYTES)
        open_call(call)
    return call


def known_call(turn: TurnState, call_id: str) -> CallState | None:
    with lock:
        return next((call for call in reversed(turn.ledger.calls) if call.has_id(call_id)), None)


def rename_call(call: CallState, tool: str) -> None:
    close_call(call)
    call.tool = tool
    open_call(call)


@never_raises
def complete_arguments(
    call: CallState,
    arguments: Content | None,
    schema: Content | None = None,
    *,
    free_form: bool = False,
    detail: RequestDetail | None = None,
) -> None:
    event = _phase_event(call, "arguments_done", detail or {})
    event["arguments"] = as_field(arguments)
    size = len(arguments or "")
    with lock:
        call.arguments = arguments
        keep_call(call, size)
        raw = RawEvent(event, not free_form, schema, withheld=call.turn.is_unplaced)
        emit(call.turn.ledger, raw, size)


@never_raises
def enter_phase(call: CallState, phase: Phase, detail: RequestDetail | None = None) -> None:
    emit(call.turn.ledger, RawEvent(_phase_event(call, phase, detail or {})))


def _phase_event(call: CallState, phase: Phase, detail: RequestDetail) -> ToolRequest:
    call.phase = phase
    event: ToolRequest = {
        "type": "tool-request",
        **call.turn.header,
        "call_id": call.id,
        "tool": call.tool,
        "phase": phase,
    }
    if call.response_id:
        event["response_id"] = call.response_id
        event["item_id"] = call.item_id
        event["model"] = call.model
        event["executor"] = call.executor
    if call.parent_call_id:
        detail["parent_call_id"] = call.parent_call_id
    if call.turn.read_only:
        detail["read_only_turn"] = True
    if call.turn.is_implicit and not call.turn.is_watched:
        detail["outside_turn"] = True
    if detail:
        event["detail"] = detail
    return event


@never_raises
def verify(call: CallState, findings: Findings, note: str | None = None) -> None:
    outcome, checks = summarize(findings)
    call.verified = {"passed": True, "failed": False}.get(outcome)
    event: Verification = {
        "type": "verification",
        **call.turn.header,
        "call_id": call.id,
        "tool": call.tool,
        "execution_id": call.attempt.id if call.attempt else None,
        "outcome": outcome,
        "checks": checks,
        "note": note,
    }
    size = sum(
        [len(each.get("expected") or "") + len(each.get("observed") or "") for each in checks]
    )
    emit(call.turn.ledger, RawEvent(event, withheld=call.turn.is_unplaced), size)
    _secure_outside_turns(call)


def new_attempt(call: CallState, source: str, arguments: Content | None = None) -> Attempt:
    count = call.attempt.number + 1 if call.attempt else 1
    attempt = call.attempt = Attempt(call, new_id(), count, [source], arguments)
    return attempt


@never_raises
def start(
    attempt: Attempt,
    declaration: Declaration | None = None,
    permission: Mapping[str, Any] | None = None,
    environment: Mapping[str, Any] | None = None,
) -> None:
    call, ledger = attempt.call, attempt.call.turn.ledger
    # A framework starts the attempt before the decorated function is reached.
    decorated = declared.get(call.tool)
    is_derived = attempt.idempotency_key is None and bool(decorated and decorated.key_of)
    if decorated and is_derived:
        attempt.idempotency_key = decorated.idempotency_key(ledger, attempt.arguments)
    event: ExecutionStart = {
        "type": "execution-start",
        **call.turn.header,
        "call_id": call.id,
        "tool": call.tool,
        "execution_id": attempt.id,
        "attempt": attempt.number,
        "arguments": None if call.may_be_edited else as_field(attempt.arguments),
        "idempotency_key": attempt.idempotency_key,
    }
    if permission:
        event["permission"] = parse(snapshot(permission) or "")
    size = 0 if attempt.arguments is call.arguments else len(attempt.arguments or "")
    with lock:
        refresh(ledger)
        keep_call(call, size)
        open_call(call)
        if is_news(ledger, "environment") or environment:
            event["environment"] = _environment() | parse(snapshot(environment or {}) or "")
        if (known := declaration or decorated) and is_news(ledger, ("definition", call.tool)):
            event["definition"] = known.definition
        raw = RawEvent(event, False, None, call.arguments, call.turn.is_unplaced)
        emit(ledger, raw, size + len(call.arguments or ""))


@never_raises
def end(
    attempt: Attempt,
    outcome: Outcome | None,
    result: object = None,
    error: BaseException | str | None = None,
    **detail: Unpack[EndDetail],
) -> None:
    """Without an `outcome`, the error decides."""
    if attempt.outcome is not None:
        return
    content, call = snapshot(result), attempt.call
    event: ExecutionEnd = {
        "type": "execution-end",
        **call.turn.header,
        "call_id": call.id,
        "tool": call.tool,
        "execution_id": attempt.id,
        "outcome": outcome or "succeeded",
        "result": as_field(content),
    }
    size = len(content or "")
    if error is not None:
        implied, failure = classify(error)
        event["outcome"], event["error"] = outcome or implied, failure
        size += len(failure.get("message") or "")
    if attempt.operation_id:
        detail["operation_id"] = attempt.operation_id
    if detail:
        event["detail"] = detail
    with lock:
        attempt.outcome = event["outcome"]
        if call.attempt is attempt:
            close_call(call)
        emit(call.turn.ledger, RawEvent(event, withheld=call.turn.is_unplaced), size)
    _secure_outside_turns(call)


def _secure_outside_turns(call: CallState) -> None:
    """Where no turn of this process will end after it, this is the end of its work."""
    runtime = call.turn.ledger.runtime
    if call.turn not in runtime.open_turns:
        runtime.sink.secure()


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
