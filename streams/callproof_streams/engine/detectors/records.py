"""Lays verdicts out as the output schemas want them. The engine adds the revision."""

from callproof_schemas import topics
from callproof_schemas.records import AnomalyRecord, CallRecord, CallState, ErrorCategory
from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.claims.model import ToolProfile
from callproof_streams.engine.detectors.finding import Finding
from callproof_streams.engine.facts import End, Fact, Request
from callproof_streams.engine.ids import record_id
from callproof_streams.engine.kinds import KINDS

MAX_EVENT_IDS = 32


def call_record(
    conversation_id: str,
    call: JoinedCall,
    state: CallState,
    tool: ToolProfile,
    model: str | None,
    *,
    in_doubt: bool = False,
) -> CallRecord:
    end = call.end
    start = call.executions[0].start if call.executions else None
    decision = next((r for r in reversed(call.requests) if r.phase in ("approved", "denied")), None)
    ids = [f.event_id for f in call.facts if not (isinstance(f, Request) and f.phase == "progress")]
    return {
        "type": topics.CALLS,
        "id": call.id,
        "conversation_id": conversation_id,
        "request_id": call.first.request_id,
        "agent": call.first.agent,
        "model": model,
        "occurred_at": call.first.occurred_at,
        "received_at": call.first.at_ms * 1000,
        "labels": call.first.labels,
        "call_id": call.call_id,
        "tool": tool.name,
        "executor": "provider" if call.run_by_provider else "client",
        "effect": tool.effect,
        "state": state,
        "attempts": len(call.executions),
        "requested_at": call.done.occurred_at if call.done else None,
        "decided_at": decision.occurred_at if decision else None,
        "started_at": start.occurred_at if start else None,
        "ended_at": end.occurred_at if end and state != "accepted" else None,
        "verified_at": call.verification.occurred_at if call.verification else None,
        "error_category": _error_category(end) if end else None,
        "error_code": end.error_code if end else None,
        "operation_id": end.operation_id if end else None,
        "event_ids": ids[:MAX_EVENT_IDS],
        "retracted": False,
        "in_doubt": in_doubt,
        "revision": 0,
    }


def _error_category(end: End) -> ErrorCategory | None:
    return end.category or ("other" if end.outcome == "failed" else None)


def anomaly_record(
    conversation_id: str,
    finding: Finding,
    anchor: Fact,
    *,
    model: str | None = None,
    call: JoinedCall | None = None,
    tool: str | None = None,
    claim_id: str | None = None,
    role: str = "",
) -> AnomalyRecord:
    """`role` tells apart several anomalies of one kind on one anchor."""
    diagnosis = KINDS[finding.kind][finding.reason]
    id_ = record_id(conversation_id, anchor.event_id, finding.kind + role)
    evidence = dict.fromkeys(fact.event_id for fact in finding.evidence)
    return {
        "type": topics.ANOMALIES,
        "id": id_,
        "conversation_id": conversation_id,
        "request_id": anchor.request_id,
        "agent": anchor.agent,
        "model": model,
        "occurred_at": anchor.occurred_at,
        "received_at": anchor.at_ms * 1000,
        "labels": anchor.labels,
        "kind": finding.kind,
        "reason": finding.reason,
        "severity": finding.severity,
        "status": "open",
        "confirmed": finding.confirmed,
        "layer": diagnosis.layer,
        "owner": diagnosis.owner,
        "call_id": call.call_id if call else None,
        "tool": call.tool if call else tool,
        "call": call.id if call and (call.requests or call.executions) else None,
        "claim": claim_id,
        "evidence": list(evidence)[:MAX_EVENT_IDS],
        "summary": finding.summary,
        "expected": finding.expected,
        "observed": finding.observed,
        "advice": diagnosis.advice,
        "due_at": finding.due_ms * 1000,
        "resolved_at": None,
        "revision": 0,
    }


def erasure_notice(conversation_id: str, order: Fact) -> AnomalyRecord:
    """Resolved from the start, so that it is a fault to nobody."""
    summary = "The conversation was erased."
    finding = Finding("telemetry_gap", "erased", "info", summary, [], order.at_ms)
    record = anomaly_record(conversation_id, finding, order)
    return record | {"status": "resolved", "resolved_at": order.at_ms * 1000}
