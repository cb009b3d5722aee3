"""Follows a model's response, event by event or whole, and tells a listener what it holds.

The SDKs' own accumulators raise on streams that real servers send, and repair arguments that were
cut off. These readers do neither.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Protocol

import msgspec

from callproof_formats.parts import (
    AssistantText,
    Call,
    Json,
    Part,
    Result,
    string,
)
from callproof_schemas.records import Finish

_ORDERLY: tuple[Finish, ...] = ("completed", "tool_calls", "paused")


class Listener(Protocol):
    """A call is the same object each time it is heard of."""

    def began(self, response_id: str, model: str) -> None:
        """Either may be empty."""

    def opened(self, call: Call) -> None: ...
    def progressed(self, call: Call) -> None: ...
    def completed(self, call: Call) -> None:
        """Its id or tool may differ from when it opened. Comes again if the id changes later."""

    def hosted_result(self, result: Result) -> None: ...
    def ended(self, text: str, finish: Finish) -> None: ...


@dataclass(slots=True, eq=False)
class Slot:
    """A call in a stream."""

    call: Call
    fragments: list[str] = field(default_factory=list)
    closed: bool = False
    """The stream said that the arguments are complete."""
    reported: bool = False


class Reader(ABC):
    """Reads the response to one request. Content after its end counts as a further response."""

    def __init__(self, listener: Listener) -> None:
        self.response_id = ""
        self.model = ""
        self.is_over = False
        self.slots: dict[Hashable, Slot] = {}
        self._listener = listener
        self._has_begun = False
        self._text: list[str] = []

    @abstractmethod
    def read_event(self, event: Json) -> None:
        """One event of a stream."""

    @abstractmethod
    def read_body(self, body: Json) -> None:
        """A response that was not streamed."""

    def end(self, finish: Finish) -> None:
        """Ends the response, unless it is over. Calls that are still open stay so."""
        if self.is_over:
            return
        calls = list(self.slots.values())
        if finish in _ORDERLY:
            for slot in calls:
                if slot.closed:
                    self._report(slot)
        if finish == "completed" and any(slot.call.executor == "client" for slot in calls):
            finish = "tool_calls"
        listener, text = self.listener, "".join(self._text).strip()
        self.is_over, self._has_begun, self._text, self.slots = True, False, [], {}
        self.response_id = ""
        listener.ended(text, finish)

    @property
    def listener(self) -> Listener:
        if not self._has_begun:
            self.is_over, self._has_begun = False, True
            self._listener.began(self.response_id, self.model)
        return self._listener

    def identify(self, response_id: object, model: object) -> None:
        """The first id stands: some gateways change it with every event."""
        self.response_id = self.response_id or string(response_id)
        self.model = string(model) or self.model

    def say(self, text: object) -> None:
        if text and isinstance(text, str):
            self.is_over = False
            self._text.append(text)

    def break_paragraph(self) -> None:
        if self._text and not self._text[-1].endswith("\n"):
            self._text.append("\n\n")

    def forget_text(self) -> None:
        self._text.clear()

    def open(self, key: Hashable, call: Call) -> Slot:
        slot = self._add(key, call)
        self.listener.opened(call)
        return slot

    def extend(self, key: Hashable, fragment: object) -> None:
        if (slot := self.slots.get(key)) and not slot.closed:
            if fragment and isinstance(fragment, str):
                slot.fragments.append(fragment)
            self.listener.progressed(slot.call)

    def close(self, key: Hashable, arguments: str | None = None) -> None:
        """The arguments are complete: those given, or the fragments, or the opening ones.

        Providers say so of cut-off arguments too. Broken JSON therefore waits for the response's
        end, which tells a model's mistake from a response that was stopped.
        """
        if (slot := self.slots.get(key)) is None or slot.reported:
            return
        slot.closed = True
        slot.call.written = arguments or "".join(slot.fragments) or slot.call.written
        if slot.call.free_text or is_json(slot.call.arguments):
            self._report(slot)

    def take(self, parts: Iterable[Part]) -> None:
        """Reads parts that arrived whole."""
        for part in parts:
            if isinstance(part, AssistantText):
                self.say(part.text)
            elif isinstance(part, Call):
                self.take_call(object(), part)
            elif isinstance(part, Result):
                self.listener.hosted_result(part)

    def take_call(self, key: Hashable, call: Call) -> None:
        slot = self._add(key, call)
        self.close(key)
        if not slot.reported:
            self.listener.opened(call)

    def _add(self, key: Hashable, call: Call) -> Slot:
        self.break_paragraph()
        if key in self.slots:
            self.slots[object()] = self.slots.pop(key)
        slot = self.slots[key] = Slot(call)
        return slot

    def _report(self, slot: Slot) -> None:
        if not slot.reported:
            slot.reported = True
            self.listener.completed(slot.call)


def is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True
