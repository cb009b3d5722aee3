"""Chat Completions. Of several choices, the first is read: an agent acts on only one."""

from collections.abc import Hashable

from callproof_formats.providers import chat
from callproof_formats.parts import Json, as_text, mapping, mappings, prose, string
from callproof_formats.providers.reader import Reader, Slot, is_json
from callproof_schemas.records import Finish

_FINISHES: dict[str, Finish] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "filtered",
    "error": "error",
}


class ChatReader(Reader):
    def read_event(self, event: Json) -> None:
        self.identify(event.get("id"), event.get("model"))
        if event.get("error"):
            self.end("error")
            return
        choice = _first_choice(event)
        delta = mapping(choice.get("delta"))
        self.say(prose(delta.get("content") or delta.get("refusal")))
        self.say(mapping(delta.get("audio")).get("transcript"))
        for entry in chat.call_entries(delta):
            self._read_fragment(entry)
        if reason := string(choice.get("finish_reason")):
            self.end(_FINISHES.get(reason, "completed"))

    def read_body(self, body: Json) -> None:
        self.identify(body.get("id"), body.get("model"))
        choice = _first_choice(body)
        self.take(chat.read_message({**mapping(choice.get("message")), "role": "assistant"}))
        reason = "error" if body.get("error") else string(choice.get("finish_reason"))
        self.end(_FINISHES.get(reason, "completed"))

    def end(self, finish: Finish) -> None:
        # No event says that a call's arguments are complete.
        for key, slot in self.slots.items():
            if finish == "completed" or _is_whole(slot):
                self.close(key)
        super().end(finish)

    def _read_fragment(self, entry: Json) -> None:
        call = chat.read_call(entry)
        key: Hashable = entry.get("index")
        latest = next(reversed(self.slots), None)
        if key is None:
            key = latest
        slot = self.slots.get(key)
        if slot is None or _starts_another(slot, call.call_id, call.tool):
            if latest in self.slots and _is_whole(self.slots[latest]):
                self.close(latest)
            slot = self.open(key, call)
        slot.call.tool = slot.call.tool or call.tool
        slot.call.call_id = slot.call.call_id or call.call_id
        self.extend(key, as_text(call.written))


def _first_choice(body: Json) -> Json:
    return next((each for each in mappings(body.get("choices")) if not each.get("index")), {})


def _is_whole(slot: Slot) -> bool:
    return is_json("".join(slot.fragments))


def _starts_another(slot: Slot, call_id: str, tool: str) -> bool:
    """Some servers give parallel calls one index, or none. Others repeat id or name throughout."""
    if not tool or not slot.call.tool:
        return False
    if call_id and slot.call.call_id:
        return call_id != slot.call.call_id or (tool != slot.call.tool and _is_whole(slot))
    return tool != slot.call.tool or _is_whole(slot)
