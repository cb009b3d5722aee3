"""Work that goes on in another process, or later."""

import base64
import json

import msgspec

from callproof._call import Call
from callproof._core.ledgers import ledger_for
from callproof._core.safety import never_raises, warn
from callproof._core.verification import Findings
from callproof._execution import Attempt
from callproof._turn import Conversation, Turn, conversation
from callproof_formats.masking.content import as_text
from callproof_schemas.records import Labels

_PREFIX = "cp1."


class _Context(msgspec.Struct, omit_defaults=True, kw_only=True):
    """Waits in queues and tables across releases: only add fields, and only with defaults."""

    conversation: str
    request: str
    agent: str
    key_id: str
    labels: Labels | None = None
    read_only: bool = False
    call: str | None = None
    tool: str = ""
    execution: str | None = None
    operation: str | None = None


def write_context(turn: Turn, call: Call | None = None, attempt: Attempt | None = None) -> str:
    """ASCII without spaces, so that it fits a header, a variable or a column."""
    context = _Context(
        conversation=turn.conversation.id,
        request=turn.id,
        agent=turn.agent,
        key_id=turn._ledger.runtime.config.masker.key_id,
        labels=turn.conversation._labels,
        read_only=turn._read_only,
    )
    if call:
        context.call, context.tool = call.id, call.tool
    if attempt:
        context.execution, context.operation = attempt.id, attempt.operation_id
    text = json.dumps(msgspec.to_builtins(context), ensure_ascii=False, separators=(",", ":"))
    return _PREFIX + base64.urlsafe_b64encode(as_text(text).encode()).decode()


def resume(context: str, *, agent: str | None = None) -> Turn:
    """The turn that `context` came from. Give `agent` if this is a sub-agent.

    If it came from a call, the next execution of that tool here is that call's. A context that
    cannot be read is logged, and the work is recorded as a conversation of its own.
    """
    found = _read(context)
    if found is None:
        return conversation(agent=agent).turn()
    turn = _turn_of(found, agent)
    if found.call and turn._is_borrowed:
        _call_of(found, turn)
    elif found.call:
        _call_of(found, _turn_of(found, None))
        turn._parent_call_id = found.call
    return turn


@never_raises
def complete(
    context: str,
    result: object = None,
    *,
    error: BaseException | str | None = None,
    checks: Findings = None,
) -> None:
    """Closes the operation whose `Execution.accept` gave `context`: as failed, given `error`."""
    found = _read(context)
    if found is None:
        return
    if not found.execution:
        warn("callproof.complete needs the context that Execution.accept returned")
        return
    call = _call_of(found, _turn_of(found, None))
    attempt = Attempt(call, "manual", None)
    attempt.id, attempt.operation_id = found.execution, found.operation
    attempt.end("succeeded" if error is None else None, result, error)
    if checks is not None:
        call.verify(checks)


def _read(context: str) -> _Context | None:
    try:
        text = as_text(context).strip()
        if not text.startswith(_PREFIX):
            raise ValueError(f"it does not begin with {_PREFIX}")
        return msgspec.json.decode(base64.urlsafe_b64decode(text[len(_PREFIX) :]), type=_Context)
    except ValueError as error:
        warn("Callproof cannot read a context, so this work joins no conversation: %s", error)
        return None


def _turn_of(context: _Context, agent: str | None) -> Turn:
    owner = Conversation(ledger_for(context.conversation), agent or context.agent, context.labels)
    turn = owner.turn(id=context.request, read_only=context.read_only)
    turn._is_borrowed = turn.agent == context.agent
    return turn


def _call_of(context: _Context, turn: Turn) -> Call:
    call = turn._known_call(context.call or "")
    if call is None or call.turn.id != turn.id:
        call = Call(turn, context.tool, context.call)
    if context.key_id != turn._ledger.runtime.config.masker.key_id:
        warn("CALLPROOF_DIGEST_KEY differs between processes, so arguments go unchecked")
        call._has_other_key = True
    return call
