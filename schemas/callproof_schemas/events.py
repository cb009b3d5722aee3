"""The five input events as pydantic models, for events that arrive as JSON.

The `.avsc` files say what each field means. The worker never builds these models.
"""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)

from callproof_schemas import Record
from callproof_schemas.errors import UnreadableRecordError
from callproof_schemas.limits import check_event

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_aware_datetime: TypeAdapter[datetime] = TypeAdapter(AwareDatetime)


def _to_micros(value: object) -> object:
    if isinstance(value, str | datetime):
        return (_aware_datetime.validate_python(value) - _EPOCH) // timedelta(microseconds=1)
    return value


Micros = Annotated[int, BeforeValidator(_to_micros)]
Int = Annotated[int, Field(ge=-(2**31), lt=2**31)]
Long = Annotated[int, Field(ge=-(2**63), lt=2**63)]

Executor = Literal["client", "provider", "unrecognized"]
Outcome = Literal["succeeded", "accepted", "failed", "unknown", "unrecognized"]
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


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Labels(Model):
    tenant: str | None = None
    subject: str | None = None
    release: str | None = None
    prompt_version: str | None = None
    trace_id: str | None = None
    attributes: dict[str, str] = {}


class Event(Model):
    event_id: str
    conversation_id: str
    request_id: str
    agent: str
    occurred_at: Micros
    producer_id: str
    seq: Long
    labels: Labels | None = None


class ToolDefinition(Model):
    description: str | None = None
    input_schema: str | None = None
    read_only: bool | None = None
    destructive: bool | None = None
    idempotent: bool | None = None


class OfferedTool(Model):
    name: str
    schema_version: str | None = None
    definition: ToolDefinition | None = None


class Prompt(Model):
    user_request: str | None = None
    tool_choice: str | None = None
    tools: list[OfferedTool] | None = None


class ShownResult(Model):
    call_id: str
    tool: str
    is_error: bool | None = None
    result_digest: str | None = None
    excerpt: str | None = None


class ModelOutput(Event):
    type: Literal["model-output"] = "model-output"
    text: str | None = None
    text_withheld: bool = False
    model: str | None = None
    response_id: str | None = None
    finish: Finish | None = None
    turn_ended: bool = False
    prompt: Prompt | None = None
    shown: list[ShownResult] | None = None


class CallEvent(Event):
    call_id: str
    tool: str


class RequestDetail(Model):
    former_call_id: str | None = None
    parent_call_id: str | None = None
    note: str | None = None
    read_only_turn: bool = False
    no_handler: bool = False


class ToolRequest(CallEvent):
    type: Literal["tool-request"] = "tool-request"
    phase: Phase
    executor: Executor = "client"
    response_id: str | None = None
    item_id: str | None = None
    model: str | None = None
    arguments: str | None = None
    arguments_digest: str | None = None
    syntax_valid: bool | None = None
    schema_valid: bool | None = None
    detail: RequestDetail | None = None


class Permission(Model):
    granted: bool
    scope: str | None = None
    decided_by: str | None = None


class Environment(Model):
    host: str | None = None
    os: str | None = None
    user: str | None = None
    working_directory: str | None = None
    session: str | None = None
    versions: dict[str, str] = {}
    os_permissions: dict[str, str] = {}


class ExecutionStart(CallEvent):
    type: Literal["execution-start"] = "execution-start"
    execution_id: str
    attempt: Int = 1
    arguments_digest: str | None = None
    arguments: str | None = None
    idempotency_key: str | None = None
    permission: Permission | None = None
    environment: Environment | None = None
    definition: ToolDefinition | None = None


class ExecutionError(Model):
    category: ErrorCategory = "other"
    message: str | None = None
    error_code: str | None = None
    retryable: bool | None = None
    required_permission: str | None = None
    resource_state: str | None = None


class EndDetail(Model):
    operation_id: str | None = None
    tool_error: bool | None = None
    output_check: Literal["passed", "schema_mismatch", "text_mismatch", "unrecognized"] | None = (
        None
    )
    inferred: bool = False


class ExecutionEnd(CallEvent):
    type: Literal["execution-end"] = "execution-end"
    execution_id: str
    outcome: Outcome
    result: str | None = None
    result_digest: str | None = None
    error: ExecutionError | None = None
    detail: EndDetail | None = None


class Check(Model):
    name: str
    passed: bool
    expected: str | None = None
    observed: str | None = None


class Verification(CallEvent):
    type: Literal["verification"] = "verification"
    execution_id: str | None = None
    outcome: Literal["passed", "failed", "inconclusive", "unrecognized"]
    checks: list[Check] = []
    note: str | None = None


AnyEvent = ModelOutput | ToolRequest | ExecutionStart | ExecutionEnd | Verification
_any_event: TypeAdapter[AnyEvent] = TypeAdapter(Annotated[AnyEvent, Field(discriminator="type")])


def parse_event(value: object) -> Record:
    """Validates one event from JSON and fills in its defaults."""
    try:
        event = _any_event.validate_python(value).model_dump()
    except ValidationError as error:
        # Without the offending values, which have not been masked yet.
        problems = (
            f"{'.'.join(map(str, problem['loc'][1:])) or 'type'}: {problem['msg']}"
            for problem in error.errors()
        )
        raise UnreadableRecordError("invalid_event", "; ".join(problems)) from None
    check_event(event)
    return event
