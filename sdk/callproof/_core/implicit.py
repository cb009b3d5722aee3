"""Turns for agents that declare none.

An implicit turn begins with a request to a model and ends with the model's final answer. The next
request finds it again by what it quotes: a call's id, a response's id, or the last answer.
"""

from collections.abc import Iterable

from callproof._core import process as _runtime
from callproof._core.scope import implicit_turn, last_implicit, scope
from callproof._turn import Conversation, Turn, conversation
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


def leave_link(turn: Turn, link: int) -> None:
    if turn.conversation._is_made_up:
        turn._ledger.runtime.links[link] = turn.conversation.id
        turn._ledger.links.append(link)


def turn_for_response(links: Iterable[int]) -> Turn:
    inside = scope.get()
    if isinstance(inside, Turn):
        return inside
    if isinstance(inside, Conversation):
        return _open_turn(inside)
    if inside and (execution := inside._current_execution()):
        # A model that a tool calls is a sub-agent, with prompts and results of its own.
        attempt, call = execution._attempt, execution.call
        if attempt.inner_turn is None or attempt.inner_turn._ended:
            attempt.inner_turn = turn = Turn(
                call.turn.conversation,
                f"{call.turn.id}/{attempt.id}",
                f"{call.turn.agent}/{call.tool}",
                read_only=call.turn._read_only,
            )
            turn._is_implicit = True
            turn._parent_call_id = call.id
        return attempt.inner_turn
    earlier = _quoted_turn(links)
    turn = _open_turn(earlier.conversation if earlier else _made_up_conversation())
    last_implicit.set(turn)
    return turn


def turn_for_execution(turn: Turn | None, tool: str, arguments: Content | None) -> Turn:
    """For an execution that matches no request."""
    inside = scope.get()
    if turn and not (turn._is_implicit and (inside is None or isinstance(inside, Conversation))):
        return turn
    if isinstance(inside, Conversation):
        return _open_turn(inside)
    if turn and not turn._ended:
        # The same work done again on this thread is more likely another user's than a duplicate.
        earlier = turn._ran.get((tool, arguments))
        done = earlier and earlier._attempt and not earlier._attempt.went_wrong
        if turn._is_watched or not done:
            return turn
    turn = _open_turn(_made_up_conversation())
    last_implicit.set(turn)
    return turn


def _quoted_turn(links: Iterable[int]) -> Turn | None:
    here, runtime = implicit_turn(), _runtime.current()
    if here and not here._ended and here._framework_is_asking:
        return here
    for link in links:
        # Two conversations can say the very same, and then the nearer one is meant.
        if here and link in here._ledger.links:
            return here
        if turn := runtime.implicit_turn(link):
            return turn
    # Tools may have run here before any model was asked.
    return here if here and not here._ended and not here._is_watched else None


def _open_turn(owner: Conversation) -> Turn:
    turn = owner._ledger.implicit_turn
    if turn is None or turn._ended:
        turn = owner._ledger.implicit_turn = owner.turn()
        turn._is_implicit = True
    return turn


def _made_up_conversation() -> Conversation:
    made_up = conversation()
    made_up._is_made_up = True
    return made_up
