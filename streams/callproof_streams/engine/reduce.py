"""Reduces an event to a fact. Text is read here, once, and only excerpts are kept."""

import re
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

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
from callproof_streams.engine.claims import ClaimExtractor, Statement, read_result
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

ARGUMENT_CHARS = 512
RESULT_CHARS = 1024
NOTE_CHARS = 300
MAX_CLAIMS = 64
MAX_TOOLS = 1024
_MAX_WORDS = 32
_WORD_CHARS = 128

# A retry often differs from the first attempt in these alone.
_ABOUT_THE_ATTEMPT = re.compile(r"time_?out|retries|^attempt$|idempotency", re.IGNORECASE)
_decode_json = msgspec.json.Decoder().decode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode
# Every conversation of an agent is offered the same tools.
_shared_definition = lru_cache(maxsize=4096)(Definition)

_Envelope = tuple[str, str, str, int, str, int, int, Labels | None]


class Reducer:
    def __init__(self, policy: Policy, extractor: ClaimExtractor) -> None:
        self._policy = policy
        self._extractor = extractor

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
        if outcome in ("succeeded", "accepted"):
            status = None
            if result:
                reading = read_result(result, self._policy.rule(event["tool"]))
                status = reading.status
                operation_id = operation_id or reading.operation_id
            if tool_error or status == "error":
                outcome = "failed"
            elif status == "pending":
                outcome = "accepted"
        end = End(
            *envelope,
            event["call_id"],
            event["tool"],
            event["execution_id"],
            reported,
            outcome,
            result and result[:RESULT_CHARS],
            digest is None if result is None else len(result) <= RESULT_CHARS,
            digest,
            _cap(operation_id),
            detail.get("inferred", False),
            tool_error,
            detail.get("output_check"),
        )
        if error := event.get("error"):
            end.excerpt = end.excerpt or _cap(error.get("message"))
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
        claims, unreadable = self._claims(text, event.get("text_withheld", False))
        return Output(
            *envelope,
            _cap(event.get("model")),
            event.get("response_id"),
            event.get("finish"),
            event.get("turn_ended", False),
            user_request and user_request[:RESULT_CHARS],
            _offered(prompt.get("tools")),
            None
            if shown is None
            else tuple([_delivery(envelope, each) for each in shown[:MAX_TOOLS]]),
            claims,
            unreadable,
            find_written_calls(text) if text else (),
        )

    def _claims(
        self, text: str | None, withheld: bool
    ) -> tuple[tuple[tuple[Statement, str], ...], str | None]:
        if not text:
            return (), "no_text" if withheld else None
        statements = self._extractor.extract(text)
        if statements is None:
            return (), "language"
        quoted = [
            (_capped(each), text[each.start : each.end][:NOTE_CHARS])
            for each in statements[:MAX_CLAIMS]
        ]
        return tuple(quoted), "too_many_claims" if len(statements) > MAX_CLAIMS else None

    def _arguments(self, event: ToolRequest | ExecutionStart) -> Arguments | None:
        text, digest = event.get("arguments"), event.get("arguments_digest")
        if text is None:
            return None if digest is None else Arguments(None, False, digest, digest)
        key = _business_key(text, self._policy.rule(event["tool"]).business_key)
        return Arguments(text[:ARGUMENT_CHARS], len(text) <= ARGUMENT_CHARS, digest, key or digest)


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
    )


def parse_arguments(text: str) -> dict[str, Any] | None:
    try:
        value = _decode_json(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _business_key(arguments: str, names: tuple[str, ...]) -> str | None:
    values = parse_arguments(arguments)
    if values is None:
        return None
    if names and any(name in values for name in names):
        values = {name: values.get(name) for name in names}
    else:
        for name in _about_the_attempt(tuple(values)):
            del values[name]
    return blake2b(_encode_sorted(values), digest_size=8).hexdigest()


def _delivery(envelope: _Envelope, shown: ShownResult) -> Delivery:
    return Delivery(
        *envelope[:-1],
        None,
        shown["call_id"],
        shown["tool"],
        shown.get("is_error"),
        shown.get("result_digest"),
        _cap(shown.get("excerpt")),
    )


@lru_cache(maxsize=1024)
def _about_the_attempt(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter(_ABOUT_THE_ATTEMPT.search, names))


def _capped(statement: Statement) -> Statement:
    def words(every: tuple[str, ...]) -> tuple[str, ...]:
        return tuple([word for word in every[:_MAX_WORDS] if len(word) <= _WORD_CHARS])

    return replace(
        statement,
        objects=words(statement.objects),
        identifiers=words(statement.identifiers),
        references=words(statement.references),
    )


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
