"""Langfuse's exports: a trace with its observations, or observations alone."""

from collections.abc import Iterator

from pydantic.alias_generators import to_camel

from callproof_formats.logs.building import micros, one_by_one
from callproof_formats.logs.embedded import decoded, model_step, tool_step
from callproof_formats.logs.format import Found, LogFormat, Record, Span
from callproof_formats.logs.messages import MessageReader
from callproof_formats.parts import Json, mapping, mappings, string
from callproof_formats.spans.steps import CALL_ID_ATTRIBUTES, Signal, Step, hex_id

NAME = "langfuse"


def _observations(value: Json) -> list[Json]:
    listed = value.get("observations") or mapping(value.get("trace")).get("observations")
    found = mappings(listed or value.get("data")) or [value]
    first = found[0]
    is_one = string(first.get("type")).isupper() and not {"traceId", "trace_id"}.isdisjoint(first)
    return found if is_one and not {"startTime", "start_time"}.isdisjoint(first) else []


def _signal(seen: Json, trace: Json) -> Signal:
    metadata = mapping(decoded(seen.get("metadata")))
    start = micros(seen.get("startTime")) or 0
    own = {
        "session.id": trace.get("sessionId") or trace.get("session_id"),
        "user.id": trace.get("userId") or trace.get("user_id"),
        "gen_ai.request.model": seen.get("model"),
    }
    return Signal(
        name=string(seen.get("name")),
        trace_id=hex_id(seen.get("traceId"), 32),
        span_id=hex_id(seen.get("id"), 16),
        parent_id=hex_id(seen.get("parentObservationId"), 16),
        start_us=start,
        end_us=micros(seen.get("endTime")) or start,
        attributes={**mapping(decoded(metadata.get("attributes"))), **own},
        resource=mapping(decoded(metadata.get("resourceAttributes"))),
        failure=("", string(seen.get("statusMessage"))) if seen.get("level") == "ERROR" else None,
    )


def log_format(reader: MessageReader) -> LogFormat:
    def read(record: Record) -> Iterator[Found]:
        trace = mapping(record.value.get("trace")) or record.value
        observations = [
            {to_camel(k) if "_" in k else k: v for k, v in each.items()}
            for each in _observations(record.value)
        ]
        # A generation around others repeats the last of them.
        outer = {
            each.get("parentObservationId")
            for each in observations
            if each.get("type") == "GENERATION"
        }
        for seen in observations:
            signal, given, answer = _signal(seen, trace), seen.get("input"), seen.get("output")
            tool = signal.text("gen_ai.tool.name", "ai.toolCall.name", "tool.name")
            step: Step | None = None
            if seen.get("type") == "GENERATION" and seen.get("id") not in outer:
                step = model_step(signal, given, answer, reader, record)
            elif seen.get("type") == "TOOL" or tool or "tool_call_id" in mapping(decoded(answer)):
                call_id = signal.text(*CALL_ID_ATTRIBUTES)
                answer = signal.attributes.get("tool_response") if answer is None else answer
                step = tool_step(signal, tool or signal.name, call_id, given, answer)
            if step:
                yield Span(signal, record.source(), NAME, step)

    return LogFormat(
        name=NAME, owns=lambda value: bool(_observations(value)), read=one_by_one(read)
    )
