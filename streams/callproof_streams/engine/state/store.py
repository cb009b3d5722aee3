"""Where the engine keeps the conversations that it is not using."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

Change = tuple[bytes, bytes | None]
"""A key of the state, and its new value. None deletes it."""


SUMMARY = -1
"""The number under which a conversation's summary is kept among its pages."""


class Latest(NamedTuple):
    number: int
    page: bytes
    summary: bytes | None


class StoreError(Exception):
    """The store cannot be trusted any more. It must be rebuilt, with a new engine."""


class PageStore(Protocol):
    """Each conversation in it has a time at which it is next to be looked at."""

    @property
    def next_look_ms(self) -> int | None: ...

    def write(self, changes: Iterable[Change]) -> None:
        """A page sets its conversation's time: that of its next verdict, or of its expiry."""

    def pages_of(self, conversation_id: str) -> list[bytes]:
        """In order, without the summary."""

    def latest_of(self, conversation_id: str) -> Latest | None: ...

    def shared(self) -> dict[bytes, bytes]:
        """The keys that are no conversation's."""

    def look_at(self, conversation_id: str, at_ms: int) -> None: ...

    def take_due(self, now_ms: int, limit: int) -> list[str]:
        """These have no time until they are given one, or the store is opened again."""


def page_key(conversation_id: str, page: int) -> bytes:
    return f"c{page}:{conversation_id}".encode()


def place_of(key: bytes) -> tuple[str, int] | None:
    """The conversation and the number of a page's key."""
    if not key.startswith(b"c"):
        return None
    page, _, owner = key[1:].partition(b":")
    return owner.decode(), int(page)
