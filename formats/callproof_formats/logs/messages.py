"""Tells which provider's format a transcript is in, and reads it into parts.

The providers' readers take a wrong shape for absence. In a file, a call that is passed over
would turn an honest claim into an accusation, so what they cannot read is refused here.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from callproof_formats.providers import anthropic, chat, gemini, responses
from callproof_formats.parts import Call, Json, Part, Tool, mappings, string
from callproof_formats.json_values import InputError

_MESSAGE_LISTS = ("messages", "contents", "input")
_ROLES = ("system", "developer", "user", "assistant", "model", "tool", "function")
_FOREIGN_BLOCKS = {"tool-call", "tool-result", "tool_call", "toolUse", "toolResult"}


@dataclass(frozen=True)
class Message:
    parts: list[Part]
    is_item: bool
    """Responses gives each of a response's parallel calls an entry of its own."""


@dataclass(frozen=True)
class Transcript:
    id: str
    fingerprint: str
    """Of the content, whatever its key order and spacing."""
    source: str
    tools: list[Tool]
    """Empty where they are not known."""
    messages: list[Message]


def is_transcript(value: object) -> bool:
    if not isinstance(value, dict) or not (key := _list_key(value)):
        return False
    return key != "input" or not is_message(value)  # A custom tool's call has an `input` too.


def is_message(value: object) -> bool:
    return isinstance(value, dict) and not {"role", "parts", "type"}.isdisjoint(value)


def read_transcript(value: Json, source: str) -> Transcript:
    """Raises `InputError`."""
    entries, tools = _entries(value), value.get("tools") or value.get("functions") or []
    messages = []
    for index, entry in enumerate(entries):
        try:
            messages.append(_read_message(entry))
        except InputError as error:
            raise InputError(f"message {index}: {error}") from None
    name = value.get("id")
    if not isinstance(name, str | int | None):
        raise InputError("`id` must be a string or an integer")
    content = json.dumps([entries, tools], sort_keys=True)
    fingerprint = hashlib.sha256(content.encode()).hexdigest()[:32]
    if name in (None, ""):
        name = f"transcript-{fingerprint[:12]}"
    return Transcript(str(name), fingerprint, source, read_tools(tools), messages)


def read_tools(tools: object) -> list[Tool]:
    """Takes each provider's declarations, and bare names."""
    if not isinstance(tools, list) or not all(isinstance(each, str | dict) for each in tools):
        raise InputError("`tools` must be a list of names or of declarations")
    found = []
    for entry in tools:
        if isinstance(entry, str):
            found.append(Tool(entry))
        else:
            found += (
                gemini.read_tools([entry])
                or ("name" not in entry and chat.read_tools([entry]))
                or responses.read_tools([entry])
            )
    return found


def _list_key(value: Json) -> str | None:
    return next((key for key in _MESSAGE_LISTS if key in value), None)


def _entries(value: Json) -> list[Any]:
    key = _list_key(value)
    entries = value[key] if key else None
    if key == "input" and isinstance(entries, str):
        entries = [{"role": "user", "content": entries}]
    if not isinstance(entries, list):
        raise InputError(f"`{key}` must be a list")
    return entries + mappings(value.get("output")) if key == "input" else entries


def _read_message(entry: Any) -> Message:
    if not is_message(entry):
        raise InputError("expected an object with `role`, `parts` or `type`")
    is_item = "role" not in entry and "parts" not in entry
    parts = _read_item(entry) if is_item else _read_spoken(entry)
    if any(isinstance(part, Call) and not part.tool for part in parts):
        raise InputError("a call names no tool")
    return Message(parts, is_item)


def _read_item(item: Json) -> list[Part]:
    if item["type"] in ("message", "human", "ai", "tool"):
        raise InputError("it has no `role`")
    return responses.read_message(item)


def _read_spoken(message: Json) -> list[Part]:
    role = message.get("role") or "user"  # Gemini's default.
    if role not in _ROLES:
        raise InputError(f"`role` must be one of {', '.join(_ROLES)}")
    if "parts" in message:
        _require_objects(message, "parts")
        if any("type" in part for part in mappings(message["parts"])):
            raise InputError("its `parts` are not Gemini's")
        return [] if role == "system" else gemini.read_message(message)
    if role == "model":
        raise InputError("a `model` message needs `parts`")
    blocks = mappings(message.get("content"))
    kinds = [string(block.get("type")) for block in blocks]
    if not _FOREIGN_BLOCKS.isdisjoint([*kinds, *(key for block in blocks for key in block)]):
        raise InputError("its tool blocks are in none of the supported formats")
    if role in ("tool", "function"):
        return chat.read_message(message)
    _require_objects(message, "tool_calls")
    if not isinstance(message.get("content"), str):
        _require_objects(message, "content")
    is_anthropic = any(kind == "text" or "tool_" in kind for kind in kinds)
    if is_anthropic and not chat.call_entries(message):
        return anthropic.read_message(message)
    return chat.read_message(message)


def _require_objects(message: Json, key: str) -> None:
    value = message.get(key)
    if value is not None and mappings(value) != value:
        raise InputError(f"`{key}` must be a list of objects")
