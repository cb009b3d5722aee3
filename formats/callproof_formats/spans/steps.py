"""What a span or a log record says, whichever convention it follows."""

from dataclasses import dataclass, field, replace
from typing import Any

from callproof_formats.parts import AssistantText, Call, Part, Result, Tool, UserText
from callproof_formats.json_values import parse_json
from callproof_formats.spans.otlp import Signal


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
