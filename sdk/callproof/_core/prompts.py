"""What a request to a model reveals: the tools it is offered, and the results it is shown."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence

from callproof._core import recorder
from callproof._core.implicit import link_to_answer, link_to_call, link_to_thread
from callproof._core.ledgers import MAX_CALLS, is_news, new_id, number_privately
from callproof._core.raw import RawEvent, as_field
from callproof._core.state import (
    CLOSING_PHASES,
    CallState,
    TurnState,
)
from callproof_formats.envelope import Envelope
from callproof_formats.masking.copying import snapshot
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
    turn: TurnState, definitions: dict[str, ToolDefinition]
) -> list[OfferedTool] | None:
    ledger = turn.ledger
    versions = {
        name: hashlib.sha256(ascii(each).encode()).hexdigest()[:16]
        for name, each in definitions.items()
    }
    if not is_news(ledger, ("tools", turn.agent), versions):
        return None
    return [
        {
            "name": name,
            "schema_version": version,
            "definition": definitions[name] if is_news(ledger, (name, version)) else None,
        }
        for name, version in versions.items()
    ]


def note_unseen_turns(turn: TurnState, prompt: Prompt) -> None:
    """A history of text alone, or one that the provider keeps, hides the calls that were made."""
    ledger = turn.ledger
    is_first_sight = not ledger.seq and not ledger.has_past
    goes_on = prompt.last_answer or prompt.thread
    # With an id of the agent's, the worker has what other processes recorded.
    if is_first_sight and goes_on and not prompt.results and turn.conversation.is_made_up:
        turn.blind_spot = "earlier_turns"


def note_results(turn: TurnState, results: Sequence[Result]) -> None:
    """Queues the new ones for the turn's next output, and ends the calls that nobody saw run."""
    ledger = turn.ledger
    unshown = [call for call in ledger.calls if not call.was_shown and call.executor == "client"]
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
            if recorder.known_call(turn, result.call_id) is None or result.earlier:
                _note_stranger(turn, result)
        elif is_first_sight:
            _note_stranger(turn, result)


def _call_of(result: Result, unshown: list[CallState]) -> CallState | None:
    of_tool = [call for call in unshown if not result.tool or call.tool == result.tool]
    if result.call_id:
        for call in (*of_tool, *unshown):
            if call.has_id(result.call_id):
                return call
    return next((call for call in of_tool if call.has_made_up_id and result.tool), None)


def _note_stranger(turn: TurnState, result: Result) -> None:
    """A result whose request this process did not see."""
    if result.earlier:
        _recall(turn, result)
        return
    call = recorder.new_call(turn, result.tool, result.call_id)
    if turn.conversation.is_made_up:
        recorder.complete_arguments(call, snapshot(result.arguments), None, free_form=True)
    _show(turn, call, result)


def _show(turn: TurnState, call: CallState, result: Result) -> None:
    content = as_field(snapshot(result.content))
    call.was_shown = not result.running
    attempt = call.attempt
    still_open = attempt and attempt.sources == ["inferred"] and attempt.outcome == "accepted"
    if (attempt is None or still_open) and call.phase not in CLOSING_PHASES:
        inferred = recorder.new_attempt(call, "inferred", None)
        if attempt:
            inferred.id = attempt.id
        if attempt or result.running:
            inferred.operation_id = call.id
        recorder.end(inferred, result.outcome, result.content, inferred=True)
    del turn.unsent_shown[:-MAX_CALLS]
    turn.unsent_shown.append(
        {"call_id": call.id, "tool": call.tool, "is_error": result.is_error, "excerpt": content}
    )


def _recall(turn: TurnState, result: Result) -> None:
    """A call of an earlier turn, without which an honest recap would look invented.

    In a conversation that has an id, the process that ran it has published it.
    """
    ledger = turn.ledger
    emit = recorder.emit if turn.conversation.is_made_up else number_privately
    # A turn each, since nothing says which of them belonged together.
    header: Envelope = {**turn.header, "request_id": f"earlier-{new_id()}"}
    call_id = result.call_id or f"cp_{new_id()}"
    arguments, content = snapshot(result.arguments), snapshot(result.content)
    request: ToolRequest = {
        "type": "tool-request",
        **header,
        "call_id": call_id,
        "tool": result.tool,
        "phase": "arguments_done",
        "arguments": as_field(arguments),
        "detail": {"outside_turn": True},
    }
    emit(ledger, RawEvent(request), len(arguments or ""))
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
    emit(ledger, RawEvent(end), len(content or ""))
