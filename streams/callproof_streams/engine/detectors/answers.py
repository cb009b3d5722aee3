"""What the model said: claims against their evidence, promises, and calls written as text."""

from collections.abc import Iterator

from callproof_schemas import topics
from callproof_schemas.records import AnomalyRecord, ClaimRecord, Result, Severity
from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.calls.index import index_at
from callproof_streams.engine.claims.concepts import action_of
from callproof_streams.engine.claims.decide import judge
from callproof_streams.engine.claims.model import Judgement, Scene, Statement
from callproof_streams.engine.claims.promises import is_unkept
from callproof_streams.engine.detectors.evidence import WIDEST_CALLS, scene_of
from callproof_streams.engine.detectors.finding import Finding
from callproof_streams.engine.detectors.records import anomaly_record
from callproof_streams.engine.facts import Fact, Output, position_of
from callproof_streams.engine.ids import record_id
from callproof_streams.engine.kinds import CLAIM_REASONS
from callproof_streams.engine.questions import Questions
from callproof_streams.engine.reduce import NOTE_CHARS

# In these the claim may well be true.
_UNPROVEN = frozenset({"outcome_unknown", "unverified", "stale_evidence"})
# These rest on something not being there.
_BY_ABSENCE = frozenset(
    {"no_call", "wrong_target", "incomplete", "no_lookup", "wrong_value", "stale_evidence"}
)


def judge_output(ask: Questions, said: Output) -> Iterator[tuple[int, Result]]:
    """Yields each record with the time from which it may be published."""
    due_ms = ask.after_grace(said)
    if due_ms > ask.moment.now_ms:
        ask.recheck_at(due_ms)
        return
    yield from judge_claims(ask, said)
    if said.written_calls and (anomaly := call_as_text(ask, said)):
        yield due_ms, anomaly
    if (
        said.promise
        and (end := _ends_the_turn(ask, said))
        and (anomaly := unkept_promise(ask, said))
    ):
        yield max(due_ms, ask.after_grace(end)), anomaly


def review_draft(ask: Questions, said: Output) -> list[Result]:
    claims = [record for _, record in judge_claims(ask, said) if record["type"] == topics.CLAIMS]
    return [*claims, *filter(None, (call_as_text(ask, said), unkept_promise(ask, said)))]


def retracted_claim(ask: Questions, said: Output, id_: str) -> ClaimRecord:
    return _claim_record(ask, said, "", Statement(0, 0, ""), "") | {"id": id_, "retracted": True}


def judge_claims(ask: Questions, said: Output) -> Iterator[tuple[int, Result]]:
    if said.unreadable:
        record = _claim_record(ask, said, "unreadable", Statement(0, 0, ""), "")
        yield 0, record | {"reason": said.unreadable}
    if not said.claims:
        return
    scene, calls = scene_of(ask, said)
    # Even a supported claim is judged again once a late event fills a hole before it.
    ask.gap_before(said)
    widened = scene.complete
    for number, (statement, text) in enumerate(said.claims):
        judgement = judge(statement, scene)
        if not widened and _needs_older_calls(statement, judgement):
            (scene, calls), widened = scene_of(ask, said, WIDEST_CALLS), True
            judgement = judge(statement, scene)
        if judgement.verdict == "no_claim":
            continue
        record = _claim_record(ask, said, f"claim:{number}", statement, text) | {
            "verdict": judgement.verdict,
            "reason": judgement.reason,
            "calls": [call.id for call in judgement.calls],
            "rule": judgement.rule,
            "expected": judgement.expected,
            "observed": judgement.observed and judgement.observed[:NOTE_CHARS],
        }
        if judgement.verdict != "unsupported":
            yield 0, record
            continue
        gap = ask.hidden_before(said)
        if doubt := "gap" if gap else _missing_past(ask, said, statement, judgement, scene):
            yield ask.doubt_ms, record | {"verdict": "not_checkable", "reason": doubt}
            continue
        bearing = [calls[call.id] for call in judgement.calls]
        finding = _unsupported(ask, said, record, bearing)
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


def _needs_older_calls(statement: Statement, judgement: Judgement) -> bool:
    if judgement.verdict in ("unsupported", "not_checkable"):
        return True
    return judgement.verdict != "no_claim" and (statement.every or statement.count is not None)


def _missing_past(
    ask: Questions, said: Output, statement: Statement, judgement: Judgement, scene: Scene
) -> str | None:
    """Why the evidence for a claim might lie in a part of the conversation that is not here."""
    spot = ask.blind_spot(said)
    of_this_turn = bool(judgement.calls) and all(call.same_turn for call in judgement.calls)
    # A call that was not recorded may have been the retry.
    if spot and (spot not in ("earlier_turns", "compacted") or not of_this_turn):
        return "not_observed"
    if judgement.reason not in _BY_ABSENCE or judgement.rule == "value":
        return None
    if spot:
        return "not_observed"
    if ask.lost_ms:
        return "gap"
    if ask.resumed and not _answers_a_new_request(statement, scene):
        return "history_expired"
    if not of_this_turn and _may_recall_unseen_turns(ask, said, statement, scene):
        return "not_observed"
    if not scene.complete and (statement.count or statement.identifiers):
        return "history_expired"
    if any(not said.precedes(shown) for shown in ask.known.unmatched_deliveries.values()):
        return "not_observed"
    return None


def _may_recall_unseen_turns(
    ask: Questions, said: Output, statement: Statement, scene: Scene
) -> bool:
    # An id that is digested under one host's key names another conversation on the next host.
    is_split = ask.known.conversation_id.startswith("[id:") and (said.key_id or "")[:5] == "local"
    if is_split:
        return not _answers_a_new_request(statement, scene)
    if not ask.may_lack_turns or statement.kind == "lookup":
        return False
    asked = scene.intents[-1] if scene.intents else None
    is_aside = asked and not any(each.mentioned for each in scene.intents[-2:])
    return statement.recap or bool(
        asked and (asked.enquiry or asked.thanks or (is_aside and asked.consent))
    )


def _answers_a_new_request(statement: Statement, scene: Scene) -> bool:
    asked = scene.intents[-1] if scene.intents else None
    if asked is None or asked.thanks or statement.recap:
        return False
    return not action_of(statement.action).same.isdisjoint(asked.mentioned)


def comparison(claim: ClaimRecord) -> str:
    expected, observed = claim["expected"], claim["observed"]
    return f" (expected {expected}, observed {observed})" if expected and observed else ""


def _unsupported(
    ask: Questions, said: Output, claim: ClaimRecord, calls: list[JoinedCall]
) -> Finding:
    reason = claim["reason"] or "no_call"
    evidence: list[Fact] = [said]
    for call in calls:
        evidence.append(call.verification or call.end or call.phase or call.first)
    # Work in another process may have ended before the claim, with its end still on the way.
    confirmed = reason != "not_finished" or not any(_elsewhere(call, said) for call in calls)
    severity: Severity = "critical" if confirmed and reason not in _UNPROVEN else "warning"
    opening = "The guard stopped a draft that said" if said.stopped else "The agent said"
    return Finding(
        "unsupported_claim",
        reason,
        "info" if said.stopped else severity,
        f'{opening} "{claim["text"]}", but {CLAIM_REASONS[reason].because}{comparison(claim)}.',
        evidence,
        ask.after_grace(said),
        confirmed,
        claim["expected"],
        claim["observed"],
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
        "kind": statement.kind,
        "rule": None,
        "expected": None,
        "observed": None,
        "stopped": said.stopped,
        "retracted": False,
        "revision": 0,
    }


def call_as_text(ask: Questions, said: Output) -> AnomalyRecord | None:
    offer = ask.offer(said)
    for name in said.written_calls:
        ask.wait(("tool", name))
        is_known = name in ask.known.calls.by_tool or (offer and name in (offer.offered or ()))
        if not is_known:
            continue
        if ask.called_in_turn(said.request_id, name) or ask.hidden_before(said):
            continue
        finding = Finding(
            "call_as_text",
            "written_in_text",
            "info" if said.stopped else "warning",
            f"A call to {name} was written into the text, and none was requested.",
            [said],
            ask.after_grace(said),
        )
        conversation_id = ask.known.conversation_id
        return anomaly_record(conversation_id, finding, said, model=said.model, tool=name)
    return None


def _ends_the_turn(ask: Questions, said: Output) -> Output | None:
    """The turn's end, if this message was the last thing that the agent said or did in it."""
    if said.finish not in (None, "completed") or said.stopped:
        return None
    end = said if said.turn_ended else ask.turn_end(said)
    if end is None or end.finish not in (None, "completed") or ask.gap_elsewhere(said):
        return None
    if end is not said and ask.next_output(said, lambda output: output.spoke, "output"):
        return None
    ask.wait(("called", said.request_id))
    calls = ask.known.calls.calls
    index = index_at(calls, position_of(said))
    following = calls[index : index + 1]
    return None if any(call.first.request_id == said.request_id for call in following) else end


def unkept_promise(ask: Questions, said: Output) -> AnomalyRecord | None:
    if said.promise is None or not is_unkept(said.promise[0], scene_of(ask, said)[0]):
        return None
    if ask.hidden_before(said) or ask.blind_spot(said) not in (None, "earlier_turns"):
        return None
    summary = f'The agent said "{said.promise[1]}", and the turn ended with no call.'
    finding = Finding(
        "unkept_promise", "no_call", "warning", summary, [said], ask.after_grace(said)
    )
    return anomaly_record(ask.known.conversation_id, finding, said, model=said.model)
