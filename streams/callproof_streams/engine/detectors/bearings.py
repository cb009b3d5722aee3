"""What the verdicts on a call, a message or a sequence mean for the turns that they touch."""

from collections.abc import Sequence

from callproof_schemas import topics
from callproof_schemas.records import Result
from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.claims.model import ToolProfile
from callproof_streams.engine.completion import (
    CAME_TO_NOTHING,
    NEVER_ENDS,
    reason_of_call,
    reason_of_claim,
)
from callproof_streams.engine.detectors.effects import surely_reads
from callproof_streams.engine.facts import Delivery, Output
from callproof_streams.engine.questions import Questions
from callproof_streams.engine.sequence import Producer
from callproof_streams.engine.turns import Bearing

# Signs, which are no reasons. They say what a turn's silence means.
BUSY, EXPLAINED, PAUSED = "busy", "explained", "paused"

_OPEN = frozenset({"waiting_for_approval", "in_progress", "accepted"})


def bearings_of_call(
    ask: Questions, call: JoinedCall, due: Sequence[Result], is_final: bool
) -> list[Bearing]:
    """It belongs to each turn in which it has an event."""
    turns = [*{fact.request_id: None for fact in call.facts if type(fact) is not Delivery}]
    call.is_unmet = False
    if not is_final:
        return [Bearing(each, "not_judged", "not_judged") for each in turns]
    if not due or (record := due[0])["type"] != topics.CALLS:
        return []
    tool = ask.known.toolbox.profile(call.tool)
    anomalies = [each for each in due if each["type"] == topics.ANOMALIES]
    reason = reason_of_call(
        record["state"],
        [each["kind"] for each in anomalies],
        has_critical=any(each["severity"] == "critical" for each in anomalies),
        is_in_doubt=record["in_doubt"],
        needs_verification=tool.rule.complete_on == "verification",
    )
    is_lost = reason in CAME_TO_NOTHING or (reason == "hung" and tool.effect == "read")
    if (tool.effect == "read" and not is_lost) or surely_reads(ask, call, tool):
        bearings = []
    elif is_lost:
        bearings = _unless_made_good(ask, call, tool, reason, turns)
    else:
        bearings = [Bearing(each, reason, reason) for each in turns]
    if reason in NEVER_ENDS:
        bearings += [Bearing(each, EXPLAINED) for each in turns]
    elif reason in _OPEN and ask.recheck_ms is not None:
        bearings += [Bearing(each, BUSY) for each in turns]
    if len(turns) > 1 and call.attempt:
        asked_in = {each.request_id for each in call.requests if each.phase == "approval_required"}
        bearings += [Bearing(each, PAUSED) for each in asked_in - {call.attempt.first.request_id}]
    return bearings


def _unless_made_good(
    ask: Questions, call: JoinedCall, tool: ToolProfile, reason: str, turns: list[str]
) -> list[Bearing]:
    again, of_tool = ask.known.calls.watch_following(call)
    worked = [each for each in of_tool if each.has_worked]
    # A later try speaks for this one, unless this one may have taken effect and that one did not.
    again = [each for each in again if reason != "outcome_unknown" or each.has_worked]

    def left(request_id: str | None) -> str | None:
        if any(request_id in (None, each.first.request_id) for each in again):
            return None
        if tool.effect == "read":
            return "may_have_written"
        if not any(request_id in (None, each.first.request_id) for each in worked):
            return reason
        # A call that broke off in its stream has no arguments to compare.
        return None if call.state == "streaming" else "retried_differently"

    lasting = left(None)
    return [Bearing(each, left(each), lasting) for each in turns]


def bearings_of_output(
    ask: Questions, said: Output, due: Sequence[Result], is_final: bool
) -> list[Bearing]:
    if said.stopped:
        return []
    reasons: set[str | None] = set()
    if not is_final or ask.after_grace(said) > ask.moment.now_ms:
        reasons.add("not_judged")
    for record in due:
        if record["type"] == topics.CLAIMS:
            reasons.add(reason_of_claim(record["verdict"], record["reason"]))
        elif record["type"] == topics.ANOMALIES and record["kind"] == "call_as_text":
            reasons.add("call_missing")
        elif record["type"] == topics.ANOMALIES and record["kind"] == "unkept_promise":
            reasons.add("stopped")
    return [Bearing(said.request_id, each, each) for each in reasons if each]


def bearings_of_sequence(ask: Questions, producer: Producer) -> list[Bearing]:
    """A hole may hide events of the turns on either side, unless the earlier had ended."""
    bearings = []
    for hole in producer.holes:
        reason = "events_lost" if hole.announced else "not_judged"
        bearings.append(Bearing(hole.after.request_id, reason, reason))
        if (before := hole.before) and not (type(before) is Output and before.turn_ended):
            bearings.append(Bearing(before.request_id, reason, reason))
    return bearings
