"""Finds the call that an execution belongs to, so that each is recorded once."""

from itertools import islice
from typing import Any

from callproof._core import process, recorder
from callproof._core.declarations import Declaration
from callproof._core.implicit import turn_for_execution
from callproof._core.safety import never_raises
from callproof._core.scope import current_block, may_serve_others, turn_at
from callproof._core.state import CLOSING_PHASES, Attempt, CallState, Ledger, TurnState, lock
from callproof_formats.masking.content import NOT_JSON, Content, encode, parse
from callproof_formats.masking.copying import snapshot

_RECENT_CONVERSATIONS = 64


def begin(
    tool: str,
    arguments: object,
    source: str,
    declaration: Declaration | None,
    call_id: str | None = None,
    turn: TurnState | None = None,
) -> Attempt:
    attempt, is_new = find_attempt(tool, snapshot(arguments), source, call_id, turn)
    if is_new:
        recorder.start(attempt, declaration)
    return attempt


def find_attempt(
    tool: str,
    arguments: Content | None,
    source: str,
    call_id: str | None = None,
    turn: TurnState | None = None,
) -> tuple[Attempt, bool]:
    """The attempt, and whether it is new: another layer may have started it already."""
    block = current_block()
    inside = block.place if block else None
    outer = inside if isinstance(inside, Attempt) else None
    anywhere: list[CallState] = []
    with lock:
        if outer and _is_layer_of(outer, tool, arguments, source, call_id):
            call: CallState | None = outer.call
        else:
            is_stale = turn is None and block is not None and may_serve_others(block)
            turn = turn or turn_at(inside)
            if turn is None and inside:
                turn = turn_for_execution(None, tool, arguments)
            call = _requested(turn, tool, arguments, source, call_id, is_nested=bool(outer))
            if call is None and (inside is None or is_stale):
                turn = None if is_stale else turn
                anywhere = _requested_anywhere(tool, arguments, source, call_id)
                call = anywhere[0] if len(anywhere) == 1 else None
        if call is None:
            turn = turn_for_execution(None if anywhere else turn, tool, arguments, bool(anywhere))
            call = _repeated(turn, tool, arguments, call_id, outer) or _unrequested(
                turn, tool, arguments, call_id, outer
            )
        if (attempt := call.attempt) and _can_join(attempt, source):
            attempt.sources.append(source)
            return attempt, False
        call.ran_as = (tool, hash(arguments))
        call.turn.ran[call.ran_as] = call
        return recorder.new_attempt(call, source, _unwrapped(arguments, call.arguments)), True


def _can_join(attempt: Attempt, source: str) -> bool:
    return attempt.outcome is None and source not in attempt.sources


def _is_layer_of(
    outer: Attempt, tool: str, arguments: Content | None, source: str, call_id: str | None
) -> bool:
    """Whether this is the enclosing execution seen again, or a retry that it makes."""
    is_retry = outer.went_wrong and source != outer.sources[0]
    if not (is_retry or _can_join(outer, source)):
        return False
    if call_id:
        return outer.call.has_id(call_id)
    # Frameworks put the server's name before an MCP tool's.
    name = outer.call.tool
    return name == tool or bool(name.endswith(tool) and same_arguments(arguments, outer.arguments))


def _requested(
    turn: TurnState | None,
    tool: str,
    arguments: Content | None,
    source: str,
    call_id: str | None,
    *,
    is_nested: bool,
) -> CallState | None:
    if turn is None or not turn.ledger.open_calls.get(tool):
        return None
    if not (calls := _candidates(turn.ledger, tool, source, call_id)):
        return None
    if (
        len(calls) == 1
        and calls[0].turn is turn
        and calls[0].phase == "arguments_done"
        and not is_nested
    ):
        return calls[0]
    # This turn's calls first, and of those the ones that may run.
    calls.sort(key=lambda call: (call.turn.id != turn.id, call.phase in CLOSING_PHASES))
    for matches in (_equal_arguments, same_arguments):
        for call in calls:
            if matches(arguments, call.arguments) and _may_be_meant(call, turn):
                return call
    # The arguments differ: the engine says whether that matters.
    for call in calls:
        is_due = call.turn.id == turn.id and call.phase not in CLOSING_PHASES and not is_nested
        if is_due or (call_id and call.has_id(call_id)):
            return call
    return None


def _may_be_meant(call: CallState, turn: TurnState) -> bool:
    """A call that an earlier turn dropped or refused is not what a later turn is running."""
    return call.turn.id == turn.id or call.phase not in CLOSING_PHASES


def _requested_anywhere(
    tool: str, arguments: Content | None, source: str, call_id: str | None
) -> list[CallState]:
    """A plain thread gets no context, so its tools are known by their arguments alone.

    Returns one call of each conversation that may be meant.
    """
    ledgers = process.current().ledgers.values()
    found = {
        ledger: call
        for ledger in ledgers
        if ledger.open_calls.get(tool)
        for call in reversed(_candidates(ledger, tool, source, call_id))
        if not call.turn.has_ended and same_arguments(arguments, call.arguments)
    }
    for ledger in () if found else islice(reversed(ledgers), _RECENT_CONVERSATIONS):
        turn = ledger.calls[-1].turn if ledger.calls else None
        ran = turn.ran.get((tool, hash(arguments))) if turn and not turn.has_ended else None
        if ran and ran.attempt and ran.attempt.went_wrong and not (call_id or ran.was_shown):
            found[ledger] = ran
    return list(found.values())


def _candidates(ledger: Ledger, tool: str, source: str, call_id: str | None) -> list[CallState]:
    calls = [
        call
        for call in ledger.open_calls.get(tool, ())
        if call.attempt is None or _can_join(call.attempt, source)
    ]
    if not call_id:
        return calls
    named = [call for call in calls if call.has_id(call_id)]
    return named or [call for call in calls if call.has_made_up_id]


def _repeated(
    turn: TurnState,
    tool: str,
    arguments: Content | None,
    call_id: str | None,
    outer: Attempt | None,
) -> CallState | None:
    """A call that has run before, where this is another attempt at it."""
    if call_id:
        call = recorder.known_call(turn, call_id)
        return call if call and call.tool == tool and call.turn.id == turn.id else None
    call = turn.ran.get((tool, hash(arguments)))
    if call is None or call.attempt is None:
        return None
    return call if call.attempt.went_wrong or (call.response_id and not outer) else None


def _unrequested(
    turn: TurnState,
    tool: str,
    arguments: Content | None,
    call_id: str | None,
    outer: Attempt | None,
) -> CallState:
    call = recorder.new_call(turn, tool, call_id)
    if outer:
        call.parent_call_id = outer.call.id
    if outer or not turn.is_watched:
        # Nobody could have seen the request, so its absence is no finding.
        recorder.complete_arguments(call, arguments, None, free_form=True)
    return call


@never_raises
def _equal_arguments(used: Content | None, requested: Content | None) -> bool:
    return used == requested or parse(used or "{}") == parse(requested or "{}") is not NOT_JSON


@never_raises
def same_arguments(used: Content | None, requested: Content | None) -> bool:
    """Whether `used` holds all that was requested. It may add defaults."""
    return _equal_arguments(used, requested) or _covers(
        parse(_unwrapped(used, requested) or "{}"), parse(requested or "{}")
    )


def _covers(used: Any, requested: Any) -> bool:
    if isinstance(used, dict) and isinstance(requested, dict):
        return all(_covers(used.get(key), value) for key, value in requested.items())
    return requested is not NOT_JSON and (used == requested or str(used) == str(requested))


def _unwrapped(used: Content | None, requested: Content | None) -> Content | None:
    """A function may take all of a call's arguments as one object, or as one text."""
    if used is requested or not used or not requested:
        return used
    given = parse(used)
    if not isinstance(given, dict) or len(given) != 1:
        return used
    [(name, value)] = given.items()
    asked = parse(requested)
    if isinstance(asked, dict):
        return encode(value) if isinstance(value, dict) and name not in asked else used
    return value if isinstance(value, str) else used
