"""A conversation's stored state: pages that are appended, and deleted together.

A page holds the facts that arrived, and the records that were published, since the last page.
So a checkpoint costs what changed, and no value grows with its conversation. Pages are encoded
by position, after one byte of format version: add fields only at the end, with a default.
"""

import math
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Raw, Struct

from callproof_streams.engine.facts import EventFact
from callproof_streams.engine.policy import Timing
from callproof_streams.engine.state.traces import Published
from callproof_streams.engine.state.version1 import upgraded

FORMAT_VERSION = b"\x02"
PAGE_BYTES = 256 * 1024

_NOTHING = Raw()
_Change = tuple[str, str, bytes | None]


class StateError(ValueError):
    """Stored state cannot be read by this release."""


class Head(Struct, array_like=True, gc=False):
    """A page without its contents. That of the last page is the conversation's."""

    wake_ms: int | None = None
    """When a verdict is next due. None when no work is open."""
    last_event_ms: int = 0
    lost_ms: int = 0
    resumed: bool = False
    floors: Raw = _NOTHING
    facts: Raw = _NOTHING
    changes: Raw = _NOTHING
    text_since_ms: int | None = None
    """Of the oldest fact that still has its text."""
    redacted_ms: int = 0

    def redact_ms(self, timing: Timing) -> float:
        """Late enough that one pass takes half a day's facts."""
        if self.text_since_ms is None:
            return math.inf
        return self.text_since_ms + timing.content + timing.content // 60

    def next_look_ms(self, timing: Timing) -> int:
        due_ms = self.last_event_ms + timing.idle if self.wake_ms is None else self.wake_ms
        return int(min(due_ms, self.redact_ms(timing)))


class Page(Struct, array_like=True, gc=False):
    wake_ms: int | None
    last_event_ms: int
    lost_ms: int
    resumed: bool
    floors: dict[str, int]
    facts: list[EventFact]
    changes: list[_Change]
    text_since_ms: int | None = None
    redacted_ms: int = 0


_encode = msgspec.msgpack.Encoder().encode
_decode_head = msgspec.msgpack.Decoder(Head).decode
_decode_page = msgspec.msgpack.Decoder(Page).decode


def versioned_body(value: bytes) -> memoryview:
    if value[:1] > FORMAT_VERSION:
        raise StateError(
            f"state format {value[:1].hex()} was written by a newer release of Callproof"
        )
    return memoryview(value)[1:]


def head_of(value: bytes) -> Head:
    head = _decode_head(versioned_body(value))
    head.floors = head.facts = head.changes = _NOTHING
    if value[:1] != FORMAT_VERSION:
        head.text_since_ms = head.last_event_ms
    return head


def page_of(value: bytes) -> Page:
    body = versioned_body(value)
    return _decode_page(body if value[:1] == FORMAT_VERSION else upgraded(body))


def value_of(page: Page) -> bytes:
    return FORMAT_VERSION + _encode(page)


class Pages:
    """How many the store has, and what is not in them yet."""

    __slots__ = ("_changes", "_durable", "_facts", "_new_floors", "count", "fact_count", "head")

    def __init__(self, head: Head, count: int, *, durable: bool) -> None:
        self.head = head
        self.count = count
        self.fact_count = 0
        """Those that are in memory."""
        self._durable = durable
        self._facts: list[EventFact] = []
        self._changes: list[_Change] = []
        self._new_floors: dict[str, int] = {}

    def note_fact(self, fact: EventFact) -> None:
        head = self.head
        self.fact_count += 1
        if fact.at_ms > head.last_event_ms:
            head.last_event_ms = fact.at_ms
        if self._durable:
            self._facts.append(fact)
            if head.text_since_ms is None:
                head.text_since_ms = fact.at_ms

    def note_floor(self, producer_id: str, seq: int) -> None:
        self._new_floors[producer_id] = seq

    def note_published(self, scope: str, id_: str, trace: bytes | None) -> None:
        if self._durable:
            self._changes.append((scope, id_, trace))

    def take_unsaved(self) -> list[tuple[int, bytes]]:
        """As new pages, with their numbers."""
        values = list(enumerate(self._values(self._facts, self._changes), self.count))
        self.count += len(values)
        self._facts, self._changes, self._new_floors = [], [], {}
        return values

    def read(self, stored: Iterable[bytes]) -> tuple[dict[str, int], list[EventFact], Published]:
        floors: dict[str, int] = {}
        facts: list[EventFact] = []
        published: Published = {}
        for page in (*map(page_of, stored), self._page(self._facts, self._changes)):
            floors |= page.floors
            facts += page.facts
            for scope, id_, trace in page.changes:
                if trace is None:
                    del published[scope][id_]
                else:
                    published.setdefault(scope, {})[id_] = trace
        self.fact_count = len(facts)
        return floors, facts, published

    def _page(self, facts: list[EventFact], changes: list[_Change]) -> Page:
        head = self.head
        return Page(
            head.wake_ms,
            head.last_event_ms,
            head.lost_ms,
            head.resumed,
            self._new_floors,
            facts,
            changes,
            head.text_since_ms,
            head.redacted_ms,
        )

    def _values(self, facts: list[EventFact], changes: list[_Change]) -> Iterator[bytes]:
        value = value_of(self._page(facts, changes))
        if len(value) <= PAGE_BYTES or len(facts) + len(changes) < 2:
            yield value
            return
        half = (len(facts) + len(changes)) // 2
        spill = max(0, half - len(facts))
        yield from self._values(facts[:half], changes[:spill])
        yield from self._values(facts[half:], changes[spill:])
