"""Decides which calls bear on a claim.

A call does if its tool fits, and no other tool on offer is plainly the one made for the job.
"""

import re
from collections.abc import Sequence

from callproof_streams.engine.claims.case import DONE, Able, Candidate, Deed, Thing, Topic
from callproof_streams.engine.claims.concepts import KINDS, PAST
from callproof_streams.engine.claims.fit import (
    DONE_IN_CODE,
    MAKING,
    MESSAGING,
    NO_FIT,
    deed_fit,
    does_another_basic_action,
    edits_files,
    is_everyday,
    thing_fit,
    tool_fit,
)
from callproof_streams.engine.claims.model import Command, PastCall, Scene, ToolProfile
from callproof_streams.engine.claims.terms import holds_id, holds_word

Fits = dict[str, tuple[Deed, Thing]]

_MONEY = frozenset(("pay", "refund"))
_DISTINCT = frozenset(("pay", "book", "deploy"))
_PRICED = frozenset(("<order>", "<booking>", "<subscription>"))
_MONEY_WORD = re.compile(r"(?:payment|price|amount|refund|charge)\w*=")
_TIMESTAMP = re.compile("(?:creat|updat)ed_?(?:at|on|by|time)")
_KEY_ENDINGS = ("_id", "id", "_key", "key", "_number")
_ANY_COMMAND = Command(open_ended=True)


def able_tools(topic: Topic, scene: Scene) -> tuple[list[Able], Fits]:
    """Also returns the fit of every tool, by name."""
    tools = {
        tool.name: tool
        for tool in scene.offered
        if tool.effect != "read" or tool.kind != "specific"
    }
    tools.update({call.tool.name: call.tool for call in scene.calls})
    fits = {name: tool_fit(topic, tool) for name, tool in tools.items()}
    return [Able(tools[name], *fit) for name, fit in fits.items() if all(fit)], fits


def candidates(
    topic: Topic, scene: Scene, able: Sequence[Able], fits: Fits, *, same_turn: bool
) -> list[Candidate]:
    """The calls of this turn, or of the others, that bear on the claim. Oldest first."""
    found = []
    for at, call in enumerate(scene.calls):
        if call.same_turn != same_turn or not all(fit := _call_fit(topic, call, fits)):
            continue
        if _returned_its_id(topic, call):
            found.append(Candidate(at, call, fit[0], max(fit[1], Thing.SAME_KIND), True))
        elif not _is_outdone(topic, call, *fit, able):
            found.append(Candidate(at, call, *fit, _is_firm(topic, call, *fit)))
    return found


def _data_of(call: PastCall) -> str:
    """What a message or a to-do says is no evidence, so its arguments are left out."""
    only_words = call.tool.actions & MESSAGING or "todo" in call.tool.objects
    return call.result.terms if only_words else call.arguments.terms + call.result.terms


def shows_action(topic: Topic, call: PastCall) -> bool:
    """Whether a call's data has the action in it, as `{"status": "closed"}` has "close"."""
    data = _data_of(call)
    withheld = not call.arguments.terms and not call.arguments.complete
    return withheld or any(trace in data for trace in topic.action.traces)


def mentions_object(topic: Topic, call: PastCall) -> bool:
    return bool(topic.head) and topic.head in _data_of(call)


def is_plainly_unrelated(topic: Topic, call: PastCall) -> bool:
    """Whether the call was for another kind of thing, or for another of the basic actions."""
    if does_another_basic_action(topic, call.tool):
        return True
    implied = topic.action.implies and call.tool.actions and not all(tool_fit(topic, call.tool))
    other = implied or not thing_fit(topic, call.tool)
    return bool(other) and not mentions_object(topic, call)


def details_of(topic: Topic, calls: Sequence[PastCall], unlike: str = "") -> bool:
    """Whether the claim has a detail of these calls that the terms `unlike` lack."""
    claim = topic.claim
    done = "".join([call.arguments.terms + call.result.terms for call in calls])
    ids = (*claim.identifiers, *claim.references)
    if any(holds_id(done, each) and not holds_id(unlike, each) for each in ids):
        return True
    given = "".join([call.arguments.terms for call in calls])
    said = [form for value in claim.values for form in value.forms if len(form) > 1]
    said += [word for word in claim.terms if len(word) > 2 or not word.isascii()]
    return any(
        holds_word(given, word) and word not in unlike
        for word in said
        if word not in KINDS and word not in PAST
    )


def _call_fit(topic: Topic, call: PastCall, fits: Fits) -> tuple[Deed, Thing]:
    deed, thing = fits[call.tool.name]
    if topic.claim.tool is not None:
        return deed, thing
    if call.tool.kind == "interpreter":
        return _command_fit(topic, call)
    if _is_told_to(topic, call):
        return Deed.SAME, max(thing, Thing.MENTIONED)
    if call.tool.actions and not (deed and thing) and _reports_it(topic, call):
        return Deed.SAME, Thing.SAME_KIND
    if deed and not thing and _holds_object(topic, call):
        return deed, Thing.MENTIONED
    return deed, thing


def _is_told_to(topic: Topic, call: PastCall) -> bool:
    """An editor that is one tool takes its action as an argument: `{"command": "create"}`."""
    return edits_files(call.tool) and any(
        name in ("command", "action", "operation") and value == topic.claim.action
        for name, value in call.arguments.fields
    )


def _command_fit(topic: Topic, call: PastCall) -> tuple[Deed, Thing]:
    command = call.arguments.command or _ANY_COMMAND
    families = topic.action.families
    if topic.run:
        shown = any(report.kind == topic.run for report in call.result.reports)
        if topic.run in command.runs or (shown and command.open_ended):
            return Deed.SAME, Thing.SAME_KIND
        if topic.run == "pr" or families.isdisjoint(command.actions):
            return (Deed.POSSIBLE, Thing.UNKNOWN) if command.open_ended else NO_FIT
    if not families.isdisjoint(command.actions):
        return Deed.SAME, Thing.SAME_KIND
    related = deed_fit(topic, frozenset(command.actions) - {"run"}) > ("start" in families)
    unlisted = command.actions and not families
    possible = command.open_ended or related or "run" in families or unlisted
    return (Deed.POSSIBLE, Thing.UNKNOWN) if possible else NO_FIT


def _returned_its_id(topic: Topic, call: PastCall) -> bool:
    """ "I've passed this on as T-1" is about the call that made T-1, whatever that is named."""
    claim = topic.claim
    if not claim.references or not call.tool.actions:
        return False
    return any(
        holds_id(call.result.terms, each) and not holds_id(call.arguments.terms, each)
        for each in claim.references
    )


def _is_firm(topic: Topic, call: PastCall, deed: Deed, thing: Thing) -> bool:
    tool, action = call.tool, topic.action
    if topic.claim.tool is not None:
        return True
    if tool.kind == "delegate":
        return False
    if tool.kind == "interpreter":
        known = not (call.arguments.command or _ANY_COMMAND).open_ended
        printed = any(holds_word(call.result.terms, state) for state in action.states)
        return deed == Deed.SAME or known or printed or "run" in action.families
    if thing >= Thing.SAME_KIND or "do" in action.families:
        return (
            bool(tool.actions)
            or deed == Deed.SAME
            or call.result.strict == "success"
            or (details_of(topic, [call]))
        )
    if edits_files(tool) and not DONE_IN_CODE.isdisjoint(action.families):
        return True
    if action.families & _MONEY and _MONEY_WORD.search(call.result.terms):
        return True
    is_its_own_verb = action.families & tool.actions and not is_everyday(topic.claim.action)
    if is_its_own_verb or (deed == Deed.SAME and action.families & tool.actions & _DISTINCT):
        return True
    if deed == Deed.SAME and (
        thing == Thing.MENTIONED or not topic.nouns or not tool.objects or action.any_object
    ):
        return True
    shown = mentions_object(topic, call) if deed == Deed.SAME else shows_action(topic, call)
    return shown or details_of(topic, [call])


def _is_outdone(
    topic: Topic, call: PastCall, deed: Deed, thing: Thing, able: Sequence[Able]
) -> bool:
    tool, verb = call.tool, topic.claim.action
    if tool.kind in ("interpreter", "delegate") or (deed == Deed.SAME and thing >= Thing.SAME_KIND):
        return False
    better_deed = better_thing = False
    for rival in able:
        if rival.tool.name == tool.name or rival.tool.kind != "specific":
            continue
        if verb in tool.verbs and verb not in rival.tool.verbs and not is_everyday(verb):
            continue
        unplaced = tool.kind == "unknown" and tool.effect == "read"
        # `compress_files` may well be an action, where `files` or `weather` is not.
        named = thing >= Thing.SAME_KIND and len(tool.objects) > 1
        if unplaced and rival.deed == Deed.SAME and rival.thing >= thing + named:
            return not (call.result.terms and shows_action(topic, call))
        better_thing |= rival.deed >= deed and rival.thing >= Thing.SAME_KIND > thing
        better_deed |= rival.deed > deed and _is_the_tool_for_it(topic, rival, call, thing)
    return (better_deed and not shows_action(topic, call)) or (
        better_thing and not _holds_object(topic, call)
    )


def _is_the_tool_for_it(topic: Topic, rival: Able, call: PastCall, thing: Thing) -> bool:
    claim, actions = topic.claim, call.tool.actions
    if claim.resulting and "update" in (claim.action, *actions):
        return False
    is_new = not any(holds_id(call.arguments.terms, each) for each in claim.identifiers)
    if is_new and actions & MAKING and not rival.tool.actions & topic.action.families:
        # A new record can be given an owner or a label at once, with no update.
        return False
    in_doubt = (topic.action.authoring and is_new) or thing >= Thing.SAME_KIND
    return rival.thing >= Thing.SAME_KIND or not in_doubt


def _holds_object(topic: Topic, call: PastCall) -> bool:
    data, tool, head = _data_of(call), call.tool, topic.head
    moves_money = topic.action.families & _MONEY
    is_priced = tool.topics & _PRICED and "ticket" not in tool.objects
    if moves_money and (is_priced or _MONEY_WORD.search(data)):
        return True
    if edits_files(tool) and not call.arguments.all_words:
        return True
    if "update" in tool.actions or topic.action.families & tool.actions & MESSAGING:
        # Not the result: an update returns the whole record, with all that it left alone.
        data = call.arguments.terms or head
    keys = sum([data.count(head + ending) for ending in _KEY_ENDINGS])
    return bool(head) and data.count(head) > keys


def _reports_it(topic: Topic, call: PastCall) -> bool:
    """Whether its result tells of this as a side effect: "Order placed, receipt emailed"."""
    result, head = call.result.terms, topic.head
    if call.state not in DONE or head not in result or (head and head in call.arguments.terms):
        return False
    result = _TIMESTAMP.sub("", result)
    denied = [name for name, value in call.result.fields if value == "False"]
    return any(
        state in result and not any(state in name.lower() for name in denied)
        for state in topic.action.states
    )


def reads_topic(topic: Topic, tool: ToolProfile) -> bool:
    """Whether a look-up is named for this very thing."""
    return not tool.actions and (
        thing_fit(topic, tool) >= Thing.SAME_KIND
        or not tool.topics.isdisjoint(topic.claim.objects[-1:])
    )
