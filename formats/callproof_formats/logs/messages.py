"""Lists of messages, as providers' APIs take them and frameworks keep them, in any mix.

The providers' readers take a wrong shape for absence. In a file, a call that is passed over
would turn an honest claim into an accusation, so what they cannot read is reported here.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from callproof_formats.errors import InputError
from callproof_formats.logs.building import Builder, Session, one_by_one
from callproof_formats.logs.format import Found, LogFormat, LogPart, Record
from callproof_formats.parts import AssistantText, Call, Given, Json, Tool, mapping, mappings
from callproof_formats.providers.format import ProviderFormat
from callproof_formats.providers.request import instructions

NAME = "messages"

_MESSAGE_LISTS = ("messages", "contents", "input", "history", "uiMessages")
_BODY_KEYS = {"content", "parts", "tool_calls", "function_call"}
_ITEM_ENDINGS = ("_call", "_output", "_approval_request", "_approval_response")


@dataclass(frozen=True, kw_only=True)
class MessageFormat:
    """A framework's own messages."""

    name: str
    owns: Callable[[Json], bool]
    read: Callable[[Json, Builder], None]


class MessageReader:
    def __init__(
        self, frameworks: Sequence[MessageFormat], providers: Sequence[ProviderFormat]
    ) -> None:
        self._frameworks = frameworks
        self._providers = providers

    def is_message(self, value: object) -> bool:
        """Most logs have a `type` or `parts`, so those keys alone say nothing."""
        if not isinstance(value, dict):
            return False
        kind, parts = value.get("type"), mappings(value.get("parts"))
        return (
            (isinstance(value.get("role"), str) and not _BODY_KEYS.isdisjoint(value))
            or any("text" in part and "type" not in part for part in parts)
            or (isinstance(kind, str) and kind.endswith(_ITEM_ENDINGS) and _has_id(value))
            or any(each.owns(value) for each in self._frameworks)
        )

    def is_transcript(self, value: Json) -> bool:
        if (key := list_key(value)) is None or (key == "input" and self.is_message(value)):
            return False  # A custom tool's call has an `input` too.
        if key == "messages" and value.keys() <= {key, "id", "tools"}:
            return True  # The documented shape, whose faults are worth naming.
        entries = value[key] if isinstance(value[key], list) else []
        return any(map(self.is_message, [*entries[:100], *mappings(value.get("output"))]))

    def read(self, entry: Any, log: Builder) -> None:
        """Into `log`, which stands at it."""
        framework = next((f for f in self._frameworks if f.owns(mapping(entry))), None)
        if framework:
            log.format = framework.name
            framework.read(entry, log)
            return
        try:
            self._read_providers(entry, log)
        except InputError as error:
            log.unread(f"message {log.index}: {error}")

    def read_tools(self, tools: object) -> list[Tool]:
        """Takes each provider's declarations, and bare names."""
        if not isinstance(tools, list) or not all(isinstance(each, str | dict) for each in tools):
            raise InputError("`tools` must be a list of names or of declarations")
        found = []
        for entry in tools:
            if isinstance(entry, str):
                found.append(Tool(entry))
            else:
                owners = (each for each in self._providers if each.owns_tool(entry))
                found += next(filter(None, (each.read_tools([entry]) for each in owners)), [])
        return found

    def read_transcript(self, record: Record) -> Iterator[Found]:
        value = record.value
        entries = _entries(value)
        tools = value.get("tools") or value.get("functions")
        tools = tools or mapping(value.get("toolConfig")).get("tools") or []
        if not isinstance(name := value.get("id"), str | int | None):
            raise InputError("`id` must be a string or an integer")
        log = _builder(record)
        log.id, log.identity = "" if name is None else str(name), [entries, tools]
        log.tools = self.read_tools(tools)
        log.add(*map(Given, instructions(value)))
        for entry in entries:
            log.at(entry, mapping(entry).get("timestamp"))
            self.read(entry, log)
        if not log.messages:
            raise InputError("the transcript holds no messages")
        yield from log.finish()

    def _read_providers(self, entry: Any, log: Builder) -> None:
        provider = next((p for p in self._providers if p.owns_message(mapping(entry))), None)
        if provider is None:
            raise InputError("expected an object with `role`, `parts` or `type`")
        provider.check(entry)
        parts: list[LogPart] = [*provider.read_message(entry)]
        if any(isinstance(part, Call) and not part.tool for part in parts):
            raise InputError("a call names no tool")
        for block in provider.unknown_blocks(entry):
            log.unknown(f"message {log.index}: a block", block)
        if provider.name == "bedrock-converse":
            log.format = provider.name
        log.add(*parts)
        if any(isinstance(part, AssistantText | Call) for part in parts):
            log.messages[-1].is_item = "role" not in entry and "parts" not in entry


def transcripts(reader: MessageReader) -> LogFormat:
    """An object for each conversation, such as a request's body."""
    return LogFormat(name=NAME, owns=reader.is_transcript, read=one_by_one(reader.read_transcript))


def message_lines(reader: MessageReader) -> LogFormat:
    """One conversation, with a message on each line or in each entry of an array."""

    class Lines(Session):
        name = NAME
        is_interactive = False

        def __init__(self, first: Record) -> None:
            self.log = _builder(first)
            self._entries: list[Json] = []
            self.log.identity = [self._entries, []]

        def read(self, value: Json) -> None:
            self._entries.append(value)
            reader.read(value, self.log)

    return LogFormat(name=NAME, owns=reader.is_message, read=Lines.read_all, gathers=True)


def list_key(value: Json) -> str | None:
    return next((key for key in _MESSAGE_LISTS if key in value), None)


def _has_id(item: Json) -> bool:
    return "call_id" in item or "id" in item


def _builder(first: Record) -> Builder:
    log = Builder(NAME, first)
    log.agent = "transcript"
    return log


def _entries(value: Json) -> list[Any]:
    key = list_key(value)
    entries = value[key] if key else None
    if key == "input" and isinstance(entries, str):
        entries = [{"role": "user", "content": entries}]
    if not isinstance(entries, list):
        raise InputError(f"`{key}` must be a list")
    return entries + mappings(value.get("output")) if key == "input" else entries
