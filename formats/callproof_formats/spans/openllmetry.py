"""OpenLLMetry's older spans, with numbered `gen_ai.prompt` and `gen_ai.completion` attributes."""

from callproof_formats.parts import Call, Json, Part, Result, mapping, speech, string
from callproof_formats.spans.steps import (
    CALL_ID_ATTRIBUTES,
    ModelStep,
    Signal,
    SpanFormat,
    Step,
    ToolStep,
    numbered,
    structured,
)


def read_span(span: Signal) -> Step | None:
    if "traceloop.entity.name" in span.attributes and span.text("traceloop.span.kind") == "tool":
        given = mapping(structured(span.attributes.get("traceloop.entity.input")))
        own = span.text("traceloop.entity.output", "gen_ai.tool.call.result")
        return ToolStep(
            signal=span,
            tool=span.text("gen_ai.tool.name", "traceloop.entity.name"),
            call_id=span.text(*CALL_ID_ATTRIBUTES),
            arguments=span.text("gen_ai.tool.call.arguments")
            or given.get("inputs", given.get("kwargs")),
            result=own or None,
        )
    outputs = numbered(span.attributes, "gen_ai.completion.")
    if not outputs or "gen_ai.output.messages" in span.attributes:
        return None
    inputs = numbered(span.attributes, "gen_ai.prompt.")
    return ModelStep(
        signal=span,
        history=[part for each in inputs for part in _parts(each, string(each.get("role")))]
        or None,
        output=_parts(outputs[0], "assistant") or None,
        model=span.text("gen_ai.response.model", "gen_ai.request.model"),
        finish_reason=string(outputs[0].get("finish_reason")),
    )


def _parts(message: Json, role: str) -> list[Part]:
    content = message.get("content")
    if role == "tool":
        return [Result(string(message.get("tool_call_id")), content)]
    calls = [
        Call(string(each.get("id")), string(each.get("name")), each.get("arguments"))
        for each in numbered(message, "tool_calls.")
    ]
    return [*speech(role, None if content == "null" else content), *calls]


FORMAT = SpanFormat(name="openllmetry", read_span=read_span)
