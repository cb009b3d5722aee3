"""What the model said: claims against their evidence, and calls written as text."""

from collections.abc import Iterator

from callproof_schemas import topics
from callproof_schemas.records import AnomalyRecord, ClaimRecord, Result
from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.claims import Judgement, Scene, Statement, judge
from callproof_streams.engine.detectors.evidence import scene_of
from callproof_streams.engine.detectors.finding import Finding
from callproof_streams.engine.detectors.records import anomaly_record
from callproof_streams.engine.facts import Fact, Output
from callproof_streams.engine.ids import record_id
from callproof_streams.engine.kinds import CLAIM_REASONS
from callproof_streams.engine.questions import Questions

# In these the claim may well be true.
_UNPROVEN = frozenset({"outcome_unknown", "unverified"})


def judge_output(ask: Questions, said: Output) -> Iterator[tuple[int, Result]]:
    """Yields each record with the time from which it may be published."""
    due_ms = ask.after_grace(said)
    if due_ms > ask.moment.now_ms:
        ask.recheck_at(due_ms)
        return
    yield from judge_claims(ask, said)
    if said.written_calls and (anomaly := _call_as_text(ask, said)):
        yield due_ms, anomaly


def judge_claims(ask: Questions, said: Output) -> Iterator[tuple[int, Result]]:
    if said.unreadable:
        record = _claim_record(ask, said, "unreadable", Statement(0, 0, ""), "")
        yield 0, record | {"reason": said.unreadable}
    if not said.claims:
        return
    scene, calls = scene_of(ask, said)
    # Even a supported claim is judged again once a late event fills a hole before it.
    ask.gap_before(said)
    for number, (statement, text) in enumerate(said.claims):
        judgement = judge(statement, text, scene)
        record = _claim_record(ask, said, f"claim:{number}", statement, text) | {
            "verdict": judgement.verdict,
            "reason": judgement.reason,
            "calls": [call.id for call in judgement.calls],
        }
        if judgement.verdict != "unsupported":
            yield 0, record
            continue
        gap = ask.hidden_before(said)
        if doubt := "gap" if gap else _missing_past(ask, said, statement, judgement, scene):
            yield ask.doubt_ms, record | {"verdict": "not_checkable", "reason": doubt}
            continue
        bearing = [calls[call.id] for call in judgement.calls]
        finding = _unsupported(ask, said, text, judgement.reason or "no_call", bearing)
        yield max(finding.due_ms, ask.moment.hold_ms), record
        anomaly = anomaly_record(
            ask.known.conversation_id,
            finding,
            said,
            model=said.model,
            call=bearing[-1] if bearing else None,
            claim_id=record["id"],
            role=f":{number}",
        )
        yield finding.due_ms, anomaly


def _missing_past(
    ask: Questions, said: Output, statement: Statement, judgement: Judgement, scene: Scene
) -> str | None:
    """Why the evidence for a claim might lie in a part of the conversation that is not here."""
    if judgement.reason not in ("no_call", "wrong_target"):
        return None
    if ask.lost_ms:
        return "gap"
    if ask.resumed or (not scene.complete and (statement.count or statement.identifiers)):
        return "history_expired"
    if any(not said.precedes(shown) for shown in ask.known.unmatched_deliveries.values()):
        return "not_observed"
    return None


def _unsupported(
    ask: Questions, said: Output, text: str, reason: str, calls: list[JoinedCall]
) -> Finding:
    evidence: list[Fact] = [said]
    for call in calls:
        evidence.append(call.verification or call.end or call.phase or call.first)
    # Work in another process may have ended before the claim, with its end still on the way.
    confirmed = reason != "not_finished" or not any(_elsewhere(call, said) for call in calls)
    return Finding(
        "unsupported_claim",
        reason,
        "critical" if confirmed and reason not in _UNPROVEN else "warning",
        f'The agent said "{text}", but {CLAIM_REASONS[reason].because}.',
        evidence,
        ask.after_grace(said),
        confirmed,
    )


def _elsewhere(call: JoinedCall, said: Output) -> bool:
    if call.state == "accepted":
        return False
    dispatched = call.phase is not None and call.phase.phase == "dispatched"
    return dispatched or any(fact.producer_id != said.producer_id for fact in call.facts)


def _claim_record(
    ask: Questions, said: Output, role: str, statement: Statement, text: str
) -> ClaimRecord:
    conversation_id = ask.known.conversation_id
    id_ = record_id(conversation_id, said.event_id, role)
    return {
        "type": topics.CLAIMS,
        "id": id_,
        "conversation_id": conversation_id,
        "request_id": said.request_id,
        "agent": said.agent,
        "model": said.model,
        "occurred_at": said.occurred_at,
        "received_at": said.at_ms * 1000,
        "labels": said.labels,
        "event_id": said.event_id,
        "span_start": statement.start,
        "span_end": statement.end,
        "text": text,
        "action": statement.action,
        "calls": [],
        "verdict": "not_checkable",
        "reason": None,
        "kind": "action",
        "rule": None,
        "expected": None,
        "observed": None,
        "stopped": False,
        "retracted": False,
        "revision": 0,
    }


def _call_as_text(ask: Questions, said: Output) -> AnomalyRecord | None:
    offer = ask.offer(said)
    for name in said.written_calls:
        if not offer or name not in (offer.offered or ()):
            continue
        if ask.called_in_turn(said.request_id, name) or ask.hidden_before(said):
            continue
        finding = Finding(
            "call_as_text",
            "written_in_text",
            "warning",
            f"A call to {name} was written into the text, and none was requested.",
            [said],
            ask.after_grace(said),
        )
        conversation_id = ask.known.conversation_id
        return anomaly_record(conversation_id, finding, said, model=said.model, tool=name)
    return None
