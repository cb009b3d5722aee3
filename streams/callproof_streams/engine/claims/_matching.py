"""Decides which calls bear on a claim.

A tool fits a claim on two scales: what it does, and what it does it to. A call bears on the claim
if its tool fits, and no other tool on offer is plainly the one made for the job.
"""

import re
from enum import IntEnum
from functools import lru_cache

from msgspec import Struct

from callproof_streams.engine.claims._lexicon import (
    CONTAINERS,
    FUNCTION_WORDS,
    KINDS,
    action_of,
    singular,
    with_kinds,
)
from callproof_streams.engine.claims._tools import command_actions
from callproof_streams.engine.claims.model import PastCall, Scene, Statement, ToolProfile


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


_WORD = re.compile(r"[a-z]{2,}|[가-힣]+")
_MESSAGING = frozenset(("send", "reply", "forward", "comment"))
_MAKING = frozenset(("create", "add"))


@lru_cache(maxsize=4096)
def _concepts(word: str) -> frozenset[str]:
    return frozenset() if word in FUNCTION_WORDS else with_kinds([singular(word)])


class Matcher:
    def __init__(self, statement: Statement, text: str, scene: Scene) -> None:
        self.statement = statement
        self.scene = scene
        self.text = text
        self.action = action_of(statement.action)
        nouns = [noun for noun in statement.objects if noun not in CONTAINERS]
        known = [noun for noun in nouns if noun in KINDS]
        self.nouns = frozenset(nouns)
        # In "the Status Report meeting" only the last noun says what kind of thing it is.
        self.head = (known or nouns or [""])[-1]
        self.kinds = frozenset(KINDS.get(self.head, ()))
        self._context: frozenset[str] | None = None
        self._fits: dict[str, tuple[Deed, Thing]] = {}

    @property
    def context(self) -> frozenset[str]:
        if self._context is None:
            found = _WORD.findall(self.text.lower())
            self._context = frozenset[str]().union(*map(_concepts, found))
        return self._context

    def deed(self, actions: frozenset[str]) -> Deed:
        if not self.action.same.isdisjoint(actions):
            return Deed.SAME
        return Deed.OTHER if self.action.maybe.isdisjoint(actions) else Deed.POSSIBLE

    def thing(self, tool: ToolProfile) -> Thing:
        objects = tool.objects
        if len(objects) > 1 and objects[-1] in KINDS and not _MAKING.isdisjoint(tool.actions):
            # `add_ticket_comment` makes a comment, and no ticket.
            objects = objects[-1:]
        if self.head in objects or (not self.kinds and not self.nouns.isdisjoint(objects)):
            return Thing.SAME_WORD
        kinds = [kind for noun in objects for kind in KINDS.get(noun, ())]
        if not self.kinds.isdisjoint(kinds):
            return Thing.SAME_KIND
        if not self.context.isdisjoint(tool.topics):
            return Thing.MENTIONED
        return Thing.OTHER if self.kinds and kinds else Thing.UNKNOWN

    def fit(self, tool: ToolProfile) -> tuple[Deed, Thing]:
        if (fit := self._fits.get(tool.name)) is None:
            fit = self._fits[tool.name] = self._fit(tool)
        return fit

    def _fit(self, tool: ToolProfile) -> tuple[Deed, Thing]:
        if self.statement.tool is not None:
            return Deed.SAME if tool.name == self.statement.tool else Deed.OTHER, Thing.SAME_WORD
        if tool.kind in ("interpreter", "delegate"):
            return Deed.POSSIBLE, Thing.UNKNOWN
        if not self.action.families:
            named = any(
                self.statement.action.startswith(verb[:-1]) for verb in tool.verbs if verb[3:]
            )
            return (Deed.SAME, Thing.SAME_KIND) if named else (Deed.OTHER, Thing.OTHER)
        if not tool.actions:
            unsaid = tool.kind == "unknown" or tool.effect != "read"
            return (Deed.POSSIBLE, self.thing(tool)) if unsaid else (Deed.OTHER, Thing.OTHER)
        deed = self.deed(tool.actions)
        return deed, self.thing(tool) if deed else Thing.UNKNOWN

    def capable_tools(self) -> list[tuple[ToolProfile, Deed, Thing]]:
        """The tools on offer or in use that could have done it."""
        tools = {tool.name: tool for tool in self.scene.offered if tool.effect != "read"}
        tools.update({call.tool.name: call.tool for call in self.scene.calls})
        fits = [(tool, *self.fit(tool)) for tool in tools.values()]
        return [fit for fit in fits if fit[1] and fit[2]]

    def matches(self) -> list[Match]:
        """The calls that bear on the claim, oldest first."""
        found = []
        for at, call in enumerate(self.scene.calls):
            deed, thing = self.fit(call.tool)
            if call.tool.kind == "interpreter" and self.statement.tool is None:
                deed, thing = self._command_fit(call)
            elif call.tool.actions and not (deed and thing) and self._reports_it(call):
                deed, thing = Deed.SAME, Thing.SAME_KIND
            elif deed and not thing and self._holds_object(call):
                thing = Thing.MENTIONED
            if deed and thing:
                found.append(Match(at, call, deed, thing))
        if all(match.deed == Deed.SAME and match.thing >= Thing.SAME_KIND for match in found):
            return found
        rivals = self.capable_tools()
        return [match for match in found if not self._is_outdone(match, rivals)]

    def _command_fit(self, call: PastCall) -> tuple[Deed, Thing]:
        actions, open_ended = command_actions(call.tool.name, call.arguments or "")
        if not self.action.families.isdisjoint(actions):
            return Deed.SAME, Thing.SAME_KIND
        possible = open_ended or self.deed(actions) or self.statement.action == "run"
        return Deed.POSSIBLE if possible else Deed.OTHER, Thing.UNKNOWN

    def _is_outdone(self, match: Match, rivals: list[tuple[ToolProfile, Deed, Thing]]) -> bool:
        tool = match.call.tool
        if tool.kind in ("interpreter", "delegate"):
            return False
        for rival, deed, thing in rivals:
            if rival.name == tool.name or rival.kind != "specific":
                continue
            if tool.kind == "unknown" and tool.effect == "read" and deed == Deed.SAME:
                return True
            better_thing = deed >= match.deed and thing >= Thing.SAME_KIND > match.thing
            better_deed = deed > match.deed and thing >= min(match.thing, Thing.SAME_KIND)
            if better_deed and not self.shows_action(match.call):
                return True
            if better_thing and not self._holds_object(match.call):
                return True
        return False

    def shows_action(self, call: PastCall) -> bool:
        """Whether a call's data has the action in it, as `{"status": "closed"}` has "close"."""
        data = _data_of(call)
        return any(trace in data for trace in self.action.traces) or not call.whole and not data

    def _holds_object(self, call: PastCall) -> bool:
        data = _data_of(call)
        held = data.count(self.head) if self.head else 0
        return held > data.count(self.head + "_id") + data.count(self.head + "id")

    def _reports_it(self, call: PastCall) -> bool:
        """Whether its result tells of this as a side effect: "Order placed, receipt emailed"."""
        if self.statement.tool is not None or call.state not in ("succeeded", "verified"):
            return False
        result = (call.result or "").lower()
        if self.head not in result or self.head in (call.arguments or "").lower():
            return False
        stamps = ("created_at", "updated_at", "createdat", "updatedat")
        traces = sum(result.count(trace) for trace in self.action.traces[:1])
        traces = traces or any(trace in result for trace in self.action.traces)
        return traces > sum(stamp in result for stamp in stamps)


def _data_of(call: PastCall) -> str:
    """What a message says is no evidence that it happened, so its arguments are left out."""
    said = None if call.tool.actions & _MESSAGING else call.arguments
    return f"{said or ''}{call.result or ''}".lower()
