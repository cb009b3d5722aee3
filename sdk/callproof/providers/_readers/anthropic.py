"""Anthropic Messages."""

from callproof_formats.providers import anthropic
from callproof_formats.parts import Call, Json, mapping, mappings, string
from callproof_formats.providers.reader import Listener, Reader
from callproof_schemas.records import Finish

_FINISHES: dict[str, Finish] = {
    "pause_turn": "paused",
    "compaction": "paused",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "filtered",
    "schema_enforcement_failed": "error",
    "server_timeout": "error",
}


class AnthropicReader(Reader):
    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._stop_reason = ""

    def read_event(self, event: Json) -> None:
        kind, index = event.get("type"), event.get("index")
        delta = mapping(event.get("delta"))
        if kind == "content_block_delta":
            self.say(delta.get("text"))
            self.extend(index, delta.get("partial_json"))
        elif kind == "content_block_start":
            parts = anthropic.read_block(mapping(event.get("content_block")))
            if parts and isinstance(parts[0], Call):
                self.open(index, parts[0])
            else:
                self.take(parts)
        elif kind == "content_block_stop":
            self.close(index)
        elif kind == "message_start":
            if self.response_id:  # A proxy started over in mid-stream.
                self.end("interrupted")
            self._read_message(mapping(event.get("message")))
        elif kind == "message_stop" or (kind == "message_delta" and delta.get("stop_reason")):
            self.end(
                _FINISHES.get(string(delta.get("stop_reason")) or self._stop_reason, "completed")
            )
        elif kind == "error":
            self.end("error")

    def read_body(self, body: Json) -> None:
        self._read_message(body)
        self.end(_FINISHES.get(self._stop_reason, "completed"))

    def _read_message(self, message: Json) -> None:
        self.is_over = False
        self.identify(message.get("id"), message.get("model"))
        self._stop_reason = string(message.get("stop_reason"))
        parts = [
            part
            for block in mappings(message.get("content"))
            for part in anthropic.read_block(block)
        ]
        # The API turns cut-off arguments into an object that looks whole.
        if _FINISHES.get(self._stop_reason) == "length" and parts and isinstance(parts[-1], Call):
            self.take(parts[:-1])
            self.open(object(), parts[-1])
        else:
            self.take(parts)
