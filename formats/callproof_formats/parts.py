"""The neutral form, and the accessors that read loosely typed JSON into it."""

from dataclasses import dataclass
from typing import Any, Literal

import msgspec

Json = dict[str, Any]
Executor = Literal["client", "provider"]

_BLOCK_TYPES = (
    *("text", "input_text", "output_text"),
    *("image", "image_url", "input_image", "input_file", "document"),
)


@dataclass(slots=True)
class UserText:
    """The user spoke. The text is empty for a message of media alone."""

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
        return as_text(self.written) or ("" if self.free_text else "{}")


@dataclass(slots=True)
class Result:
    call_id: str
    """Empty where the provider gave none."""
    content: object
    """Text or a value. Most results in a history are old, so none is serialised unasked."""
    tool: str = ""
    """Empty in formats where only the call names its tool."""
    is_error: bool | None = None
    """None where the format has no error flag."""
    running: bool = False
    """The work goes on, and another result may follow."""
    executor: Executor = "client"

    @property
    def text(self) -> str:
        return as_text(self.content)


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
    schema: Json | None = None
    """JSON Schema of the arguments."""


Part = UserText | AssistantText | Call | Result | Approval | Tool


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    if not isinstance(value, list | tuple):
        return []
    return [entry for entry in value if isinstance(entry, dict)]


def as_text(value: object) -> str:
    """A string as it is, nothing for None, and any other value as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value, enc_hook=str).decode()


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
        return [UserText(prose(content))]
    if role == "assistant" and (text := prose(content)):
        return [AssistantText(text)]
    return []


def declared_tool(declaration: Json, schema: object) -> Tool:
    return Tool(
        string(declaration.get("name")),
        string(declaration.get("description")) or None,
        schema if isinstance(schema, dict) else None,
    )
