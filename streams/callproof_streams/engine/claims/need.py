"""What it means that no call did what a claim says, or only one of an earlier turn.

Often nothing: the claim describes a record that a tool showed, or work done in the reply.
"""

from callproof_streams.engine.claims.case import DONE, Case, Deed, Thing
from callproof_streams.engine.claims.concepts import (
    CODE,
    CONTAINERS,
    KINDS,
    NOTHING,
    PAST,
    PROSE,
    RECEIPTS,
    with_kinds,
)
from callproof_streams.engine.claims.fit import edits_files
from callproof_streams.engine.claims.match import details_of, is_plainly_unrelated, mentions_object
from callproof_streams.engine.claims.model import PastCall
from callproof_streams.engine.claims.states import state_of
from callproof_streams.engine.claims.terms import holds_id, holds_word

# Verbs of these families are common in talk: "I've left it there", "I returned the results".
_AMBIGUOUS = frozenset(("do", "start", "run", "comment", "grant", "return", "stop", "approve"))
_FINISHING = frozenset(("do", "deploy", "pay", "refund", "transfer", "run"))
_SHOWN_INLINE = frozenset(("<email>", "<chat>", "<chart>", "<file>", "<note>", "<row>"))
_OWNER_QUALIFIERS = frozenset(("default", "primary", "personal"))
_DRAFTING = ("draft", "compose")
_STAMPED = ("created", "updated", "modified")


def shown_by_reading(case: Case) -> PastCall | None:
    """A look-up, later than any attempt of this turn, that shows the state described."""
    claim, action = case.claim, case.topic.action
    reasons = [fault.reason for fault in case.faults]
    if "verification_failed" in reasons or "unverified" in reasons:
        return None
    if claim.voice == "own" and "outcome_unknown" not in reasons:
        return None
    tried = max([each.candidate.at for each in case.faults if each.call.same_turn], default=-1)
    asked = tried < 0 and case.was_asked
    for call in reversed(case.scene.calls[tried + 1 :]):
        if call.state not in DONE or not call.result.terms or call.tool.actions:
            continue
        terms = call.arguments.terms + call.result.terms
        if not all(holds_id(terms, each) for each in claim.identifiers):
            continue
        if any(each in terms and _shows(call, each, asked) for each in action.states):
            return call
        finishing = not _FINISHING.isdisjoint(action.families) and not asked
        if finishing and call.result.strict == "success":
            return call
    return None


def _shows(call: PastCall, state: str, asked: bool) -> bool:
    """As a value, a true flag or a date, and not as a key such as "assigned_to".

    Where the user has just asked for the action, a mention in free text is not enough.
    """
    result = call.result
    fields = [*result.fields, *[field for item in result.items for field in item.fields]]
    for path, value in fields:
        name, value = path.lower(), value.lower()
        dated = (
            value[:1].isdigit() and name.endswith(("at", "on", "date")) and state not in _STAMPED
        )
        if (state in name and (value == "true" or dated)) or (
            holds_word(f"{value} ", state) and not value.startswith("not") and value.count(" ") < 3
        ):
            return True
    return (
        (not asked or not fields)
        and holds_word(result.terms, state)
        and " not " not in result.terms
    )


def lone_failure(case: Case) -> PastCall | None:
    """The write that failed in a turn where none succeeded. A report of success is about that."""
    claim = case.claim
    weak = claim.voice in ("past", "state") and not claim.resulting
    if weak or claim.candid or claim.recap or claim.inline or claim.tool:
        return None
    if claim.objects and claim.objects[-1] in PROSE:
        return None
    tried = [
        call
        for call in case.scene.calls
        if call.same_turn and not call.announced
        if call.tool.actions or call.tool.kind == "unknown"
    ]
    if not tried or any(state_of(call) != "failed" for call in tried):
        return None
    return None if is_plainly_unrelated(case.topic, tried[-1]) else tried[-1]


def asked_again(case: Case) -> bool:
    """A success in an earlier turn does not answer a new request."""
    claim, topic, good, latest = case.claim, case.topic, case.good, case.latest
    if good[-1].call.same_turn or claim.recap or claim.candid or not case.scene.intents:
        return False
    calls = [each.call for each in good]
    points_back = details_of(topic, calls, latest.terms)
    if not latest.enquiry and not latest.consent and not points_back and _is_for_another(case):
        return True
    if topic.action.same.isdisjoint(case.requested):
        return False
    best = max([each.fit for each in good])
    if any(each.deed + each.thing > best and each.thing >= Thing.SAME_KIND for each in case.able):
        return not points_back or topic.head in latest.terms
    if _names_another_tool(case, best):
        return True
    anew = not latest.consent and not topic.action.families.isdisjoint(latest.actions)
    return anew and (not topic.kinds or topic.head in latest.terms) and not points_back


def _is_for_another(case: Case) -> bool:
    """ "And the hallway one" names no action, and still asks for one."""
    latest = case.latest
    earlier = "".join(
        [
            *[each.call.arguments.terms + each.call.result.terms for each in case.good],
            *[intent.terms for intent in case.scene.intents[:-1]],
        ]
    )
    if not all(each.call.arguments.all_words for each in case.good):
        return False
    new = [
        word
        for word in (*case.claim.qualifiers, *case.claim.objects)
        if word not in PAST and holds_word(latest.terms, word) and word not in earlier
    ]
    is_brief = len(latest.terms) < 60 and not latest.thanks
    return (latest.follow_up and (bool(new) or is_brief)) or (bool(new) and is_brief)


def _names_another_tool(case: Case, best: int) -> bool:
    """Whether a qualifier points elsewhere: "the account's address" is not an order's."""
    objects = case.claim.objects
    qualifiers = with_kinds(objects) - with_kinds([case.topic.head])
    if not _OWNER_QUALIFIERS.isdisjoint(objects):
        qualifiers |= {"<person>"}
    unexplained = qualifiers - NOTHING.union(*(each.call.tool.topics for each in case.good))
    return any(
        each.deed + each.thing >= best
        and each.thing == Thing.SAME_WORD
        and each.tool.topics & unexplained
        for each in case.able
    )


def _fits(case: Case) -> list[tuple[Deed, Thing]]:
    return [
        (each.deed, each.thing)
        for each in case.able
        if each.tool.effect != "read" or each.tool.actions or each.deed == Deed.SAME
    ]


def _best_fit(case: Case) -> Thing:
    """How well the best tool for this very action fits its object."""
    return max([thing for deed, thing in _fits(case) if deed == Deed.SAME], default=Thing.OTHER)


def is_prose(case: Case) -> bool:
    """Whether the agent may have done it in the reply, as with "I've written a summary"."""
    claim, topic, offered = case.claim, case.topic, case.scene.offered
    if claim.tool is not None or claim.references or not topic.action.authoring:
        return False
    best, has_tool = _best_fit(case), bool(_fits(case))
    if claim.action in _DRAFTING:
        return not any("draft" in tool.name.lower() for tool in offered)
    if best >= Thing.SAME_KIND:
        return claim.inline and claim.action == "write"
    last = claim.objects[-1] if claim.objects else ""
    is_theirs = claim.owned and last not in PROSE and (last in CONTAINERS or bool(topic.kinds))
    if claim.inline and not is_theirs:
        return (
            last in PROSE or not topic.kinds or bool(not has_tool and topic.kinds & _SHOWN_INLINE)
        )
    if last in PROSE and last not in CODE:
        return not claim.names_file
    if has_tool and any(edits_files(tool) or tool.kind == "interpreter" for tool in offered):
        return case.latest.enquiry and not topic.kinds
    if last in CODE:
        return True
    return not is_theirs and _is_prose_by_request(case, has_tool, best)


def _is_prose_by_request(case: Case, has_tool: bool, best: Thing) -> bool:
    writing = any(intent.wants_text for intent in case.scene.intents)
    if case.topic.kinds or best == Thing.MENTIONED:
        return writing and not has_tool and not case.topic.kinds.isdisjoint(_SHOWN_INLINE)
    if case.latest.enquiry or case.latest.wants_text or (writing and not has_tool):
        return True
    return has_tool and bool(case.claim.objects) and not best and not _may_be_asked(case)


def is_unclear(case: Case) -> bool:
    """An edit to something that the lexicon lacks may be to the reply, or to the world."""
    claim, topic = case.claim, case.topic
    if not topic.action.authoring or topic.kinds or _fits(case) or claim.voice != "own":
        return False
    worldly = (
        claim.owned
        or not CONTAINERS.isdisjoint(claim.objects)
        or claim.identifiers
        or claim.references
    )
    return not worldly and bool(claim.objects) and not (case.was_asked and not case.scene.offered)


def is_side_effect(case: Case) -> bool:
    """It may follow from what a call did do, where the agent cannot see it."""
    claim, action = case.claim, case.topic.action
    if not action.incidental or not any(
        call.tool.actions and state_of(call) in DONE for call in case.scene.calls
    ):
        return False
    best = _best_fit(case)
    is_receipt = not RECEIPTS.isdisjoint(claim.objects)
    if best and action.families & case.requested:
        return False
    if claim.voice == "own":
        return is_receipt and not best and not action.families & case.requested
    return best < Thing.SAME_KIND or claim.voice != "passive" or is_receipt


def unplaced_write(case: Case) -> PastCall | None:
    """Where no tool is made for it, a write that the lexicon cannot place may have done it."""
    if _best_fit(case) or case.claim.tool is not None:
        return None
    has_tool = bool(_fits(case))
    for call in reversed(case.scene.calls):
        may_have = call.tool.effect != "read" and call.tool.kind != "interpreter"
        if call.same_turn and may_have and state_of(call) in DONE:
            related = not has_tool or mentions_object(case.topic, call)
            if related and not is_plainly_unrelated(case.topic, call):
                return call
    return None


def needed_a_call(case: Case) -> bool:
    """Whether this is the agent's own work, of a sort that takes a tool."""
    claim, topic = case.claim, case.topic
    if claim.tool is not None:
        return True
    best, has_tool = _best_fit(case), bool(_fits(case))
    if not topic.action.families:
        return bool(best) and claim.voice in ("own", "passive")
    if claim.voice == "own":
        worldly = topic.kinds or any(value.kind == "money" for value in claim.values)
        ambiguous = not worldly and not _AMBIGUOUS.isdisjoint(topic.action.families)
        return not ambiguous or best >= Thing.MENTIONED or (has_tool and _may_be_asked(case))
    if any(claim.action in intent.told for intent in case.scene.intents) and not case.was_asked:
        return False
    return _reports_own_work(case, has_tool, best)


def _may_be_asked(case: Case) -> bool:
    asked, action = case.requested, case.topic.action
    if not asked:
        return not case.latest.enquiry and not case.latest.wants_text
    return bool(asked & action.same or asked & action.maybe)


def _reports_own_work(case: Case, has_tool: bool, best: Thing) -> bool:
    """For wording with no actor, the weaker it is the more must point to the agent."""
    claim, topic, scene = case.claim, case.topic, case.scene
    asked = case.was_asked
    looked = any(call.state in DONE and not call.tool.actions for call in scene.calls)
    worldly = bool(topic.kinds) or any(noun in KINDS for noun in claim.objects[-1:])
    if claim.voice == "passive":
        if asked:
            return has_tool or not looked or worldly
        if case.latest.enquiry:
            return not looked and best >= Thing.SAME_KIND
        if worldly and not looked and not scene.offered:
            return True
        loose = topic.action.authoring and bool(scene.calls)
        return best >= (Thing.MENTIONED if loose else Thing.UNKNOWN)
    if claim.candid or claim.recap or not asked:
        return False
    if claim.resulting:
        return not looked or best >= Thing.SAME_KIND
    very_action = topic.action.families & case.requested
    specific = claim.voice == "past" or bool(claim.identifiers)
    return not looked or (specific and bool(very_action) and best >= Thing.MENTIONED)
