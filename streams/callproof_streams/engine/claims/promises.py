"""Whether "I'll do that now" needed a call."""

from callproof_streams.engine.claims.case import Case, Deed
from callproof_streams.engine.claims.concepts import READING_VERBS
from callproof_streams.engine.claims.fit import topic_of
from callproof_streams.engine.claims.match import able_tools
from callproof_streams.engine.claims.model import Scene, Statement
from callproof_streams.engine.claims.need import is_prose

_LOOKING = frozenset(
    ("check", "search", "look", "find", "fetch", "retrieve", "query", "read", "get")
)
_UNDER_WAY = frozenset(("accepted", "running", "waiting_for_approval", "requested"))


def is_unkept(promise: Statement, scene: Scene) -> bool:
    """For a promise after which the turn made no call. `begun` means that it said "now"."""
    turn = [call for call in scene.calls if call.same_turn]
    if any(call.state in _UNDER_WAY for call in turn):
        return False
    if not promise.begun and any(call.tool.effect != "read" for call in turn):
        return False
    tools = [*scene.offered, *[call.tool for call in scene.calls]]
    if promise.action in READING_VERBS:
        return promise.action in _LOOKING and any(not tool.actions for tool in tools)
    topic = topic_of(promise)
    able = able_tools(topic, scene)[0]
    if not topic.action.families or is_prose(Case(promise, topic, scene, able)):
        return False
    if promise.begun:
        return bool(able) or (not scene.offered and (bool(topic.kinds) or promise.action == "do"))
    return any(each.deed == Deed.SAME for each in able)
