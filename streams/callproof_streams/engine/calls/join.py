"""Joins one group of facts into calls. The result depends on the facts, not on their order.

Nearly always a group is one call. Where an id is shared or missing, the tool, the argument
digest and the order say which request an execution answers.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from operator import attrgetter

from callproof_streams.engine.calls.call import CALLED_OFF, OPENING_PHASES, Execution, JoinedCall
from callproof_streams.engine.facts import (
    CallFact,
    Delivery,
    End,
    Request,
    Start,
    Verification,
    in_order,
)

# How many calls of a group a fact is compared with.
_NEARBY = 32

_is_inferred = attrgetter("inferred")


def join(facts: Sequence[CallFact], closer_of: Callable[[str], End | None]) -> list[JoinedCall]:
    """`closer_of` gives the end, from any call, that closes an accepted operation."""
    group = _Group()
    executions: dict[str, Execution] = {}
    afterwards: list[Verification | Delivery] = []
    for fact in in_order(facts):
        if isinstance(fact, Request):
            group.add_request(fact)
        elif isinstance(fact, (Start, End)):
            _add_to_execution(executions, fact)
        elif isinstance(fact, (Verification, Delivery)):
            afterwards.append(fact)
    group.add_later_phases()
    # Real executions choose first: an inferred one only stands in for a missing one.
    for execution in sorted(executions.values(), key=_is_inferred):
        group.add_execution(execution)
    for fact in afterwards:
        if isinstance(fact, Delivery):
            group.add_delivery(fact)
        else:
            group.add_verification(fact)
    for call in group.calls:
        _close_operations(call, closer_of)
        call.conclude()
    return group.calls


def _add_to_execution(executions: dict[str, Execution], fact: Start | End) -> None:
    execution = executions.get(fact.execution_id)
    if execution is None:
        execution = executions[fact.execution_id] = Execution(fact, None, [])
    if isinstance(fact, End):
        execution.add_ends([fact])
    elif execution.start is None:
        execution.first = execution.start = fact


def _close_operations(call: JoinedCall, closer_of: Callable[[str], End | None]) -> None:
    for execution in call.executions:
        end = execution.end
        if end and end.outcome == "accepted" and end.operation_id:
            execution.add_ends(filter(None, [closer_of(end.operation_id)]))


class _Group:
    __slots__ = ("_former_ids", "_later_phases", "_unexecuted", "calls")

    def __init__(self) -> None:
        self.calls: list[JoinedCall] = []
        self._former_ids: dict[str, str] = {}
        self._later_phases: list[Request] = []
        self._unexecuted = 0

    def add_request(self, request: Request) -> None:
        if request.former_call_id:
            self._former_ids[request.call_id] = self._original_id(request.former_call_id)
        if request.phase not in OPENING_PHASES:
            self._later_phases.append(request)
            return
        # Calls of one response finish in the order in which they opened.
        for call in self.calls[-_NEARBY:]:
            if self._continues(call, request):
                call.requests.append(request)
                return
        self._new_call(request).requests.append(request)

    def add_later_phases(self) -> None:
        for request in self._later_phases:

            def fit(call: JoinedCall, request: Request = request) -> tuple[bool, ...]:
                return (
                    request.item_id is not None and request.item_id == call.requests[0].item_id,
                    all(earlier.phase != request.phase for earlier in call.requests),
                )

            call = self._best(request, fit)
            # With no id and no request to go by, the same phase again is another call's.
            if call is None or (not request.call_id and call.requests[0].phase == request.phase):
                call = self._new_call(request)
            call.requests.append(request)

    def add_execution(self, execution: Execution) -> None:
        if self._closes_accepted_work(execution):
            return
        first = execution.first
        arguments = execution.start.arguments if execution.start else None
        digest = arguments.digest if arguments else None

        def fit(call: JoinedCall) -> tuple[bool, ...]:
            return (digest is not None and digest in _digests(call), not call.executions)

        call = self._best(first, fit)
        if call is None or (not first.call_id and call.executions and not execution.inferred):
            # Without an id, nothing says that this is a second attempt at the same call.
            call = self._new_call(first)
        if not execution.inferred:
            call.executions.append(execution)
        elif call.executions:
            if call.executions[0].inferred:
                call.executions[0].add_ends(execution.ends)
        # The "result" of a call that was called off is the runtime's note to the model.
        elif not any(request.phase in CALLED_OFF for request in call.requests):
            call.executions.append(execution)

    def add_verification(self, verification: Verification) -> None:
        def fit(call: JoinedCall) -> tuple[bool, ...]:
            ids = [execution.first.execution_id for execution in call.executions]
            return (verification.execution_id in ids, bool(ids), not call.verifications)

        call = self._best(verification, fit) or self._new_call(verification)
        call.verifications.append(verification)

    def add_delivery(self, delivery: Delivery) -> None:
        def fit(call: JoinedCall) -> tuple[bool, ...]:
            digests = [end.digest for execution in call.executions for end in execution.ends]
            return (
                not call.deliveries,
                delivery.digest is not None and delivery.digest in digests,
                bool(digests),
            )

        call = self._best(delivery, fit)
        # A result shown before its call was made is an earlier call's, under a reused id.
        if call and not (
            delivery.producer_id == call.first.producer_id
            and call.requests
            and delivery.precedes(call.first)
        ):
            call.deliveries.append(delivery)

    def _new_call(self, first: CallFact) -> JoinedCall:
        self.calls.append(call := JoinedCall(first, [], [], [], []))
        return call

    def _original_id(self, call_id: str) -> str:
        return self._former_ids.get(call_id, call_id)

    def _continues(self, call: JoinedCall, request: Request) -> bool:
        first, last = call.requests[0], call.requests[-1]
        if request.former_call_id:
            return self._original_id(first.call_id) == self._original_id(request.call_id)
        if len(call.requests) == 1 and _is_reported_again(first, request):
            return True
        if (
            self._original_id(first.call_id) != self._original_id(request.call_id)
            or request.phase == "opened"
            or _differ(first.tool, request.tool)
            or _differ(first.response_id, request.response_id)
            or _differ(first.item_id, request.item_id)
        ):
            return False
        if last.phase != "arguments_done":
            return True
        # The same completion twice in one response is one call. Without a response to say so,
        # it is a second call under the same id.
        return (
            request.phase == "arguments_done"
            and bool(request.item_id or (request.call_id and request.response_id))
            and request.arguments == last.arguments
        )

    def _closes_accepted_work(self, later: Execution) -> bool:
        """Work that finishes elsewhere may report its end under an execution id of its own."""
        if later.start or later.inferred or not self.calls:
            return False
        closing = later.ends[0]
        for call in reversed(self._nearby(closing)):
            for execution in call.executions:
                end = execution.end
                if (
                    end
                    and end.outcome == "accepted"
                    and not _differ(end.operation_id, closing.operation_id)
                    and (closing.operation_id or closing.call_id)
                    and not _differ(end.call_id, closing.call_id)
                ):
                    execution.add_ends(later.ends)
                    return True
        return False

    def _nearby(self, fact: CallFact) -> list[JoinedCall]:
        """The calls just before the fact; or, if it has another clock, those next in line."""
        calls = self.calls
        if len(calls) < 2:
            return calls
        index = bisect_left(calls, True, key=lambda call: not call.first.precedes(fact))
        if index and calls[index - 1].first.producer_id == fact.producer_id:
            recent = calls[max(0, index - _NEARBY) : index]
            # A call that an earlier response left behind comes last.
            response_id = _response_id(recent[-1])
            return sorted(recent, key=lambda call: _response_id(call) != response_id)
        while self._unexecuted < len(calls) - 1 and calls[self._unexecuted].executions:
            self._unexecuted += 1
        next_in_line = calls[max(0, self._unexecuted - _NEARBY) : self._unexecuted + _NEARBY]
        return next_in_line + calls[max(0, index - _NEARBY) : index]

    def _best(
        self, fact: CallFact, fit: Callable[[JoinedCall], tuple[bool, ...]]
    ) -> JoinedCall | None:
        if len(self.calls) == 1 and self.calls[0].first.call_id == fact.call_id:
            return self.calls[0]
        call_id = self._original_id(fact.call_id)
        candidates = [
            call
            for call in self._nearby(fact)
            if not _differ(self._original_id(call.first.call_id), call_id)
        ]
        if len(candidates) < 2:
            return candidates[0] if candidates else None
        return max(candidates, key=lambda call: (call.first.tool == fact.tool, fit(call)))


def _differ(one: str | None, other: str | None) -> bool:
    return bool(one and other and one != other)


def _is_reported_again(first: Request, second: Request) -> bool:
    """A framework and its client may both report a request, and one may leave out the id."""
    return (
        bool(first.call_id) != bool(second.call_id)
        and first.producer_id != second.producer_id
        and first.phase == second.phase == "arguments_done"
        and (first.request_id, first.tool) == (second.request_id, second.tool)
        and first.arguments is not None
        and first.arguments == second.arguments
    )


def _digests(call: JoinedCall) -> list[str | None]:
    return [request.arguments.digest for request in call.requests if request.arguments]


def _response_id(call: JoinedCall) -> str | None:
    return call.requests[0].response_id if call.requests else None
