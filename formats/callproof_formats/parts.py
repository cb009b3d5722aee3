"""The neutral form, and the accessors that read loosely typed JSON into it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from callproof_formats.given import INCOMPLETE
from callproof_formats.masking.content import as_text
from callproof_schemas.records import Outcome

Json = dict[str, Any]
"""An object that other software wrote, of any shape."""
Executor = Literal["client", "provider"]

OUTPUT_TOOL = "final_result"
"""Pydantic AI has the model call this for a structured answer. Nothing runs."""
_MEDIA = ("image", "image_url", "input_image", "input_file", "file", "document")
_BLOCK_TYPES = ("text", "input_text", "output_text", *_MEDIA)


@dataclass(slots=True)
class UserText:
    """The user spoke. The text is empty for a message of media alone."""

    text: str


@dataclass(slots=True)
class Given:
    """What the model was given besides the user's words and results: a system prompt, a file."""

    text: str


@dataclass(slots=True)
class AssistantText:
    text: str


@dataclass(slots=True, eq=False)
class Call:
    call_id: str
    """Empty where the provider gave none."""
    tool: str
    written: object
    """The arguments as the message holds them: text or a value."""
    executor: Executor = "client"
    free_text: bool = False
    built_in: bool = False
    """The provider defines this tool, so the request need not list it by this name."""
    needs_approval: bool = False
    item_id: str | None = None
    parent_call_id: str | None = None
    former_call_id: str | None = None

    @property
    def arguments(self) -> str:
        """JSON text, perhaps broken, unless `free_text`. Servers leave out empty arguments."""
        return text_or_empty(self.written) or ("" if self.free_text else "{}")


@dataclass(slots=True)
class Result:
    call_id: str = ""
    """Empty where the provider gave none."""
    content: object = None
    """Text or a value. Most results in a history are old, so none is serialised unasked."""
    tool: str = ""
    """Empty in formats where only the call names its tool."""
    is_error: bool | None = None
    """None where the format has no error flag."""
    running: bool = False
    """The work goes on, and another result may follow."""
    executor: Executor = "client"
    arguments: object = None
    """In a prompt: those of its call, where the messages hold it."""
    earlier: bool = False
    """In a prompt: a message of the model's follows it, so the model has read it before."""

    @property
    def text(self) -> str:
        return text_or_empty(self.content)

    @property
    def outcome(self) -> Outcome:
        return "failed" if self.is_error else "accepted" if self.running else "succeeded"


@dataclass(slots=True)
class Approval:
    """The user's decision on a call that `needs_approval`."""

    call_id: str
    approved: bool
    reason: str | None = None


@dataclass(slots=True)
class Tool:
    """An offered tool. As a part: one that was loaded in mid-conversation."""

    name: str
    description: str | None = None
    schema: object = None
    """JSON Schema of the arguments, as an object or as text."""
    read_only: bool | None = None
    destructive: bool | None = None
    idempotent: bool | None = None


Part = UserText | Given | AssistantText | Call | Result | Approval | Tool


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    """What a request to a model reveals."""

    model: str | None = None
    tools: Sequence[Tool] | None = None
    """None where they cannot be seen."""
    tool_choice: str | None = None
    user_requests: Sequence[str] = ()
    """The user's messages, oldest first. The last two are enough."""
    results: Sequence[Result] | None = None
    """All that the outgoing messages hold, in order. None where those cannot be seen."""
    given: Sequence[str] | None = None
    """System prompts and the like. None where they cannot be seen."""
    last_answer: str | None = None
    """The text of the model's last message."""
    thread: str | None = None
    """What the provider continues from: a previous response, a conversation, a connection."""


def decode(data: bytes | str) -> Json:
    """Empty for what is not a JSON object."""
    try:
        return mapping(msgspec.json.decode(data))
    except (ValueError, RecursionError):
        return {}


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    if not isinstance(value, list | tuple):
        return []
    return [entry for entry in value if isinstance(entry, dict)]


def text_or_empty(value: object) -> str:
    return "" if value is None else as_text(value)


def prose(content: object) -> str:
    """What a message says: its string, or the text of its blocks."""
    if isinstance(content, str):
        return content
    texts = (
        string(block.get("text") or block.get("transcript") or block.get("refusal"))
        for block in mappings(content)
    )
    return "\n".join(filter(None, texts))


def result_content(content: object) -> object:
    """What a tool returned: the text of content blocks, or else the value itself."""
    blocks = mappings(content)
    if blocks and all(block.get("type") in _BLOCK_TYPES for block in blocks):
        return prose(blocks)
    return content


def speech(role: object, content: object) -> list[Part]:
    """The part for a plain message."""
    if role == "user":
        unread = any(block.get("type") in _MEDIA for block in mappings(content))
        return [UserText(prose(content)), *[Given(INCOMPLETE)] * unread]
    if role in ("system", "developer"):
        return [Given(prose(content))]
    if role == "assistant" and (text := prose(content)):
        return [AssistantText(text)]
    return []


def declared_tool(declaration: Json, schema: object) -> Tool:
    return Tool(
        string(declaration.get("name")),
        string(declaration.get("description")) or None,
        schema if isinstance(schema, dict) else None,
    )
