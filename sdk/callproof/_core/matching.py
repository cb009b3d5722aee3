"""Finds the call that an execution belongs to, so that each is recorded once."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from callproof._call import CLOSING_PHASES, Call
from callproof._core import process as _runtime
from callproof._core.declarations import Declaration
from callproof._core.implicit import turn_for_execution
from callproof._core.ledgers import MAX_CALLS, Ledger
from callproof._core.process import lock
from callproof._core.safety import never_raises
from callproof._core.scope import implicit_turn, scope
from callproof._core.verification import ReadBack
from callproof._execution import Attempt, Execution
from callproof._turn import Turn
from callproof_formats.masking.content import NOT_JSON, Content, encode, parse, snapshot

_RECENT_CONVERSATIONS = 64


def execute(
    tool: str,
    arguments: object = None,
    *,
    call_id: str | None = None,
    idempotency_key: str | None = None,
    verify: ReadBack | None = None,
    settle: float = 0,
    permission: Mapping[str, Any] | None = None,
    environment: Mapping[str, Any] | None = None,
) -> Execution:
    """Starts an execution of the call that has this id, or else this tool and these arguments."""
    attempt, is_new = find_attempt(str(tool), snapshot(arguments), "manual", call_id)
    if is_new:
        attempt.idempotency_key = idempotency_key and str(idempotency_key)
        attempt.start(None, permission, environment)
    return Execution(attempt, verify, settle)


def begin(
    tool: str,
    arguments: object,
    source: str,
    declaration: Declaration | None,
    call_id: str | None = None,
    turn: Turn | None = None,
) -> Attempt:
    attempt, is_new = find_attempt(tool, snapshot(arguments), source, call_id, turn)
    if is_new:
        attempt.start(declaration)
    return attempt


def find_attempt(
    tool: str,
    arguments: Content | None,
    source: str,
    call_id: str | None = None,
    turn: Turn | None = None,
) -> tuple[Attempt, bool]:
    """The attempt, and whether it is new: another layer may have started it already."""
    inside = scope.get()
    execution = inside._current_execution() if inside else None
    outer = execution._attempt if execution else None
    with lock:
        if outer and _is_layer_of(outer, tool, arguments, source, call_id):
            call: Call | None = outer.call
        else:
            turn = turn or (inside._current_turn() if inside else implicit_turn())
            if turn is None and inside:
                turn = turn_for_execution(None, tool, arguments)
            call = _requested(turn, tool, arguments, source, call_id, is_nested=bool(outer))
            if call is None and inside is None:
                call = _requested_anywhere(tool, arguments, source, call_id)
        if call is None:
            turn = turn_for_execution(turn, tool, arguments)
            call = _repeated(turn, tool, arguments, call_id, outer) or _unrequested(
                turn, tool, arguments, call_id, outer
            )
        if (attempt := call._attempt) and _can_join(attempt, source):
            attempt.sources.append(source)
            return attempt, False
        ran = call.turn._ran
        if len(ran) >= MAX_CALLS:
            ran.clear()
        ran[tool, arguments] = call
        return Attempt(call, source, _unwrapped(arguments, call._arguments)), True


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
        return outer.call._has_id(call_id)
    # Frameworks put the server's name before an MCP tool's.
    name = outer.call.tool
    return name == tool or bool(name.endswith(tool) and same_arguments(arguments, outer.arguments))


def _requested(
    turn: Turn | None,
    tool: str,
    arguments: Content | None,
    source: str,
    call_id: str | None,
    *,
    is_nested: bool,
) -> Call | None:
    if turn is None or not (calls := _candidates(turn._ledger, tool, source, call_id)):
        return None
    if (
        len(calls) == 1
        and calls[0].turn is turn
        and calls[0]._phase == "arguments_done"
        and not is_nested
    ):
        return calls[0]
    # This turn's calls first, and of those the ones that may run.
    calls.sort(key=lambda call: (call.turn.id != turn.id, call._phase in CLOSING_PHASES))
    for matches in (_equal_arguments, same_arguments):
        for call in calls:
            if matches(arguments, call._arguments) and _may_be_meant(call, turn):
                return call
    # The arguments differ: the engine says whether that matters.
    for call in calls:
        is_due = call.turn.id == turn.id and call._phase not in CLOSING_PHASES and not is_nested
        if is_due or (call_id and call._has_id(call_id)):
            return call
    return None


def _may_be_meant(call: Call, turn: Turn) -> bool:
    """A call that an earlier turn dropped or refused is not what a later turn is running."""
    return call.turn.id == turn.id or call._phase not in CLOSING_PHASES


def _requested_anywhere(
    tool: str, arguments: Content | None, source: str, call_id: str | None
) -> Call | None:
    """A thread pool passes no context on, so its tools are known by their arguments alone."""
    ledgers = _runtime.current().ledgers.values()
    for ledger in reversed(ledgers):
        if ledger.open_calls.get(tool):
            for call in _candidates(ledger, tool, source, call_id):
                if not call.turn._ended and same_arguments(arguments, call._arguments):
                    return call
    for ledger in islice(reversed(ledgers), _RECENT_CONVERSATIONS):
        turn = ledger.calls[-1].turn if ledger.calls else None
        ran = turn._ran.get((tool, arguments)) if turn and not turn._ended else None
        if ran and ran._attempt and ran._attempt.went_wrong and not (call_id or ran._was_shown):
            return ran
    return None


def _candidates(ledger: Ledger, tool: str, source: str, call_id: str | None) -> list[Call]:
    calls = [
        call
        for call in ledger.open_calls.get(tool, ())
        if call._attempt is None or _can_join(call._attempt, source)
    ]
    if not call_id:
        return calls
    named = [call for call in calls if call._has_id(call_id)]
    return named or [call for call in calls if call._has_made_up_id]


def _repeated(
    turn: Turn, tool: str, arguments: Content | None, call_id: str | None, outer: Attempt | None
) -> Call | None:
    """A call that has run before, where this is another attempt at it."""
    if call_id:
        call = turn._known_call(call_id)
        return call if call and call.tool == tool and call.turn.id == turn.id else None
    call = turn._ran.get((tool, arguments))
    if call is None or call._attempt is None:
        return None
    return call if call._attempt.went_wrong or (call._response_id and not outer) else None


def _unrequested(
    turn: Turn, tool: str, arguments: Content | None, call_id: str | None, outer: Attempt | None
) -> Call:
    call = Call(turn, tool, call_id)
    if outer:
        call._parent_call_id = outer.call.id
    if outer or not turn._is_watched:
        # Nobody could have seen the request, so its absence is no finding.
        call._arguments_done(arguments, None, free_form=True)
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
