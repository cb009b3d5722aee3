"""How well a tool fits a claim, on two scales: what it does, and what it does it to."""

from callproof_streams.engine.claims.case import Deed, Thing, Topic
from callproof_streams.engine.claims.concepts import (
    ACTION_NOUNS,
    CONTAINERS,
    KINDS,
    NOTHING,
    action_of,
    with_kinds,
)
from callproof_streams.engine.claims.model import Statement, ToolProfile

NO_FIT = (Deed.OTHER, Thing.OTHER)
MESSAGING = frozenset(("send", "reply", "forward", "comment"))
MAKING = frozenset(("create", "add"))
DONE_IN_CODE = frozenset(
    ("add", "update", "delete", "write", "save", "fix", "move", "enable", "disable")
)
_EDITING = frozenset(("write", "update"))
_LISTS = frozenset(("todo", "plan", "list", "checklist", "task", "step"))
_PULL_REQUESTS = frozenset(("pr", "pull", "mr"))
_BASIC = frozenset(
    ("create", "book", "update", "delete", "cancel", "send", "deploy", "merge", "pay")
)


def topic_of(claim: Statement) -> Topic:
    action = action_of(claim.action, claim.stem)
    nouns = [noun for noun in claim.objects if noun not in CONTAINERS]
    if action.any_object and nouns and "<person>" in KINDS.get(nouns[-1], ()):
        # Whoever is emailed or invited is not changed by it.
        nouns = []
    # In "the Status Report meeting" only the last noun says what kind of thing it is.
    head = ([noun for noun in nouns if noun in KINDS] or nouns or [""])[-1]
    # What is fixed is a problem, and "the issue" or "the bug" is then no ticket.
    kinds = NOTHING if claim.action == "fix" else frozenset(KINDS.get(head, ()))
    run = ""
    if head in _PULL_REQUESTS and not action.families.isdisjoint(("create", "start")):
        run = "pr"
    elif "commit" in action.families or (head == "commit" and "create" in action.families):
        run = "commit"
    elif "push" in action.families:
        run = "push"
    context = with_kinds([*claim.terms, *claim.objects])
    return Topic(claim, action, tuple(nouns), head, kinds, context, run)


def edits_files(tool: ToolProfile) -> bool:
    on_files = not tool.topics.isdisjoint(("<file>", "editor")) or "patch" in tool.name
    on_files |= not tool.objects
    return on_files and not _EDITING.isdisjoint(tool.actions)


def tool_fit(topic: Topic, tool: ToolProfile) -> tuple[Deed, Thing]:
    claim, action = topic.claim, topic.action
    if claim.tool is not None:
        return (Deed.SAME, Thing.SAME_WORD) if tool.name == claim.tool else NO_FIT
    if tool.kind in ("interpreter", "delegate"):
        return Deed.POSSIBLE, Thing.UNKNOWN
    if tool.kind == "planner":
        on_list = not _LISTS.isdisjoint(topic.context) and _LISTS.union([""]) & {topic.head}
        listed = on_list or ("add" in action.families and not _LISTS.isdisjoint(topic.context))
        return (Deed.SAME, Thing.SAME_KIND) if listed and "read" not in tool.verbs else NO_FIT
    if not action.families or tool.kind == "unknown":
        if any(claim.action.startswith(verb[:-1]) for verb in tool.verbs if verb[3:]):
            return Deed.SAME, Thing.SAME_KIND
        if not action.families:
            return NO_FIT
    if not tool.actions:
        unsaid = tool.kind == "unknown" or tool.effect != "read"
        return (Deed.POSSIBLE, thing_fit(topic, tool)) if unsaid else NO_FIT
    return _write_fit(topic, tool)


def _write_fit(topic: Topic, tool: ToolProfile) -> tuple[Deed, Thing]:
    action = topic.action
    deed, thing = deed_fit(topic, tool.actions), thing_fit(topic, tool)
    if edits_files(tool):
        if topic.run:
            return NO_FIT
        if not DONE_IN_CODE.isdisjoint(action.families):
            # Code can hold a thing of any kind.
            return deed or Deed.POSSIBLE, thing or Thing.UNKNOWN
    if deed == Deed.SAME and (action.any_object or topic.claim.action == "draft"):
        return deed, thing or Thing.UNKNOWN
    if deed and thing == Thing.UNKNOWN and action.families.isdisjoint(tool.actions):
        thing = _by_implied_object(topic, tool)
    return (deed, thing) if deed else NO_FIT


def _by_implied_object(topic: Topic, tool: ToolProfile) -> Thing:
    """ "I paid Bob" names no thing, and is still about a payment."""
    implied = topic.action.implies
    moves_money = any(value.kind == "money" for value in topic.claim.values)
    if not implied or ("escalate" in topic.action.families and not moves_money):
        return Thing.UNKNOWN
    kinds = [kind for noun in tool.objects for kind in KINDS.get(noun, ())]
    return Thing.OTHER if kinds and implied.isdisjoint(kinds) else Thing.UNKNOWN


def deed_fit(topic: Topic, actions: frozenset[str]) -> Deed:
    if not topic.action.same.isdisjoint(actions):
        return Deed.SAME
    possible = "do" in actions or not topic.action.maybe.isdisjoint(actions)
    return Deed.POSSIBLE if possible else Deed.OTHER


def thing_fit(topic: Topic, tool: ToolProfile) -> Thing:
    objects, head = tool.objects, topic.head
    if len(objects) > 1 and objects[-1] in KINDS and not MAKING.isdisjoint(tool.actions):
        # `add_ticket_comment` makes a comment, and no ticket.
        objects = objects[-1:]
    # A posted update is a message, and not what an updating tool makes.
    is_message = not MESSAGING.isdisjoint(topic.action.families) and head == "update"
    named_actions = () if topic.kinds or is_message else ACTION_NOUNS.get(head, ())
    if not tool.actions.isdisjoint(named_actions):
        return Thing.SAME_KIND
    if topic.kinds:
        if head in objects:
            return Thing.SAME_WORD
        kinds = [kind for noun in objects for kind in KINDS.get(noun, ())]
        if not topic.kinds.isdisjoint(kinds):
            return Thing.SAME_KIND
        unmentioned = Thing.OTHER if kinds else Thing.UNKNOWN
    elif topic.claim.action != "fix" and any(noun in objects for noun in topic.nouns):
        return Thing.SAME_WORD
    else:
        unmentioned = Thing.UNKNOWN
    return unmentioned if topic.context.isdisjoint(tool.topics) else Thing.MENTIONED


def does_another_basic_action(topic: Topic, tool: ToolProfile) -> bool:
    return bool(topic.action.families and tool.actions & _BASIC) and not deed_fit(
        topic, tool.actions
    )


def is_everyday(verb: str) -> bool:
    return verb in _BASIC or verb in ("add", "remove", "set", "modify", "change", "edit", "write")
