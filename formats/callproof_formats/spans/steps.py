"""What a span or a log record says, whichever convention it follows."""

import base64
import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from callproof_formats.json_values import LimitError, parse_json
from callproof_formats.parts import AssistantText, Call, Json, Part, Result, Tool, UserText

MAX_SIGNALS = 50_000
_HEX = re.compile("[0-9a-fA-F]+").fullmatch


@dataclass(frozen=True, kw_only=True)
class Signal:
    """A span, or a log record with the ids of the span that it belongs to."""

    name: str
    trace_id: str
    span_id: str
    start_us: int
    end_us: int
    attributes: Json
    resource: Json
    parent_id: str = ""
    failure: tuple[str, str] | None = None
    """The error's type and message, either of which may be empty."""
    lost_attributes: bool = False
    body: Any = None

    def text(self, *names: str) -> str:
        """The first of these attributes that is set."""
        for name in names:
            if isinstance(value := self.attributes.get(name), str | int) and value != "":
                return str(value)
        return ""


@dataclass(frozen=True, kw_only=True)
class ModelStep:
    signal: Signal
    history: list[Part] | None
    """What the model was given. None where that was not captured."""
    output: list[Part] | None
    tools: list[Tool] = field(default_factory=list)
    model: str = ""
    finish_reason: str = ""
    responded: bool = True
    """False for input that was logged apart from its response."""

    def earlier_turns(self) -> list[Part]:
        """The history before the user last spoke."""
        history = self.history or []
        asked = (index for index, part in enumerate(history) if isinstance(part, UserText))
        return history[: max(asked, default=0)]

    def new_results(self) -> list[Result]:
        """The history repeats in every span. Only what follows the model's last words is new."""
        history = self.history or []
        spoke = (i for i, part in enumerate(history) if isinstance(part, AssistantText | Call))
        return [part for part in history[max(spoke, default=0) :] if isinstance(part, Result)]


@dataclass(frozen=True, kw_only=True)
class ToolStep:
    signal: Signal
    tool: str
    call_id: str
    arguments: Any
    result: str | None
    description: str = ""
    is_error: bool | None = None
    """The result's own flag, apart from the span's status."""


Step = ModelStep | ToolStep


@dataclass(frozen=True, kw_only=True)
class SpanFormat:
    """What a convention's file gives the registry."""

    name: str
    read_span: Callable[[Signal], Step | None]
    """None for a span that is no step in this convention."""
    read_logs: Callable[[list[Signal]], Iterable[Step]] = lambda logs: ()


CALL_ID_ATTRIBUTES = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")


def without_arguments(call: Call) -> Call:
    """For a call whose arguments were not captured, which is not a call that has none."""
    return replace(call, written=None, free_text=True)


def structured(value: Any) -> Any:
    """Attributes hold structures as they are or as JSON text. None for text that is not JSON."""
    if not isinstance(value, str):
        return value
    try:
        return parse_json(value)
    except ValueError:
        return None


def numbered(attributes: Json, prefix: str) -> list[Json]:
    """`prefix0.name` and `prefix1.name` as two entries, each with `name`."""
    entries: dict[str, Json] = defaultdict(dict)
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, name = key.removeprefix(prefix).partition(".")
            entries[number][name] = value
    return [entries[number] for number in sorted(entries, key=lambda each: (len(each), each))]


def hex_id(written: object, digits: int) -> str:
    """From hex or base64. Any other id is hashed to that length, and none is empty."""
    text = str(written or "").removeprefix("0x")
    if not text.strip("0"):
        return ""
    if len(text) <= digits and _HEX(text):
        return text.lower().zfill(digits)
    with suppress(ValueError):
        if len(decoded := base64.b64decode(text, validate=True).hex()) == digits:
            return decoded
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:digits]


def check_count(signals: int) -> None:
    if signals > MAX_SIGNALS:
        raise LimitError(f"one request holds more than {MAX_SIGNALS:,} spans or log records")
