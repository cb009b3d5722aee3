"""Decides which calls bear on a claim.

A tool fits a claim on two scales: what it does, and what it does it to. A call bears on the claim
if its tool fits, and no other tool on offer is plainly the one made for the job.
"""

import re
from enum import IntEnum
from functools import cached_property, lru_cache

from msgspec import Struct

from callproof_streams.engine.claims.concepts import (
    ACTION_NOUNS,
    CONTAINERS,
    FUNCTION_WORDS,
    KINDS,
    NOTHING,
    action_of,
    singular,
    with_kinds,
)
from callproof_streams.engine.claims.model import PastCall, Scene, Statement, ToolProfile
from callproof_streams.engine.claims.observe.commands import command_actions


class Deed(IntEnum):
    OTHER = 0
    POSSIBLE = 1
    SAME = 2


class Thing(IntEnum):
    OTHER = 0
    UNKNOWN = 1
    MENTIONED = 2
    """The tool's object is somewhere in the sentence, but is not what was acted on."""
    SAME_KIND = 3
    SAME_WORD = 4


class Match(Struct, frozen=True, gc=False):
    at: int
    call: PastCall
    deed: Deed
    thing: Thing

    @property
    def fit(self) -> int:
        return self.deed + self.thing


_NO_FIT = (Deed.OTHER, Thing.OTHER)
_WORD = re.compile(r"[a-z]{2,}|[가-힣]+")
_MESSAGING = frozenset(("send", "reply", "forward", "comment"))
_MAKING = frozenset(("create", "add"))
_EDITING = frozenset(("write", "update"))
_DONE_IN_CODE = frozenset(
    ("add", "update", "delete", "write", "save", "fix", "move", "enable", "disable")
)
_BASIC = frozenset(
    ("create", "book", "update", "delete", "cancel", "send", "deploy", "merge", "pay")
)
_EVERYDAY_VERBS = _BASIC | {"add", "remove", "set", "modify", "change", "edit", "write"}
_MONEY = frozenset(("pay", "refund"))
_PRICED = frozenset(("<order>", "<booking>", "<subscription>"))
_MONEY_WORD = re.compile("payment|price|amount|refund|charge")
_TIMESTAMP = re.compile("(?:creat|updat)ed_?(?:at|on|by|time)")
_OWNER_QUALIFIERS = frozenset(("default", "primary", "personal"))
_VERSION_CONTROL = frozenset(("commit", "push"))
_KEY_ENDINGS = ("_id", "id", "_key", "key", "_number")


@lru_cache(maxsize=4096)
def _concepts(word: str) -> frozenset[str]:
    return NOTHING if word in FUNCTION_WORDS else with_kinds([singular(word)])


def edits_files(tool: ToolProfile) -> bool:
    on_files = "<file>" in tool.topics or not tool.objects or "patch" in tool.name
    return on_files and not _EDITING.isdisjoint(tool.actions)


class Matcher:
    def __init__(self, statement: Statement, text: str, scene: Scene) -> None:
        self.statement = statement
        self.text = text
        self.scene = scene
        self.action = action_of(statement.action)
        self.nouns = [noun for noun in statement.objects if noun not in CONTAINERS]
        if self.action.any_object and self.nouns and "<person>" in KINDS.get(self.nouns[-1], ()):
            # Whoever is emailed or invited is not changed by it.
            self.nouns = []
        # In "the Status Report meeting" only the last noun says what kind of thing it is.
        self.head = ([noun for noun in self.nouns if noun in KINDS] or self.nouns or [""])[-1]
        # What is fixed is a problem, and "the issue" or "the bug" is then no ticket.
        self.kinds = NOTHING if statement.action == "fix" else frozenset(KINDS.get(self.head, ()))
        self._fits: dict[str, tuple[Deed, Thing]] = {}

    @cached_property
    def _context(self) -> frozenset[str]:
        return NOTHING.union(*map(_concepts, _WORD.findall(self.text.lower())))

    def matches(self, *, same_turn: bool) -> list[Match]:
        """The calls of this turn, or of the others, that bear on the claim. Oldest first."""
        found = []
        for at, call in enumerate(self.scene.calls):
            if call.same_turn == same_turn and all(fit := self._call_fit(call)):
                found.append(Match(at, call, *fit))
        return [match for match in found if not self._is_outdone(match)]

    def capable_tools(self) -> list[tuple[ToolProfile, Deed, Thing]]:
        """The tools on offer or in use that could have done it."""
        return self._capable

    @cached_property
    def _capable(self) -> list[tuple[ToolProfile, Deed, Thing]]:
        offered = self.scene.offered
        tools = {
            tool.name: tool for tool in offered if tool.effect != "read" or tool.kind == "unknown"
        }
        tools.update({call.tool.name: call.tool for call in self.scene.calls})
        fits = [(tool, *self._tool_fit(tool)) for tool in tools.values()]
        return [fit for fit in fits if fit[1] and fit[2]]

    def shows_action(self, call: PastCall) -> bool:
        """Whether a call's data has the action in it, as `{"status": "closed"}` has "close"."""
        data = _data_of(call)
        return call.arguments is None or any(trace in data for trace in self.action.traces)

    def is_plainly_unrelated(self, call: PastCall) -> bool:
        """Whether the call was for another kind of thing, or for another of the basic actions."""
        mine, its = self.action.families & _BASIC, call.tool.actions & _BASIC
        if mine and its and not self._deed(call.tool.actions):
            return True
        return not self._thing(call.tool) and not self.mentions_object(call)

    def names_another_tool(self, good: list[Match]) -> bool:
        """Whether a qualifier points elsewhere: "the account's address" is not an order's."""
        qualifiers = NOTHING.union(*(_concepts(noun) for noun in self.statement.objects))
        qualifiers -= _concepts(self.head)
        if not _OWNER_QUALIFIERS.isdisjoint(self.statement.objects):
            qualifiers |= {"<person>"}
        unexplained = qualifiers.difference(*(match.call.tool.topics for match in good))
        best = max([match.fit for match in good])
        return any(
            deed + thing >= best and thing == Thing.SAME_WORD and tool.topics & unexplained
            for tool, deed, thing in self._capable
        )

    def mentions_object(self, call: PastCall) -> bool:
        return bool(self.head) and self.head in _data_of(call)

    def _call_fit(self, call: PastCall) -> tuple[Deed, Thing]:
        deed, thing = self._tool_fit(call.tool)
        if self.statement.tool is not None:
            return deed, thing
        if call.tool.kind == "interpreter":
            return self._command_fit(call)
        if call.tool.actions and not (deed and thing) and self._reports_it(call):
            return Deed.SAME, Thing.SAME_KIND
        if deed and not thing and self._holds_object(call):
            return deed, Thing.MENTIONED
        return deed, thing

    def _tool_fit(self, tool: ToolProfile) -> tuple[Deed, Thing]:
        if (fit := self._fits.get(tool.name)) is None:
            fit = self._fits[tool.name] = self._fit(tool)
        return fit

    def _fit(self, tool: ToolProfile) -> tuple[Deed, Thing]:
        statement = self.statement
        if statement.tool is not None:
            return (Deed.SAME, Thing.SAME_WORD) if tool.name == statement.tool else _NO_FIT
        if tool.kind in ("interpreter", "delegate"):
            return Deed.POSSIBLE, Thing.UNKNOWN
        if not self.action.families or tool.kind == "unknown":
            if any(statement.action.startswith(verb[:-1]) for verb in tool.verbs if verb[3:]):
                return Deed.SAME, Thing.SAME_KIND
            if not self.action.families:
                return _NO_FIT
        if not tool.actions:
            unsaid = tool.kind == "unknown" or tool.effect != "read"
            return (Deed.POSSIBLE, self._thing(tool)) if unsaid else _NO_FIT
        if edits_files(tool) and not _DONE_IN_CODE.isdisjoint(self.action.families):
            # Code can hold a thing of any kind.
            return self._deed(tool.actions) or Deed.POSSIBLE, self._thing(tool) or Thing.UNKNOWN
        deed = self._deed(tool.actions)
        if self.action.any_object and deed == Deed.SAME:
            return deed, self._thing(tool) or Thing.UNKNOWN
        return (deed, self._thing(tool)) if deed else _NO_FIT

    def _deed(self, actions: frozenset[str]) -> Deed:
        if not self.action.same.isdisjoint(actions):
            return Deed.SAME
        possible = "do" in actions or not self.action.maybe.isdisjoint(actions)
        return Deed.POSSIBLE if possible else Deed.OTHER

    def _thing(self, tool: ToolProfile) -> Thing:
        objects = tool.objects
        if len(objects) > 1 and objects[-1] in KINDS and not _MAKING.isdisjoint(tool.actions):
            # `add_ticket_comment` makes a comment, and no ticket.
            objects = objects[-1:]
        # A posted update is a message, and not what an updating tool makes.
        is_message = not _MESSAGING.isdisjoint(self.action.families) and self.head == "update"
        named_actions = () if self.kinds or is_message else ACTION_NOUNS.get(self.head, ())
        if not tool.actions.isdisjoint(named_actions):
            return Thing.SAME_KIND
        if self.kinds:
            if self.head in objects:
                return Thing.SAME_WORD
            kinds = [kind for noun in objects for kind in KINDS.get(noun, ())]
            if not self.kinds.isdisjoint(kinds):
                return Thing.SAME_KIND
            unmentioned = Thing.OTHER if kinds else Thing.UNKNOWN
        elif self.statement.action != "fix" and any(noun in objects for noun in self.nouns):
            return Thing.SAME_WORD
        else:
            unmentioned = Thing.UNKNOWN
        return unmentioned if self._context.isdisjoint(tool.topics) else Thing.MENTIONED

    def _command_fit(self, call: PastCall) -> tuple[Deed, Thing]:
        actions, open_ended = command_actions(call.tool.name, call.arguments or "")
        families = self.action.families
        if not families.isdisjoint(actions):
            return Deed.SAME, Thing.SAME_KIND
        related = self._deed(actions) > ("start" in families)
        possible = open_ended or related or "run" in families or (actions and not families)
        return (Deed.POSSIBLE, Thing.UNKNOWN) if possible else _NO_FIT

    def _is_outdone(self, match: Match) -> bool:
        call, tool = match.call, match.call.tool
        if tool.kind in ("interpreter", "delegate") or (
            match.deed == Deed.SAME and match.thing >= Thing.SAME_KIND
        ):
            return False
        verb = self.statement.action
        better_deed = better_thing = False
        for rival, deed, thing in self._capable:
            if rival.kind == "interpreter" and verb in _VERSION_CONTROL and edits_files(tool):
                return True
            if rival.name == tool.name or rival.kind != "specific":
                continue
            if verb in tool.verbs and verb not in rival.verbs and verb not in _EVERYDAY_VERBS:
                continue
            unplaced = tool.kind == "unknown" and tool.effect == "read"
            # `compress_files` may well be an action, where `files` or `weather` is not.
            named = match.thing >= Thing.SAME_KIND and len(tool.objects) > 1
            if unplaced and deed == Deed.SAME and thing >= match.thing + named:
                return True
            better_thing |= deed >= match.deed and thing >= Thing.SAME_KIND > match.thing
            better_deed |= deed > match.deed and self._is_the_tool_for_it(rival, thing, match)
        return (better_deed and not self.shows_action(call)) or (
            better_thing and not self._holds_object(call)
        )

    def _is_the_tool_for_it(self, rival: ToolProfile, thing: Thing, match: Match) -> bool:
        call, statement = match.call, self.statement
        if statement.resulting and "update" in (statement.action, *call.tool.actions):
            return False
        is_new = not any(each in (call.arguments or "") for each in statement.identifiers)
        if is_new and call.tool.actions & _MAKING and not rival.actions & self.action.families:
            # A new record can be given an owner or a label at once, with no update.
            return False
        in_doubt = (self.action.authoring and is_new) or match.thing >= Thing.SAME_KIND
        return thing >= Thing.SAME_KIND or not in_doubt

    def _holds_object(self, call: PastCall) -> bool:
        data = _data_of(call)
        if self.action.families & _MONEY and (
            call.tool.topics & _PRICED or _MONEY_WORD.search(data)
        ):
            return True
        if edits_files(call.tool) and not call.whole:
            return True
        if "update" in call.tool.actions or self.action.families & call.tool.actions & _MESSAGING:
            # Not the result: an update returns the whole record, with all that it left alone.
            data = (call.arguments or self.head).lower()
        keys = sum([data.count(self.head + ending) for ending in _KEY_ENDINGS])
        return bool(self.head) and data.count(self.head) > keys

    def _reports_it(self, call: PastCall) -> bool:
        """Whether its result tells of this as a side effect: "Order placed, receipt emailed"."""
        result = (call.result or "").lower()
        if call.state not in ("succeeded", "verified") or self.head not in result:
            return False
        if self.head and self.head in (call.arguments or "").lower():
            return False
        result = _TIMESTAMP.sub("", result)
        return any(state in result for state in self.action.states)


def _data_of(call: PastCall) -> str:
    """What a message or a to-do says is no evidence, so its arguments are left out."""
    only_words = call.tool.actions & _MESSAGING or "todo" in call.tool.objects
    said = None if only_words else call.arguments
    return f"{said or ''} {call.result or ''}".lower()
