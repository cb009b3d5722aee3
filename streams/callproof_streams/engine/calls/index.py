"""A conversation's calls in order: all of them, by tool, and by business operation."""

from bisect import bisect_left, insort
from operator import attrgetter

from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.facts import Position

RETRY_LOOKBACK = 5

_position = attrgetter("position")


class CallIndex:
    __slots__ = ("_by_operation", "by_tool", "calls")

    def __init__(self) -> None:
        self.calls: list[JoinedCall] = []
        self.by_tool: dict[str, list[JoinedCall]] = {}
        self._by_operation: dict[tuple[str, str], list[JoinedCall]] = {}

    def add(self, call: JoinedCall) -> None:
        for calls in self._lists_of(call):
            if calls and call.position < calls[-1].position:
                insort(calls, call, key=_position)
            else:
                calls.append(call)

    def remove(self, call: JoinedCall) -> None:
        for calls in self._lists_of(call):
            del calls[calls.index(call, index_at(calls, call.position))]

    def same_operation(self, call: JoinedCall) -> tuple[list[JoinedCall], list[JoinedCall]]:
        """The few calls before and after it with the same tool and business key."""
        calls = self._by_operation.get(call.operation, []) if call.operation else []
        if len(calls) < 2:
            return [], []
        index = index_at(calls, call.position)
        return (
            calls[max(0, index - RETRY_LOOKBACK) : index],
            calls[index + 1 : index + 1 + RETRY_LOOKBACK],
        )

    def _lists_of(self, call: JoinedCall) -> list[list[JoinedCall]]:
        lists = [self.calls, self.by_tool.setdefault(call.tool, [])]
        if call.operation:
            lists.append(self._by_operation.setdefault(call.operation, []))
        return lists


def index_at(calls: list[JoinedCall], position: Position) -> int:
    return bisect_left(calls, position, key=_position)
