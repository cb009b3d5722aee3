"""What this process remembers of one conversation, and the one place where events are numbered."""

import os
import random
import time
import zlib
from collections import deque
from typing import TYPE_CHECKING

from callproof._core import process as _runtime
from callproof._core.process import Runtime, lock
from callproof._core.raw import RawEvent
from callproof_formats.envelope import Envelope
from callproof_schemas.records import Event, Labels

if TYPE_CHECKING:
    from callproof._call import Call
    from callproof._guard import Judge
    from callproof._turn import Turn

MAX_CONVERSATIONS = 4096
MAX_REMEMBERED_BYTES = 32 * 1024 * 1024
MAX_HISTORY_BYTES = 8 * 1024 * 1024
MAX_CALLS = 512

_EVENT_OVERHEAD_BYTES = 800

# Our own, which the agent cannot seed. `os.urandom` would give up the GIL on every call.
_random = random.Random()
os.register_at_fork(after_in_child=_random.seed)


def new_id() -> str:
    return f"{_random.getrandbits(96):024x}"


def unstamped(conversation_id: str, request_id: str, agent: str, labels: Labels | None) -> Envelope:
    """The blanks are filled in by `Ledger.stamp` and `prepare`."""
    return {
        "conversation_id": conversation_id,
        "request_id": request_id,
        "agent": agent,
        "labels": labels,
        "occurred_at": 0,
        "producer_id": "",
        "seq": 0,
        "event_id": "",
    }


def ledger_for(conversation_id: str) -> "Ledger":
    runtime = _runtime.current()
    with lock:
        return runtime.ledgers.get(conversation_id) or Ledger(conversation_id, runtime)


class Ledger:
    """Each has a producer id of its own, so a forgotten conversation can count from 0 again."""

    def __init__(self, conversation_id: str, runtime: Runtime) -> None:
        self.conversation_id = conversation_id
        self.calls: deque[Call] = deque(maxlen=MAX_CALLS)
        self.open_calls: dict[str, list[Call]] = {}
        """By tool: the calls that are yet to run, or running."""
        self.implicit_turn: Turn | None = None
        self.links: deque[int] = deque(maxlen=64)
        self.history: deque[tuple[RawEvent, int]] = deque()
        """Raw events, with their sizes, that the guard has not read yet."""
        self.judge: Judge | None = None
        self.has_past = False
        """Whether calls from before this process saw the conversation have been looked for."""
        self._history_bytes = self._occurred_at = 0
        self._become_producer(runtime)

    def _become_producer(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.producer_id = new_id()
        self.seq = self._private_seq = self._charged_bytes = 0
        self.offered: dict[str, dict[str, str]] = {}
        """By agent: the version of each tool that it last offered."""
        self._announced: set[object] = set()
        self.has_marked_loss = False
        share = zlib.crc32(self.conversation_id.encode(errors="replace")) / 2**32
        self._sampled = share < runtime.config.sample_rate
        self._keep(0)

    def refresh(self) -> None:
        """After a fork or `configure`, this is a new producer that has announced nothing."""
        if (runtime := _runtime.current()) is not self.runtime:
            self._become_producer(runtime)

    def is_news(self, fact: object) -> bool:
        """True only the first time."""
        known = fact in self._announced
        self._announced.add(fact)
        return not known

    def emit(self, raw: RawEvent, content_size: int = 0) -> None:
        """Takes over `raw`, whose content nobody may change afterwards."""
        size = content_size + _EVENT_OVERHEAD_BYTES
        with lock:
            self.refresh()
            self.seq += 1
            self.stamp(raw.event, self.producer_id, self.seq - 1)
            self._remember(raw, size)
            if self._sampled:
                self.runtime.sink.put(raw, size, self)

    def emit_privately(self, raw: RawEvent, content_size: int = 0) -> None:
        """For the guard alone: another process has published this already."""
        with lock:
            self._private_seq += 1
            self.stamp(raw.event, f"{self.producer_id}-past", self._private_seq - 1)
            self._remember(raw, content_size + _EVENT_OVERHEAD_BYTES)

    def marker_after(self, lost: Event) -> RawEvent:
        """An event that says nothing. A loss shows only as a hole before some later event."""
        marker = RawEvent(
            {
                "type": "model-output",
                **unstamped(
                    lost["conversation_id"], lost["request_id"], lost["agent"], lost["labels"]
                ),
            }
        )
        with lock:
            self.seq += 1
            self.stamp(marker.event, self.producer_id, self.seq - 1)
            self._remember(marker, _EVENT_OVERHEAD_BYTES)
        return marker

    def stamp(self, event: Event, producer_id: str, seq: int) -> None:
        if (now := time.time_ns() // 1000) > self._occurred_at:
            self._occurred_at = now
        event["occurred_at"] = self._occurred_at
        event["producer_id"] = producer_id
        event["seq"] = seq

    def take_history(self) -> list[RawEvent]:
        with lock:
            events = [event for event, _ in self.history]
            self.history.clear()
            self._history_bytes = 0
        return events

    def open(self, call: "Call") -> None:
        calls = self.open_calls.setdefault(call.tool, [])
        if call not in calls:
            calls.append(call)
            del calls[:-MAX_CALLS]

    def close(self, call: "Call") -> None:
        if call in (calls := self.open_calls.get(call.tool, [])):
            calls.remove(call)

    def _remember(self, raw: RawEvent, size: int) -> None:
        self.history.append((raw, size))
        self._history_bytes += size
        while self._history_bytes > MAX_HISTORY_BYTES:
            self._history_bytes -= self.history.popleft()[1]
        self._keep(size)

    def _keep(self, size: int) -> None:
        runtime, ledgers = self.runtime, self.runtime.ledgers
        if ledgers.setdefault(self.conversation_id, self) is not self:
            return
        ledgers.move_to_end(self.conversation_id)
        if self._charged_bytes < MAX_HISTORY_BYTES:
            self._charged_bytes += size
            runtime.remembered_bytes += size
        while len(ledgers) > MAX_CONVERSATIONS or runtime.remembered_bytes > MAX_REMEMBERED_BYTES:
            _, oldest = ledgers.popitem(last=False)
            runtime.remembered_bytes -= oldest._charged_bytes
            oldest._charged_bytes = 0
            oldest.take_history()
