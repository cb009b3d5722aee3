"""Gemini Interactions."""

from collections.abc import Hashable

from callproof_formats.providers import interactions
from callproof_formats.parts import Json, as_text, mapping, mappings, string
from callproof_formats.providers.reader import Listener, Reader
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
            self.take(interactions.read_message(self._results.pop(index, {})))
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
            self.take(interactions.read_message(step))
        self.end(_FINISHES.get(string(body.get("status")), "completed"))

    def _start_step(self, index: Hashable, step: Json) -> None:
        if call := interactions.read_call(step):
            self.open(index, call)
        elif step.get("type") == "model_output":
            self.break_paragraph()
            self.take(interactions.read_message(step))
        elif step.get("type") not in _INPUT_STEPS:
            self._results[index] = step

    def _read_delta(self, index: Hashable, delta: Json) -> None:
        if delta.get("type") == "text":
            self.say(delta.get("text"))
        elif index in self._results:
            self._results[index].update(delta)
        else:
            self.extend(index, as_text(delta.get("arguments")))
