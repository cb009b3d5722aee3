"""Gemini `generate_content`. Of several candidates, the first is read."""

import re
from typing import Any

from callproof_formats.providers import gemini
from callproof_formats.parts import Call, Json, as_text, mapping, mappings, string
from callproof_formats.providers.reader import Listener, Reader
from callproof_schemas.records import Finish

_FILTERS = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "MODEL_ARMOR"),
)
_FINISHES: dict[str, Finish] = {
    "STOP": "completed",
    "MAX_TOKENS": "length",
    "CONTINUATION": "paused",
    **dict.fromkeys(_FILTERS, "filtered"),
}
_STREAMING = "streaming"
"""The key of the call whose arguments are arriving. There is one at a time."""
_PATH_STEP = re.compile(r"""\.([^.\[]+)|\[(\d+)\]|\[['"](.*?)['"]\]""")


class GeminiReader(Reader):
    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._arguments: Json | None = None

    def read_event(self, event: Json) -> None:
        self.identify(event.get("responseId"), event.get("modelVersion"))
        candidates = mappings(event.get("candidates"))
        candidate = next((each for each in candidates if not each.get("index")), {})
        for entry in mappings(mapping(candidate.get("content")).get("parts")):
            self._read_part(entry)
        reason = string(candidate.get("finishReason"))
        if reason and reason != "FINISH_REASON_UNSPECIFIED":
            self.end(_FINISHES.get(reason, "error"))
        elif mapping(event.get("promptFeedback")).get("blockReason"):
            self.end("filtered")
        elif event.get("error"):
            self.end("error")

    def read_body(self, body: Json) -> None:
        self.read_event(body)
        self.end("completed")

    def _read_part(self, entry: Json) -> None:
        part, piece = gemini.read_part(entry), entry.get("functionCall")
        if not isinstance(piece, dict):
            self.take([part] if part else [])
            return
        if isinstance(part, Call) and part.tool:
            if not piece.get("willContinue") and "partialArgs" not in piece:
                self.take([part])
                return
            self.open(_STREAMING, part)
            self._arguments = {}
        if self._arguments is None:
            return
        for partial in mappings(piece.get("partialArgs")):
            _apply(self._arguments, partial)
        self.extend(_STREAMING, None)
        if not piece.get("willContinue"):
            self.close(_STREAMING, as_text(self._arguments or None))
            self._arguments = None


def _apply(arguments: Json, partial: Json) -> None:
    """Puts a value at its JSON path. A string arrives in pieces."""
    steps = [
        int(position) if position else name or quoted
        for name, position, quoted in _PATH_STEP.findall(string(partial.get("jsonPath")))
    ]
    holder: Any = arguments
    for step, following in zip(steps, [*steps[1:], None], strict=False):
        if isinstance(holder, list):
            if step >= len(holder):
                holder.append(None)
                step = len(holder) - 1
        else:
            holder.setdefault(step, None)
        if following is not None:
            if holder[step] is None:
                holder[step] = [] if isinstance(following, int) else {}
            holder = holder[step]
        elif "stringValue" in partial:
            holder[step] = string(holder[step]) + partial["stringValue"]
        else:
            holder[step] = partial.get("numberValue", partial.get("boolValue"))
