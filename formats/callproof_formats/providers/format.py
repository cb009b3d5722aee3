"""What a provider's file gives the registry."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from callproof_formats.errors import InputError
from callproof_formats.parts import Json, Part, Tool, mappings, string
from callproof_formats.providers.reader import Reader
from callproof_formats.providers.request import Request

_ROLES = ("system", "developer", "user", "assistant", "model", "tool", "function")
_PLAIN_BLOCKS = {
    *("text", "input_text", "output_text", "refusal", "thinking", "redacted_thinking", "reasoning"),
    *("image", "image_url", "input_image", "audio", "input_audio", "output_audio", "video"),
    *("file", "input_file", "document", "search_result", "container_upload", "compaction"),
}


@dataclass(frozen=True, kw_only=True)
class ProviderFormat:
    name: str

    # On the wire, where the path tells the format.
    path: re.Pattern[str]
    """Its named groups are fields of the request that the body lacks."""
    read_request: Callable[[Json], Request]
    reader: type[Reader]

    # In a file, where only the shape does.
    read_message: Callable[[Json], list[Part]]
    read_tools: Callable[[object], list[Tool]]
    owns_message: Callable[[Json], bool] = lambda message: False
    owns_tool: Callable[[Json], bool] = lambda declaration: False
    check: Callable[[Json], None] = lambda message: None
    """Raises `InputError` for a message in which `read_message` might pass over a call."""
    unknown_blocks: Callable[[Json], list[Json]] = lambda message: []
    """Those that `read_message` passes over, and that are not known to be reasoning or media."""


def check_role(message: Json) -> None:
    if (message.get("role") or "user") not in _ROLES:  # Gemini's default.
        raise InputError(f"`role` must be one of {', '.join(_ROLES)}")


def check_content(message: Json) -> None:
    """For the formats whose messages have a `role`, and a `content` of text or blocks."""
    check_role(message)
    if message["role"] == "model":
        raise InputError("a `model` message needs `parts`")
    if message["role"] not in ("tool", "function"):
        check_objects(message, "tool_calls")
        if not isinstance(message.get("content"), str):
            check_objects(message, "content")


def blocks_beyond_text(message: Json) -> list[Json]:
    if message.get("role") in ("tool", "function"):  # Any value may be a result.
        return []
    blocks = mappings(message.get("content"))
    return [block for block in blocks if string(block.get("type")) not in _PLAIN_BLOCKS]


def check_objects(message: Json, key: str) -> None:
    value = message.get(key)
    if value is not None and mappings(value) != value:
        raise InputError(f"`{key}` must be a list of objects")
