"""A conversation's stored state: pages that are written once and deleted together.

A page holds the facts that arrived, and the records that were published, since the last page.
So a checkpoint costs what changed, and no value grows with its conversation. Pages are encoded
by position, after one byte of format version: add fields only at the end, with a default.
"""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from callproof_streams.engine.facts import EventFact
from callproof_streams.engine.state.traces import Published
from callproof_streams.engine.state.version1 import upgraded

FORMAT_VERSION = b"\x02"
PAGE_BYTES = 256 * 1024

_Change = tuple[str, str, bytes | None]


class StateError(ValueError):
    """Stored state cannot be read by this release."""


class _Head(Struct, array_like=True, gc=False):
    wake_ms: int | None
    last_event_ms: int
    lost_ms: int
    resumed: bool


class _Page(_Head):
    floors: dict[str, int]
    facts: list[EventFact]
    changes: list[_Change]


_encode = msgspec.msgpack.Encoder().encode
_decode_head = msgspec.msgpack.Decoder(_Head).decode
_decode_page = msgspec.msgpack.Decoder(_Page).decode


def versioned_body(value: bytes) -> memoryview:
    if value[:1] > FORMAT_VERSION:
        raise StateError(
            f"state format {value[:1].hex()} was written by a newer release of Callproof"
        )
    return memoryview(value)[1:]


def next_look_ms(page: bytes, idle_ms: int) -> int:
    head = _decode_head(versioned_body(page))
    return head.last_event_ms + idle_ms if head.wake_ms is None else head.wake_ms


class Pages:
    __slots__ = (
        "_changes",
        "_durable",
        "_facts",
        "_new_floors",
        "fact_count",
        "last_event_ms",
        "lost_ms",
        "resumed",
        "values",
        "wake_ms",
    )

    def __init__(self, *, durable: bool, resumed: bool = False) -> None:
        self._durable = durable
        self.values: list[bytes] = []
        self.fact_count = 0
        self.wake_ms: int | None = None
        """When a verdict is next due. None when no work is open."""
        self.last_event_ms = 0
        self.lost_ms = 0
        self.resumed = resumed
        self._facts: list[EventFact] = []
        self._changes: list[_Change] = []
        self._new_floors: dict[str, int] = {}

    @classmethod
    def from_values(cls, values: list[bytes]) -> "Pages":
        """Reads only the last page's head. The rest waits until the conversation is needed."""
        head = _decode_head(versioned_body(values[-1]))
        pages = cls(durable=True, resumed=head.resumed)
        pages.values = values
        pages.wake_ms = head.wake_ms
        pages.last_event_ms = head.last_event_ms
        pages.lost_ms = head.lost_ms
        return pages

    def note_fact(self, fact: EventFact) -> None:
        self.fact_count += 1
        if fact.at_ms > self.last_event_ms:
            self.last_event_ms = fact.at_ms
        if self._durable:
            self._facts.append(fact)

    def note_floor(self, producer_id: str, seq: int) -> None:
        self._new_floors[producer_id] = seq

    def note_published(self, scope: str, id_: str, record: bytes | None) -> None:
        if self._durable:
            self._changes.append((scope, id_, record))

    def write_pages(self) -> int:
        """Moves what is unsaved into new pages, and returns the index of the first."""
        first = len(self.values)
        self.values += self._encode_pages(self._facts, self._changes)
        self._facts, self._changes, self._new_floors = [], [], {}
        return first

    def read_pages(self) -> tuple[dict[str, int], list[EventFact], Published]:
        floors: dict[str, int] = {}
        facts: list[EventFact] = []
        published: Published = {}
        for value in self.values:
            body = versioned_body(value)
            page = _decode_page(body if value[:1] == FORMAT_VERSION else upgraded(body))
            floors |= page.floors
            facts += page.facts
            for scope, id_, record in page.changes:
                if record is None:
                    del published[scope][id_]
                else:
                    published.setdefault(scope, {})[id_] = record
        self.fact_count = len(facts)
        return floors, facts, published

    def _encode_pages(self, facts: list[EventFact], changes: list[_Change]) -> Iterator[bytes]:
        head = (self.wake_ms, self.last_event_ms, self.lost_ms, self.resumed)
        value = _encode(_Page(*head, self._new_floors, facts, changes))
        if len(value) <= PAGE_BYTES or len(facts) + len(changes) < 2:
            yield FORMAT_VERSION + value
            return
        half = (len(facts) + len(changes)) // 2
        spill = max(0, half - len(facts))
        yield from self._encode_pages(facts[:half], changes[:spill])
        yield from self._encode_pages(facts[half:], changes[spill:])
