"""The Vercel AI SDK's `ai.*` spans."""

from callproof_formats.parts import AssistantText, Part, Tool, declared_tool, mapping, mappings
from callproof_formats.providers import vercel
from callproof_formats.spans.steps import (
    ModelStep,
    Signal,
    SpanFormat,
    Step,
    ToolStep,
    structured,
    without_arguments,
)


def read_span(span: Signal) -> Step | None:
    operation = span.text("ai.operationId") or span.name
    if operation == "ai.toolCall":
        return ToolStep(
            signal=span,
            tool=span.text("ai.toolCall.name"),
            call_id=span.text("ai.toolCall.id"),
            arguments=span.text("ai.toolCall.args", "ai.toolCall.input") or None,
            result=span.text("ai.toolCall.result", "ai.toolCall.output") or None,
        )
    # The span around these repeats the last of them.
    is_step = operation.startswith("ai.") and operation.endswith((".doGenerate", ".doStream"))
    return _model_step(span) if is_step else None


def _model_step(span: Signal) -> ModelStep:
    get = span.attributes.get
    messages = mappings(structured(get("ai.prompt.messages")))
    text = span.text("ai.response.text", "ai.response.object")
    output: list[Part] = [AssistantText(text)] if text else []
    for entry in mappings(structured(get("ai.response.toolCalls"))):
        call = vercel.read_call(entry)
        output.append(without_arguments(call) if call.written is None else call)
    return ModelStep(
        signal=span,
        history=[part for each in messages for part in vercel.read_message(each)] or None,
        output=output or None,
        tools=_tools(structured(get("ai.prompt.tools"))),
        model=span.text("ai.response.model", "ai.model.id"),
        finish_reason=span.text("ai.response.finishReason").replace("-", "_"),
    )


def _tools(listed: object) -> list[Tool]:
    entries = [mapping(structured(each)) for each in listed] if isinstance(listed, list) else []
    return [
        declared_tool(each, each.get("inputSchema", each.get("parameters"))) for each in entries
    ]


FORMAT = SpanFormat(name="vercel", read_span=read_span)
