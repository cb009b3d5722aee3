"""What a request to a model reveals: the tools it is offered, and the results it is shown."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from callproof._call import CLOSING_PHASES, Call
from callproof._execution import Attempt
from callproof._implicit import link_to_answer, link_to_call, link_to_thread
from callproof._ledger import MAX_CALLS, new_id
from callproof._turn import Turn
from callproof_formats.masking.content import snapshot
from callproof_schemas import Record, topics


class Tool(Struct, frozen=True):
    name: str
    description: str | None = None
    input_schema: Any = None
    """JSON Schema, as an object or as text."""
    read_only: bool | None = None
    destructive: bool | None = None
    idempotent: bool | None = None

    def definition(self) -> Record:
        return {
            "description": self.description,
            "input_schema": snapshot(self.input_schema),
            "read_only": self.read_only,
            "destructive": self.destructive,
            "idempotent": self.idempotent,
        }


class Result(Struct, frozen=True, kw_only=True):
    """A tool's result in the outgoing messages. Give all of them, in order."""

    content: Any
    call_id: str | None = None
    tool: str = ""
    arguments: Any = None
    """Those of its call, where the messages hold it."""
    is_error: bool | None = None
    running: bool = False
    """The provider's own word that more results will follow."""
    earlier: bool = False
    """A message of the model's follows it, so the model has read it before."""


class Prompt(Struct, frozen=True, kw_only=True):
    model: str | None = None
    tools: Sequence[Tool] | None = None
    """None where they cannot be seen."""
    tool_choice: str | None = None
    user_requests: Sequence[str] = ()
    """The user's messages, oldest first. The last two are enough."""
    results: Sequence[Result] | None = None
    """None where the outgoing messages cannot be seen."""
    last_answer: str | None = None
    """The text of the model's last message."""
    thread: str | None = None
    """What the provider continues from: a previous response, a conversation, a connection."""

    def links(self) -> Iterator[int]:
        if self.thread:
            yield link_to_thread(self.thread)
        requests: Sequence[str | None] = self.user_requests[-2:]
        for request in reversed(requests or [None]):
            for result in reversed((self.results or ())[-8:]):
                yield link_to_call(request, result.call_id, result.tool)
            if self.last_answer:
                yield link_to_answer(request, self.last_answer)


def offered_if_changed(turn: Turn, definitions: dict[str, Record]) -> list[Record] | None:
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
        call._arguments_done(snapshot(result.arguments), None, _free_form=True)
    _show(turn, call, result)


def _show(turn: Turn, call: Call, result: Result) -> None:
    content = snapshot(result.content)
    call._was_shown = not result.running
    attempt = call._attempt
    still_open = attempt and attempt.sources == ["inferred"] and attempt.outcome == "accepted"
    if (attempt is None or still_open) and call._phase not in CLOSING_PHASES:
        inferred = Attempt(call, "inferred", None)
        if attempt:
            inferred.id = attempt.id
        if attempt or result.running:
            inferred.operation_id = call.id
        inferred.end(_outcome(result), result.content, inferred=True)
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
    header = turn._header | {"request_id": f"earlier-{new_id()}"}
    call = {"call_id": result.call_id or f"cp_{new_id()}", "tool": result.tool}
    arguments, content = snapshot(result.arguments), snapshot(result.content)
    request = {"phase": "arguments_done", "arguments": arguments, "_free_form": True}
    emit(header, {"type": topics.TOOL_REQUEST, **call, **request}, len(arguments or ""))
    end: Record = {"execution_id": new_id(), "outcome": _outcome(result), "result": content}
    end["detail"] = {"inferred": True}
    emit(header, {"type": topics.EXECUTION_END, **call, **end}, len(content or ""))


def _outcome(result: Result) -> str:
    return "failed" if result.is_error else "accepted" if result.running else "succeeded"
