"""The four output records as pydantic models. The `.avsc` files say what each field means."""

from typing import Literal

from callproof_schemas.events import ErrorCategory, Executor, Int, Labels, Long, Micros, Model

SEVERITIES = ("info", "warning", "critical")
"""Lowest first."""

CallState = Literal[
    "streaming",
    "requested",
    "waiting_for_approval",
    "running",
    "accepted",
    "succeeded",
    "verified",
    "failed",
    "unknown",
    "denied",
    "skipped",
    "cancelled",
    "unrecognized",
]
Layer = Literal[
    "syntax",
    "schema",
    "selection",
    "execution",
    "state",
    "result",
    "answer",
    "telemetry",
    "unrecognized",
]
Owner = Literal["model", "runtime", "tool", "pipeline", "unrecognized"]
Severity = Literal["info", "warning", "critical", "unrecognized"]


class Result(Model):
    id: str
    revision: Long
    conversation_id: str
    request_id: str
    agent: str
    model: str | None = None
    occurred_at: Micros
    received_at: Micros
    labels: Labels | None = None


class Call(Result):
    type: Literal["calls"] = "calls"
    call_id: str
    tool: str
    executor: Executor
    effect: Literal["read", "write", "destructive", "unrecognized"]
    state: CallState
    attempts: Int
    requested_at: Micros | None = None
    decided_at: Micros | None = None
    started_at: Micros | None = None
    ended_at: Micros | None = None
    verified_at: Micros | None = None
    error_category: ErrorCategory | None = None
    error_code: str | None = None
    operation_id: str | None = None
    event_ids: list[str]
    retracted: bool = False


class Claim(Result):
    type: Literal["claims"] = "claims"
    event_id: str
    span_start: Int
    span_end: Int
    text: str
    action: str
    verdict: Literal["verified", "supported", "unsupported", "not_checkable", "unrecognized"]
    reason: str | None = None
    calls: list[str]


class Anomaly(Result):
    type: Literal["anomalies"] = "anomalies"
    kind: str
    reason: str
    severity: Severity
    status: Literal["open", "resolved", "unrecognized"]
    confirmed: bool
    layer: Layer
    owner: Owner
    call_id: str | None = None
    tool: str | None = None
    call: str | None = None
    claim: str | None = None
    evidence: list[str]
    summary: str
    advice: str
    due_at: Micros
    resolved_at: Micros | None = None


class DeadLetter(Model):
    type: Literal["dead-letters"] = "dead-letters"
    topic: str
    partition: Int
    offset: Long
    received_at: Micros
    cause: str
    detail: str
    key: bytes | None = None
    payload: bytes
    size: Long
