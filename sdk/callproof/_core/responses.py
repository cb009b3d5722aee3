"""One response of a model, as a wrapper or a framework sees it arrive."""

import time
from typing import Literal

from callproof._core import recorder
from callproof._core.errors import is_stop
from callproof._core.implicit import (
    leave_link,
    link_to_answer,
    link_to_call,
    link_to_thread,
    turn_for_response,
)
from callproof._core.ledgers import new_id
from callproof._core.matching import same_arguments
from callproof._core.prompts import (
    definition_of,
    links_in,
    note_results,
    note_unseen_turns,
    offered_if_changed,
)
from callproof._core.safety import never_raises
from callproof._core.state import (
    CallState,
    TurnState,
    lock,
)
from callproof_formats.masking.copying import snapshot
from callproof_formats.parts import Executor, Prompt
from callproof_schemas.records import Finish, ModelOutput, RequestDetail, ToolDefinition

Source = Literal["provider", "framework"]

PROGRESS_SECONDS = 5

# After these the agent asks again for the same request, so an implicit turn stays open.
_RESUMABLE = ("paused", "error", "interrupted")


def begin_response(
    prompt: Prompt, *, source: Source = "provider", turn: TurnState | None = None
) -> "Responding":
    with lock:
        turn = turn or turn_for_response(links_in(prompt))
        turn.is_watched = True
    return Responding(turn, prompt, source)


class Responding:
    def __init__(self, turn: TurnState, prompt: Prompt, source: Source) -> None:
        self.turn = turn
        self._source = source
        self._id: str | None = None
        self._model = prompt.model
        self._tool_choice = prompt.tool_choice
        self._sees_results = prompt.results is not None
        self._given = prompt.given
        self._request = prompt.user_requests[-1] if prompt.user_requests else None
        self._definitions: dict[str, ToolDefinition] | None = None
        self._calls: list[CallState] = []
        self._progress_at: dict[CallState, float] = {}
        self._ended = False
        self._wire_responses = turn.wire_responses
        if source == "provider":
            turn.wire_responses += 1
        else:
            turn.framework_is_asking = True
        self._read(prompt)

    @never_raises
    def _read(self, prompt: Prompt) -> None:
        turn = self.turn
        turn.user_request = turn.user_request or self._request
        if prompt.tools is not None:
            self._definitions = {tool.name: definition_of(tool) for tool in prompt.tools}
        with lock:
            note_unseen_turns(turn, prompt)
            if prompt.thread:
                leave_link(turn, link_to_thread(prompt.thread))
            if prompt.results is not None:
                note_results(turn, prompt.results)

    def identify(self, response_id: str | None, model: str | None = None) -> None:
        self._model = model or self._model
        if response_id:
            self._id = self._id or response_id
            with lock:
                leave_link(self.turn, link_to_thread(response_id))

    def open(
        self,
        tool: str,
        call_id: str | None = None,
        item_id: str | None = None,
        executor: Executor = "client",
        parent_call_id: str | None = None,
    ) -> CallState:
        call = self._new_call(tool, call_id, item_id, executor, parent_call_id)
        self._progress_at[call] = time.monotonic()
        recorder.enter_phase(call, "opened")
        return call

    def progress(self, call: CallState) -> None:
        now = time.monotonic()
        if now - self._progress_at.get(call, now) >= PROGRESS_SECONDS:
            self._progress_at[call] = now
            recorder.enter_phase(call, "progress")

    @never_raises
    def arguments_done(
        self,
        call: CallState,
        arguments: object,
        call_id: str | None = None,
        tool: str | None = None,
        free_form: bool = False,
    ) -> None:
        self._progress_at.pop(call, None)
        detail: RequestDetail = {}
        with lock:
            if tool and tool != call.tool:
                recorder.rename_call(call, tool)
            if call_id and call_id != call.id:
                detail["former_call_id"] = call.id
                call.aliases += (call.id,)
                call.id, call.has_made_up_id = call_id, False
            given_id = None if call.has_made_up_id else call.id
            leave_link(self.turn, link_to_call(self._request, given_id, call.tool))
        schema = (self._definitions or {}).get(call.tool, {}).get("input_schema")
        recorder.complete_arguments(
            call, snapshot(arguments), schema, free_form=free_form, detail=detail
        )

    def request(
        self,
        tool: str,
        arguments: object,
        call_id: str | None = None,
        item_id: str | None = None,
        executor: Executor = "client",
        parent_call_id: str | None = None,
        free_form: bool = False,
    ) -> CallState:
        if self.is_copy and (call := self._recorded_call(tool, arguments, call_id)):
            return call
        call = self._new_call(tool, call_id, item_id, executor, parent_call_id)
        self.arguments_done(call, arguments, None, None, free_form)
        return call

    @never_raises
    def end(self, text: str | None, finish: Finish, *, ends_turn: bool | None = None) -> None:
        turn = self.turn
        with lock:
            if self._ended:
                return
            self._ended = True
            if self._source == "framework":
                turn.framework_is_asking = False
            if self.is_copy:
                return
            if text:
                leave_link(turn, link_to_answer(self._request, text))
            turn.last_text = text = None if turn.drafts else text or None
            event: ModelOutput = {
                "type": "model-output",
                **turn.header,
                "text": text,
                "model": self._model,
                "response_id": self._response_id(),
                "finish": finish,
                "turn_ended": turn.is_implicit
                and (self._is_final(finish) if ends_turn is None else ends_turn),
            }
            recorder.output(turn, event, self._add_prompt(event))

    def fail(self, error: BaseException, text: str | None = None) -> None:
        self.end(text, "cancelled" if is_stop(error) else "error")

    @property
    def is_copy(self) -> bool:
        return self._source == "framework" and self.turn.wire_responses > self._wire_responses

    def _is_final(self, finish: str) -> bool:
        waits = any(
            call.executor == "client" or call.phase == "approval_required" for call in self._calls
        )
        return finish == "cancelled" or not (waits or finish in _RESUMABLE)

    def _add_prompt(self, event: ModelOutput) -> int:
        """Returns the size of what it added."""
        turn, size = self.turn, 0
        recorder.refresh(turn.ledger)
        tools = None if self._definitions is None else offered_if_changed(turn, self._definitions)
        if tools is not None or self._tool_choice:
            event["prompt"] = {"tools": tools, "tool_choice": self._tool_choice}
            size += len(ascii(tools))
        if self._given is not None:
            size += recorder.add_given(turn, event, list(self._given))
        if self._sees_results or turn.unsent_shown:
            event["shown"] = shown = turn.unsent_shown
            turn.unsent_shown = []
            size += sum(len(each["excerpt"] or "") for each in shown)
        return size

    def _response_id(self) -> str:
        self._id = self._id or f"cp_{new_id()}"
        return self._id

    def _new_call(
        self,
        tool: str,
        call_id: str | None,
        item_id: str | None,
        executor: Executor,
        parent_call_id: str | None,
    ) -> CallState:
        call = recorder.new_call(self.turn, tool or "", call_id)
        call.source, call.executor, call.item_id = self._source, executor, item_id
        call.response_id, call.model = self._response_id(), self._model
        call.parent_call_id = parent_call_id or call.parent_call_id
        self._calls.append(call)
        return call

    def _recorded_call(self, tool: str, arguments: object, call_id: str | None) -> CallState | None:
        """The wrapper's record of a call, to which the framework may have given its own id."""
        content = snapshot(arguments)
        with lock:
            calls = [
                call
                for call in self.turn.ledger.open_calls.get(tool, ())
                if call.source == "provider" and call.turn is self.turn and call not in self._calls
            ]
        call = next((each for each in calls if call_id and each.has_id(call_id)), None)
        call = call or next(
            (each for each in calls if same_arguments(content, each.arguments)), None
        )
        if call:
            self._calls.append(call)
            if call_id and not call.has_id(call_id):
                with lock:
                    call.aliases += (call_id,)
                    leave_link(self.turn, link_to_call(self._request, call_id, tool))
        return call
