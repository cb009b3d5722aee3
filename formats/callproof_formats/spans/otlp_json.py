"""OTLP's JSON, as a flat list of spans or log records. It needs no protobuf library."""

from collections.abc import Iterator
from typing import Any

from pydantic.alias_generators import to_snake

from callproof_formats.parts import Json, mapping, mappings, string
from callproof_formats.spans.steps import Signal, check_count, hex_id

GROUPS = frozenset(("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs"))
_SCALARS = ("stringValue", "boolValue", "doubleValue")
_SNAKE: dict[str, str] = {}


def _get(node: Json, name: str) -> Any:
    if name not in _SNAKE:
        _SNAKE[name] = to_snake(name)
    return node.get(name, node.get(_SNAKE[name]))


def _records(request: Json, groups: str, scopes: str, records: str) -> Iterator[tuple[Json, Json]]:
    count = 0
    tempo = request.get("batches") if groups == "resourceSpans" else None
    for group in mappings(_get(request, groups) or tempo):
        resource = attributes_of(mapping(group.get("resource")).get("attributes"))
        for scope in mappings(_get(group, scopes) or group.get("instrumentationLibrarySpans")):
            listed = mappings(_get(scope, records))
            check_count(count := count + len(listed))
            yield from ((each, resource) for each in listed)


def read_spans(request: Json) -> list[Signal]:
    return [_span(*each) for each in _records(request, "resourceSpans", "scopeSpans", "spans")]


def read_logs(request: Json) -> list[Signal]:
    return [_log(*each) for each in _records(request, "resourceLogs", "scopeLogs", "logRecords")]


def _integer(value: object) -> int:
    is_numeral = isinstance(value, str) and len(value) < 25 and value.removeprefix("-").isdecimal()
    return int(value) if isinstance(value, int) or (isinstance(value, str) and is_numeral) else 0


def _span(span: Json, resource: Json) -> Signal:
    attributes, status = attributes_of(span.get("attributes")), mapping(span.get("status"))
    failure = None
    if status.get("code") in (2, "STATUS_CODE_ERROR") or attributes.get("error.type"):
        raised = [each for each in mappings(span.get("events")) if each.get("name") == "exception"]
        exception = attributes_of(raised[0].get("attributes")) if raised else attributes
        failure = (
            string(attributes.get("error.type")) or string(exception.get("exception.type")),
            string(exception.get("exception.message")) or string(status.get("message")),
        )
    start = _integer(_get(span, "startTimeUnixNano"))
    return Signal(
        name=string(span.get("name")),
        trace_id=hex_id(_get(span, "traceId"), 32),
        span_id=hex_id(_get(span, "spanId"), 16),
        parent_id=hex_id(_get(span, "parentSpanId"), 16),
        start_us=start // 1000,
        end_us=max(start, _integer(_get(span, "endTimeUnixNano"))) // 1000,
        attributes=attributes,
        resource=resource,
        failure=failure,
        lost_attributes=_integer(_get(span, "droppedAttributesCount")) > 0,
    )


def _log(log: Json, resource: Json) -> Signal:
    attributes = attributes_of(log.get("attributes"))
    at_ns = _integer(_get(log, "timeUnixNano")) or _integer(_get(log, "observedTimeUnixNano"))
    error_type = string(attributes.get("error.type"))
    return Signal(
        name=string(_get(log, "eventName")) or string(attributes.get("event.name")),
        trace_id=hex_id(_get(log, "traceId"), 32),
        span_id=hex_id(_get(log, "spanId"), 16),
        start_us=at_ns // 1000,
        end_us=at_ns // 1000,
        attributes=attributes,
        resource=resource,
        failure=(error_type, "") if error_type else None,
        lost_attributes=_integer(_get(log, "droppedAttributesCount")) > 0,
        body=_value(log.get("body")),
    )


def attributes_of(pairs: object) -> Json:
    return {string(pair.get("key")): _value(pair.get("value")) for pair in mappings(pairs)}


def _value(typed: object) -> Any:
    fields = mapping(typed)
    for name in _SCALARS:
        if (scalar := _get(fields, name)) is not None:
            return scalar
    if (integer := _get(fields, "intValue")) is not None:
        return _integer(integer)
    if (array := _get(fields, "arrayValue")) is not None:
        return [_value(each) for each in mappings(mapping(array).get("values"))]
    pairs = _get(fields, "kvlistValue")
    return None if pairs is None else attributes_of(mapping(pairs).get("values"))
