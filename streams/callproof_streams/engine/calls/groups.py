"""Sorts call facts into small groups, each of which can be joined without the others.

A slot holds the facts of one call id in one turn, so an id that every turn reuses costs
nothing. Slots form a group where
- a request says that its id changed,
- a slot has no request of its own, and continues the same id's previous turn, or
- facts have no id at all, and may belong to any call of that tool in the turn.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator
from operator import attrgetter

from msgspec import Struct

from callproof_streams.engine.calls.call import OPENING_PHASES, Call
from callproof_streams.engine.facts import CallFact, Position, Request, position_of

_position = attrgetter("position")


class Slot(Struct, eq=False):
    request_id: str
    call_id: str
    position: Position
    facts: list[CallFact]
    tools: tuple[str, ...] = ()
    requested: bool = False
    calls: tuple[Call, ...] = ()


class Slots:
    __slots__ = ("_aliases", "_by_key", "_by_turn_and_tool", "_has_links", "_threads", "changed")

    def __init__(self) -> None:
        self._by_key: dict[tuple[str, ...], Slot] = {}
        self._threads: dict[str, list[Slot]] = {}
        self._by_turn_and_tool: dict[tuple[str, str], list[Slot]] = {}
        self._aliases: dict[tuple[str, str], set[str]] = {}
        self._has_links = False
        self.changed: dict[Slot, None] = {}

    def add(self, fact: CallFact) -> None:
        turn, call_id = fact.request_id, fact.call_id
        key = (turn, call_id) if call_id else (turn, "", fact.tool)
        slot = self._by_key.get(key)
        if slot is None:
            slot = self._by_key[key] = Slot(turn, call_id, position_of(fact), [])
            self._thread(slot)
        elif fact.occurred_at <= slot.position[0] and position_of(fact) < slot.position:
            self._unthread(slot)
            slot.position = position_of(fact)
            self._thread(slot)
        slot.facts.append(fact)
        self.changed[slot] = None
        if fact.tool not in slot.tools:
            slot.tools += (fact.tool,)
            self._by_turn_and_tool.setdefault((turn, fact.tool), []).append(slot)
        if isinstance(fact, Request):
            self._add_request(slot, fact)

    def used_in_turn(self, request_id: str, tool: str) -> bool:
        return (request_id, tool) in self._by_turn_and_tool

    def group_of(self, slot: Slot) -> list[Slot]:
        # Nearly always: every fact has an id, no id changed, and this one was never reused.
        if not self._has_links and len(self._threads[slot.call_id]) == 1:
            return [slot]
        group, seen = [slot], {slot}
        for member in group:
            for linked in self._linked(member):
                if linked not in seen:
                    seen.add(linked)
                    group.append(linked)
        return group

    def _add_request(self, slot: Slot, request: Request) -> None:
        if not slot.requested and request.phase in OPENING_PHASES:
            slot.requested = True
            self._change_neighbours(slot)
        if request.former_call_id and request.call_id:
            self._has_links = True
            turn, old, new = slot.request_id, request.former_call_id, request.call_id
            self._aliases.setdefault((turn, old), set()).add(new)
            self._aliases.setdefault((turn, new), set()).add(old)

    def _linked(self, slot: Slot) -> Iterator[Slot]:
        turn = slot.request_id
        if not slot.call_id:
            yield from self._by_turn_and_tool[turn, slot.tools[0]]
            return
        for tool in slot.tools:
            if without_id := self._by_key.get((turn, "", tool)):
                yield without_id
        for alias in self._aliases.get((turn, slot.call_id), ()):
            if renamed := self._by_key.get((turn, alias)):
                yield renamed
        previous, following = self._neighbours(slot)
        if previous and not slot.requested:
            yield previous
        if following and not following.requested:
            yield following

    def _neighbours(self, slot: Slot) -> tuple[Slot | None, Slot | None]:
        thread = self._threads.get(slot.call_id, ())
        if len(thread) < 2:
            return None, None
        index = bisect_left(thread, slot.position, key=_position)
        return (
            thread[index - 1] if index else None,
            thread[index + 1] if index + 1 < len(thread) else None,
        )

    def _change_neighbours(self, slot: Slot) -> None:
        for neighbour in self._neighbours(slot):
            if neighbour:
                self.changed[neighbour] = None

    def _thread(self, slot: Slot) -> None:
        if not slot.call_id:
            self._has_links = True
        elif (thread := self._threads.get(slot.call_id)) is None:
            self._threads[slot.call_id] = [slot]
        else:
            insort(thread, slot, key=_position)
            self._change_neighbours(slot)

    def _unthread(self, slot: Slot) -> None:
        if thread := self._threads.get(slot.call_id):
            self._change_neighbours(slot)
            del thread[bisect_left(thread, slot.position, key=_position)]
