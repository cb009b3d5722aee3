"""Traces in files: OTLP's JSON, Tempo's, Jaeger's, and flat lists of spans."""

from collections.abc import Iterator

from callproof_formats.logs.building import micros, one_by_one
from callproof_formats.logs.format import Found, LogFormat, Record, Span
from callproof_formats.parts import Json, mapping, mappings, string
from callproof_formats.spans import otlp_json
from callproof_formats.spans.steps import Signal, hex_id


def _read_otlp(record: Record) -> Iterator[Found]:
    value = mapping(record.value.get("trace")) or record.value
    for signal in otlp_json.read_spans(value):
        yield Span(signal, record.source(), "tempo" if "batches" in value else "otlp")
    for signal in otlp_json.read_logs(value):
        yield Span(signal, record.source(), "otlp", is_log=True)


def _owns_otlp(value: Json) -> bool:
    return not otlp_json.GROUPS.isdisjoint(mapping(value.get("trace")) or value)


def _jaeger_traces(value: Json) -> list[Json]:
    traces = mappings(value.get("data")) or [value]
    return [t for t in traces if any("operationName" in s for s in mappings(t.get("spans"))[:1])]


def _tags(entries: object) -> Json:
    return {string(tag.get("key")): tag.get("value") for tag in mappings(entries)}


def _read_jaeger(record: Record) -> Iterator[Found]:
    for trace in _jaeger_traces(record.value):
        for span in mappings(trace["spans"]):
            tags, start = _tags(span.get("tags")), micros(span.get("startTime")) or 0
            process = mapping(mapping(trace.get("processes")).get(string(span.get("processID"))))
            parents = [each.get("spanID") for each in mappings(span.get("references"))]
            duration = span.get("duration")
            failure = (string(tags.get("error.type")), string(tags.get("otel.status_description")))
            signal = Signal(
                name=string(span.get("operationName")),
                trace_id=hex_id(span.get("traceID"), 32),
                span_id=hex_id(span.get("spanID"), 16),
                parent_id=hex_id(parents[0] if parents else None, 16),
                start_us=start,
                end_us=start + (duration if isinstance(duration, int) else 0),
                attributes=tags,
                resource={**_tags(process.get("tags")), "service.name": process.get("serviceName")},
                failure=failure if tags.get("error") in (True, "true") else None,
            )
            yield Span(signal, record.source(span), "jaeger")


def _field(span: Json, *names: str) -> object:
    context = mapping(span.get("context") or span.get("spanContext"))
    return next(filter(None, (span.get(name) or context.get(name) for name in names)), None)


def _flat_spans(value: Json) -> list[Json]:
    spans = mappings(value.get("spans")) or [value]
    ids = (("trace_id", "traceId", "context.trace_id"), ("span_id", "spanId", "context.span_id"))
    return spans if "name" in spans[0] and all(_field(spans[0], *each) for each in ids) else []


def _flattened(attributes: Json, prefix: str = "") -> Json:
    """Phoenix nests what OpenInference writes with dots."""
    flat: Json = {}
    for key, value in attributes.items():
        name = f"{prefix}{key}"
        if name.startswith("llm") and mappings(value):
            value = dict(enumerate(value))
        is_group = isinstance(value, dict) and not name.endswith(
            ("value", "arguments", "result", "args")
        )
        flat |= _flattened(value, f"{name}.") if is_group else {name: value}
    return flat


def _read_flat(record: Record) -> Iterator[Found]:
    for span in _flat_spans(record.value):
        given, status = span.get("attributes"), mapping(span.get("status"))
        attributes = otlp_json.attributes_of(given) or _flattened(mapping(given))
        attributes |= {
            k.removeprefix("attributes."): v for k, v in span.items() if "attributes." in k
        }
        if kind := span.get("span_kind"):
            attributes.setdefault("openinference.span.kind", kind)
        code = str(status.get("status_code") or status.get("code") or span.get("status_code"))
        message = status.get("description") or status.get("message") or span.get("status_message")
        resource = mapping(span.get("resource"))
        start = micros(_field(span, "start_time", "startTime", "startTimeUnixNano")) or 0
        parent = _field(span, "parent_id", "parent_span_id", "parentSpanId", "parentId")
        signal = Signal(
            name=string(span.get("name")),
            trace_id=hex_id(_field(span, "trace_id", "traceId", "context.trace_id"), 32),
            span_id=hex_id(_field(span, "span_id", "spanId", "context.span_id"), 16),
            parent_id=hex_id(parent or mapping(span.get("parent")).get("span_id"), 16),
            start_us=start,
            end_us=micros(_field(span, "end_time", "endTime", "endTimeUnixNano")) or start,
            attributes=attributes,
            resource=mapping(resource.get("attributes")) or resource,
            failure=("", string(message)) if code == "2" or "ERROR" in code.upper() else None,
        )
        yield Span(signal, record.source(span), "spans")


OTLP = LogFormat(name="otlp", owns=_owns_otlp, read=one_by_one(_read_otlp))
JAEGER = LogFormat(
    name="jaeger", owns=lambda v: bool(_jaeger_traces(v)), read=one_by_one(_read_jaeger)
)
SPANS = LogFormat(name="spans", owns=lambda v: bool(_flat_spans(v)), read=one_by_one(_read_flat))
