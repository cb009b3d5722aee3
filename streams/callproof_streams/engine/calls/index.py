"""A conversation's calls in order: all of them, by tool, and by business operation."""

from bisect import bisect_left, insort
from operator import attrgetter

from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.facts import Position

RETRY_LOOKBACK = 5
TOOL_LOOKAHEAD = 16

_position = attrgetter("position")


class CallIndex:
    __slots__ = ("_by_operation", "_unmet_tools", "by_tool", "calls")

    def __init__(self) -> None:
        self.calls: list[JoinedCall] = []
        self.by_tool: dict[str, list[JoinedCall]] = {}
        self._by_operation: dict[tuple[str, str], list[JoinedCall]] = {}
        self._unmet_tools: set[str] = set()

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

    def watch_following(self, call: JoinedCall) -> tuple[list[JoinedCall], list[JoinedCall]]:
        """The next few tries at its operation, and the next few calls of its tool."""
        call.is_unmet = True
        self._unmet_tools.add(call.tool)
        of_tool = self.by_tool[call.tool]
        start = index_at(of_tool, call.position) + 1
        return self.same_operation(call)[1], of_tool[start : start + TOOL_LOOKAHEAD]

    def resting_on(self, call: JoinedCall) -> list[JoinedCall]:
        """Later tries at its operation, and the calls that watch it follow them."""
        earlier, later = self.same_operation(call)
        if call.tool not in self._unmet_tools:
            return later
        of_tool = self.by_tool[call.tool]
        end = index_at(of_tool, call.position)
        nearby = (*earlier, *of_tool[max(0, end - TOOL_LOOKAHEAD) : end])
        return later + [each for each in nearby if each.is_unmet]

    def _lists_of(self, call: JoinedCall) -> list[list[JoinedCall]]:
        lists = [self.calls, self.by_tool.setdefault(call.tool, [])]
        if call.operation:
            lists.append(self._by_operation.setdefault(call.operation, []))
        return lists


def index_at(calls: list[JoinedCall], position: Position) -> int:
    return bisect_left(calls, position, key=_position)
