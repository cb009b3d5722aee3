"""Gemini Interactions, whose history is a list of steps."""

import re
from collections.abc import Hashable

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
from callproof_formats.providers.format import (
    ProviderFormat,
)
from callproof_formats.providers.reader import Listener, Reader
from callproof_formats.providers.request import Request, read_all, request_of
from callproof_schemas.records import Finish

_INPUT_STEPS = ("user_input", "function_result")
_FINISHES: dict[str, Finish] = {
    "completed": "completed",
    "idle": "completed",
    "requires_action": "completed",
    "requires_continuation": "paused",
    "incomplete": "length",
    "budget_exceeded": "length",
    "failed": "error",
    "cancelled": "cancelled",
}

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


def read_request(body: Json) -> Request:
    given = body.get("input")
    steps = [{"type": "text", "text": given}] if isinstance(given, str) else given
    has_unseen_tools = body.get("agent") or any(
        tool.get("type") == "computer_use" for tool in mappings(body.get("tools"))
    )
    choice = mapping(body.get("generation_config")).get("tool_choice")
    return request_of(
        {"model": body.get("agent"), **body},
        read_all(read_message, [steps] if isinstance(steps, dict) else steps),
        None if has_unseen_tools else read_tools(body.get("tools")),
        mapping(choice).get("allowed_tools") or choice,
        body.get("previous_interaction_id"),
    )


class InteractionsReader(Reader):
    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._results: dict[Hashable, Json] = {}

    def read_event(self, event: Json) -> None:
        kind, index = event.get("event_type"), event.get("index")
        if kind == "step.delta":
            self._read_delta(index, mapping(event.get("delta")))
        elif kind == "step.start":
            self._start_step(index, mapping(event.get("step")))
        elif kind == "step.stop":
            self.close(index)
            self.take(read_message(self._results.pop(index, {})))
        elif kind == "error":
            self.end("error")
        elif kind == "interaction.cancelled":
            self.end("cancelled")
        elif interaction := mapping(event.get("interaction")):
            self.identify(interaction.get("id"), interaction.get("model"))
            if kind == "interaction.completed":
                self.end(_FINISHES.get(string(interaction.get("status")), "completed"))

    def read_body(self, body: Json) -> None:
        self.identify(body.get("id"), body.get("model"))
        if body.get("status") in ("queued", "in_progress"):
            return
        steps = mappings(body.get("steps"))
        # A stored interaction may begin with its input.
        inputs = [n for n, step in enumerate(steps) if step.get("type") in _INPUT_STEPS]
        for step in steps[inputs[-1] + 1 if inputs else 0 :]:
            self.break_paragraph()
            self.take(read_message(step))
        self.end(_FINISHES.get(string(body.get("status")), "completed"))

    def _start_step(self, index: Hashable, step: Json) -> None:
        if call := read_call(step):
            self.open(index, call)
        elif step.get("type") == "model_output":
            self.break_paragraph()
            self.take(read_message(step))
        elif step.get("type") not in _INPUT_STEPS:
            self._results[index] = step

    def _read_delta(self, index: Hashable, delta: Json) -> None:
        if delta.get("type") == "text":
            self.say(delta.get("text"))
        elif index in self._results:
            self._results[index].update(delta)
        else:
            self.extend(index, text_or_empty(delta.get("arguments")))


FORMAT = ProviderFormat(
    name="interactions",
    path=re.compile(r"/interactions$"),
    read_request=read_request,
    reader=InteractionsReader,
    read_message=read_message,
    read_tools=read_tools,
)
