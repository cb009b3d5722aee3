"""Calls that nothing has started: stuck in their stream, waiting for a person, or orphaned."""

from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.calls.index import index_at
from callproof_streams.engine.detectors.finding import Finding, duration
from callproof_streams.engine.detectors.requests import CUT_SHORT
from callproof_streams.engine.facts import Output, Request
from callproof_streams.engine.questions import Questions

_NEVER_ENDED = frozenset({"abandoned", "interrupted"})
_NEARBY_CALLS = 16


def stopped_by_user(ask: Questions, call: JoinedCall, response: Output | None) -> bool:
    if call.state not in ("streaming", "requested") or not call.phase:
        return False
    if call.phase.phase == "dispatched":
        return False
    if response and response.finish == "cancelled":
        return True
    turn_end = ask.turn_end(call.phase)
    return turn_end is not None and turn_end.finish == "cancelled"


def never_started(ask: Questions, call: JoinedCall, response: Output | None) -> Finding | None:
    last = call.phase
    if last is None:
        return None
    deadlines = ask.known.policy.deadlines_of(call.tool)
    if call.state == "waiting_for_approval":
        return _approval_abandoned(ask, last, deadlines.approval)
    if call.run_by_provider and call.done:
        return None
    if last.phase == "dispatched":
        return _orphaned_at_deadline(ask, last, "never_picked_up", deadlines.dispatch)
    if last.phase == "approved":
        # The approver's turn may end long before the agent's process resumes.
        return _orphaned_at_deadline(ask, last, "deadline", deadlines.dispatch)
    if reason := _stream_fault(call, response):
        return _stuck(ask, call, last, response, reason, deadlines.stream)
    if turn_end := ask.turn_end(last):
        return _orphaned_at_turn_end(ask, call, last, response, turn_end)
    return _orphaned_at_deadline(ask, last, "deadline", deadlines.start)


def _stream_fault(call: JoinedCall, response: Output | None) -> str | None:
    finish = response.finish if response else None
    if call.done is None or (call.done.syntax_valid is False and finish in CUT_SHORT):
        return "never_done"
    streamed = call.requests[0].phase == "opened"
    if finish in _NEVER_ENDED or (streamed and response is None):
        return "done_then_nothing"
    return None


def _stuck(
    ask: Questions,
    call: JoinedCall,
    last: Request,
    response: Output | None,
    reason: str,
    wait_ms: int,
) -> Finding | None:
    arguments = f"The arguments for {call.tool}"
    problem = "never finished" if reason == "never_done" else "finished, but nothing ran"
    turn_end = ask.turn_end(last)
    if ending := response or turn_end:
        if ask.gap_elsewhere(last):
            return None
        # A reader that walks away looks the same whether it is a bug or a Stop button.
        lost = turn_end and ending.finish != "abandoned" and not _tried_again(ask, call, turn_end)
        ended = f"the response ended ({ending.finish})" if response else "the turn ended"
        evidence = [call.first, last, ending, *filter(None, [turn_end])]
        return Finding(
            "stuck_stream",
            reason,
            "critical" if lost else "warning",
            f"{arguments} {problem}: {ended}.",
            evidence,
            ask.after_grace(*evidence),
        )
    if overdue := ask.overdue(last, wait_ms):
        summary = f"{arguments} {problem}: the stream has stalled for {duration(wait_ms)}."
        return Finding(
            "stuck_stream",
            reason,
            "warning",
            summary,
            [call.first, last],
            overdue.due_ms,
            overdue.confirmed,
        )
    return None


def _orphaned_at_turn_end(
    ask: Questions, call: JoinedCall, last: Request, response: Output | None, turn_end: Output
) -> Finding | None:
    if ask.gap_elsewhere(last):
        return None
    summary = f"{call.tool} was requested, and the turn ended without running it."
    finish = response.finish if response and last.response_id else None
    if finish == "completed":
        summary += " Its response reported a plain stop although it held calls."
    # A runtime is right to drop the calls of a response that broke off.
    excused = finish in CUT_SHORT or _tried_again(ask, call, turn_end)
    return Finding(
        "orphaned_call",
        "turn_ended",
        "warning" if excused else "critical",
        summary,
        [last, turn_end],
        ask.after_grace(last, turn_end),
    )


def _orphaned_at_deadline(
    ask: Questions, last: Request, reason: str, wait_ms: int
) -> Finding | None:
    overdue = ask.overdue(last, wait_ms, from_elsewhere=last.phase != "arguments_done")
    if overdue is None:
        return None
    return Finding(
        "orphaned_call",
        reason,
        "warning",
        f"{last.tool} was requested, and nothing started it within {duration(wait_ms)}.",
        [last],
        overdue.due_ms,
        overdue.confirmed,
    )


def _approval_abandoned(ask: Questions, asked: Request, wait_ms: int) -> Finding | None:
    overdue = ask.overdue(asked, wait_ms, from_elsewhere=True)
    if overdue is None:
        return None
    return Finding(
        "approval_abandoned",
        "deadline",
        "warning",
        f"Nobody approved or denied {asked.tool} within {duration(wait_ms)}.",
        [asked],
        overdue.due_ms,
        overdue.confirmed,
    )


def _tried_again(ask: Questions, call: JoinedCall, turn_end: Output) -> bool:
    """Whether a later response in the turn asked for the same tool."""
    calls = ask.known.calls.by_tool[call.tool]
    index = index_at(calls, call.position) + 1
    response_id = call.requests[0].response_id
    return any(
        later.done
        and later.done.response_id != response_id
        and later.done.producer_id == turn_end.producer_id
        and later.done.seq < turn_end.seq
        for later in calls[index : index + _NEARBY_CALLS]
    )
