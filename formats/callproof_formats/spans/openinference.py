"""OpenInference, which flattens messages into attributes with numbered names."""

import re

from pydantic.alias_generators import to_snake

from callproof_formats.parts import (
    Call,
    Json,
    Part,
    Result,
    mapping,
    mappings,
    result_content,
    speech,
    string,
    text_or_empty,
)
from callproof_formats.providers import responses
from callproof_formats.spans.steps import (
    CALL_ID_ATTRIBUTES,
    ModelStep,
    Signal,
    SpanFormat,
    Step,
    ToolStep,
    numbered,
    structured,
    without_arguments,
)

_HIDDEN = "__REDACTED__"
# The OpenAI instrumentors write the provider's own tools as calls named after their item.
_HOSTED = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call")


def read_span(span: Signal) -> Step | None:
    kind = span.text("openinference.span.kind")
    if kind == "LLM":
        return _model_step(span)
    # A handoff is a TOOL span too, and names no tool.
    if kind == "TOOL" and span.text("tool.name"):
        return _tool_step(span)
    return None


def _model_step(span: Signal) -> ModelStep:
    inputs = numbered(span.attributes, "llm.input_messages.")
    outputs = numbered(span.attributes, "llm.output_messages.")
    output = [part for each in outputs for part in _parts(each, "assistant")]
    hidden = any(_HIDDEN in each.values() for each in outputs)
    schemas = numbered(span.attributes, "llm.tools.")
    declarations = mappings([structured(each.get("tool.json_schema")) for each in schemas])
    history = [part for each in inputs for part in _parts(each, string(each.get("message.role")))]
    return ModelStep(
        signal=span,
        history=history if inputs else None,
        output=output if output or (outputs and not hidden) else None,
        tools=responses.read_tools([each.get("function", each) for each in declarations]),
        model=span.text("llm.model_name"),
        finish_reason=span.text("llm.finish_reason"),
    )


def _parts(message: Json, role: str) -> list[Part]:
    blocks = numbered(message, "message.contents.")
    texts = [message.get("message.content")]
    texts += [
        block.get("message_content.text")
        for block in blocks
        if block.get("message_content.type", "text") == "text"
    ]
    text = "\n".join(each for each in map(string, texts) if each and each != _HIDDEN)
    call_id = string(message.get("message.tool_call_id"))
    if role in ("tool", "function") or call_id:
        return [Result(call_id, text, string(message.get("message.name")))]
    # An instrumentor may write each call in both places.
    entries = numbered(message, "message.tool_calls.") or blocks
    calls = [
        _call(each.get("tool_call.id"), name, each.get("tool_call.function.arguments"))
        for each in entries
        if (name := string(each.get("tool_call.function.name")))
    ]
    if not calls and (name := string(message.get("message.function_call_name"))):
        calls = [_call(None, name, message.get("message.function_call_arguments_json"))]
    return [*speech("assistant" if role == "model" else role, text), *calls]


def _call(call_id: object, tool: str, arguments: object) -> Call:
    call = Call(string(call_id), tool, arguments, "provider" if tool in _HOSTED else "client")
    return without_arguments(call) if arguments == _HIDDEN else call


def _tool_step(span: Signal) -> ToolStep:
    arguments, result = (
        None if value in ("", _HIDDEN) else value
        for value in (span.text("input.value"), span.text("output.value"))
    )
    call_id, is_error = span.text(*CALL_ID_ATTRIBUTES), None
    # LangChain's instrumentor records the whole ToolMessage, which also has the call's id.
    output = mapping(structured(result))
    if "tool_call_id" in (message := mapping(output.get("data", output))):
        call_id = call_id or string(message["tool_call_id"])
        result = text_or_empty(result_content(message.get("content")))
        is_error = message.get("status") == "error"
    return ToolStep(
        signal=span,
        tool=_as_the_model_names_it(span),
        call_id=call_id,
        arguments=arguments,
        result=result,
        description=span.text("tool.description"),
        is_error=is_error,
    )


def _as_the_model_names_it(span: Signal) -> str:
    """CrewAI offers "Refund Order" as `refund_order`. No provider allows a space in a name."""
    name = span.text("tool.name")
    is_crewai = span.name.endswith((".run", "._run", "._use"))
    return to_snake("_".join(re.findall(r"[^\W_]+", name))) if is_crewai or " " in name else name


FORMAT = SpanFormat(name="openinference", read_span=read_span)
