"""Whether a turn is done, and the warning for one that fell silent."""

from collections.abc import Iterator

from msgspec.structs import replace

from callproof_schemas import topics
from callproof_schemas.records import AnomalyRecord, Result
from callproof_streams.engine.completion import REASONS, first_of, ranked
from callproof_streams.engine.detectors.bearings import BUSY, EXPLAINED, PAUSED
from callproof_streams.engine.detectors.finding import Finding, duration
from callproof_streams.engine.detectors.records import anomaly_record
from callproof_streams.engine.facts import Output
from callproof_streams.engine.ids import record_id
from callproof_streams.engine.questions import Questions
from callproof_streams.engine.turns import Turn

MAX_PRODUCERS = 1000


def judge_turn(ask: Questions, turn: Turn) -> Iterator[tuple[int, Result]]:
    """Yields each record with the time from which it may be published."""
    first, conversation_id = turn.first, ask.known.conversation_id
    shared = ["stopped"] if turn.has_broken_off else []
    if turn.is_blind or first.at_ms <= ask.known.redacted_ms:
        shared.append("events_lost")
    if not turn.has_ended and PAUSED not in turn.own:
        due_ms = turn.last_ms + ask.known.policy.timing.turn
        if BUSY in turn.own or not ask.has_passed(due_ms):
            shared.append("turn_open")
        else:
            shared.append("stopped")
            if anomaly := _abandoned(ask, turn, due_ms):
                yield due_ms, anomaly
    reason = first_of([*shared, *(turn.own.keys() & REASONS.keys())])
    yield (
        0,
        {
            "type": topics.TURNS,
            "id": record_id(conversation_id, first.request_id, "turn"),
            "conversation_id": conversation_id,
            "request_id": first.request_id,
            "agent": first.agent,
            "occurred_at": first.occurred_at,
            "received_at": turn.last_ms * 1000,
            "labels": first.labels,
            "status": REASONS[reason].status,
            "reason": reason,
            "lasting": ranked([*shared, *turn.lasting]),
            "judged": dict(sorted(turn.seqs.items())[:MAX_PRODUCERS]),
            "revision": 0,
        },
    )


def _abandoned(ask: Questions, turn: Turn, due_ms: int) -> AnomalyRecord | None:
    first, last = turn.first, turn.last
    # One fault gives one anomaly, and a lost event may have been the end.
    if turn.last_ms <= ask.lost_ms or EXPLAINED in turn.own or "events_lost" in turn.own:
        return None
    # Where the model has had its last word, only the record of the end is missing.
    has_answered = isinstance(last, Output) and last.finish not in (None, "tool_calls")
    if has_answered or turn.may_not_end or not turn.has_request:
        return None
    summary = f"The turn never ended, and has been silent for {duration(due_ms - turn.last_ms)}."
    finding = Finding("abandoned_turn", "silent", "warning", summary, [first, last], due_ms, False)
    anchor = replace(first, event_id=first.request_id)
    return anomaly_record(ask.known.conversation_id, finding, anchor)
