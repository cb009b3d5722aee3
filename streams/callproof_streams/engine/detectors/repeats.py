"""One operation tried more than once: by the same call, or by calls with one business key."""

import re
from itertools import takewhile
from typing import NamedTuple

from callproof_streams.engine.calls.call import TOOK_EFFECT, Execution, JoinedCall
from callproof_streams.engine.calls.index import index_at
from callproof_streams.engine.claims.model import ToolProfile
from callproof_streams.engine.detectors.finding import Finding
from callproof_streams.engine.facts import End
from callproof_streams.engine.questions import Questions

_LOOP_FAILURES = 3
_LOOP_SUCCESSES = 5
_NEARBY_CALLS = 8
_WAITING = re.compile(
    r"status|poll|wait|sleep|progress|pending|running|queued|processing|watch|tail"
)


class _Try(NamedTuple):
    call: JoinedCall
    execution: Execution


def repeated(ask: Questions, call: JoinedCall, tool: ToolProfile) -> Finding | None:
    earlier = ask.known.calls.same_operation(call)[0]
    if not call.executions or (not earlier and len(call.executions) == 1):
        return None
    window_micros = ask.known.policy.deadlines_of(tool.name).duplicate_window * 1000
    recent = [c for c in earlier if call.first.occurred_at - c.first.occurred_at <= window_micros]
    tries = [_Try(each, execution) for each in (*recent, call) for execution in each.executions]
    own = range(len(tries) - len(call.executions), len(tries))
    if tool.effect != "read":
        for index in own:
            finding = _blind_retry(ask, tool, tries, index) or _duplicate(ask, tool, tries, index)
            if finding:
                return finding
    return _loop(ask, call, tries) or _idle_loop(ask, call, recent)


def _shared_key(one: Execution, other: Execution) -> bool:
    key = one.start and one.start.idempotency_key
    if not (key and one.start and other.start and other.start.idempotency_key):
        return False
    # Under two digest keys they may be the same, and cannot be shown to differ.
    return other.start.idempotency_key == key or one.start.key_id != other.start.key_id


def _duplicate(ask: Questions, tool: ToolProfile, tries: list[_Try], index: int) -> Finding | None:
    call, second = tries[index]
    if tool.repeatable or second.state not in TOOK_EFFECT:
        return None
    for first_call, first in reversed(tries[max(0, index - _NEARBY_CALLS) : index]):
        disproved = first_call is not call and first_call.state == "failed"
        if first.state not in TOOK_EFFECT or disproved:
            continue
        if _shared_key(first, second):
            return None
        same_call = first_call is call
        # Two ends without starts may be two reports of one run, and a user may well ask for the
        # same thing twice. Only the policy can say that they must not.
        certain = bool(first.start and second.start if same_call else tool.rule.business_key)
        evidence = [first.first, *first.ends, second.first, *second.ends]
        return Finding(
            "duplicate_execution",
            "same_call" if same_call else "same_business_key",
            "critical" if certain else "warning",
            f"{tool.name} took effect twice for one {'call' if same_call else 'operation'}.",
            evidence,
            ask.after_grace(*evidence),
        )
    return None


def _blind_retry(
    ask: Questions, tool: ToolProfile, tries: list[_Try], index: int
) -> Finding | None:
    if index == 0:
        return None
    (first_call, first), (call, retry) = tries[index - 1], tries[index]
    end = first.end
    if end is None or end.outcome != "unknown" or _shared_key(first, retry):
        return None
    if ask.hidden_before(retry.first) or any(
        read_back.outcome != "inconclusive" and read_back.precedes(retry.first)
        for read_back in (*first_call.verifications, *call.verifications)
    ):
        return None
    confirmed = ask.unbroken(end, retry.first)
    straight_away = first_call is call or _nothing_between(ask, first_call, call)
    return Finding(
        "blind_retry",
        "after_unknown",
        "critical" if confirmed and straight_away and not tool.repeatable else "warning",
        f"{tool.name} was retried although its first attempt may have taken effect.",
        [end, retry.first],
        ask.after_grace(end, retry.first),
        confirmed,
    )


def _nothing_between(ask: Questions, first: JoinedCall, retry: JoinedCall) -> bool:
    """With another call or a new user turn between them, someone may have looked."""
    calls = ask.known.calls.calls
    index = index_at(calls, retry.position)
    before = calls[max(0, index - _NEARBY_CALLS) : index]
    own = [call for call in before if call.first.producer_id == retry.first.producer_id]
    return own[-1:] == [first] and first.first.request_id == retry.first.request_id


def _loop(ask: Questions, call: JoinedCall, tries: list[_Try]) -> Finding | None:
    """Raised once, on the try that makes a run of failures a loop."""
    failures: list[End] = []
    reported = False
    for each_call, execution in tries:
        if each_call.first.request_id != call.first.request_id:
            continue  # A user who asks again may have fixed the cause.
        end = execution.end
        if not end or end.outcome != "failed" or end.category == "rate_limit":
            failures, reported = [], False
            continue
        hopeless = bool(failures) and failures[-1].retryable is False
        failures.append(end)
        if reported or not (hopeless or len(failures) == _LOOP_FAILURES):
            continue
        reported = True
        if each_call is call:
            return Finding(
                "retry_loop",
                "not_retryable" if hopeless else "repeated",
                "warning",
                f"{call.tool} failed {len(failures)} times running on the same arguments.",
                failures,
                ask.after_grace(*failures),
            )
    return None


def _idle_loop(ask: Questions, call: JoinedCall, earlier: list[JoinedCall]) -> Finding | None:
    """Raised once, on the call that makes a run of identical successes a loop."""
    end = call.end
    if len(earlier) < _LOOP_SUCCESSES - 1 or not end or not end.digest or not call.arguments:
        return None

    def is_the_same(other: JoinedCall) -> bool:
        in_turn = other.first.request_id == call.first.request_id
        return (
            in_turn
            and other.state == "succeeded"
            and bool(other.end and other.end.digest == end.digest)
        )

    run = [*takewhile(is_the_same, reversed([*earlier, call]))][::-1]
    polls = _WAITING.search(f"{call.tool.lower()}{call.arguments.observed.terms}{end.result.terms}")
    if len(run) != _LOOP_SUCCESSES or polls or end.operation_id:
        return None
    # With another write between them, each may have been a fair check.
    calls, profile = ask.known.calls.calls, ask.known.toolbox.profile
    between = calls[index_at(calls, run[0].position) : index_at(calls, call.position)]
    if len(between) > 2 * _LOOP_SUCCESSES or any(
        each not in run and profile(each.tool).effect != "read" for each in between
    ):
        return None
    ends = [each.end for each in run if each.end]
    summary = f"{call.tool} gave the same result {len(run)} times running on the same arguments."
    return Finding("retry_loop", "same_result", "warning", summary, ends, ask.after_grace(*ends))
