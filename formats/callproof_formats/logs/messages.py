"""Lists of messages as the providers' APIs take them, in any mix of their formats.

The providers' readers take a wrong shape for absence. In a file, a call that is passed over
would turn an honest claim into an accusation, so what they cannot read is refused here.
"""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from callproof_formats.errors import InputError
from callproof_formats.logs.format import LogFormat, Message, Transcript
from callproof_formats.parts import Call, Json, Tool, mappings
from callproof_formats.providers.format import ProviderFormat
from callproof_formats.providers.request import instructions

Providers = Sequence[ProviderFormat]

_MESSAGE_LISTS = ("messages", "contents", "input")


def transcripts(providers: Providers) -> LogFormat:
    """An object for each conversation, such as a request's body."""
    return LogFormat(
        name="transcripts",
        owns=_is_transcript,
        read=lambda values, source: _read_transcript(values[0], source, providers),
    )


def message_lines(providers: Providers) -> LogFormat:
    """A file of one conversation, with a message on each line."""
    return LogFormat(
        name="message-lines",
        owns=_is_message,
        read=lambda values, source: _read_transcript({"messages": values}, source, providers),
        gathers=True,
    )


def _is_transcript(value: Json) -> bool:
    if not (key := _list_key(value)):
        return False
    return key != "input" or not _is_message(value)  # A custom tool's call has an `input` too.


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and not {"role", "parts", "type"}.isdisjoint(value)


def _read_transcript(value: Json, source: str, providers: Providers) -> Transcript:
    entries, tools = _entries(value), value.get("tools") or value.get("functions") or []
    messages = []
    for index, entry in enumerate(entries):
        try:
            messages.append(_read_message(entry, providers))
        except InputError as error:
            raise InputError(f"message {index}: {error}") from None
    name = value.get("id")
    if not isinstance(name, str | int | None):
        raise InputError("`id` must be a string or an integer")
    content = json.dumps([entries, tools], sort_keys=True)
    fingerprint = hashlib.sha256(content.encode()).hexdigest()[:32]
    if name in (None, ""):
        name = f"transcript-{fingerprint[:12]}"
    return Transcript(
        str(name), fingerprint, source, _read_tools(tools, providers), messages, instructions(value)
    )


def _read_tools(tools: object, providers: Providers) -> list[Tool]:
    """Takes each provider's declarations, and bare names."""
    if not isinstance(tools, list) or not all(isinstance(each, str | dict) for each in tools):
        raise InputError("`tools` must be a list of names or of declarations")
    found = []
    for entry in tools:
        if isinstance(entry, str):
            found.append(Tool(entry))
        else:
            readings = (each.read_tools([entry]) for each in providers if each.owns_tool(entry))
            found += next(filter(None, readings), [])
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


def _read_message(entry: Any, providers: Providers) -> Message:
    if not _is_message(entry):
        raise InputError("expected an object with `role`, `parts` or `type`")
    provider = next(each for each in providers if each.owns_message(entry))
    provider.check(entry)
    parts = provider.read_message(entry)
    if any(isinstance(part, Call) and not part.tool for part in parts):
        raise InputError("a call names no tool")
    return Message(parts, is_item="role" not in entry and "parts" not in entry)
