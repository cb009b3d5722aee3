"""What can go wrong once a call has started: no end, a bad result, a failed read-back."""

from callproof_schemas.records import Severity
from callproof_streams.engine.calls.call import FINAL_OUTCOMES, JoinedCall
from callproof_streams.engine.claims.model import ToolProfile
from callproof_streams.engine.detectors.finding import Finding, duration
from callproof_streams.engine.facts import End, Output
from callproof_streams.engine.questions import Questions

_WENT_ON = frozenset({"completed", "tool_calls"})


def hung(ask: Questions, call: JoinedCall) -> Finding | None:
    if call.attempt is None or call.state not in ("running", "accepted"):
        return None
    deadlines = ask.known.policy.deadlines_of(call.tool)
    end = call.end
    if end is None:
        last, reason, wait_ms = call.attempt.first, "never_ended", deadlines.execution
    elif end.reported == "accepted":
        last, reason, wait_ms = end, "never_completed", deadlines.operation
    else:
        # Only the result's wording says "accepted", so nobody has promised to report an end.
        return None
    overdue = ask.overdue(last, wait_ms, from_elsewhere=end is not None)
    if overdue is None:
        return None
    # A slow tool is normal, until the policy says how slow this one may be.
    own_deadline = "execution" in ask.known.policy.rule(call.tool).deadlines.model_fields_set
    return Finding(
        "hung_execution",
        reason,
        "critical" if overdue.confirmed and own_deadline else "warning",
        f"{call.tool} {'was accepted' if end else 'started'}, "
        f"and did not end within {duration(wait_ms)}.",
        [last],
        overdue.due_ms,
        overdue.confirmed,
    )


def bad_result(ask: Questions, call: JoinedCall, tool: ToolProfile) -> Finding | None:
    end = call.end
    if end is None:
        return None
    if end.output_check in ("schema_mismatch", "text_mismatch"):
        against = "its output schema" if end.output_check == "schema_mismatch" else "its own text"
        summary = f"The structured result of {tool.name} disagrees with {against}."
        due_ms = ask.after_grace(end)
        return Finding("invalid_result", end.output_check, "warning", summary, [end], due_ms)
    # Accepted work that fails later was rightly shown as accepted.
    if end.outcome == "failed" and call.attempt and len(call.attempt.ends) == 1:
        return _masked_error(ask, call, tool, end)
    return None


def _masked_error(ask: Questions, call: JoinedCall, tool: ToolProfile, end: End) -> Finding | None:
    shown = call.deliveries[-1] if call.deliveries else None
    flagged = end.reported == "failed" or end.tool_error
    reads_as = shown.reads_as if shown else None
    # The model read something other than the error, and that says it went well.
    replaced = shown and not shown.is_error and reads_as == "success"
    severity: Severity
    if shown and replaced and flagged and (shown.digest is None or shown.digest != end.digest):
        reason, severity = "shown_as_success", "critical"
        summary = f"{tool.name} failed, and the model was shown a success."
    elif end.inferred:
        return None
    elif end.tool_error and end.reported != "failed":
        reason, severity = "reported_success", "warning"
        summary = f"{tool.name} flagged an error, and its executor reported success."
    elif not flagged and tool.effect != "read":
        reason, severity = "error_in_result", "warning"
        summary = f"{tool.name} reported success, and its result is an error."
    elif flagged and shown and shown.is_error is False and reads_as != "error":
        reason, severity = "shown_as_success", "warning"
        summary = f"{tool.name} failed, and the model's copy was not marked as an error."
    else:
        return None
    evidence = [end, shown] if shown else [end]
    return Finding("masked_error", reason, severity, summary, evidence, ask.after_grace(*evidence))


def not_delivered(ask: Questions, call: JoinedCall, response: Output | None) -> Finding | None:
    end = call.end
    if end is None or end.inferred or call.run_by_provider:
        return None
    if call.deliveries:
        return _wrong_result(ask, call, end)
    if not response or not call.requests[0].response_id or end.outcome not in FINAL_OUTCOMES:
        return None
    went_on = ask.next_output(
        response,
        lambda output: (
            output.deliveries is not None and output.finish in _WENT_ON and end.precedes(output)
        ),
        "shown",
    )
    if went_on is None:
        return None
    return Finding(
        "result_not_delivered",
        "missing",
        "warning",
        f"The model went on without the result of {call.tool}.",
        [end, went_on],
        ask.after_grace(end, went_on),
    )


def _wrong_result(ask: Questions, call: JoinedCall, end: End) -> Finding | None:
    shown = call.deliveries[0]
    if shown.digest is None or end.digest in (None, shown.digest) or shown.key_id != end.key_id:
        return None
    if any(shown.digest == each.digest for run in call.executions for each in run.ends):
        return None
    # Runtimes reformat results, so only an exact match with another call's proves a mix-up.
    other = ask.result_in_turn(end.request_id, shown.digest)
    if other is None or other.inferred or not other.call_id or other.call_id == end.call_id:
        return None
    return Finding(
        "result_not_delivered",
        "wrong_result",
        "warning",
        f"For {call.tool}, the model was shown the result of call {other.call_id}.",
        [end, shown, other],
        ask.after_grace(end, shown, other),
    )


def unverified(ask: Questions, call: JoinedCall, tool: ToolProfile) -> Finding | None:
    read_back, attempt, end = call.verification, call.attempt, call.end
    if read_back and read_back.outcome == "failed":
        # After a failure or a timeout, finding nothing is the expected answer.
        if attempt and attempt.state != "succeeded":
            return None
        settle_ms = ask.known.policy.deadlines_of(tool.name).settle
        # A later read-back that passed may be among lost events.
        if ask.gap_after(read_back, settle_ms):
            return None
        summary = f"The read-back of {tool.name} disagreed"
        return Finding(
            "verification_failed",
            "mismatch",
            "critical",
            f"{summary}: {read_back.disagreement}" if read_back.disagreement else f"{summary}.",
            [end, read_back] if end else [read_back],
            max(read_back.at_ms + settle_ms, ask.after_grace(read_back)),
        )
    if end is None or call.state != "succeeded" or tool.rule.complete_on != "verification":
        return None
    wait_ms = ask.known.policy.deadlines_of(tool.name).verification
    overdue = ask.overdue(end, wait_ms, from_elsewhere=True)
    if overdue is None:
        return None
    return Finding(
        "verification_missing",
        "deadline",
        "warning",
        f"{tool.name} succeeded, and no read-back confirmed it within {duration(wait_ms)}.",
        [end],
        overdue.due_ms,
        overdue.confirmed,
    )
