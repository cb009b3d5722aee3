"""OpenAI Responses and Realtime, whose events differ in little but names.

Events find their call by `output_index`: ids may change from one event to the next.
"""

from collections.abc import Hashable

from callproof_formats.providers import responses
from callproof_formats.parts import (
    AssistantText,
    Call,
    Json,
    Part,
    Result,
    mapping,
    mappings,
    string,
)
from callproof_formats.providers.reader import Listener, Reader, Slot
from callproof_schemas.records import Finish

_TEXT_DELTAS = {
    f"response.{name}.delta"
    for name in ("output_text", "refusal", "output_audio_transcript", "text", "audio_transcript")
}
_ARGUMENTS_DONE = {
    "response.function_call_arguments.done": "arguments",
    "response.custom_tool_call_input.done": "input",
}
_STATUS_OF_EVENT = {
    "response.completed": "completed",
    "response.done": "completed",
    "response.incomplete": "incomplete",
    "response.failed": "failed",
    "response.cancelled": "cancelled",
}
_FINISHES: dict[str, Finish] = {
    "completed": "completed",
    "failed": "error",
    "cancelled": "cancelled",
    "incomplete": "length",
    "content_filter": "filtered",
    "steered": "cancelled",
}


class ResponsesReader(Reader):
    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._outcomes_read: list[Part] = []

    def read_event(self, event: Json) -> None:
        kind = string(event.get("type"))
        key = event.get("output_index", event.get("item_id"))
        if kind in _TEXT_DELTAS:
            self.say(event.get("delta"))
        elif kind.endswith(".delta"):
            self.extend(key, None)  # The whole arguments follow, so fragments are not kept.
        elif kind in _ARGUMENTS_DONE:
            if arguments := string(event.get(_ARGUMENTS_DONE[kind])):
                self.close(key, arguments)
        elif kind.startswith("response.output_item."):
            item = mapping(event.get("item"))
            key = event.get("output_index", item.get("id"))
            if kind.endswith(".done"):
                self._read_item(key, item)
            elif call := responses.read_call(item):
                # A background response's stream can be read again from its start.
                known = self.slots.get(key)
                if known is None or known.call.call_id != call.call_id:
                    self.open(key, call)
            else:
                self.break_paragraph()
        elif kind == "error" or event.get("error"):
            self.end("error")
        elif kind in _STATUS_OF_EVENT and not self.is_over:
            self.read_body({"status": _STATUS_OF_EVENT[kind], **mapping(event.get("response"))})
        elif response := mapping(event.get("response")):
            self.identify(response.get("id"), response.get("model"))

    def read_body(self, body: Json) -> None:
        self.identify(body.get("id"), body.get("model"))
        status = string(body.get("status")) or "completed"
        if status in ("queued", "in_progress"):
            return
        items = mappings(body.get("output"))
        unmatched = dict(self.slots)
        texts = []
        for item in items:
            if call := responses.read_call(item):
                self._read_item(_take_match(unmatched, call), item)
            else:
                parts = responses.read_message({"role": "assistant", **item})
                texts += [part.text for part in parts if isinstance(part, AssistantText)]
                self._take_outcomes(parts)
        if texts:
            self.forget_text()
            self.say("\n\n".join(texts))
        details = mapping(body.get("incomplete_details") or body.get("status_details"))
        reason = string(details.get("reason"))
        self.end(_FINISHES.get(reason) or _FINISHES.get(status, "unrecognized"))

    def _read_item(self, key: Hashable, item: Json) -> None:
        """An item in its final form, which a stream gives twice."""
        parts = responses.read_message(item)
        if parts and isinstance(call := parts[0], Call):
            is_cut_off = item.get("status") == "incomplete"
            if slot := self.slots.get(key):
                self._update(slot, call)
                if not is_cut_off:
                    self.close(key, call.arguments)
            elif is_cut_off:
                self.open(key, call)
            else:
                self.take_call(key, call)
        self._take_outcomes(parts)

    def _update(self, slot: Slot, final: Call) -> None:
        call = slot.call
        call.tool, call.executor = final.tool, final.executor
        if final.call_id and final.call_id != call.call_id:
            call.call_id = final.call_id
            if slot.reported:
                self.listener.completed(call)

    def _take_outcomes(self, parts: list[Part]) -> None:
        for part in parts:
            if isinstance(part, Result) and part not in self._outcomes_read:
                self._outcomes_read.append(part)
                self.take([part])


def _take_match(unmatched: dict[Hashable, Slot], call: Call) -> Hashable:
    """The key of the streamed call that the final snapshot repeats, or a new key.

    Snapshots may leave out items and change ids, so neither position nor id is enough.
    """
    alike = [key for key, slot in unmatched.items() if slot.call.tool == call.tool]
    if not alike:
        return object()
    key = next((key for key in alike if unmatched[key].call.call_id == call.call_id), alike[0])
    del unmatched[key]
    return key
