"""One response of a model, as a wrapper or a framework sees it arrive."""

import time
from typing import Literal

from callproof._call import Call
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
from callproof._core.process import lock
from callproof._core.prompts import definition_of, links_in, note_results, offered_if_changed
from callproof._core.safety import never_raises
from callproof._turn import Turn
from callproof_formats.masking.content import snapshot
from callproof_formats.parts import Executor, Prompt
from callproof_schemas.records import Finish, ModelOutput, RequestDetail, ToolDefinition

Source = Literal["provider", "framework"]

PROGRESS_SECONDS = 5

# After these the agent asks again for the same request, so an implicit turn stays open.
_RESUMABLE = ("paused", "error", "interrupted")


def begin_response(
    prompt: Prompt, *, source: Source = "provider", turn: Turn | None = None
) -> "Response":
    with lock:
        turn = turn or turn_for_response(links_in(prompt))
        turn._is_watched = True
    return Response(turn, prompt, source)


class Response:
    def __init__(self, turn: Turn, prompt: Prompt, source: Source) -> None:
        self.turn = turn
        self._source = source
        self._id: str | None = None
        self._model = prompt.model
        self._tool_choice = prompt.tool_choice
        self._sees_results = prompt.results is not None
        self._request = prompt.user_requests[-1] if prompt.user_requests else None
        self._definitions: dict[str, ToolDefinition] | None = None
        self._calls: list[Call] = []
        self._progress_at: dict[Call, float] = {}
        self._ended = False
        self._wire_responses = turn._wire_responses
        if source == "provider":
            turn._wire_responses += 1
        else:
            turn._framework_is_asking = True
        self._read(prompt)

    @never_raises
    def _read(self, prompt: Prompt) -> None:
        turn = self.turn
        turn._user_request = turn._user_request or self._request
        if prompt.tools is not None:
            self._definitions = {tool.name: definition_of(tool) for tool in prompt.tools}
        with lock:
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
        *,
        item_id: str | None = None,
        executor: Executor = "client",
        parent_call_id: str | None = None,
    ) -> Call:
        call = self._new_call(tool, call_id, item_id, executor, parent_call_id)
        self._progress_at[call] = time.monotonic()
        call._enter("opened")
        return call

    def progress(self, call: Call) -> None:
        now = time.monotonic()
        if now - self._progress_at.get(call, now) >= PROGRESS_SECONDS:
            self._progress_at[call] = now
            call._enter("progress")

    @never_raises
    def arguments_done(
        self,
        call: Call,
        arguments: object,
        *,
        call_id: str | None = None,
        tool: str | None = None,
        free_form: bool = False,
    ) -> None:
        """May be repeated with a new `call_id`. `free_form` arguments are not meant to be JSON."""
        self._progress_at.pop(call, None)
        detail: RequestDetail = {}
        with lock:
            if tool and tool != call.tool:
                self.turn._ledger.close(call)
                call.tool = tool
                self.turn._ledger.open(call)
            if call_id and call_id != call.id:
                detail["former_call_id"] = call.id
                call._aliases += (call.id,)
                call.id, call._has_made_up_id = call_id, False
            given_id = None if call._has_made_up_id else call.id
            leave_link(self.turn, link_to_call(self._request, given_id, call.tool))
        schema = (self._definitions or {}).get(call.tool, {}).get("input_schema")
        call._arguments_done(snapshot(arguments), schema, free_form=free_form, detail=detail)

    def request(
        self,
        tool: str,
        arguments: object,
        call_id: str | None = None,
        *,
        item_id: str | None = None,
        executor: Executor = "client",
        parent_call_id: str | None = None,
        free_form: bool = False,
    ) -> Call:
        if self._is_copy and (call := self._recorded_call(tool, arguments, call_id)):
            return call
        call = self._new_call(tool, call_id, item_id, executor, parent_call_id)
        self.arguments_done(call, arguments, free_form=free_form)
        return call

    @never_raises
    def end(self, text: str | None, finish: Finish, *, ends_turn: bool | None = None) -> None:
        """`ends_turn` overrules the guess that is made for an implicit turn."""
        turn = self.turn
        with lock:
            if self._ended:
                return
            self._ended = True
            if self._source == "framework":
                turn._framework_is_asking = False
            if self._is_copy:
                return
            if text:
                leave_link(turn, link_to_answer(self._request, text))
            turn._last_text = text = None if turn._drafts else text or None
            event: ModelOutput = {
                "type": "model-output",
                **turn._header,
                "text": text,
                "model": self._model,
                "response_id": self._response_id(),
                "finish": finish,
                "turn_ended": turn._is_implicit
                and (self._is_final(finish) if ends_turn is None else ends_turn),
            }
            turn._emit_output(event, self._add_prompt(event))

    def fail(self, error: BaseException, text: str | None = None) -> None:
        self.end(text, "cancelled" if is_stop(error) else "error")

    @property
    def _is_copy(self) -> bool:
        return self._source == "framework" and self.turn._wire_responses > self._wire_responses

    def _is_final(self, finish: str) -> bool:
        waits = any(
            call._executor == "client" or call._phase == "approval_required" for call in self._calls
        )
        return finish == "cancelled" or not (waits or finish in _RESUMABLE)

    def _add_prompt(self, event: ModelOutput) -> int:
        """Returns the size of what it added."""
        turn, size = self.turn, 0
        turn._ledger.refresh()
        tools = None if self._definitions is None else offered_if_changed(turn, self._definitions)
        if tools is not None or self._tool_choice:
            event["prompt"] = {"tools": tools, "tool_choice": self._tool_choice}
            size += len(ascii(tools))
        if self._sees_results or turn._unsent_shown:
            event["shown"] = shown = turn._unsent_shown
            turn._unsent_shown = []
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
    ) -> Call:
        call = Call(self.turn, tool or "", call_id)
        call._source, call._executor, call._item_id = self._source, executor, item_id
        call._response_id, call._model = self._response_id(), self._model
        call._parent_call_id = parent_call_id or call._parent_call_id
        self._calls.append(call)
        return call

    def _recorded_call(self, tool: str, arguments: object, call_id: str | None) -> Call | None:
        """The wrapper's record of a call, to which the framework may have given its own id."""
        content = snapshot(arguments)
        with lock:
            calls = [
                call
                for call in self.turn._ledger.open_calls.get(tool, ())
                if call._source == "provider" and call.turn is self.turn and call not in self._calls
            ]
        call = next((each for each in calls if call_id and each._has_id(call_id)), None)
        call = call or next(
            (each for each in calls if same_arguments(content, each._arguments)), None
        )
        if call:
            self._calls.append(call)
            if call_id and not call._has_id(call_id):
                with lock:
                    call._aliases += (call_id,)
                    leave_link(self.turn, link_to_call(self._request, call_id, tool))
        return call
