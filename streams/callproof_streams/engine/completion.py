"""What "done" means. No I/O: `states` finds the facts."""

import re
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from callproof_streams.engine.policy import Policy

Status = Literal["done", "pending", "not_done", "uncertain", "no_action"]


class Meaning(NamedTuple):
    status: Status
    explanation: str


# Where several hold, the first wins. A failure ranks below an open turn, which may yet retry it.
REASONS = {
    "events_lost": Meaning("uncertain", "Events were lost, and they could change the answer."),
    "not_judged": Meaning("pending", "The latest events have not been judged yet."),
    "never_started": Meaning("not_done", "A call was requested and never ran."),
    "hung": Meaning("uncertain", "A call began, and no end came before its deadline."),
    "turn_open": Meaning("pending", "The agent's turn has not ended."),
    "failed": Meaning("not_done", "A call failed, or its read-back disagreed."),
    "called_off": Meaning("not_done", "A call was denied, skipped or cancelled."),
    "call_missing": Meaning("not_done", "The agent's text has an action that no call made."),
    "outcome_unknown": Meaning("uncertain", "A call may or may not have taken effect."),
    "retried_differently": Meaning(
        "uncertain", "A call came to nothing, and its tool then worked with other arguments."
    ),
    "may_have_written": Meaning(
        "uncertain", "A call came to nothing, and its tool's name does not say that it only reads."
    ),
    "verification_missing": Meaning("uncertain", "A required read-back never came."),
    "anomaly": Meaning("uncertain", "An open anomaly casts doubt on the result."),
    "stopped": Meaning("uncertain", "The turn was stopped, or broke off."),
    "waiting_for_approval": Meaning("pending", "A person must decide on a call."),
    "in_progress": Meaning("pending", "A call has not ended."),
    "accepted": Meaning("pending", "A tool took the job, and the work goes on."),
    "awaiting_verification": Meaning("pending", "A required read-back has not come yet."),
    "succeeded": Meaning("done", "The executor reported success."),
    "verified": Meaning("done", "A read-back confirmed it."),
    "no_action": Meaning("no_action", "Nothing was asked of a tool that changes things."),
}

WAITING = frozenset({"waiting_for_approval", "in_progress", "accepted"})
"""A turn with such a call may be silent for long, and still be alive."""

# Unlike `load`, `verify`, `check` or `fetch`, which writes are named with too.
_PLAINLY_READS = re.compile(
    r"(?i:(?<![a-z])(?:get|list|search|find|read|lookup|show|view|describe|grep|glob))(?![a-z])"
)
_UNSTARTED = frozenset({"streaming", "requested", "waiting_for_approval"})
_NEVER_STARTS = frozenset({"orphaned_call", "stuck_stream", "approval_abandoned"})
_CAME_TO_NOTHING = frozenset({"never_started", "failed", "called_off", "outcome_unknown"})
_REASON_OF_STATE = {
    "streaming": "in_progress",
    "requested": "in_progress",
    "waiting_for_approval": "waiting_for_approval",
    "running": "in_progress",
    "accepted": "accepted",
    "succeeded": "succeeded",
    "verified": "verified",
    "failed": "failed",
    "denied": "called_off",
    "skipped": "called_off",
    "cancelled": "called_off",
}
# The claim was early. Whether it has come true since is for its call to say.
_EARLY_CLAIMS = frozenset({"not_finished", "outcome_unknown", "unverified"})


def first_of(reasons: Iterable[str | None]) -> str:
    found = set(reasons)
    return next((reason for reason in REASONS if reason in found), "no_action")


def reason_of_call(call: dict[str, Any]) -> str:
    state, kinds = call["state"], set(call["anomalies"])
    if call["unjudged"]:
        return "not_judged"
    if state in _UNSTARTED and kinds & _NEVER_STARTS:
        return "never_started"
    if "hung_execution" in kinds:
        return "hung"
    if "verification_missing" in kinds:
        return "verification_missing"
    if state == "succeeded" and call["needs_verification"]:
        return "awaiting_verification"
    if state in ("succeeded", "verified") and call["has_critical_anomaly"]:
        return "anomaly"
    return _REASON_OF_STATE.get(state, "outcome_unknown")


def reason_among_calls(call: dict[str, Any], policy: Policy) -> str | None:
    """What the call means for its request. None for a read, and for one that a retry made good."""
    reason = reason_of_call(call)
    if call["effect"] == "read":
        is_sure = policy.rule(call["tool"]).effect or _PLAINLY_READS.search(call["tool"])
        is_lost = reason in _CAME_TO_NOTHING and not call["tool_worked_later"]
        return "may_have_written" if is_lost and not is_sure else None
    if reason not in _CAME_TO_NOTHING or not call["tool_worked_later"]:
        return reason
    # A call that broke off in its stream has no arguments to compare.
    is_retried = call["same_worked_later"] or call["state"] == "streaming"
    return None if is_retried else "retried_differently"


def reason_of_claim(claim: dict[str, Any]) -> str | None:
    if claim["reason"] in ("gap", "history_expired"):
        return "events_lost"
    if claim["verdict"] != "unsupported" or claim["reason"] in _EARLY_CLAIMS:
        return None
    return "call_missing" if claim["reason"] == "no_call" else "anomaly"
