"""Reduces an event to a fact. Text is read here, once, and only what it shows is kept."""

import re
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import msgspec

from callproof_schemas import topics
from callproof_schemas.records import (
    Event,
    ExecutionEnd,
    ExecutionStart,
    Labels,
    ModelOutput,
    OfferedTool,
    ShownResult,
    ToolDefinition,
    ToolRequest,
)
from callproof_schemas.records import Verification as VerificationEvent
from callproof_streams.engine.claims.model import (
    NOTHING_SEEN,
    WITHHELD,
    ClaimExtractor,
    ToolProfile,
)
from callproof_streams.engine.claims.observe.decoding import decode
from callproof_streams.engine.claims.observe.payload import (
    CUT,
    observe_arguments,
    observe_given,
    observe_result,
    status_of,
)
from callproof_streams.engine.claims.observe.tools import profile_tool
from callproof_streams.engine.claims.read.extractor import Reader, Reading
from callproof_streams.engine.claims.read.intent import read_intent
from callproof_streams.engine.facts import (
    Arguments,
    Definition,
    Delivery,
    End,
    Ending,
    EventFact,
    Output,
    Request,
    Start,
    Verification,
)
from callproof_streams.engine.policy import Policy
from callproof_streams.engine.written_calls import find_written_calls

NOTE_CHARS = 300
MAX_CLAIMS = 64
MAX_TOOLS = 1024
_CACHED_CHARS = 2000
_SILENCE = Reading()

# A retry often differs from the first attempt in these alone.
_ABOUT_THE_ATTEMPT = re.compile(r"time_?out|retries|^attempt$|idempotency", re.IGNORECASE)
_encode_sorted = msgspec.json.Encoder(order="sorted").encode
# Every conversation of an agent is offered the same tools.
_shared_definition = lru_cache(maxsize=4096)(Definition)

_Envelope = tuple[str, str, str, int, str, int, int, Labels | None, str | None]


class Reducer:
    def __init__(self, policy: Policy, extractor: ClaimExtractor | None) -> None:
        self._policy = policy
        self._reader = Reader(policy, extractor)
        self._tool = lru_cache(maxsize=4096)(self._profile)
        # A start nearly always repeats the arguments of its request.
        self._recent_arguments = lru_cache(maxsize=1024)(self._read_arguments)

    def _profile(self, tool: str) -> ToolProfile:
        return profile_tool(tool, self._policy.rule(tool))

    def read(self, event: Event, at_ms: int) -> EventFact:
        if event["type"] == topics.TOOL_REQUEST:
            return self._request(_envelope(event, at_ms), event)
        if event["type"] == topics.EXECUTION_START:
            return self._start(_envelope(event, at_ms), event)
        if event["type"] == topics.EXECUTION_END:
            return self._end(_envelope(event, at_ms), event)
        if event["type"] == topics.MODEL_OUTPUT:
            return self.output(event, at_ms)
        return self._verification(_envelope(event, at_ms), event)

    def _request(self, envelope: _Envelope, event: ToolRequest) -> EventFact:
        request = Request(
            *envelope,
            event["call_id"],
            event["tool"],
            event["phase"],
            event.get("executor", "client"),
            event.get("response_id"),
            event.get("item_id"),
            _cap(event.get("model")),
            self._arguments(event),
            event.get("syntax_valid"),
            event.get("schema_valid"),
        )
        if detail := event.get("detail"):
            request.former_call_id = detail.get("former_call_id")
            request.note = _cap(detail.get("note"))
            request.read_only_turn = detail.get("read_only_turn", False)
            request.no_handler = detail.get("no_handler", False)
            request.parent_call_id = detail.get("parent_call_id")
            request.outside_turn = detail.get("outside_turn", False)
        return request

    def _start(self, envelope: _Envelope, event: ExecutionStart) -> EventFact:
        permission = event.get("permission")
        return Start(
            *envelope,
            event["call_id"],
            event["tool"],
            event["execution_id"],
            self._arguments(event),
            event.get("idempotency_key"),
            permission is not None and not permission["granted"],
            _definition(event.get("definition")),
        )

    def _end(self, envelope: _Envelope, event: ExecutionEnd) -> EventFact:
        result = event.get("result")
        digest = event.get("result_digest")
        detail = event.get("detail") or {}
        tool_error = bool(detail.get("tool_error"))
        operation_id = detail.get("operation_id")
        reported = event["outcome"]
        outcome: Ending = "unknown" if reported == "unrecognized" else reported
        error = event.get("error")
        observed = NOTHING_SEEN if result is not None or digest is None else WITHHELD
        if text := result or (error and error.get("message")):
            observed = observe_result(text, self._tool(event["tool"]))
        if outcome in ("succeeded", "accepted"):
            operation_id = operation_id or observed.operation_id
            if tool_error or observed.status == "error":
                outcome = "failed"
            elif observed.status == "pending":
                outcome = "accepted"
        end = End(
            *envelope,
            event["call_id"],
            event["tool"],
            event["execution_id"],
            reported,
            outcome,
            observed,
            digest,
            _cap(operation_id),
            detail.get("inferred", False),
            tool_error,
            detail.get("output_check"),
        )
        if error:
            end.category = error.get("category", "other")
            end.error_code = _cap(error.get("error_code"))
            end.retryable = error.get("retryable")
        return end

    def _verification(self, envelope: _Envelope, event: VerificationEvent) -> EventFact:
        disagreement = "; ".join(
            f"{check['name']}: expected {check.get('expected')}, saw {check.get('observed')}"
            for check in event.get("checks", ())
            if not check["passed"]
        )
        return Verification(
            *envelope,
            event["call_id"],
            event["tool"],
            event.get("execution_id"),
            event["outcome"],
            _cap(disagreement or event.get("note")),
        )

    def output(self, event: ModelOutput, at_ms: int) -> Output:
        envelope = _envelope(event, at_ms)
        text = event.get("text")
        prompt = event.get("prompt") or {}
        user_request = prompt.get("user_request")
        shown = event.get("shown")
        given = prompt.get("given")
        reading = self._reader.read(text) if text else _SILENCE
        quoted = [
            (each, (text or "")[each.start : each.end][:NOTE_CHARS])
            for each in (reading.promise, *reading.statements[:MAX_CLAIMS])
            if each
        ]
        return Output(
            *envelope,
            _cap(event.get("model")),
            event.get("response_id"),
            event.get("finish"),
            event.get("turn_ended", False),
            read_intent(user_request) if user_request else None,
            _offered(prompt.get("tools")),
            None
            if shown is None
            else tuple([self._delivery(envelope, each) for each in shown[:MAX_TOOLS]]),
            tuple(quoted[bool(reading.promise) :]),
            _unreadable(event, reading),
            find_written_calls(text) if text else (),
            bool(text) or event.get("text_withheld", False),
            quoted[0] if reading.promise else None,
            None if given is None else observe_given(given),
            event.get("blind_spot"),
            event.get("stopped", False),
        )

    def _delivery(self, envelope: _Envelope, shown: ShownResult) -> Delivery:
        excerpt = shown.get("excerpt")
        return Delivery(
            *envelope[:-2],
            None,
            envelope[-1],
            shown["call_id"],
            shown["tool"],
            shown.get("is_error"),
            shown.get("result_digest"),
            status_of(excerpt, self._tool(shown["tool"])) if excerpt else None,
        )

    def _arguments(self, event: ToolRequest | ExecutionStart) -> Arguments | None:
        text, digest = event.get("arguments"), event.get("arguments_digest")
        if text is None:
            return None if digest is None else Arguments(WITHHELD, digest, digest)
        read = self._recent_arguments if len(text) <= _CACHED_CHARS else self._read_arguments
        return read(event["tool"], text, digest)

    def _read_arguments(self, name: str, text: str, digest: str | None) -> Arguments:
        tool, value = self._tool(name), decode(text)
        observed = observe_arguments(text, value, tool)
        key = _business_key(value, tool.rule.business_key) if isinstance(value, dict) else None
        return Arguments(observed, digest, key or digest)


def _unreadable(event: ModelOutput, reading: Reading) -> str | None:
    if not (text := event.get("text")):
        return "no_text" if event.get("text_withheld") else None
    if reading.unread:
        return "language"
    if len(reading.statements) > MAX_CLAIMS:
        return "too_many_claims"
    return "too_long" if CUT in text else None


def _envelope(event: Event, at_ms: int) -> _Envelope:
    return (
        event["event_id"],
        event["request_id"],
        event["agent"],
        event["occurred_at"],
        event["producer_id"],
        event["seq"],
        at_ms,
        event.get("labels"),
        event.get("key_id"),
    )


def _business_key(values: dict[str, Any], names: tuple[str, ...]) -> str:
    if names and any(name in values for name in names):
        values = {name: values.get(name) for name in names}
    else:
        for name in _about_the_attempt(tuple(values)):
            del values[name]
    return blake2b(_encode_sorted(values), digest_size=8).hexdigest()


@lru_cache(maxsize=1024)
def _about_the_attempt(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter(_ABOUT_THE_ATTEMPT.search, names))


def _offered(tools: list[OfferedTool] | None) -> dict[str, Definition | None] | None:
    if tools is None or len(tools) > MAX_TOOLS:
        return None
    return {tool["name"]: _definition(tool.get("definition")) for tool in tools}


def _definition(definition: ToolDefinition | None) -> Definition | None:
    if definition is None:
        return None
    return _shared_definition(
        _cap(definition.get("description")),
        definition.get("read_only"),
        definition.get("destructive"),
        definition.get("idempotent"),
    )


def _cap(text: str | None) -> str | None:
    return text and text[:NOTE_CHARS]
