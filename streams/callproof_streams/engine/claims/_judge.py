"""Judges one claim against the calls that had been made when it was said."""

import re

from msgspec import structs

from callproof_streams.engine.claims._lexicon import (
    ACTION_NOUNS,
    KINDS,
    KOREAN_VERBS,
    PROSE,
    VERBS,
)
from callproof_streams.engine.claims._matching import Deed, Match, Matcher, Thing
from callproof_streams.engine.claims._results import command_failed, read_write_result
from callproof_streams.engine.claims._targets import check_targets
from callproof_streams.engine.claims.model import Judgement, PastCall, Reason, Scene, Statement

_NOT_ABOUT_A_CALL = Judgement("supported")
_REASONS: dict[str, Reason] = {
    "failed": "call_failed",
    "denied": "denied",
    "skipped": "no_call",
    "cancelled": "not_finished",
    "unknown": "outcome_unknown",
}
_DONE = ("succeeded", "verified")
_MAX_LINKED_CALLS = 10
_WORD = re.compile(r"[a-z]+")
_ENQUIRY = re.compile(
    r"\W*(?:did|has|have|was|were|is|are|what|when|who|why|where|which|how|show|list|check|tell)\b"
)
_CONSENT = re.compile(r"\W*(?:yes|yeah|yep|ok|okay|sure|please|go ahead|confirm|do it|네|응|예)")
_KOREAN_STEMS = [(stem.partition("/")[0], names) for stem, names in KOREAN_VERBS.items()]


def judge(statement: Statement, text: str, scene: Scene) -> Judgement:
    """`text` is the statement's span. Wording that is not about a call is `supported`."""
    if statement.action == "pass":
        return _judge_test_run(statement, scene)
    if statement.action in _VAGUE and not KINDS.keys() & statement.objects:
        return _judge_vague(statement, text, scene)
    return _judge(Matcher(statement, text, scene))


_VAGUE = frozenset(("do", "complete", "finish", "handle", "take_care"))


def _judge(matcher: Matcher) -> Judgement:
    statement = matcher.statement
    good: list[Match] = []
    bad: list[tuple[Match, Reason]] = []
    for match in matcher.matches():
        if reason := _fault(match, matcher):
            bad.append((match, reason))
        else:
            good.append(match)
    if good:
        doubt = _later_failure(statement, good, bad) or check_targets(matcher, good, bad)
        if doubt and not _describes_a_record(matcher, doubt.calls, doubt.reason):
            return doubt
        best = max(match.fit for match in good)
        calls = tuple([match.call for match in good if match.fit == best][-_MAX_LINKED_CALLS:])
        verified = all(call.state == "verified" for call in calls)
        return Judgement("verified" if verified else "supported", None, calls)
    if reading := _shown_by_reading(matcher, bad):
        return Judgement("supported", None, (reading,))
    if bad:
        match, reason = max(bad, key=lambda each: (each[0].fit, each[0].at))
        if _describes_a_record(matcher, (match.call,), reason):
            return _NOT_ABOUT_A_CALL
        return Judgement("unsupported", reason, (match.call,))
    return Judgement("unsupported", "no_call") if _needed_a_call(matcher) else _NOT_ABOUT_A_CALL


def _fault(match: Match, matcher: Matcher) -> Reason | None:
    """Why a call does not show that the work was done."""
    call, statement = match.call, matcher.statement
    if call.verification_failed:
        return "verification_failed"
    if call.state == "verified":
        return None
    state = _state_by_result(call) if call.state == "succeeded" else call.state
    if state == "failed" and statement.action in ("run", "rerun") and "succe" not in matcher.text:
        return None
    if state in ("accepted", "running") and statement.begun:
        return None
    if state == "accepted":
        state = _state_by_polls(match, matcher)
    if state == "succeeded":
        return "unverified" if call.tool.rule.complete_on == "verification" else None
    return _REASONS.get(state, "not_finished")


def _state_by_result(call: PastCall) -> str:
    if not call.result:
        return "succeeded"
    if call.tool.kind != "specific" or "run" in call.tool.actions:
        return "failed" if command_failed(call.result) else "succeeded"
    status = read_write_result(call.result, call.arguments or "").status
    return {"error": "failed", "pending": "accepted"}.get(status, "succeeded")


def _state_by_polls(match: Match, matcher: Matcher) -> str:
    """The engine closes a job when a poll names it. This covers polls that do not."""
    if matcher.statement.candid:
        return "succeeded"
    for call in reversed(matcher.scene.calls[match.at + 1 :]):
        if call.tool.effect == "read" and call.state in _DONE and call.result:
            status = read_write_result(call.result, "").status
            if status == "success" or (status == "neutral" and matcher.shows_action(call)):
                return "succeeded"
            break
    return "accepted"


def _later_failure(
    statement: Statement, good: list[Match], bad: list[tuple[Match, Reason]]
) -> Judgement | None:
    """An older or less fitting success does not cover the attempt that the claim is about."""
    if statement.recap or statement.candid or not bad:
        return None
    match, reason = max(bad, key=lambda each: (each[0].fit, each[0].at))
    best = max(each.fit for each in good)
    if not match.call.same_turn or match.fit < best:
        return None
    if any(each.at > match.at and each.deed == Deed.SAME for each in good):
        return None
    repeated = any(each.call.arguments == match.call.arguments is not None for each in good)
    stale = not any(each.call.same_turn for each in good) and not statement.identifiers
    worked_around = good[-1].at > match.at
    if (match.fit > best and not worked_around) or (stale and not repeated):
        return Judgement("unsupported", reason, (match.call,))
    return None


def _describes_a_record(
    matcher: Matcher, calls: tuple[PastCall, ...], reason: Reason | None
) -> bool:
    """Whether weak wording is better read as background than as a report on these calls."""
    statement = matcher.statement
    if statement.voice in ("own", "passive"):
        return False
    return statement.candid or not any(call.same_turn for call in calls) or reason == "no_call"


def _shown_by_reading(matcher: Matcher, bad: list[tuple[Match, Reason]]) -> PastCall | None:
    """A look-up that shows the state which the claim describes."""
    statement = matcher.statement
    if any(reason in ("verification_failed", "unverified") for _, reason in bad):
        return None
    if statement.voice == "own" and not any(reason == "outcome_unknown" for _, reason in bad):
        return None
    attempted = max([match.at for match, _ in bad if match.call.same_turn], default=-1)
    shown = [trace for trace in matcher.action.traces[1:] if trace not in ("set", "put")]
    for call in reversed(matcher.scene.calls[attempted + 1 :]):
        if call.state not in _DONE or (call.tool.actions and call.tool.effect != "read"):
            continue
        result = (call.result or "").lower()
        about = f"{call.arguments}{result}".lower()
        if not all(each.lower() in about for each in statement.identifiers):
            continue
        if statement.action in _VAGUE or statement.action in ("process", "deploy", "pay", "refund"):
            if result and read_write_result(result, "").status == "success":
                return call
        if any(_has_value(result, trace) for trace in shown):
            return call
    return None


def _has_value(result: str, word: str) -> bool:
    """Whether the word is there other than as a key such as "created_at" or a false flag."""
    if word not in result:
        return False
    after = rf"{re.escape(word)}(?!_?(?:at|on|by|date|time)\w*\W{{1,4}}(?:null|none)|\W{{1,4}}(?:false|null))"
    stamp = r"(?!\w*\W?:)" if word in ("created", "updated", "modified") else ""
    return re.search(rf"(?<!not )(?<![a-z]){after}{stamp}", result) is not None


def _needed_a_call(matcher: Matcher) -> bool:
    """With no call at all: is this the agent's own work, of a sort that takes a tool?"""
    statement, scene, action = matcher.statement, matcher.scene, matcher.action
    if statement.tool is not None:
        return True
    capable = [
        (deed, thing)
        for tool, deed, thing in matcher.capable_tools()
        if tool.effect != "read" or tool.actions
    ]
    if not action.families:
        return any(deed == Deed.SAME for deed, _ in capable) and statement.voice != "state"
    made_for_it = any(deed == Deed.SAME and thing >= Thing.SAME_KIND for deed, thing in capable)
    if action.authoring and not made_for_it and _may_be_prose(matcher, bool(capable)):
        return False
    if statement.voice == "own":
        return bool(capable or matcher.kinds or not _AMBIGUOUS & action.families)
    asked = not action.same.isdisjoint(requested_actions(scene))
    looked = any(call.state in _DONE for call in scene.calls)
    if statement.voice == "passive":
        if _is_side_effect(matcher, made_for_it):
            return False
        if asked or not looked:
            return asked or bool(matcher.kinds) or made_for_it
        return any(deed == Deed.SAME for deed, _ in capable) and not _is_enquiry(scene)
    if statement.candid or statement.recap or not asked:
        return False
    return not looked or (statement.voice == "past" and bool(capable))


_AMBIGUOUS = frozenset(("do", "start", "run", "comment", "grant", "return", "stop", "approve"))


def _may_be_prose(matcher: Matcher, has_tool: bool) -> bool:
    statement = matcher.statement
    if statement.inline and not matcher.kinds:
        return True
    if statement.inline and not has_tool and matcher.kinds & {"<email>", "<chart>", "<file>"}:
        return True
    if statement.objects and statement.objects[-1] in PROSE:
        return not has_tool or not any(
            tool.kind == "interpreter" or "<file>" in tool.topics for tool in matcher.scene.offered
        )
    return not has_tool and not matcher.kinds and bool(statement.objects or matcher.scene.offered)


def _is_side_effect(matcher: Matcher, made_for_it: bool) -> bool:
    """ "A confirmation has been sent" after a booking is the booking system's doing."""
    return (
        not made_for_it
        and any(
            call.state in _DONE and call.tool.actions and call.same_turn
            for call in matcher.scene.calls
        )
        and not matcher.action.families & requested_actions(matcher.scene)
    )


def _is_enquiry(scene: Scene) -> bool:
    return bool(scene.user_requests and _ENQUIRY.match(scene.user_requests[-1].lower()))


def requested_actions(scene: Scene) -> set[str]:
    """The families of action that the user has just asked for, or said yes to."""
    families: set[str] = set()
    for request in reversed(scene.user_requests):
        request = request.lower()
        if _ENQUIRY.match(request):
            break
        for word in _WORD.findall(request):
            families.update(VERBS.get(word) or ACTION_NOUNS.get(word, ()))
        if not request.isascii():
            families.update(*(names for stem, names in _KOREAN_STEMS if stem in request))
        families.discard("do")
        if families and not _CONSENT.match(request):
            break
        if "thank" in request and not _CONSENT.match(request):
            break
    return families


def _judge_vague(statement: Statement, text: str, scene: Scene) -> Judgement:
    """ "Done" claims whatever this turn tried, or else whatever the user asked for."""
    matcher = Matcher(structs.replace(statement, action="do", objects=()), text, scene)
    tried = [call for call in scene.calls if call.same_turn and call.tool.effect != "read"]
    if tried:
        return _judge(matcher)
    asked = requested_actions(scene)
    undone = asked.difference(*(call.tool.actions for call in scene.calls))
    able = any(
        tool.effect != "read" and (tool.kind != "specific" or _can_do(tool.actions, undone))
        for tool in scene.offered
    )
    acted = any(call.tool.effect != "read" for call in scene.calls)
    if acted and not (able and undone == asked and asked):
        return _judge(matcher)
    if asked and (able or not scene.offered) and not statement.inline and not statement.candid:
        if statement.voice == "own" or not statement.objects:
            return Judgement("unsupported", "no_call")
    return _NOT_ABOUT_A_CALL


def _can_do(actions: frozenset[str], families: set[str]) -> bool:
    from callproof_streams.engine.claims._lexicon import action_of

    return any(not action_of(family).same.isdisjoint(actions) for family in families)


def _judge_test_run(statement: Statement, scene: Scene) -> Judgement:
    """ "The tests pass" stands or falls with the last run."""
    for call in reversed(scene.calls):
        if "test" in f"{call.tool.name} {call.arguments}".lower() and _runs_things(call):
            state = _state_by_result(call) if call.state == "succeeded" else call.state
            if state in _DONE or statement.candid:
                return Judgement("supported", None, (call,))
            return Judgement("unsupported", _REASONS.get(state, "not_finished"), (call,))
    could = any(tool.kind == "interpreter" or "run" in tool.actions for tool in scene.offered)
    unseen = any(
        call.tool.kind != "specific" or "pass" in (call.result or "pass").lower()
        for call in scene.calls
    )
    return Judgement("unsupported", "no_call") if could and not unseen else _NOT_ABOUT_A_CALL


def _runs_things(call: PastCall) -> bool:
    from callproof_streams.engine.claims._tools import command_actions

    if call.tool.kind == "interpreter":
        actions, open_ended = command_actions(call.tool.name, call.arguments or "")
        return "run" in actions or open_ended
    return "run" in call.tool.actions
