"""Google ADK's `call_llm` spans, which hold Gemini's own request and response."""

from callproof_formats.parts import Given, Part, mapping, mappings, text_or_empty
from callproof_formats.providers import gemini
from callproof_formats.spans.steps import ModelStep, Signal, SpanFormat, Step, structured


def read_span(span: Signal) -> Step | None:
    request, response = (
        mapping(structured(span.attributes.get(f"gcp.vertex.agent.llm_{side}")))
        for side in ("request", "response")
    )
    if not request or not response:
        return None
    config = mapping(request.get("config"))
    history: list[Part] = [Given(text_or_empty(config.get("system_instruction")))]
    history += [p for each in mappings(request.get("contents")) for p in gemini.read_message(each)]
    return ModelStep(
        signal=span,
        history=history,
        output=gemini.read_message({**mapping(response.get("content")), "role": "model"}),
        model=span.text("gen_ai.request.model"),
    )


FORMAT = SpanFormat(name="adk", read_span=read_span)
