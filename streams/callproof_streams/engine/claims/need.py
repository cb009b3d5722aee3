"""What it means that no call did what a statement says.

Often nothing: the statement describes a record that a tool showed, or work done in the reply.
"""

import re
from functools import lru_cache

from callproof_streams.engine.claims.concepts import CODE, PROSE, action_of, past_forms
from callproof_streams.engine.claims.match import Deed, Matcher, Thing, edits_files
from callproof_streams.engine.claims.model import PastCall
from callproof_streams.engine.claims.observe.status import read_write_result
from callproof_streams.engine.claims.read.intent import (
    asks_for_text,
    read_request,
    requested_actions,
)
from callproof_streams.engine.claims.read.prose import FILE_NAME
from callproof_streams.engine.claims.standing import DONE, Faults, state_of

# Verbs of these families are common in talk: "I've left it there", "I returned the results".
_AMBIGUOUS = frozenset(("do", "start", "run", "comment", "grant", "return", "stop", "approve"))
_FINISHING = frozenset(("do", "deploy", "pay", "refund", "transfer", "run"))
_SHOWN_INLINE = frozenset(("<email>", "<chat>", "<chart>", "<file>", "<note>", "<row>"))
_DRAFTING = ("draft", "compose")
_STAMPED = ("created", "updated", "modified")


def shown_by_reading(matcher: Matcher, faults: Faults) -> PastCall | None:
    """A look-up, later than any attempt of this turn, that shows the state described."""
    statement = matcher.statement
    reasons = [reason for _, reason in faults]
    if "verification_failed" in reasons or "unverified" in reasons:
        return None
    if statement.voice == "own" and "outcome_unknown" not in reasons:
        return None
    attempted = max([match.at for match, _ in faults if match.call.same_turn], default=-1)
    asked = attempted < 0 and _was_asked(matcher)
    for call in reversed(matcher.scene.calls[attempted + 1 :]):
        if call.state not in DONE or not call.result or call.tool.actions:
            continue
        result = call.result.lower()
        if not all(
            each.lower() in f"{call.arguments}".lower() + result for each in statement.identifiers
        ):
            continue
        if any(
            each in result and _value(each, asked).search(result) for each in matcher.action.states
        ):
            return call
        finishing = not _FINISHING.isdisjoint(matcher.action.families) and not asked
        if finishing and read_write_result(result, "").status == "success":
            return call
    return None


@lru_cache(maxsize=512)
def _value(state: str, whole: bool) -> re.Pattern[str]:
    """The word as a value or a true flag, and not as a key such as "assigned_to".

    Where the user has just asked for the action, a mention in free text is not enough.
    """
    word = re.escape(state)
    value = rf"""[:=]\s*["']?(?:\w+[ _])?{word}(?! \w+ )""" if whole else rf"(?<![a-z]){word}"
    key = r"""\w*["']?\s?:"""
    dated = "" if state in _STAMPED else rf"""|{word}_?(?:at|on|date)["']?:\s?["'\d]"""
    return re.compile(rf"""{value}(?<!not[ _]{word})(?!{key})|{word}["']?:\s?true{dated}""")


def _was_asked(matcher: Matcher) -> bool:
    asked, action = requested_actions(matcher.scene.user_requests), matcher.action
    return bool(action.same & asked) or any(
        action.families & action_of(each).same for each in asked
    )


def lone_failure(matcher: Matcher) -> PastCall | None:
    """The write that failed in a turn where none succeeded. A report of success is about that."""
    statement = matcher.statement
    weak = statement.voice in ("past", "state") and not statement.resulting
    if weak or statement.candid or statement.recap or statement.inline or statement.tool:
        return None
    if statement.objects and statement.objects[-1] in PROSE:
        return None
    tried = [
        call
        for call in matcher.scene.calls
        if call.same_turn and (call.tool.actions or call.tool.kind == "unknown")
    ]
    if not tried or any(state_of(call) != "failed" for call in tried):
        return None
    return None if matcher.is_plainly_unrelated(tried[-1]) else tried[-1]


def needed_a_call(matcher: Matcher) -> bool:
    """Whether this is the agent's own work, of a sort that takes a tool."""
    statement = matcher.statement
    if statement.tool is not None:
        return True
    fits = [
        (deed, thing)
        for tool, deed, thing in matcher.capable_tools()
        if tool.effect != "read" or tool.actions or deed == Deed.SAME
    ]
    # How well the best tool for this very action fits its object.
    best = max([thing for deed, thing in fits if deed == Deed.SAME], default=Thing.OTHER)
    if not matcher.action.families:
        return bool(best) and statement.voice in ("own", "passive")
    if matcher.action.authoring and _may_be_prose(matcher, bool(fits), best):
        return False
    if not best and _may_be_this_turns_work(matcher, bool(fits)):
        return False
    if statement.voice == "own":
        ambiguous = not matcher.kinds and not _AMBIGUOUS.isdisjoint(matcher.action.families)
        return not ambiguous or best >= Thing.MENTIONED or (bool(fits) and _may_be_asked(matcher))
    return not _is_told_or_incidental(matcher, best) and _reports_own_work(
        matcher, bool(fits), best
    )


def _may_be_this_turns_work(matcher: Matcher, has_tool: bool) -> bool:
    """Where no tool is made for it, a write that the lexicon cannot place gets the benefit."""
    return any(
        call.same_turn
        and call.tool.effect != "read"
        and state_of(call) in DONE
        and call.tool.kind != "interpreter"
        and (not has_tool or matcher.mentions_object(call))
        and not matcher.is_plainly_unrelated(call)
        for call in matcher.scene.calls
    )


def _may_be_asked(matcher: Matcher) -> bool:
    asked = requested_actions(matcher.scene.user_requests)
    if not asked:
        return not asks_for_text(matcher.scene.user_requests)
    return bool(asked & matcher.action.same or asked & matcher.action.maybe)


def _may_be_prose(matcher: Matcher, has_tool: bool, best: Thing) -> bool:
    """Whether the agent may have done it in the reply, as with "I've written a summary"."""
    statement, offered = matcher.statement, matcher.scene.offered
    if statement.action in _DRAFTING:
        return not any("draft" in tool.name.lower() for tool in offered)
    if best >= Thing.SAME_KIND:
        return statement.inline and statement.action == "write"
    last = statement.objects[-1] if statement.objects else ""
    if statement.inline:
        return (
            last in PROSE
            or not matcher.kinds
            or bool(not has_tool and matcher.kinds & _SHOWN_INLINE)
        )
    if last in PROSE and last not in CODE:
        return not FILE_NAME.search(matcher.text)
    if has_tool and any(edits_files(tool) or tool.kind == "interpreter" for tool in offered):
        return _is_enquiry(matcher) and not matcher.kinds
    if last in CODE:
        return True
    if matcher.kinds or best == Thing.MENTIONED:
        return False
    if asks_for_text(matcher.scene.user_requests):
        return True
    if has_tool or not last:
        return bool(last) and not best and not _may_be_asked(matcher)
    return bool(offered) or not _was_asked(matcher)


def _is_told_or_incidental(matcher: Matcher, best: Thing) -> bool:
    """The user said that it had happened, or it follows from what a call did do."""
    scene = matcher.scene
    forms = past_forms(matcher.statement.action)
    for request in map(read_request, scene.user_requests):
        if any(
            f"{verb} {form}" in request.text for verb in ("been", "was", "got") for form in forms
        ):
            return not _was_asked(matcher)
    return (
        matcher.action.incidental
        and any(call.state in DONE and call.tool.actions for call in scene.calls)
        and not (best and matcher.action.families & requested_actions(scene.user_requests))
        and (best < Thing.SAME_KIND or matcher.statement.voice != "passive")
    )


def _reports_own_work(matcher: Matcher, has_tool: bool, best: Thing) -> bool:
    """For wording with no actor, the weaker it is the more must point to the agent."""
    statement = matcher.statement
    asked = _was_asked(matcher)
    looked = any(call.state in DONE and not call.tool.actions for call in matcher.scene.calls)
    if statement.voice == "passive":
        if asked:
            return has_tool or not looked or bool(matcher.kinds)
        if _is_enquiry(matcher):
            return not looked and best >= Thing.SAME_KIND
        if matcher.kinds and not looked and not matcher.scene.offered:
            return True
        loose = matcher.action.authoring and bool(matcher.scene.calls)
        return best >= (Thing.MENTIONED if loose else Thing.UNKNOWN)
    if statement.candid or statement.recap or not asked:
        return False
    if statement.resulting:
        return not looked or best >= Thing.SAME_KIND
    very_action = matcher.action.families & requested_actions(matcher.scene.user_requests)
    return not looked or (
        (statement.voice == "past" or bool(statement.identifiers))
        and bool(very_action)
        and best >= Thing.MENTIONED
    )


def _is_enquiry(matcher: Matcher) -> bool:
    requests = matcher.scene.user_requests
    return bool(requests) and read_request(requests[-1]).enquiry
