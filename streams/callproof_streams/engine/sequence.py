"""Which of a producer's events have arrived, and where the holes in `seq` are."""

from bisect import bisect_right
from operator import attrgetter

from msgspec import Struct

from callproof_streams.engine.facts import Fact

_first_missing = attrgetter("first")


class Hole(Struct, eq=False, gc=False):
    first: int
    before: Fact | None
    after: Fact
    announced: bool = False


class Producer:
    __slots__ = ("holes", "id", "latest", "next_seq")

    def __init__(self, producer_id: str, next_seq: int) -> None:
        self.id = producer_id
        self.next_seq = next_seq
        self.latest: Fact | None = None
        self.holes: list[Hole] = []

    def add(self, fact: Fact) -> int | None:
        """Returns the first missing `seq` of the hole, or open end, that the fact lands in."""
        seq = fact.seq
        if seq >= self.next_seq:
            expected = self.next_seq
            if seq > expected:
                self.holes.append(Hole(expected, self.latest, fact))
            self.next_seq, self.latest = seq + 1, fact
            return expected
        index = bisect_right(self.holes, seq, key=_first_missing) - 1
        if index < 0 or seq >= (hole := self.holes[index]).after.seq:
            return None
        halves = (Hole(hole.first, hole.before, fact), Hole(seq + 1, fact, hole.after))
        self.holes[index : index + 1] = [half for half in halves if half.first < half.after.seq]
        return hole.first

    def hole_after(self, seq: int) -> Hole | None:
        index = bisect_right(self.holes, seq, key=_first_missing)
        return self.holes[index] if index < len(self.holes) else None
