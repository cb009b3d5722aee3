"""Whether the calls that bear on a claim ended in success."""

import re
from collections.abc import Sequence

from callproof_streams.engine.claims.case import (
    Candidate,
    Case,
    Check,
    Deed,
    Fault,
    Thing,
    Topic,
)
from callproof_streams.engine.claims.match import details_of, shows_action
from callproof_streams.engine.claims.model import PastCall, Reason, Scene
from callproof_streams.engine.claims.states import reason_for, state_of
from callproof_streams.engine.claims.terms import holds_word

_UNDER_WAY = re.compile(r"ing\s|queued|\s\d\d?(?:\.\d+)?%")
_HELD = ("approval", "confirmation", "requires", "review")
_PAYING = frozenset(("pay", "transfer", "refund"))


def sort_out(
    topic: Topic, scene: Scene, found: Sequence[Candidate]
) -> tuple[list[Candidate], list[Fault]]:
    good: list[Candidate] = []
    faults: list[Fault] = []
    for candidate in found:
        if reason := _fault_of(topic, scene, candidate):
            faults.append(Fault(candidate, reason))
        else:
            good.append(candidate)
    # A message's text speaks of earlier calls first.
    earlier = [fault for fault in faults if not fault.call.announced]
    return good, earlier if good or earlier else faults


def _fault_of(topic: Topic, scene: Scene, candidate: Candidate) -> Reason | None:
    call, claim = candidate.call, topic.claim
    if call.verification_failed:
        return "verification_failed"
    state = _state_for(topic, call)
    # "I ran the tests" is true of tests that fail.
    if state == "failed" and claim.action in ("run", "rerun") and not claim.settled:
        return None
    reached = "accepted" if state == "unknown" and call.has_operation else state
    if reached in ("accepted", "running") and _accepted_will_do(topic, call, reached):
        return None
    if state == "accepted" or (state == "succeeded" and _is_unsettled(topic, call)):
        state = _state_by_polls(topic, scene, candidate)
    if state == "succeeded" and call.tool.rule.complete_on == "verification":
        return "unverified"
    return reason_for(state)


def _state_for(topic: Topic, call: PastCall) -> str:
    """In `git commit && git push`, each has its own outcome."""
    state = state_of(call)
    if call.tool.kind != "interpreter" or state not in ("succeeded", "failed"):
        return state
    own = [report for report in call.result.reports if report.kind == topic.run]
    if own:
        return "succeeded" if own[0].passed else "failed"
    command = call.arguments.command
    others_failed = any(not report.passed for report in call.result.reports)
    if others_failed and command and not topic.action.families & {"run", "do"}:
        # An edit before failing tests was still made. A push after them may not have been.
        return "succeeded" if not topic.run or call.state == "succeeded" else "failed"
    return state


def _accepted_will_do(topic: Topic, call: PastCall, state: str) -> bool:
    if state == "accepted" and call.tool.rule.accepted_is_done is not None:
        return call.tool.rule.accepted_is_done
    claim = topic.claim
    if "start" in topic.action.families:
        return True
    if not claim.begun or claim.action == "deliver":
        return False
    if "request" in claim.objects[-1:] or "job" in claim.objects[-1:]:
        return True
    held = any(holds_word(call.result.terms, word) for word in _HELD)
    return state == "accepted" and not held


def _is_unsettled(topic: Topic, call: PastCall) -> bool:
    """A pending transfer has been made, but has not been completed."""
    arrives = topic.claim.action == "deliver" or (
        topic.claim.settled
        and "successfully" not in topic.claim.terms
        and not _PAYING.isdisjoint(topic.action.families)
    )
    return arrives and " pending " in call.result.terms


def _state_by_polls(topic: Topic, scene: Scene, candidate: Candidate) -> str:
    """The engine closes a job when a poll's result names it. This covers polls that do not."""
    operation = (candidate.call.result.operation_id or "").lower()
    for call in reversed(scene.calls[candidate.at + 1 :]):
        polls = call.tool.effect == "read" or (operation and operation in call.arguments.terms)
        if not polls or not call.result.terms:
            continue
        status = call.result.strict
        if status in ("error", "pending"):
            return "failed" if status == "error" else "accepted"
        if status == "success" or shows_action(topic, call):
            return "succeeded"
        if operation and call.mentions(operation):
            return "accepted" if _UNDER_WAY.search(call.result.terms) else "succeeded"
    return "succeeded" if topic.claim.waiting else "accepted"


def worst_fault(case: Case) -> Check | None:
    """With no success, the attempt that fits best says why."""
    if not case.faults:
        return None
    fault = _best_fitting(case.faults)
    return Check("contradicted", fault.reason, (fault.call,))


def _best_fitting(faults: Sequence[Fault]) -> Fault:
    return max(faults, key=lambda fault: (fault.candidate.fit, fault.candidate.at))


def later_failure(case: Case) -> Check | None:
    """An older or less fitting success does not cover the attempt that the claim is about."""
    claim, good = case.claim, case.good
    if not case.faults or claim.recap:
        return None
    fault = _best_fitting(case.faults)
    failed, best = fault.candidate, max([each.fit for each in good])
    contradicted = Check("contradicted", fault.reason, (failed.call,))
    if not failed.call.same_turn or failed.fit < best or not failed.firm:
        return None
    if claim.candid and (failed.fit == best or any(each.firm for each in good)):
        return None
    if good[-1].at > failed.at:
        # A later call may have worked around the failure, if it could do the same thing.
        unrelated = all(
            each.call.tool.kind == "specific"
            and each.thing <= max(Thing.MENTIONED, failed.thing - 1)
            for each in good
            if each.at > failed.at
        )
        weaker = good[-1].deed < Deed.SAME and failed.thing > Thing.MENTIONED
        return contradicted if unrelated and weaker else None
    unlike = failed.call.arguments.terms + failed.call.result.terms
    if details_of(case.topic, [each.call for each in good], unlike):
        return None
    repeated = any(each.call.arguments.terms == failed.call.arguments.terms != "" for each in good)
    stale = not good[-1].call.same_turn and not repeated
    return contradicted if failed.fit > best or stale else None
