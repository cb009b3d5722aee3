"""The API's parameters and responses. Under /api/v1, fields and values may only be added."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from callproof_connectors.web.routing import Name
from callproof_streams.engine.completion import REASONS, Status


class InConversation(BaseModel):
    # A misspelt `request_id` would answer for another call.
    model_config = ConfigDict(extra="forbid")

    conversation_id: Name


class OneRequest(InConversation):
    request_id: Name


class SomeCalls(InConversation):
    request_id: Name | None = Field(None, description="Only calls with an event in this request.")


class OneCall(SomeCalls):
    call_id: Name


class CallsPage(SomeCalls):
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(100, ge=1, le=1000)


class Completion(BaseModel):
    conversation_id: str
    done: bool = Field(description="Whether `status` is `done`.")
    status: Status
    reason: str = Field(description="Why. Later releases may add reasons.", examples=[*REASONS])

    @classmethod
    def because(cls, reason: str, **fields: Any) -> Self:
        status = REASONS[reason].status
        return cls(done=status == "done", status=status, reason=reason, **fields)


class CallState(Completion):
    request_id: str = Field(description="The request in which the call began.")
    call_id: str = Field(description="Empty where the provider gave none.")
    tool: str
    effect: str = Field(description="read, write or destructive.")
    state: str = Field(description="As on the `calls` topic.")
    attempts: int
    requested_at: datetime | None
    ended_at: datetime | None
    anomalies: list[str] = Field(description="The kinds of its open anomalies.")


class CallList(BaseModel):
    calls: list[CallState]
    next_offset: int | None = Field(description="Null on the last page.")


class ConversationState(Completion):
    calls: dict[str, int] = Field(description="How many calls are in each state.")
    claims: dict[str, int] = Field(description="How many claims have each verdict.")
    anomalies: dict[str, int] = Field(description="How many anomalies of each kind are open.")


class RequestState(ConversationState):
    request_id: str


class Conversation(BaseModel):
    conversation_id: str
    agent: str
    tenant: str
    subject: str
    started_at: datetime
    turns: int
    first_request: str
    claims: dict[str, int] = Field(description="How many claims have each verdict.")
    anomalies: dict[str, int] = Field(description="How many of each severity are open.")


class ConversationList(BaseModel):
    conversations: list[Conversation]
    total: int


class Anomaly(BaseModel):
    conversation_id: str
    id: str
    at: datetime
    agent: str
    tool: str
    kind: str
    reason: str
    severity: str
    status: str
    summary: str
    mark: str = Field(description="acknowledged, true, false_alarm, or empty.")
    note: str


class AnomalyList(BaseModel):
    anomalies: list[Anomaly]
    total: int


class MarkedAnomaly(Anomaly):
    remedies: list[dict[str, str]] = Field(description="For a false alarm, lines that prevent it.")


class Precision(BaseModel):
    kind: str
    reason: str
    rule: str
    true_alarms: int
    false_alarms: int
    precision: float | None
    interval: tuple[float, float] | None = Field(description="Wilson's, at 95%.")


class PrecisionList(BaseModel):
    rules: list[Precision]


class Problem(BaseModel):
    error: str
