"""What a request to a model reveals: the tools it is offered, and the results it is shown."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence

from callproof._call import CLOSING_PHASES, Call
from callproof._core.implicit import link_to_answer, link_to_call, link_to_thread
from callproof._core.ledgers import MAX_CALLS, new_id
from callproof._core.raw import RawEvent, as_field
from callproof._execution import Attempt
from callproof._turn import Turn
from callproof_formats.envelope import Envelope
from callproof_formats.masking.content import snapshot
from callproof_formats.parts import Prompt, Result, Tool
from callproof_schemas.records import ExecutionEnd, OfferedTool, ToolDefinition, ToolRequest


def definition_of(tool: Tool) -> ToolDefinition:
    return {
        "description": tool.description,
        "input_schema": as_field(snapshot(tool.schema)),
        "read_only": tool.read_only,
        "destructive": tool.destructive,
        "idempotent": tool.idempotent,
    }


def links_in(prompt: Prompt) -> Iterator[int]:
    if prompt.thread:
        yield link_to_thread(prompt.thread)
    requests: Sequence[str | None] = prompt.user_requests[-2:]
    for request in reversed(requests or [None]):
        for result in reversed((prompt.results or ())[-8:]):
            yield link_to_call(request, result.call_id, result.tool)
        if prompt.last_answer:
            yield link_to_answer(request, prompt.last_answer)


def offered_if_changed(
    turn: Turn, definitions: dict[str, ToolDefinition]
) -> list[OfferedTool] | None:
    ledger = turn._ledger
    versions = {
        name: hashlib.sha256(ascii(each).encode()).hexdigest()[:16]
        for name, each in definitions.items()
    }
    if ledger.offered.get(turn.agent) == versions:
        return None
    ledger.offered[turn.agent] = versions
    return [
        {
            "name": name,
            "schema_version": version,
            "definition": definitions[name] if ledger.is_news((name, version)) else None,
        }
        for name, version in versions.items()
    ]


def note_results(turn: Turn, results: Sequence[Result]) -> None:
    """Queues the new ones for the turn's next output, and ends the calls that nobody saw run."""
    ledger = turn._ledger
    unshown = [call for call in ledger.calls if not call._was_shown and call._executor == "client"]
    # Ids recur, so a result is taken for this turn's call before an older one.
    unshown.sort(key=lambda call: call.turn.id != turn.id)
    uses = Counter(result.call_id for result in results)
    is_first_sight, ledger.has_past = not ledger.has_past, True
    for result in results:
        may_be_new = not result.earlier or (result.call_id and uses[result.call_id] == 1)
        if may_be_new and (call := _call_of(result, unshown)):
            unshown.remove(call)
            _show(turn, call, result)
        elif result.call_id and (not result.earlier or is_first_sight):
            if turn._known_call(result.call_id) is None or result.earlier:
                _note_stranger(turn, result)
        elif is_first_sight:
            _note_stranger(turn, result)


def _call_of(result: Result, unshown: list[Call]) -> Call | None:
    of_tool = [call for call in unshown if not result.tool or call.tool == result.tool]
    if result.call_id:
        for call in (*of_tool, *unshown):
            if call._has_id(result.call_id):
                return call
    return next((call for call in of_tool if call._has_made_up_id and result.tool), None)


def _note_stranger(turn: Turn, result: Result) -> None:
    """A result whose request this process did not see."""
    if result.earlier:
        _recall(turn, result)
        return
    call = Call(turn, result.tool, result.call_id)
    if turn.conversation._is_made_up:
        call._arguments_done(snapshot(result.arguments), None, free_form=True)
    _show(turn, call, result)


def _show(turn: Turn, call: Call, result: Result) -> None:
    content = as_field(snapshot(result.content))
    call._was_shown = not result.running
    attempt = call._attempt
    still_open = attempt and attempt.sources == ["inferred"] and attempt.outcome == "accepted"
    if (attempt is None or still_open) and call._phase not in CLOSING_PHASES:
        inferred = Attempt(call, "inferred", None)
        if attempt:
            inferred.id = attempt.id
        if attempt or result.running:
            inferred.operation_id = call.id
        inferred.end(result.outcome, result.content, inferred=True)
    del turn._unsent_shown[:-MAX_CALLS]
    turn._unsent_shown.append(
        {"call_id": call.id, "tool": call.tool, "is_error": result.is_error, "excerpt": content}
    )


def _recall(turn: Turn, result: Result) -> None:
    """A call of an earlier turn, without which an honest recap would look invented.

    In a conversation that has an id, the process that ran it has published it.
    """
    ledger = turn._ledger
    emit = ledger.emit if turn.conversation._is_made_up else ledger.emit_privately
    # A turn each, since nothing says which of them belonged together.
    header: Envelope = {**turn._header, "request_id": f"earlier-{new_id()}"}
    call_id = result.call_id or f"cp_{new_id()}"
    arguments, content = snapshot(result.arguments), snapshot(result.content)
    request: ToolRequest = {
        "type": "tool-request",
        **header,
        "call_id": call_id,
        "tool": result.tool,
        "phase": "arguments_done",
        "arguments": as_field(arguments),
    }
    emit(RawEvent(request), len(arguments or ""))
    end: ExecutionEnd = {
        "type": "execution-end",
        **header,
        "call_id": call_id,
        "tool": result.tool,
        "execution_id": new_id(),
        "outcome": result.outcome,
        "result": as_field(content),
        "detail": {"inferred": True},
    }
    emit(RawEvent(end), len(content or ""))
