"""Gemini Interactions, whose history is a list of steps."""

from callproof_formats.providers import responses
from callproof_formats.parts import (
    Call,
    Json,
    Part,
    Result,
    result_content,
    speech,
    string,
)

read_tools = responses.read_tools
"""Tools are declared as in OpenAI Responses."""


def read_message(step: Json) -> list[Part]:
    kind = string(step.get("type"))
    if kind == "user_input":
        return speech("user", step.get("content"))
    if kind == "text":  # Bare content stands for a user's step.
        return speech("user", [step])
    if kind == "model_output":
        return speech("assistant", step.get("content"))
    if call := read_call(step):
        return [call]
    if kind.endswith("_result"):
        result = Result(
            string(step.get("call_id")),
            result_content(step.get("result")),
            string(step.get("name")),
            is_error=bool(step.get("is_error")),
            executor="client" if kind == "function_result" else "provider",
        )
        return [result]
    return [*read_tools(step.get("added_tools"))]


def read_call(step: Json) -> Call | None:
    """The call that a step makes, if it makes one. A built-in tool is named after its step."""
    kind = string(step.get("type"))
    if not kind.endswith("_call"):
        return None
    is_client = kind == "function_call"
    return Call(
        string(step.get("id")),
        string(step.get("name")) or kind.removesuffix("_call"),
        step.get("arguments"),
        executor="client" if is_client else "provider",
        built_in=not is_client,
    )
