"""OTLP export requests, in protobuf, as flat lists of spans and log records."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from callproof_formats.errors import InputError
from callproof_formats.json_values import LimitError
from callproof_formats.parts import Json, mapping, string
from callproof_formats.spans.steps import MAX_SIGNALS, Signal, check_count

_Request = TypeVar("_Request", bound=Message)
_MAX_FIELDS = 1_000_000


def read_spans(body: bytes) -> list[Signal]:
    """Raises `InputError`."""
    signals = []
    for group in _decode(ExportTraceServiceRequest(), body).resource_spans:
        resource = _attributes(group.resource.attributes)
        signals += [_span(span, resource) for scope in group.scope_spans for span in scope.spans]
    return signals


def read_logs(body: bytes) -> list[Signal]:
    """Raises `InputError`."""
    signals = []
    for group in _decode(ExportLogsServiceRequest(), body).resource_logs:
        resource = _attributes(group.resource.attributes)
        signals += [_log(log, resource) for scope in group.scope_logs for log in scope.log_records]
    return signals


def _decode(request: _Request, body: bytes) -> _Request:
    try:
        _refuse_if_crowded(memoryview(body))
        request.ParseFromString(body)
    except DecodeError:
        # The library's own message quotes the content, which has not been masked.
        raise InputError(f"not an OTLP {type(request).__name__} in protobuf") from None
    return request


def _refuse_if_crowded(body: memoryview) -> None:
    """Before it is parsed: an empty span is two bytes here, and hundreds in memory."""
    level = [body]
    for _ in ("resources", "scopes", "records"):
        found = islice((inner for outer in level for inner in _messages_in(outer)), MAX_SIGNALS + 1)
        check_count(len(level := list(found)))
    fields = (field for record in level for field in _messages_in(record))
    if len(body) > 2 * _MAX_FIELDS and next(islice(fields, _MAX_FIELDS, None), None) is not None:
        raise LimitError(f"one request holds more than {_MAX_FIELDS:,} attributes")


def _messages_in(data: memoryview) -> Iterator[memoryview]:
    """Its length-delimited fields. A string among them ends as soon as it stops making sense."""
    at = 0
    with suppress(IndexError):
        while at < len(data):
            tag, at = _varint(data, at)
            if tag & 7 in (1, 5):
                at += 8 if tag & 7 == 1 else 4
                continue
            size, at = _varint(data, at)
            if tag & 7 == 2:
                yield data[at : at + size]
                at += size


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value |= (data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80:
            break
    return value, at


def _span(span: Span, resource: Json) -> Signal:
    attributes = _attributes(span.attributes)
    failure = None
    if span.status.code == Status.STATUS_CODE_ERROR or attributes.get("error.type"):
        raised = (_attributes(each.attributes) for each in span.events if each.name == "exception")
        exception = mapping(next(raised, attributes))
        failure = (
            string(attributes.get("error.type")) or string(exception.get("exception.type")),
            string(exception.get("exception.message")) or span.status.message,
        )
    return Signal(
        name=span.name,
        trace_id=_hex(span.trace_id),
        span_id=_hex(span.span_id),
        parent_id=_hex(span.parent_span_id),
        start_us=span.start_time_unix_nano // 1000,
        end_us=max(span.start_time_unix_nano, span.end_time_unix_nano) // 1000,
        attributes=attributes,
        resource=resource,
        failure=failure,
        lost_attributes=span.dropped_attributes_count > 0,
    )


def _log(log: LogRecord, resource: Json) -> Signal:
    attributes = _attributes(log.attributes)
    at_us = (log.time_unix_nano or log.observed_time_unix_nano) // 1000
    error_type = string(attributes.get("error.type"))
    return Signal(
        name=log.event_name or string(attributes.get("event.name")),
        trace_id=_hex(log.trace_id),
        span_id=_hex(log.span_id),
        start_us=at_us,
        end_us=at_us,
        attributes=attributes,
        resource=resource,
        failure=(error_type, "") if error_type else None,
        lost_attributes=log.dropped_attributes_count > 0,
        body=_value(log.body),
    )


def _hex(identifier: bytes) -> str:
    return identifier.hex() if any(identifier) else ""


def _attributes(pairs: Iterable[KeyValue]) -> Json:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "array_value":
            return [_value(each) for each in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case None | "bytes_value":
            return None
        case scalar:
            return getattr(value, scalar)
