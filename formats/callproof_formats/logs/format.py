"""What a log format's file gives the registry, and what it reads a log into."""

from collections.abc import Callable
from dataclasses import dataclass

from callproof_formats.parts import Json, Part, Tool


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
    instructions: list[str]


@dataclass(frozen=True, kw_only=True)
class LogFormat:
    name: str
    owns: Callable[[Json], bool]
    """Whether one of a file's JSON values is in this format."""
    read: Callable[[list[Json], str], Transcript]
    """Takes one conversation's values and the place of the first. Raises `InputError`."""
    gathers: bool = False
    """All its values in a file or an array are one conversation. Otherwise each is one."""
