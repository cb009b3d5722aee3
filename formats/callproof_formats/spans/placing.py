"""Decides which conversation and turn each step belongs to.

A span cannot wait for its parent, since success is answered only once Kafka has its events. So
a trace is placed when its first step arrives, by what is known then, and the rest of it follows.
A call that is split between two conversations would look orphaned in one of them.
"""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from cachetools import FIFOCache

from callproof_formats.parts import Call, Part, Result, UserText
from callproof_formats.spans.steps import ModelStep, Signal, Step

REMEMBERED = 100_000

_CONVERSATION_ATTRIBUTES = ("gen_ai.conversation.id", "session.id")
# Unlike "call_0" or "list_dir:1", which other conversations use too.
_RANDOM_RUN = re.compile(r"[A-Za-z0-9]{12}")
_MAX_NAME_CHARS = 1024

_Value = TypeVar("_Value")


@dataclass(frozen=True, slots=True)
class Place:
    conversation_id: str
    request_id: str
    named: bool
    """Whether a span gave the conversation's id. If not, it is a trace's."""
    whole: bool = False
    """Whether the conversation's earlier turns are sure to be under the same id."""


def is_unique(call_id: str) -> bool:
    return bool(_RANDOM_RUN.search(call_id))


class Placer:
    """Safe to share between threads. A batch that is sent again gets the same places."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._names: _Recent[str] = _Recent()
        self._traces: _Recent[Place] = _Recent()
        self._calls: _Recent[Place] = _Recent()
        self._split: _Recent[bool] = _Recent()

    def place(self, signals: list[Signal], steps: list[Step]) -> list[tuple[Step, Place]]:
        """`signals` is the whole batch: a span that is no step may still name the conversation."""
        with self._lock:
            for signal in signals:
                self._learn_name(signal)
            ordered = sorted(steps, key=lambda step: step.signal.end_us)
            return [(step, self._place(step)) for step in ordered]

    def place_of(self, trace_id: str) -> Place | None:
        with self._lock:
            return self._traces.get(trace_id)

    def _learn_name(self, signal: Signal) -> None:
        if name := _own_name(signal):
            self._names.put((signal.trace_id, signal.span_id), name)
            for relative in (signal.parent_id, ""):
                if not self._names.get((signal.trace_id, relative)):
                    self._names.put((signal.trace_id, relative), name)

    def _place(self, step: Step) -> Place:
        signal = step.signal
        relatives = (signal.span_id, signal.parent_id, "")
        names = (self._names.get((signal.trace_id, each)) for each in relatives)
        name = next(filter(None, names), None)
        place = self._traces.get(signal.trace_id) or self._first_place(step, name)
        self._traces.put(signal.trace_id, place)
        if name and place.named:
            whole = bool(_own_name(signal)) and not self._split.get(name)
            place = replace(place, conversation_id=name, whole=whole)
        elif name:
            self._split.put(name, True)
        if isinstance(step, ModelStep) and step.output:
            asked = [part for part in step.history or [] if isinstance(part, UserText)]
            for key in _call_keys(signal, [*asked[-1:], *step.output]):
                self._calls.put(key, place)
        return place

    def _first_place(self, step: Step, name: str | None) -> Place:
        """A trace whose history holds a call that another trace made goes on where that was."""
        trace_id = step.signal.trace_id
        if isinstance(step, ModelStep):
            keys = reversed([*_call_keys(step.signal, step.history or [])])
            earlier = next(filter(None, map(self._calls.get, keys)), None)
            if earlier and name in (None, earlier.conversation_id):
                turn = earlier.request_id if step.new_results() else trace_id
                return Place(earlier.conversation_id, turn, earlier.named)
        return Place(name or trace_id, trace_id, named=bool(name))


def _own_name(signal: Signal) -> str:
    return signal.text(*_CONVERSATION_ATTRIBUTES)[:_MAX_NAME_CHARS]


def _call_keys(signal: Signal, parts: list[Part]) -> Iterator[tuple[str, ...]]:
    """What tells each call from those of other conversations."""
    service, asked = str(signal.resource.get("service.name")), ""
    for part in parts:
        if isinstance(part, UserText):
            asked = part.text
        elif isinstance(part, Call | Result) and is_unique(part.call_id):
            yield (service, part.call_id)
        elif isinstance(part, Call):
            yield (service, part.call_id, part.tool, asked)


class _Recent(Generic[_Value]):
    """The latest entries. It keeps a key's hash, so that its size is bounded."""

    def __init__(self) -> None:
        self._entries: FIFOCache[int, _Value] = FIFOCache(REMEMBERED)

    def get(self, key: object) -> _Value | None:
        return self._entries.get(hash(key))

    def put(self, key: object, value: _Value) -> None:
        self._entries[hash(key)] = value
