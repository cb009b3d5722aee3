"""Work that goes on in another process, or later."""

from callproof._api.handles import Turn, conversation, turn_of
from callproof._core import recorder
from callproof._core.contexts import read_context, resumed_call, resumed_turn
from callproof._core.safety import never_raises, warn
from callproof._core.verification import Findings


def resume(context: str, *, agent: str | None = None) -> Turn:
    """The turn that `context` came from. Give `agent` if this is a sub-agent.

    If it came from a call, the next execution of that tool here is that call's. A context that
    cannot be read is logged, and the work is recorded as a conversation of its own.
    """
    found = read_context(context)
    if found is None:
        return conversation(agent=agent).turn()
    turn = resumed_turn(found, agent)
    if found.call and turn.is_borrowed:
        resumed_call(found, turn)
    elif found.call:
        resumed_call(found, resumed_turn(found, None))
        turn.parent_call_id = found.call
    return turn_of(turn)


@never_raises
def complete(
    context: str,
    result: object = None,
    *,
    error: BaseException | str | None = None,
    checks: Findings = None,
) -> None:
    """Closes the operation whose `Execution.accept` gave `context`: as failed, given `error`."""
    found = read_context(context)
    if found is None:
        return
    if not found.execution:
        warn("callproof.complete needs the context that Execution.accept returned")
        return
    call = resumed_call(found, resumed_turn(found, None))
    attempt = recorder.new_attempt(call, "manual", None)
    attempt.id, attempt.operation_id = found.execution, found.operation
    recorder.end(attempt, "succeeded" if error is None else None, result, error)
    if checks is not None:
        recorder.verify(call, checks)
