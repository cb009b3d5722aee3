"""A partition's time. Lag or an outage must never look like a missing event.

An input's clock is the running maximum of its timestamps. It moves past its last record only by a
probe: if the input ended at some offset when asked at time T, and it is read up to there, then
nothing older than T is still to come. The partition's clock is the lowest of its inputs' clocks.
Records wait here until that clock reaches them, so the engine sees one stream in time order.

Every time is in milliseconds. A "local" time is read from this machine's monotonic clock, and all
others are the broker's: this machine's wall clock may be wrong, and is never read.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple, Protocol

ALLOWANCE_MS = 250
"""How long a record may take from getting its timestamp to showing in a probe."""

MAX_WAITING_BYTES = 512 * 1024
"""An input that has this much waiting is not fetched until the others catch up."""

OUTAGE_MS = 3000
"""Kafka counts as having been away once no probe has been answered for this long."""

_OVERHEAD_BYTES = 300

Place = tuple[str, int]
"""An input topic without its prefix, and a partition."""


class Message(Protocol):
    """One Kafka record, not decoded yet."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


Timed = tuple[int, str, Message]
"""A message with its time on its input's clock, and that input's name."""

_time = itemgetter(0)


class Probe(NamedTuple):
    """Where the inputs ended when Kafka was last asked. `Probe({})` stands for never."""

    end_offsets: Mapping[Place, int]
    asked_local_ms: int = -OUTAGE_MS
    back_local_ms: int = 0
    """When Kafka last answered again after having been away."""

    def is_recent(self, local_ms: int) -> bool:
        return local_ms - self.asked_local_ms < OUTAGE_MS

    def then(self, end_offsets: Mapping[Place, int], asked_ms: int, answered_ms: int) -> "Probe":
        """The next probe, by its local times."""
        back_ms = self.back_local_ms if self.is_recent(answered_ms) else answered_ms
        return Probe(end_offsets, asked_ms, back_ms)


class Stamp(NamedTuple):
    """The time that the broker put on a record of ours, between two local times."""

    broker_ms: int
    sent_local_ms: int
    acked_local_ms: int


class BrokerClock:
    """Turns local time into the broker's."""

    def __init__(self, first: Stamp) -> None:
        # The earliest that fits: running behind the broker only delays a verdict.
        self._offset_ms = first.broker_ms - first.acked_local_ms

    def observe(self, stamp: Stamp) -> None:
        """Moves no further than the stamp demands, so that one slow commit does no harm."""
        least, most = stamp.broker_ms - stamp.acked_local_ms, stamp.broker_ms - stamp.sent_local_ms
        self._offset_ms = min(max(self._offset_ms, least), most)

    def at(self, local_ms: int) -> int:
        return local_ms + self._offset_ms


class Input:
    """One topic's partition."""

    def __init__(self, name: str, offset: int, clock_ms: int) -> None:
        self.clock_ms = clock_ms
        self.fetch_offset = offset
        self._name = name
        self._waiting: list[Timed] = []
        self._waiting_bytes = 0
        self._end_offset = offset
        self._probed_ms = clock_ms

    @property
    def next_offset(self) -> int:
        """Of the first record that the engine has not had."""
        return self._waiting[0][2].offset if self._waiting else self.fetch_offset

    @property
    def lag(self) -> int:
        return max(0, self._end_offset - self.next_offset)

    @property
    def has_room(self) -> bool:
        return self._waiting_bytes < MAX_WAITING_BYTES

    def receive(self, messages: Sequence[Message], fetch_offset: int) -> None:
        """`fetch_offset` is where reading goes on. Transaction markers put it past the last."""
        clock_ms, name, append = self.clock_ms, self._name, self._waiting.append
        for message in messages:
            if message.timestamp > clock_ms:
                clock_ms = message.timestamp
            append((clock_ms, name, message))
        self._waiting_bytes += _size(messages)
        self.clock_ms, self.fetch_offset = clock_ms, fetch_offset
        self._follow_probe()

    def probed(self, end_offset: int, asked_ms: int) -> None:
        self._end_offset, self._probed_ms = end_offset, asked_ms - ALLOWANCE_MS
        self._follow_probe()

    def until(self, clock_ms: int) -> list[Timed]:
        return self._waiting[: bisect_right(self._waiting, clock_ms, key=_time)]

    def release(self, clock_ms: int) -> None:
        released = self.until(clock_ms)
        self._waiting_bytes -= _size([message for _, _, message in released])
        del self._waiting[: len(released)]

    def _follow_probe(self) -> None:
        if self.fetch_offset >= self._end_offset:
            self.clock_ms = max(self.clock_ms, self._probed_ms)


class Inputs(dict[str, Input]):
    """A partition's inputs, by name."""

    def __init__(self, offsets: Mapping[str, int], clock_ms: int) -> None:
        super().__init__({name: Input(name, offset, clock_ms) for name, offset in offsets.items()})

    @property
    def clock_ms(self) -> int:
        return min(each.clock_ms for each in self.values())

    def due(self) -> list[Timed]:
        """The records that the clock has reached, oldest first. They stay until `release`."""
        clock_ms = self.clock_ms
        return sorted(
            [timed for each in self.values() for timed in each.until(clock_ms)], key=_time
        )

    def release(self) -> None:
        clock_ms = self.clock_ms
        for each in self.values():
            each.release(clock_ms)


def _size(messages: Sequence[Message]) -> int:
    return sum([len(message.value or b"") for message in messages]) + _OVERHEAD_BYTES * len(
        messages
    )
