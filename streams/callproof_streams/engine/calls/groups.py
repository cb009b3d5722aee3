"""Sorts call facts into small groups, each of which can be joined without the others.

A bucket holds the facts of one call id in one turn, so an id that every turn reuses costs
nothing. Buckets form a group where
- a request says that its id changed,
- a bucket has no request of its own, and continues the same id's previous turn, or
- facts have no id at all, and may belong to any call of that tool in the turn.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator
from operator import attrgetter

from msgspec import Struct

from callproof_streams.engine.calls.call import OPENING_PHASES, JoinedCall
from callproof_streams.engine.facts import CallFact, Position, Request, position_of

_position = attrgetter("position")


class Bucket(Struct, eq=False):
    request_id: str
    call_id: str
    position: Position
    facts: list[CallFact]
    tools: tuple[str, ...] = ()
    requested: bool = False
    calls: tuple[JoinedCall, ...] = ()


class Groups:
    __slots__ = ("_aliases", "_by_key", "_by_turn_and_tool", "_has_links", "_threads", "changed")

    def __init__(self) -> None:
        self._by_key: dict[tuple[str, ...], Bucket] = {}
        self._threads: dict[str, list[Bucket]] = {}
        self._by_turn_and_tool: dict[tuple[str, str], list[Bucket]] = {}
        self._aliases: dict[tuple[str, str], set[str]] = {}
        self._has_links = False
        self.changed: dict[Bucket, None] = {}

    def add(self, fact: CallFact) -> None:
        turn, call_id = fact.request_id, fact.call_id
        key = (turn, call_id) if call_id else (turn, "", fact.tool)
        bucket = self._by_key.get(key)
        if bucket is None:
            bucket = self._by_key[key] = Bucket(turn, call_id, position_of(fact), [])
            self._thread(bucket)
        elif fact.occurred_at <= bucket.position[0] and position_of(fact) < bucket.position:
            self._unthread(bucket)
            bucket.position = position_of(fact)
            self._thread(bucket)
        bucket.facts.append(fact)
        self.changed[bucket] = None
        if fact.tool not in bucket.tools:
            bucket.tools += (fact.tool,)
            self._by_turn_and_tool.setdefault((turn, fact.tool), []).append(bucket)
        if isinstance(fact, Request):
            self._add_request(bucket, fact)

    def used_in_turn(self, request_id: str, tool: str) -> bool:
        return (request_id, tool) in self._by_turn_and_tool

    def group_of(self, bucket: Bucket) -> list[Bucket]:
        # Nearly always: every fact has an id, no id changed, and this one was never reused.
        if not self._has_links and len(self._threads[bucket.call_id]) == 1:
            return [bucket]
        group, seen = [bucket], {bucket}
        for member in group:
            for linked in self._linked(member):
                if linked not in seen:
                    seen.add(linked)
                    group.append(linked)
        return group

    def _add_request(self, bucket: Bucket, request: Request) -> None:
        if not bucket.requested and request.phase in OPENING_PHASES:
            bucket.requested = True
            self._change_neighbours(bucket)
        if request.former_call_id and request.call_id:
            self._has_links = True
            turn, old, new = bucket.request_id, request.former_call_id, request.call_id
            self._aliases.setdefault((turn, old), set()).add(new)
            self._aliases.setdefault((turn, new), set()).add(old)

    def _linked(self, bucket: Bucket) -> Iterator[Bucket]:
        turn = bucket.request_id
        if not bucket.call_id:
            yield from self._by_turn_and_tool[turn, bucket.tools[0]]
            return
        for tool in bucket.tools:
            if without_id := self._by_key.get((turn, "", tool)):
                yield without_id
        for alias in self._aliases.get((turn, bucket.call_id), ()):
            if renamed := self._by_key.get((turn, alias)):
                yield renamed
        previous, following = self._neighbours(bucket)
        if previous and not bucket.requested:
            yield previous
        if following and not following.requested:
            yield following

    def _neighbours(self, bucket: Bucket) -> tuple[Bucket | None, Bucket | None]:
        thread = self._threads.get(bucket.call_id, ())
        if len(thread) < 2:
            return None, None
        index = bisect_left(thread, bucket.position, key=_position)
        return (
            thread[index - 1] if index else None,
            thread[index + 1] if index + 1 < len(thread) else None,
        )

    def _change_neighbours(self, bucket: Bucket) -> None:
        for neighbour in self._neighbours(bucket):
            if neighbour:
                self.changed[neighbour] = None

    def _thread(self, bucket: Bucket) -> None:
        if not bucket.call_id:
            self._has_links = True
        elif (thread := self._threads.get(bucket.call_id)) is None:
            self._threads[bucket.call_id] = [bucket]
        else:
            insort(thread, bucket, key=_position)
            self._change_neighbours(bucket)

    def _unthread(self, bucket: Bucket) -> None:
        if thread := self._threads.get(bucket.call_id):
            self._change_neighbours(bucket)
            del thread[bisect_left(thread, bucket.position, key=_position)]
