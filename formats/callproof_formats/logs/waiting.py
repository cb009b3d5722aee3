"""Which call a result answers, in a log whose ids may be missing, shared or reused."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from callproof_formats.parts import Call, Result

_NEAREST = 256
"""The most calls that one result is compared with."""


@dataclass(eq=False)
class Request:
    call: Call
    place: str
    given_id: str
    position: int
    """Of its message."""
    turn: int


class Waiting:
    """The calls that have no result yet."""

    def __init__(self) -> None:
        self._all: dict[Request, None] = {}
        self._by_id: dict[str, dict[Request, None]] = defaultdict(dict)
        self._per_turn: Counter[int] = Counter()
        self._answered: dict[str, Request] = {}

    def add(self, request: Request) -> None:
        if former_id := request.call.former_call_id:
            for former in self.with_id(former_id):
                self._remove(former)
        self._all[request] = self._by_id[request.given_id][request] = None
        self._per_turn[request.turn] += 1

    def has_any(self, turn: int) -> bool:
        return self._per_turn[turn] > 0

    def with_id(self, call_id: str) -> list[Request]:
        return _nearest(self._by_id.get(call_id, {}))

    def answer(self, result: Result) -> Request | None:
        """Ids come back in later turns, so the latest response that fits has it, in its order."""
        fitting = self.with_id(result.call_id) if result.call_id else []
        if not fitting:
            others = self.with_id("") if result.call_id else _nearest(self._all)
            fitting = [each for each in others if result.tool in ("", each.call.tool)]
        if not fitting:
            return self._answered.get(result.call_id)
        latest = [each for each in fitting if each.position == fitting[-1].position]
        request = next((each for each in latest if each.call.tool == result.tool), latest[0])
        self._remove(request)
        self._answered[request.call.call_id] = request
        return request

    def _remove(self, request: Request) -> None:
        del self._all[request], self._by_id[request.given_id][request]
        self._per_turn[request.turn] -= 1


def _nearest(requests: dict[Request, None]) -> list[Request]:
    return [request for request, _ in zip(reversed(requests), range(_NEAREST), strict=False)][::-1]
