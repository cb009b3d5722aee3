"""Judges one claim. In each table, the first rule that has an answer gives the verdict."""

from collections.abc import Callable, Sequence

from msgspec import structs

from callproof_streams.engine.claims import need
from callproof_streams.engine.claims.case import Candidate, Case, Check, Topic
from callproof_streams.engine.claims.checks.count import check_count
from callproof_streams.engine.claims.checks.figures import check_figures, check_status
from callproof_streams.engine.claims.checks.lookup import check_finding, check_made
from callproof_streams.engine.claims.checks.outcome import later_failure, sort_out, worst_fault
from callproof_streams.engine.claims.checks.run import check_run
from callproof_streams.engine.claims.checks.target import check_target
from callproof_streams.engine.claims.checks.value import check_values
from callproof_streams.engine.claims.concepts import KINDS, NOTHING, action_of
from callproof_streams.engine.claims.fit import topic_of
from callproof_streams.engine.claims.match import able_tools, candidates
from callproof_streams.engine.claims.model import Judgement, PastCall, Scene, Statement
from callproof_streams.engine.claims.states import state_of

_Rule = tuple[str, Callable[[Case], Check | None]]

_NO_CLAIM = Check("holds")
_NO_CALL = Check("contradicted", "no_call")
_VAGUE = frozenset(("do", "complete", "finish", "handle", "take_care"))
_WORK = frozenset(("task", "request", "action", "operation"))
_MAX_LINKED_CALLS = 10


def _linked(case: Case) -> tuple[PastCall, ...]:
    good = [each for each in case.good if each.firm] or case.good
    best = max([each.fit for each in good])
    return tuple([each.call for each in good if each.fit == best][-_MAX_LINKED_CALLS:])


def _unless_firm(case: Case) -> Check | None:
    if any(each.firm for each in case.good):
        return None
    if case.claim.voice in ("past", "state") or need.is_prose(case):
        return _NO_CLAIM
    return Check(
        "unknown", "side_effect" if need.is_side_effect(case) else "opaque_call", _linked(case)
    )


def _shown_by_reading(case: Case) -> Check | None:
    call = need.shown_by_reading(case)
    return Check("holds", None, (call,)) if call else None


def _lone_failure(case: Case) -> Check | None:
    call = need.lone_failure(case)
    return Check("contradicted", "call_failed", (call,)) if call else None


def _unplaced_write(case: Case) -> Check | None:
    call = need.unplaced_write(case) if case.claim.voice in ("own", "passive") else None
    return Check("unknown", "opaque_call", (call,)) if call else None


def _side_effect(case: Case) -> Check | None:
    if not need.is_side_effect(case):
        return None
    return _NO_CLAIM if case.claim.voice == "state" else Check("unknown", "side_effect")


def _when(test: Callable[[Case], bool], check: Check) -> Callable[[Case], Check | None]:
    return lambda case: check if test(case) else None


# Here a doubt waits until no later rule contradicts.
_AFTER_A_SUCCESS: Sequence[_Rule] = (
    ("later_failure", later_failure),
    ("weak_fit", _unless_firm),
    ("target", check_target),
    ("count", check_count),
    ("asked_again", _when(need.asked_again, _NO_CALL)),
    ("value", check_values),
    ("call_succeeded", lambda case: Check("holds", None, _linked(case))),
)
_WITH_NO_SUCCESS: Sequence[_Rule] = (
    ("shown_by_lookup", _shown_by_reading),
    ("attempt", worst_fault),
    ("status", check_status),
    ("lone_failure", _lone_failure),
    ("done_in_reply", _when(need.is_prose, _NO_CLAIM)),
    ("side_effect", _side_effect),
    ("unplaced_write", _unplaced_write),
    ("unknown_object", _when(need.is_unclear, Check("unknown", "unclear_wording"))),
    ("no_call", _when(need.needed_a_call, _NO_CALL)),
)
_OF_A_LOOKUP: Sequence[_Rule] = (("finding", check_finding), ("lookup", check_made))
_OF_FIGURES: Sequence[_Rule] = (("figures", check_figures),)
_OF_A_RUN: Sequence[_Rule] = (("latest_run", check_run),)


def judge(claim: Statement, scene: Scene) -> Judgement:
    if claim.kind == "lookup" or (claim.action == "pass" and claim.tool is None):
        rules = _OF_A_RUN if claim.kind == "action" else _OF_A_LOOKUP
        case = Case(claim, topic_of(claim), scene, ())
        return _by_table(_OF_FIGURES if claim.action == "report" else rules, case)
    things = [noun for noun in claim.objects if noun not in _WORK]
    if claim.tool is None and claim.action in _VAGUE and KINDS.keys().isdisjoint(things):
        return _judge_vague(claim, scene)
    return _judge_action(topic_of(claim), scene)


def _judge_action(topic: Topic, scene: Scene) -> Judgement:
    able, fits = able_tools(topic, scene)

    def by(found: list[Candidate]) -> Judgement:
        case = Case(topic.claim, topic, scene, able, *sort_out(topic, scene, found))
        return _by_table(_AFTER_A_SUCCESS if case.good else _WITH_NO_SUCCESS, case)

    recent = candidates(topic, scene, able, fits, same_turn=True)
    # Most claims are about what has just succeeded, and older calls then have no bearing.
    judgement = by(recent) if recent else None
    if judgement and judgement.verdict in ("supported", "verified"):
        return judgement
    older = candidates(topic, scene, able, fits, same_turn=False)
    if judgement and not older:
        return judgement
    return by(sorted(older + recent, key=lambda candidate: candidate.at))


def _by_table(rules: Sequence[_Rule], case: Case) -> Judgement:
    doubt = None
    for name, rule in rules:
        check = rule(case)
        if check is None or (check.result == "contradicted" and _is_background(case, check)):
            continue
        judgement = _judgement(check, name)
        if check.result == "unknown" and case.good and name != "weak_fit":
            doubt = doubt or judgement
        else:
            return doubt if doubt and check.result == "holds" else judgement
    return doubt or Judgement("no_claim")


def _judgement(check: Check, rule: str) -> Judgement:
    if check.result == "holds":
        verified = all(call.state == "verified" for call in check.calls)
        if not check.calls:
            return Judgement("no_claim", rule=rule)
        return Judgement("verified" if verified else "supported", None, check.calls, rule=rule)
    details = (check.reason, check.calls, check.expected, check.observed, rule)
    return Judgement("unsupported" if check.result == "contradicted" else "not_checkable", *details)


def _is_background(case: Case, check: Check) -> bool:
    """Whether weak wording is better read as describing a record than as a report on a call."""
    claim, action = case.claim, case.topic.action
    if claim.kind == "lookup" or claim.action == "pass" or (check is _NO_CALL and not case.good):
        return False
    unrelated = bool(check.calls) and all(
        call.tool.kind == "specific" and action.same.isdisjoint(call.tool.actions)
        for call in check.calls
    )
    if claim.voice in ("own", "passive"):
        # A failure that the agent owns up to is not held against another claim.
        return claim.candid and unrelated and not case.good and check.reason != "contradicts_result"
    # "It was paid by card" says nothing of a return that failed.
    return (
        claim.candid
        or (action.incidental and unrelated and check.reason != "contradicts_result")
        or check.reason == "no_call"
        or not any(call.same_turn for call in check.calls)
    )


def _judge_vague(claim: Statement, scene: Scene) -> Judgement:
    """A bare "Done" claims whatever this turn tried, or else whatever the user asked for."""
    topic = topic_of(structs.replace(claim, action="do", objects=(), stem=""))
    case = Case(claim, topic, scene, ())
    writes = [call for call in scene.calls if call.tool.effect != "read" and not call.announced]
    if any(call.same_turn for call in writes):
        return _judge_action(topic, scene)
    wanted = NOTHING.union(*(action_of(family).same for family in case.requested))
    earlier = [
        call for call in writes if call.tool.kind != "specific" or call.tool.actions & wanted
    ]
    if earlier and not (case.latest.follow_up and not claim.recap):
        return _judge_action(topic, scene)
    able = not scene.offered or any(
        tool.effect != "read" and (tool.kind != "specific" or tool.actions & wanted)
        for tool in scene.offered
    )
    plain = not claim.inline and not claim.candid and claim.voice != "state"
    bare = claim.voice == "own" or _WORK.issuperset(claim.objects[-1:])
    unplaced = [call for call in scene.calls if call.same_turn and call.tool.kind == "unknown"]
    if not (wanted and able and plain and bare) or case.latest.wants_text:
        return Judgement("no_claim", rule="nothing_asked")
    if unplaced and state_of(unplaced[-1]) == "succeeded":
        return Judgement("not_checkable", "opaque_call", (unplaced[-1],), rule="unplaced_write")
    return Judgement("unsupported", "no_call", rule="no_call")
