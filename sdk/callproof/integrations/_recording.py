"""Turns what a reader finds in a response into events."""

from callproof.integrations import _api
from callproof_formats.parts import Call, Prompt, Result
from callproof_formats.providers.request import Request
from callproof_schemas.records import Finish


class Recording:
    """The listener for the response to one request. Make it just before the request is sent."""

    def __init__(self, request: Request, turn: _api.Turn | None = None) -> None:
        self._prompt = request.prompt
        self._current: _api.Response | None = _api.begin_response(self._prompt, turn=turn)
        self.turn = self._current.turn
        self._calls: dict[Call, _api.Call] = {}
        self._awaiting_result: list[Call] = []
        self._approved: dict[str, _api.Call] = {}
        for approval in request.approvals:
            call = self.turn.call(approval.call_id)
            if approval.approved:
                call.approve()
                self._approved[approval.call_id] = call
            else:
                call.deny(approval.reason)

    @property
    def _response(self) -> _api.Response:
        """A stream can hold further responses, which were offered the same and shown nothing."""
        if self._current is None:
            prompt = Prompt(model=self._prompt.model, tools=self._prompt.tools)
            self._current = _api.begin_response(prompt, turn=self.turn)
        return self._current

    def began(self, response_id: str, model: str) -> None:
        self._response.identify(response_id, model)

    def opened(self, call: Call) -> None:
        approved = self._approved.pop(call.former_call_id or "", None)
        self._calls[call] = approved or self._response.open(
            call.tool,
            call.call_id,
            item_id=call.item_id,
            executor=call.executor,
            parent_call_id=call.parent_call_id,
        )

    def progressed(self, call: Call) -> None:
        self._response.progress(self._calls[call])

    def completed(self, call: Call) -> None:
        response = self._response
        known = self._calls.get(call) or self._approved.pop(call.former_call_id or "", None)
        if known:
            response.arguments_done(
                known,
                call.arguments,
                call_id=call.call_id,
                tool=call.tool,
                free_form=call.free_text,
            )
        self._calls[call] = recorded = known or response.request(
            call.tool,
            call.arguments,
            call.call_id,
            item_id=call.item_id,
            executor=call.executor,
            parent_call_id=call.parent_call_id,
            free_form=call.free_text,
        )
        if call.needs_approval:
            recorded.require_approval()
            # The request that brings the decision may quote nothing else of this turn.
            response.identify(call.call_id)
        elif call.executor == "provider":
            self._awaiting_result.append(call)

    def hosted_result(self, result: Result) -> None:
        if call := next((each for each in self._awaiting_result if _answers(result, each)), None):
            self._awaiting_result.remove(call)
            recorded = self._calls[call]
        elif result.call_id:  # The call was made in an earlier response.
            recorded = self.turn.call(result.call_id, tool=result.tool)
        else:
            return
        error = (result.text or "The provider reported a failure.") if result.is_error else None
        _api.report_result(recorded, result.text, error=error)

    def ended(self, text: str, finish: Finish) -> None:
        self._end(text, finish, ends_turn=None)

    def _end(self, text: str, finish: Finish, *, ends_turn: bool | None) -> None:
        response, self._current = self._response, None
        response.end(text, finish, ends_turn=ends_turn)


def _answers(result: Result, call: Call) -> bool:
    if result.call_id:
        return result.call_id == call.call_id
    return result.tool == call.tool
