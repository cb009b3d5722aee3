"""What had happened when a message was said, cut to a size that does not grow."""

from bisect import bisect_right
from collections.abc import Container, Iterable
from itertools import islice
from operator import attrgetter

from msgspec.structs import replace

from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.calls.index import CallIndex, index_at
from callproof_streams.engine.claims.model import (
    NOTHING_SEEN,
    Observation,
    PastCall,
    Scene,
    ToolProfile,
)
from callproof_streams.engine.claims.terms import MASK
from callproof_streams.engine.facts import End, Fact, Output, Start, position_of, seq_of
from callproof_streams.engine.index import FactIndex
from callproof_streams.engine.past import NeedsHistoryError
from callproof_streams.engine.questions import NEARBY_OUTPUTS, Questions

LATEST_CALLS = 32
WIDEST_CALLS = 2000
_LATEST_PER_TOOL = 3
MAX_TOOLS = 256
_LATEST_USER_REQUESTS = 4
_LATEST_GIVENS = 4
# A producer's clock may step back, which sorts a message before calls that preceded it.
_LOOKAHEAD = 8
_NOT_YET_RUN = ("streaming", "requested", "waiting_for_approval", "running")


def scene_of(
    ask: Questions, said: Output, latest: int = LATEST_CALLS
) -> tuple[Scene, dict[str, JoinedCall]]:
    """Also returns the scene's calls by id."""
    known = ask.known
    history, position = known.calls, position_of(said)
    index = index_at(history.calls, position)
    if latest > LATEST_CALLS and known.past and known.past.lacks_calls:
        raise NeedsHistoryError
    calls = calls_in_view(history, index, latest, said)
    calls = [call for call in calls if call.requests or call.executions]
    past = [_as_it_stood(known, call, said) for call in calls]
    if any(each.tool.kind == "delegate" for each in past):
        past = _without_recorded_delegates(past, calls)

    offer = ask.offer(said)
    asked = bisect_right(known.user_requests, position, key=position_of)
    asking = known.user_requests[max(0, asked - _LATEST_USER_REQUESTS) : asked]
    # A draft is not in the index.
    asking += [said] if said.intent and said not in asking else []
    scene = Scene(
        calls=past,
        offered=[known.toolbox.profile(name) for name in (offer and offer.offered) or ()],
        intents=[output.intent for output in asking if output.intent],
        complete=index <= latest,
        given=_given(known, said),
    )
    return scene, {call.id: call for call in calls}


def calls_in_view(
    history: CallIndex, index: int, latest: int = LATEST_CALLS, said: Output | None = None
) -> list[JoinedCall]:
    """The latest calls before `index`, and the latest few of every tool before those."""
    oldest = max(0, index - latest)
    calls = history.calls[oldest : index + _LOOKAHEAD]
    if said:
        calls = [call for call in calls if call.first.precedes(said)]
    if not oldest:
        return calls
    older: list[JoinedCall] = []
    for of_tool in islice(history.by_tool.values(), MAX_TOOLS):
        end = index_at(of_tool, history.calls[oldest].position)
        older += of_tool[max(0, end - _LATEST_PER_TOOL) : end]
    return sorted(older, key=attrgetter("position")) + calls


def context_in_view(known: FactIndex, producer_ids: Container[str]) -> Iterable[Output]:
    """The outputs that a later message of these producers could be judged by."""
    own = [
        *known.toolbox.latest_offers(),
        *(each for givens in known.givens.values() for each in givens[-_LATEST_GIVENS:]),
    ]
    outputs = [
        *known.user_requests[-_LATEST_USER_REQUESTS:],
        *known.blind_spots[:1],
        *known.blind_spots[-NEARBY_OUTPUTS:],
        *(each for each in own if each.producer_id in producer_ids),
    ]
    return {each.event_id: each for each in outputs}.values()


def _given(known: FactIndex, said: Output) -> Observation | None:
    """Context that was retrieved a turn or two ago may still be a figure's source."""
    givens = known.givens.get((said.producer_id, said.agent), [])
    end = bisect_right(givens, said.seq, key=seq_of)
    seen = [
        each.given for each in (*givens[max(0, end - _LATEST_GIVENS) : end], said) if each.given
    ]
    if len(seen) < 2:
        return seen[0] if seen else None
    terms = "".join({each.terms: None for each in seen})
    return Observation(terms, id=seen[-1].id, complete=all(each.complete for each in seen))


def _without_recorded_delegates(past: list[PastCall], calls: list[JoinedCall]) -> list[PastCall]:
    """A sub-agent whose own calls are here is judged by those."""
    parents = {call.requests[0].parent_call_id for call in calls if call.requests}

    def is_recorded(at: int) -> bool:
        call, following = calls[at], calls[at + 1 : at + 2]
        return call.first.call_id in parents or any(
            each.first.agent != call.first.agent and call.end and each.first.precedes(call.end)
            for each in following
        )

    return [
        each for at, each in enumerate(past) if each.tool.kind != "delegate" or not is_recorded(at)
    ]


def _as_it_stood(known: FactIndex, call: JoinedCall, said: Output) -> PastCall:
    tool = known.toolbox.profile(call.tool)
    same_turn = call.first.request_id == said.request_id
    if not call.wholly_precedes(said) or call.state in _NOT_YET_RUN:
        then = call.restricted_to(lambda fact: fact.precedes(said) or _was_shown(call, fact, said))
        past = _past_call(call.id, then, tool, same_turn)
        if past.state in _NOT_YET_RUN and _is_announced(then, said):
            past = replace(past, announced=True)
    # Every later claim looks at the same earlier calls.
    elif call.as_past and call.as_past.tool is tool and call.as_past.same_turn == same_turn:
        past = call.as_past
    else:
        past = call.as_past = _past_call(call.id, call, tool, same_turn)
    if (call.end or call.first).key_id == call.first.key_id == said.key_id:
        return past
    return replace(
        past, arguments=_masks_unknown(past.arguments), result=_masks_unknown(past.result)
    )


def _masks_unknown(observed: Observation) -> Observation:
    return replace(observed, complete=False) if MASK.search(observed.terms) else observed


def _is_announced(call: JoinedCall, said: Output) -> bool:
    if not call.requests or call.first.request_id != said.request_id:
        return False
    response_id = call.requests[0].response_id
    if response_id and said.response_id:
        return response_id == said.response_id
    return said.finish == "tool_calls" and not call.executions


def _past_call(id_: str, then: JoinedCall, tool: ToolProfile, same_turn: bool) -> PastCall:
    read_back = then.verification
    return PastCall(
        id_,
        tool,
        then.state_as(tool.effect),
        same_turn,
        then.arguments.observed if then.arguments else NOTHING_SEEN,
        then.end.result if then.end else NOTHING_SEEN,
        read_back is not None and read_back.outcome == "failed",
        has_operation=bool(then.end and then.end.operation_id),
    )


def _was_shown(call: JoinedCall, fact: Fact, said: Output) -> bool:
    """A result that the model had seen came first, whatever the executor's clock says."""
    if not isinstance(fact, Start | End) or fact.producer_id == said.producer_id:
        return False
    # Accepted work shows its acceptance; the end that closes it is not part of that.
    if any(fact in execution.ends[1:] for execution in call.executions):
        return False
    return any(not said.precedes(delivery) for delivery in call.deliveries)
