"""The part of a conversation that was left in the store, and what would touch it."""

import zlib

from msgspec import Struct

from callproof_streams.engine.facts import End, EventFact

TURN, CALL, JOB, PRODUCER, TOOL, OPERATION = "t", "c", "j", "p", "n", "o"


class NeedsHistoryError(Exception):
    """A verdict may rest on, or change, what the summary left out."""


def mark(kind: str, name: str) -> bytes:
    return zlib.crc32(f"{kind}{name}".encode()).to_bytes(4)


class Past(Struct, array_like=True, frozen=True, gc=False):
    marks: bytes = b""
    """Of names. A chance match costs only a replay."""
    until_us: int = 0
    wake_ms: int | None = None
    """When one of its own verdicts is next due."""
    key_id: str | None = None
    lacks_calls: bool = False
    next_seqs: dict[str, int] = {}

    def avoid(self, kind: str, name: str) -> None:
        if mark(kind, name) in self.marks:
            raise NeedsHistoryError

    def admit(self, fact: EventFact, apart_ms: int) -> None:
        """Within `apart_ms`, a call could repeat one of the past."""
        if (
            fact.occurred_at <= self.until_us + apart_ms * 1000
            or fact.seq < self.next_seqs.get(fact.producer_id, 0)
            or fact.key_id not in (None, self.key_id)
        ):
            raise NeedsHistoryError
        self.avoid(TURN, fact.request_id)
        self.avoid(PRODUCER, fact.producer_id)
        if isinstance(fact, End) and fact.operation_id:
            self.avoid(JOB, fact.operation_id)
