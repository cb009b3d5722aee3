"""OTLP export requests, in protobuf or JSON, as flat lists of spans and log records."""

from base64 import b64encode
from collections.abc import Iterable
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from callproof_formats.errors import InputError
from callproof_formats.json_values import parse_json
from callproof_formats.parts import Json, mapping, mappings, string
from callproof_formats.spans.steps import Signal

_Request = TypeVar("_Request", bound=Message)
_ID_FIELDS = ("traceId", "spanId", "parentSpanId", "trace_id", "span_id", "parent_span_id")
_ID_HOLDERS = (
    *("resourceSpans", "scopeSpans", "spans", "resource_spans", "scope_spans"),
    *("resourceLogs", "scopeLogs", "logRecords", "resource_logs", "scope_logs", "log_records"),
)


def read_spans(body: bytes, *, is_json: bool) -> list[Signal]:
    """Raises `InputError`."""
    signals = []
    for group in _decode(ExportTraceServiceRequest(), body, is_json).resource_spans:
        resource = _attributes(group.resource.attributes)
        signals += [_span(span, resource) for scope in group.scope_spans for span in scope.spans]
    return signals


def read_logs(body: bytes, *, is_json: bool) -> list[Signal]:
    """Raises `InputError`."""
    signals = []
    for group in _decode(ExportLogsServiceRequest(), body, is_json).resource_logs:
        resource = _attributes(group.resource.attributes)
        signals += [_log(log, resource) for scope in group.scope_logs for log in scope.log_records]
    return signals


def _decode(request: _Request, body: bytes, is_json: bool) -> _Request:
    # The libraries' own messages quote the content, which has not been masked.
    problem = f"not an OTLP {type(request).__name__} in {'JSON' if is_json else 'protobuf'}"
    try:
        if not is_json:
            request.ParseFromString(body)
            return request
        document = parse_json(body.decode("utf-8-sig"))
        if not isinstance(document, dict):
            raise InputError(problem)
        _ids_to_base64(document)
        return json_format.ParseDict(document, request, ignore_unknown_fields=True)
    except InputError:
        raise
    except (DecodeError, json_format.ParseError, ValueError, TypeError, OverflowError):
        raise InputError(problem) from None


def _ids_to_base64(node: Json) -> None:
    """OTLP writes ids in hex, where protobuf's JSON has base64."""
    for name, value in node.items():
        if name in _ID_FIELDS and isinstance(value, str):
            try:
                node[name] = b64encode(bytes.fromhex(value)).decode()
            except ValueError:
                raise InputError(f"{name} must be in hex") from None
        elif name in _ID_HOLDERS:
            for child in mappings(value):
                _ids_to_base64(child)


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
