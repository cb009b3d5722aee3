"""Lays verdicts out as the output schemas want them. The engine adds the revision."""

from callproof_schemas import Record, topics
from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.claims import ToolProfile
from callproof_streams.engine.detectors.finding import Finding
from callproof_streams.engine.facts import Fact, Request
from callproof_streams.engine.ids import record_id
from callproof_streams.engine.kinds import KINDS

_MAX_EVENT_IDS = 32


def base_record(
    topic: str, id_: str, conversation_id: str, anchor: Fact, model: str | None
) -> Record:
    return {
        "type": topic,
        "id": id_,
        "conversation_id": conversation_id,
        "request_id": anchor.request_id,
        "agent": anchor.agent,
        "model": model,
        "occurred_at": anchor.occurred_at,
        "received_at": anchor.at_ms * 1000,
        "labels": anchor.labels,
    }


def call_record(
    conversation_id: str, call: JoinedCall, state: str, tool: ToolProfile, model: str | None
) -> Record:
    end = call.end
    start = call.executions[0].start if call.executions else None
    decision = next((r for r in reversed(call.requests) if r.phase in ("approved", "denied")), None)
    ids = [f.event_id for f in call.facts if not (isinstance(f, Request) and f.phase == "progress")]
    return base_record(topics.CALLS, call.id, conversation_id, call.first, model) | {
        "call_id": (call.done or call.first).call_id,
        "tool": tool.name,
        "executor": "provider" if call.run_by_provider else "client",
        "effect": tool.effect,
        "state": state,
        "attempts": len(call.executions),
        "requested_at": call.done and call.done.occurred_at,
        "decided_at": decision and decision.occurred_at,
        "started_at": start and start.occurred_at,
        "ended_at": end.occurred_at if end and state != "accepted" else None,
        "verified_at": call.verification and call.verification.occurred_at,
        "error_category": end and (end.category or ("other" if end.outcome == "failed" else None)),
        "error_code": end and end.error_code,
        "operation_id": end and end.operation_id,
        "event_ids": ids[:_MAX_EVENT_IDS],
        "retracted": False,
    }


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
) -> Record:
    """`role` tells apart several anomalies of one kind on one anchor."""
    diagnosis = KINDS[finding.kind][finding.reason]
    id_ = record_id(conversation_id, anchor.event_id, finding.kind + role)
    evidence = dict.fromkeys(fact.event_id for fact in finding.evidence)
    return base_record(topics.ANOMALIES, id_, conversation_id, anchor, model) | {
        "kind": finding.kind,
        "reason": finding.reason,
        "severity": finding.severity,
        "status": "open",
        "confirmed": finding.confirmed,
        "layer": diagnosis.layer,
        "owner": diagnosis.owner,
        "call_id": call and (call.done or call.first).call_id,
        "tool": call.tool if call else tool,
        "call": call.id if call and (call.requests or call.executions) else None,
        "claim": claim_id,
        "evidence": list(evidence)[:_MAX_EVENT_IDS],
        "summary": finding.summary,
        "advice": diagnosis.advice,
        "due_at": finding.due_ms * 1000,
        "resolved_at": None,
    }
