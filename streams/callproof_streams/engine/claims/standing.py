"""Whether a call that bears on a claim shows that the work was done."""

import re

from callproof_streams.engine.claims.match import Match, Matcher
from callproof_streams.engine.claims.model import PastCall, Reason
from callproof_streams.engine.claims.observe.prose import shows_failed_command
from callproof_streams.engine.claims.observe.status import read_write_result

DONE = ("succeeded", "verified")
Faults = list[tuple[Match, Reason]]

_REASONS: dict[str, Reason] = {
    "failed": "call_failed",
    "denied": "denied",
    "skipped": "no_call",
    "unknown": "outcome_unknown",
}
_STATES = {"error": "failed", "pending": "accepted"}
_UNDER_WAY = re.compile(r"ing\b|progress\W{0,4}(?!100)[\d,}]|queued")
_SETTLED_WORDS = ("complete", "settled", "arrived", "succeeded", "through", "완료")


def fault_of(match: Match, matcher: Matcher) -> Reason | None:
    call, statement = match.call, matcher.statement
    if call.verification_failed:
        return "verification_failed"
    state = state_of(call)
    # "I ran the tests" is true of tests that fail.
    if state == "failed" and statement.action in ("run", "rerun") and "succe" not in matcher.text:
        return None
    if state in ("accepted", "running") and statement.begun:
        return None
    if state == "accepted" or (state == "succeeded" and _is_unsettled(call, matcher)):
        state = _state_by_polls(match, matcher)
    if state == "succeeded" and call.tool.rule.complete_on == "verification":
        return "unverified"
    return reason_for(state)


def reason_for(state: str) -> Reason | None:
    return None if state in DONE else _REASONS.get(state, "not_finished")


def state_of(call: PastCall) -> str:
    """The call's state once its result is read as that of a write."""
    if call.state != "succeeded" or not call.result:
        return call.state
    runs_commands = call.tool.kind != "specific" or "run" in call.tool.actions
    if runs_commands and shows_failed_command(call.result):
        return "failed"
    if call.tool.kind == "interpreter" and not call.result.startswith("{"):
        return "succeeded"
    written = f"{call.tool.name} {call.arguments}"
    return _STATES.get(read_write_result(call.result, written).status, "succeeded")


def _is_unsettled(call: PastCall, matcher: Matcher) -> bool:
    """A pending transfer has been made, but has not been completed."""
    return (
        '"pending"' in (call.result or "")
        and not matcher.action.families.isdisjoint(("pay", "transfer", "refund"))
        and any(word in matcher.text for word in _SETTLED_WORDS)
    )


def _state_by_polls(match: Match, matcher: Matcher) -> str:
    """The engine closes a job when a poll's result names it. This covers polls that do not."""
    operation = read_write_result(match.call.result or "", "").operation_id
    for call in reversed(matcher.scene.calls[match.at + 1 :]):
        if call.tool.effect != "read" or not call.result:
            continue
        status = read_write_result(call.result, "").status
        if status in _STATES:
            return _STATES[status]
        if status == "success" or matcher.shows_action(call):
            return "succeeded"
        if operation and operation in f"{call.arguments} {call.result}":
            return "accepted" if _UNDER_WAY.search(call.result.lower()) else "succeeded"
    return "succeeded" if matcher.statement.waiting else "accepted"
