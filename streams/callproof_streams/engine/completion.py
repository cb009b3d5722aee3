"""What "done" means: for a call, for a turn, and for a conversation."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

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

NEVER_ENDS = frozenset({"never_started", "hung"})
CAME_TO_NOTHING = frozenset({"never_started", "failed", "called_off", "outcome_unknown"})

_RANK = {reason: rank for rank, reason in enumerate(REASONS)}
_UNSTARTED = frozenset({"streaming", "requested", "waiting_for_approval"})
_NEVER_STARTS = frozenset({"orphaned_call", "stuck_stream", "approval_abandoned"})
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


def ranked(reasons: Iterable[str]) -> list[str]:
    """A reason of a later release counts as doubt."""
    return sorted(
        {each if each in REASONS else "anomaly" for each in reasons}, key=_RANK.__getitem__
    )


def first_of(reasons: Iterable[str]) -> str:
    return next(iter(ranked(reasons)), "no_action")


def reason_of_call(
    state: str,
    kinds: Collection[str],
    *,
    has_critical: bool,
    is_in_doubt: bool,
    needs_verification: bool,
) -> str:
    """By its own evidence. `kinds` are those of its open anomalies."""
    if state in _UNSTARTED and not _NEVER_STARTS.isdisjoint(kinds):
        return "never_started"
    if "hung_execution" in kinds:
        return "hung"
    if "verification_missing" in kinds:
        return "verification_missing"
    if state == "succeeded" and needs_verification:
        return "awaiting_verification"
    if state in ("succeeded", "verified") and has_critical:
        return "anomaly"
    if is_in_doubt:
        return "outcome_unknown"
    return _REASON_OF_STATE.get(state, "outcome_unknown")


def reason_of_claim(verdict: str, reason: str | None) -> str | None:
    if reason in ("gap", "history_expired"):
        return "events_lost"
    if verdict != "unsupported" or reason in _EARLY_CLAIMS:
        return None
    return "call_missing" if reason == "no_call" else "anomaly"


def reason_of_conversation(turns: Iterable[tuple[str, Sequence[str]]]) -> str:
    """From each turn's reason and lasting reasons, oldest first."""
    reasons: set[str] = set()
    for reason, lasting in turns:
        # Only work that was done can have made good a turn that broke off.
        if reason in ("succeeded", "verified"):
            reasons.discard("stopped")
        reasons.update(lasting)
    return first_of(reasons)
