"""Judges one claim against the calls that had been made when it was said."""

from msgspec import structs

from callproof_streams.engine.claims.checks.target import check_targets, points_at
from callproof_streams.engine.claims.concepts import KINDS, action_of
from callproof_streams.engine.claims.match import Deed, Match, Matcher, Thing
from callproof_streams.engine.claims.model import Judgement, PastCall, Scene, Statement
from callproof_streams.engine.claims.need import lone_failure, needed_a_call, shown_by_reading
from callproof_streams.engine.claims.observe.commands import command_actions
from callproof_streams.engine.claims.read.intent import read_request, requested_actions
from callproof_streams.engine.claims.standing import DONE, Faults, fault_of, reason_for, state_of

_NOT_ABOUT_A_CALL = Judgement("supported")
_NO_CALL = Judgement("unsupported", "no_call")
_VAGUE = frozenset(("do", "complete", "finish", "handle", "take_care"))
_WORK = frozenset(("task", "request", "action", "operation", "작업", "요청"))
_MAX_LINKED_CALLS = 10


def judge(statement: Statement, text: str, scene: Scene) -> Judgement:
    """`text` is the statement's span. Wording that needs no call is `supported`, with no calls."""
    if statement.tool is None:
        if statement.action == "pass":
            return _judge_test_run(statement, scene)
        things = [noun for noun in statement.objects if noun not in _WORK]
        if statement.action in _VAGUE and KINDS.keys().isdisjoint(things):
            return _judge_vague(statement, text, scene)
    return _judge(Matcher(statement, text, scene))


def _by_outcome(matcher: Matcher, matches: list[Match]) -> tuple[list[Match], Faults]:
    good: list[Match] = []
    faults: Faults = []
    for match in matches:
        if reason := fault_of(match, matcher):
            faults.append((match, reason))
        else:
            good.append(match)
    return good, faults


def _judge(matcher: Matcher) -> Judgement:
    recent = matcher.matches(same_turn=True)
    good, faults = _by_outcome(matcher, recent)
    # Most claims are about what has just succeeded, and older calls then have no bearing.
    if good and not faults and not check_targets(matcher, good, faults):
        return _supported(good)
    if older := matcher.matches(same_turn=False):
        good, faults = _by_outcome(matcher, sorted(older + recent, key=lambda match: match.at))
    if good:
        doubt = (
            _later_failure(matcher, good, faults)
            or check_targets(matcher, good, faults)
            or _asked_again(matcher, good)
        )
        return doubt if doubt and not _is_background(matcher, doubt) else _supported(good)
    if reading := shown_by_reading(matcher, faults):
        return Judgement("supported", None, (reading,))
    if faults and not _is_background(matcher, worst := _by_best_fit(faults)[1]):
        return worst
    if failed := lone_failure(matcher):
        return Judgement("unsupported", "call_failed", (failed,))
    return _NO_CALL if needed_a_call(matcher) else _NOT_ABOUT_A_CALL


def _supported(good: list[Match]) -> Judgement:
    best = max([match.fit for match in good])
    calls = tuple([match.call for match in good if match.fit == best][-_MAX_LINKED_CALLS:])
    verified = all(call.state == "verified" for call in calls)
    return Judgement("verified" if verified else "supported", None, calls)


def _by_best_fit(faults: Faults) -> tuple[Match, Judgement]:
    match, reason = max(faults, key=lambda fault: (fault[0].fit, fault[0].at))
    return match, Judgement("unsupported", reason, (match.call,))


def _later_failure(matcher: Matcher, good: list[Match], faults: Faults) -> Judgement | None:
    """An older or less fitting success does not cover the attempt that the claim is about."""
    statement = matcher.statement
    if not faults or statement.recap or statement.candid:
        return None
    failed, judgement = _by_best_fit(faults)
    best = max([match.fit for match in good])
    if not failed.call.same_turn or failed.fit < best:
        return None
    if good[-1].at > failed.at:
        # A later call may have worked around the failure, if it could do the same thing.
        unrelated = all(
            match.thing <= Thing.MENTIONED < failed.thing and match.call.tool.kind == "specific"
            for match in good
            if match.at > failed.at
        )
        return judgement if unrelated and good[-1].deed < Deed.SAME else None
    if points_at(matcher, good, failed.call):
        return None
    repeated = any(match.call.arguments == failed.call.arguments is not None for match in good)
    stale = not good[-1].call.same_turn and not repeated
    return judgement if failed.fit > best or stale else None


def _asked_again(matcher: Matcher, good: list[Match]) -> Judgement | None:
    """A success in an earlier turn does not answer a new request."""
    statement, requests = matcher.statement, matcher.scene.user_requests
    if good[-1].call.same_turn or statement.recap or statement.candid or not requests:
        return None
    if matcher.action.same.isdisjoint(requested_actions(requests)):
        return None
    best = max([match.fit for match in good])
    if any(
        deed + thing > best and thing >= Thing.SAME_KIND
        for _, deed, thing in matcher.capable_tools()
    ):
        return _NO_CALL if not points_at(matcher, good) or matcher.head in requests[-1] else None
    if matcher.names_another_tool(good):
        return _NO_CALL
    latest = read_request(requests[-1])
    anew = not latest.consent and not matcher.action.families.isdisjoint(latest.actions)
    on_topic = not matcher.kinds or matcher.head in latest.text
    return _NO_CALL if anew and on_topic and not points_at(matcher, good) else None


def _is_background(matcher: Matcher, doubt: Judgement) -> bool:
    """Whether weak wording is better read as describing a record than as a report on a call."""
    statement = matcher.statement
    if statement.voice in ("own", "passive"):
        return False
    # "It was paid by card" says nothing of a return that failed.
    incidental = matcher.action.incidental and all(
        matcher.action.same.isdisjoint(call.tool.actions) for call in doubt.calls
    )
    return (
        statement.candid
        or incidental
        or doubt.reason == "no_call"
        or not any(call.same_turn for call in doubt.calls)
    )


def _judge_vague(statement: Statement, text: str, scene: Scene) -> Judgement:
    """A bare "Done" claims whatever this turn tried, or else whatever the user asked for."""
    matcher = Matcher(structs.replace(statement, action="do", objects=()), text, scene)
    writes = [call for call in scene.calls if call.tool.effect != "read"]
    if any(call.same_turn for call in writes):
        return _judge(matcher)
    asked = [action_of(family) for family in requested_actions(scene.user_requests)]
    wanted = frozenset[str]().union(*(action.same for action in asked))
    if any(call.tool.kind != "specific" or call.tool.actions & wanted for call in writes):
        return _judge(matcher)
    able = not scene.offered or any(
        tool.effect != "read" and (tool.kind != "specific" or tool.actions & wanted)
        for tool in scene.offered
    )
    plain = not statement.inline and not statement.candid and statement.voice != "state"
    bare = statement.voice == "own" or _WORK.issuperset(statement.objects[-1:])
    return _NO_CALL if wanted and able and plain and bare else _NOT_ABOUT_A_CALL


def _judge_test_run(statement: Statement, scene: Scene) -> Judgement:
    """That the tests pass stands or falls with their last run."""
    for call in reversed(scene.calls):
        if _runs_tests(call):
            state = state_of(call)
            if state in DONE or statement.candid:
                return Judgement("supported", None, (call,))
            return Judgement("unsupported", reason_for(state), (call,))
    able = any(tool.kind == "interpreter" or "run" in tool.actions for tool in scene.offered)
    may_know = any(
        call.tool.kind != "specific" or "pass" in (call.result or "pass").lower()
        for call in scene.calls
    )
    return _NO_CALL if able and not may_know else _NOT_ABOUT_A_CALL


def _runs_tests(call: PastCall) -> bool:
    if call.tool.kind != "interpreter":
        return "run" in call.tool.actions and "test" in call.tool.name.lower()
    actions, open_ended = command_actions(call.tool.name, call.arguments or "")
    return "test" in (call.arguments or "") and (open_ended or "run" in actions)
