"""What had happened when a message was said, cut to a size that does not grow."""

from bisect import bisect_right
from itertools import islice
from operator import attrgetter

from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.calls.index import index_at
from callproof_streams.engine.claims import PastCall, Scene, ToolProfile
from callproof_streams.engine.facts import End, Fact, Output, Start, position_of
from callproof_streams.engine.index import FactIndex
from callproof_streams.engine.questions import Questions

_LATEST_CALLS = 32
_LATEST_PER_TOOL = 3
_MAX_TOOLS = 256
_LATEST_USER_REQUESTS = 4
# A producer's clock may step back, which sorts a message before calls that preceded it.
_LOOKAHEAD = 8


def scene_of(ask: Questions, said: Output) -> tuple[Scene, dict[str, JoinedCall]]:
    """Also returns the scene's calls by id."""
    known = ask.known
    history, position = known.calls, position_of(said)
    index = index_at(history.calls, position)
    oldest = max(0, index - _LATEST_CALLS)
    calls = [
        call for call in history.calls[oldest : index + _LOOKAHEAD] if call.first.precedes(said)
    ]
    if oldest:
        older: list[JoinedCall] = []
        for of_tool in islice(history.by_tool.values(), _MAX_TOOLS):
            end = index_at(of_tool, history.calls[oldest].position)
            older += of_tool[max(0, end - _LATEST_PER_TOOL) : end]
        calls = sorted(older, key=attrgetter("position")) + calls
    calls = [call for call in calls if call.requests or call.executions]

    offer = ask.offer(said)
    asked = bisect_right(known.user_requests, position, key=position_of)
    user_requests = known.user_requests[max(0, asked - _LATEST_USER_REQUESTS) : asked]
    scene = Scene(
        calls=[_as_it_stood(known, call, said) for call in calls],
        offered=[known.toolbox.profile(name) for name in (offer and offer.offered) or ()],
        user_requests=[output.user_request or "" for output in user_requests],
        complete=oldest == 0,
    )
    return scene, {call.id: call for call in calls}


def _as_it_stood(known: FactIndex, call: JoinedCall, said: Output) -> PastCall:
    tool = known.toolbox.profile(call.tool)
    same_turn = call.first.request_id == said.request_id
    if not call.wholly_precedes(said):
        then = call.restricted_to(lambda fact: fact.precedes(said) or _was_shown(call, fact, said))
        return _past_call(call.id, then, tool, same_turn)
    # Every later claim looks at the same earlier calls.
    past = call.as_past
    if past is None or past.tool is not tool or past.same_turn != same_turn:
        past = call.as_past = _past_call(call.id, call, tool, same_turn)
    return past


def _past_call(id_: str, then: JoinedCall, tool: ToolProfile, same_turn: bool) -> PastCall:
    arguments, end, read_back = then.arguments, then.end, then.verification
    return PastCall(
        id=id_,
        tool=tool,
        state=then.state_as(tool.effect),
        same_turn=same_turn,
        arguments=arguments.excerpt if arguments else None,
        result=end.excerpt if end else None,
        whole=(arguments is None or arguments.whole) and (end is None or end.whole),
        verification_failed=read_back is not None and read_back.outcome == "failed",
    )


def _was_shown(call: JoinedCall, fact: Fact, said: Output) -> bool:
    """A result that the model had seen came first, whatever the executor's clock says."""
    if not isinstance(fact, Start | End) or fact.producer_id == said.producer_id:
        return False
    # Accepted work shows its acceptance; the end that closes it is not part of that.
    if any(fact in execution.ends[1:] for execution in call.executions):
        return False
    return any(not said.precedes(delivery) for delivery in call.deliveries)
