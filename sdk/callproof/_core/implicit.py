"""Turns for agents that declare none.

An implicit turn begins with a request to a model and ends with the model's final answer. The next
request finds it again by what it quotes: a call's id, a response's id, or the last answer.
"""

from collections.abc import Iterable

from callproof._core import process, recorder
from callproof._core.scope import current_place, implicit_turn, last_implicit
from callproof._core.state import (
    Attempt,
    ConversationState,
    TurnState,
)
from callproof_formats.masking.content import Content

# Shorter ones, such as "call_0", recur in unrelated conversations.
_SHORTEST_UNIQUE_ID = 16


def link_to_call(user_request: str | None, call_id: str | None, tool: str) -> int:
    if call_id and len(call_id) >= _SHORTEST_UNIQUE_ID:
        return hash(("call", call_id))
    return hash(("call", user_request, call_id or tool))


def link_to_answer(user_request: str | None, text: str) -> int:
    return hash(("answer", user_request, text.strip()))


def link_to_thread(thread: str) -> int:
    return hash(("thread", thread))


def leave_link(turn: TurnState, link: int) -> None:
    if turn.conversation.is_made_up:
        turn.ledger.runtime.links[link] = turn.ledger.conversation_id
        turn.ledger.links.append(link)


def turn_for_response(links: Iterable[int]) -> TurnState:
    inside = current_place()
    if isinstance(inside, TurnState):
        return inside
    if isinstance(inside, ConversationState):
        return _open_turn(inside)
    if isinstance(inside, Attempt):
        # A model that a tool calls is a sub-agent, with prompts and results of its own.
        attempt, call = inside, inside.call
        if attempt.inner_turn is None or attempt.inner_turn.has_ended:
            attempt.inner_turn = turn = recorder.new_turn(
                call.turn.conversation,
                f"{call.turn.id}/{attempt.id}",
                f"{call.turn.agent}/{call.tool}",
                call.turn.read_only,
            )
            turn.is_implicit = True
            turn.parent_call_id = call.id
        return attempt.inner_turn
    earlier = _quoted_turn(links)
    turn = _open_turn(earlier.conversation if earlier else _made_up_conversation())
    last_implicit.set(turn)
    return turn


def turn_for_execution(
    turn: TurnState | None, tool: str, arguments: Content | None, is_contested: bool = False
) -> TurnState:
    """For an execution that matches no request, or those of several conversations."""
    inside = current_place()
    if turn and not (
        turn.is_implicit and (inside is None or isinstance(inside, ConversationState))
    ):
        return turn
    if isinstance(inside, ConversationState):
        return _open_turn(inside)
    if turn and not turn.has_ended:
        # The same work done again on this thread is more likely another user's than a duplicate.
        earlier = turn.ran.get((tool, hash(arguments)))
        done = earlier and earlier.attempt and not earlier.attempt.went_wrong
        if turn.is_watched or not done:
            return turn
    turn = _open_turn(_made_up_conversation())
    runtime = turn.ledger.runtime
    if runtime.open_turns or is_contested:
        # It is some turn's, and to guess whose could give one user's call to another.
        runtime.unplaced_calls += 1
        turn.is_unplaced = True
    else:
        last_implicit.set(turn)
    return turn


def _quoted_turn(links: Iterable[int]) -> TurnState | None:
    here, runtime = implicit_turn(), process.current()
    if here and not here.has_ended and here.framework_is_asking:
        return here
    for link in links:
        # Two conversations can say the very same, and then the nearer one is meant.
        if here and link in here.ledger.links:
            return here
        if ledger := runtime.ledgers.get(runtime.links.get(link, "")):
            return ledger.implicit_turn
    # Tools may have run here before any model was asked.
    return here if here and not here.has_ended and not here.is_watched else None


def _open_turn(owner: ConversationState) -> TurnState:
    turn = owner.ledger.implicit_turn
    if turn is None or turn.has_ended:
        turn = owner.ledger.implicit_turn = recorder.new_turn(owner, None, owner.agent)
        turn.is_implicit = True
    return turn


def _made_up_conversation() -> ConversationState:
    made_up = recorder.new_conversation()
    made_up.is_made_up = True
    return made_up
