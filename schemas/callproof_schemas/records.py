"""The topics' records as types. `make generate` writes this from the `.avsc` files.

An event may leave out a field that has a default, and a result never does. `type` is the
record's topic, and times are microseconds.
"""

from typing import Literal, NotRequired, TypedDict


class Labels(TypedDict):
    tenant: NotRequired[str | None]
    subject: NotRequired[str | None]
    release: NotRequired[str | None]
    prompt_version: NotRequired[str | None]
    trace_id: NotRequired[str | None]
    attributes: NotRequired[dict[str, str]]


Finish = Literal[
    "completed",
    "tool_calls",
    "paused",
    "length",
    "filtered",
    "error",
    "cancelled",
    "abandoned",
    "interrupted",
    "unrecognized",
]


class ToolDefinition(TypedDict):
    description: NotRequired[str | None]
    input_schema: NotRequired[str | None]
    read_only: NotRequired[bool | None]
    destructive: NotRequired[bool | None]
    idempotent: NotRequired[bool | None]


class OfferedTool(TypedDict):
    name: str
    schema_version: NotRequired[str | None]
    definition: NotRequired[ToolDefinition | None]


class Prompt(TypedDict):
    user_request: NotRequired[str | None]
    tool_choice: NotRequired[str | None]
    tools: NotRequired[list[OfferedTool] | None]
    given: NotRequired[list[str] | None]


class ShownResult(TypedDict):
    call_id: str
    tool: str
    is_error: NotRequired[bool | None]
    result_digest: NotRequired[str | None]
    excerpt: NotRequired[str | None]


BlindSpot = Literal["earlier_turns", "unplaced_call", "unread_record", "compacted", "unrecognized"]


class ModelOutput(TypedDict):
    type: Literal["model-output"]
    event_id: str
    conversation_id: str
    request_id: str
    agent: str
    occurred_at: int
    producer_id: str
    seq: int
    labels: NotRequired[Labels | None]
    text: NotRequired[str | None]
    text_withheld: NotRequired[bool]
    model: NotRequired[str | None]
    response_id: NotRequired[str | None]
    finish: NotRequired[Finish | None]
    turn_ended: NotRequired[bool]
    prompt: NotRequired[Prompt | None]
    shown: NotRequired[list[ShownResult] | None]
    key_id: NotRequired[str | None]
    blind_spot: NotRequired[BlindSpot | None]
    stopped: NotRequired[bool]


Phase = Literal[
    "opened",
    "progress",
    "arguments_done",
    "approval_required",
    "approved",
    "denied",
    "dispatched",
    "skipped",
    "cancelled",
    "unrecognized",
]

Executor = Literal["client", "provider", "unrecognized"]


class RequestDetail(TypedDict):
    former_call_id: NotRequired[str | None]
    parent_call_id: NotRequired[str | None]
    note: NotRequired[str | None]
    read_only_turn: NotRequired[bool]
    no_handler: NotRequired[bool]
    outside_turn: NotRequired[bool]


class ToolRequest(TypedDict):
    type: Literal["tool-request"]
    event_id: str
    conversation_id: str
    request_id: str
    agent: str
    occurred_at: int
    producer_id: str
    seq: int
    labels: NotRequired[Labels | None]
    call_id: str
    tool: str
    phase: Phase
    executor: NotRequired[Executor]
    response_id: NotRequired[str | None]
    item_id: NotRequired[str | None]
    model: NotRequired[str | None]
    arguments: NotRequired[str | None]
    arguments_digest: NotRequired[str | None]
    syntax_valid: NotRequired[bool | None]
    schema_valid: NotRequired[bool | None]
    detail: NotRequired[RequestDetail | None]
    key_id: NotRequired[str | None]


class Permission(TypedDict):
    granted: bool
    scope: NotRequired[str | None]
    decided_by: NotRequired[str | None]


class Environment(TypedDict):
    host: NotRequired[str | None]
    os: NotRequired[str | None]
    user: NotRequired[str | None]
    working_directory: NotRequired[str | None]
    session: NotRequired[str | None]
    versions: NotRequired[dict[str, str]]
    os_permissions: NotRequired[dict[str, str]]


class ExecutionStart(TypedDict):
    type: Literal["execution-start"]
    event_id: str
    conversation_id: str
    request_id: str
    agent: str
    occurred_at: int
    producer_id: str
    seq: int
    labels: NotRequired[Labels | None]
    call_id: str
    tool: str
    execution_id: str
    attempt: NotRequired[int]
    arguments_digest: NotRequired[str | None]
    arguments: NotRequired[str | None]
    idempotency_key: NotRequired[str | None]
    permission: NotRequired[Permission | None]
    environment: NotRequired[Environment | None]
    definition: NotRequired[ToolDefinition | None]
    key_id: NotRequired[str | None]


Outcome = Literal["succeeded", "accepted", "failed", "unknown", "unrecognized"]

ErrorCategory = Literal[
    "authentication",
    "permission",
    "resource_state",
    "network",
    "rate_limit",
    "business_rule",
    "protocol",
    "other",
    "unrecognized",
]


class ExecutionError(TypedDict):
    category: NotRequired[ErrorCategory]
    message: NotRequired[str | None]
    error_code: NotRequired[str | None]
    retryable: NotRequired[bool | None]
    required_permission: NotRequired[str | None]
    resource_state: NotRequired[str | None]


OutputCheck = Literal["passed", "schema_mismatch", "text_mismatch", "unrecognized"]


class EndDetail(TypedDict):
    operation_id: NotRequired[str | None]
    tool_error: NotRequired[bool | None]
    output_check: NotRequired[OutputCheck | None]
    inferred: NotRequired[bool]


class ExecutionEnd(TypedDict):
    type: Literal["execution-end"]
    event_id: str
    conversation_id: str
    request_id: str
    agent: str
    occurred_at: int
    producer_id: str
    seq: int
    labels: NotRequired[Labels | None]
    call_id: str
    tool: str
    execution_id: str
    outcome: Outcome
    result: NotRequired[str | None]
    result_digest: NotRequired[str | None]
    error: NotRequired[ExecutionError | None]
    detail: NotRequired[EndDetail | None]
    key_id: NotRequired[str | None]


VerificationOutcome = Literal["passed", "failed", "inconclusive", "unrecognized"]


class Check(TypedDict):
    name: str
    passed: bool
    expected: NotRequired[str | None]
    observed: NotRequired[str | None]


class Verification(TypedDict):
    type: Literal["verification"]
    event_id: str
    conversation_id: str
    request_id: str
    agent: str
    occurred_at: int
    producer_id: str
    seq: int
    labels: NotRequired[Labels | None]
    call_id: str
    tool: str
    execution_id: NotRequired[str | None]
    outcome: VerificationOutcome
    checks: NotRequired[list[Check]]
    note: NotRequired[str | None]
    key_id: NotRequired[str | None]


Effect = Literal["read", "write", "destructive", "unrecognized"]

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


class CallRecord(TypedDict):
    type: Literal["calls"]
    id: str
    revision: int
    conversation_id: str
    request_id: str
    agent: str
    model: str | None
    occurred_at: int
    received_at: int
    labels: Labels | None
    call_id: str
    tool: str
    executor: Executor
    effect: Effect
    state: CallState
    attempts: int
    requested_at: int | None
    decided_at: int | None
    started_at: int | None
    ended_at: int | None
    verified_at: int | None
    error_category: ErrorCategory | None
    error_code: str | None
    operation_id: str | None
    event_ids: list[str]
    retracted: bool
    in_doubt: bool


Verdict = Literal["verified", "supported", "unsupported", "not_checkable", "unrecognized"]


class ClaimRecord(TypedDict):
    type: Literal["claims"]
    id: str
    revision: int
    conversation_id: str
    request_id: str
    agent: str
    model: str | None
    occurred_at: int
    received_at: int
    labels: Labels | None
    event_id: str
    span_start: int
    span_end: int
    text: str
    action: str
    verdict: Verdict
    reason: str | None
    calls: list[str]
    kind: str
    rule: str | None
    expected: str | None
    observed: str | None
    stopped: bool
    retracted: bool


Severity = Literal["info", "warning", "critical", "unrecognized"]

Status = Literal["open", "resolved", "unrecognized"]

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


class AnomalyRecord(TypedDict):
    type: Literal["anomalies"]
    id: str
    revision: int
    conversation_id: str
    request_id: str
    agent: str
    model: str | None
    occurred_at: int
    received_at: int
    labels: Labels | None
    kind: str
    reason: str
    severity: Severity
    status: Status
    confirmed: bool
    layer: Layer
    owner: Owner
    call_id: str | None
    tool: str | None
    call: str | None
    claim: str | None
    evidence: list[str]
    summary: str
    advice: str
    due_at: int
    resolved_at: int | None
    expected: str | None
    observed: str | None


class TurnRecord(TypedDict):
    type: Literal["turns"]
    id: str
    revision: int
    conversation_id: str
    request_id: str
    agent: str
    occurred_at: int
    received_at: int
    labels: Labels | None
    status: str
    reason: str
    lasting: list[str]
    judged: dict[str, int]


class DeadLetter(TypedDict):
    type: Literal["dead-letters"]
    topic: str
    partition: int
    offset: int
    received_at: int
    cause: str
    detail: str
    key: bytes | None
    payload: bytes
    size: int


Event = ModelOutput | ToolRequest | ExecutionStart | ExecutionEnd | Verification

Result = CallRecord | ClaimRecord | AnomalyRecord | TurnRecord

AnyRecord = Event | Result | DeadLetter
