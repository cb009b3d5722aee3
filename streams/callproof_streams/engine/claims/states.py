"""How a call ended, once its result is read as that of a write."""

from callproof_streams.engine.claims.case import DONE
from callproof_streams.engine.claims.model import PastCall, Reason

_REASONS: dict[str, Reason] = {
    "failed": "call_failed",
    "denied": "denied",
    "skipped": "no_call",
    "unknown": "outcome_unknown",
}
_STATES = {"error": "failed", "pending": "accepted"}


def reason_for(state: str) -> Reason | None:
    return None if state in DONE else _REASONS.get(state, "not_finished")


def state_of(call: PastCall) -> str:
    """Where some items were done, it succeeded for those. The count check covers the rest."""
    result = call.result
    partly = result.tally is not None and result.tally.done > 0 < result.tally.undone
    if partly and call.state in ("succeeded", "failed") and not call.verification_failed:
        return "succeeded"
    if call.state != "succeeded" or result.echoes(call.arguments):
        return call.state
    return _STATES.get(result.strict, "succeeded")
