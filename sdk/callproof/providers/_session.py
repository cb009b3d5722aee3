"""A Realtime session. The server holds the history, so each prompt is pieced together here."""

import threading
import uuid

from callproof.integrations import _api
from callproof.integrations._api import never_raises
from callproof.integrations._recording import Recording
from callproof_formats.parts import Call, Json, Prompt, Result, UserText, decode, mapping, string
from callproof_formats.providers import responses
from callproof_formats.providers.request import Request, choice_name
from callproof_formats.providers.responses import ResponsesReader
from callproof_schemas.records import Finish


class _SessionRecording(Recording):
    def __init__(
        self, request: Request, turn: _api.Turn | None, unanswered: dict[str, Recording]
    ) -> None:
        super().__init__(request, turn)
        self._unanswered = unanswered

    def completed(self, call: Call) -> None:
        super().completed(call)
        if call.executor == "client":
            self._unanswered[call.call_id] = self

    def ended(self, text: str, finish: Finish) -> None:
        if finish != "tool_calls":
            for call_id, recording in list(self._unanswered.items()):
                if recording is self:
                    del self._unanswered[call_id]
        # The model may talk on while a tool runs, and that is not its final answer.
        self._end(text, finish, ends_turn=False if self._unanswered else None)


class Session:
    """One thread or task may send while another receives."""

    def __init__(self, model: object) -> None:
        self._lock = threading.RLock()
        self._thread = uuid.uuid4().hex
        self._settings: Json = {"model": model}
        self._next_settings: Json = {}
        """What the client asked of the next response alone."""
        self._next_turn: _api.Turn | None = None
        self._next_request: str | None = None
        self._responses: dict[str, ResponsesReader] = {}
        self._unanswered: dict[str, Recording] = {}
        self._results: dict[str, Result] = {}

    @never_raises
    def sent(self, message: bytes | str) -> None:
        event = decode(message)
        with self._lock:
            match event.get("type"):
                case "session.update":
                    self._settings.update(mapping(event.get("session")))
                case "conversation.item.create":
                    self._read_item(mapping(event.get("item")))
                case "response.create":
                    self._next_settings = mapping(event.get("response"))
                    self._next_turn = _declared_turn()

    @never_raises
    def received(self, message: bytes | str) -> None:
        event = decode(message)
        kind, item = string(event.get("type")), mapping(event.get("item"))
        with self._lock:
            if kind.startswith("response."):
                self._read_response_event(kind, event)
            elif kind == "session.created":
                # It may be read after an update that was sent later.
                self._settings = mapping(event.get("session")) | self._settings
            elif kind == "session.updated":
                self._settings.update(mapping(event.get("session")))
            elif (
                item.get("type") == "function_call_output"
                and item.get("call_id") in self._unanswered
            ):
                self._read_item(item)  # Another connection to the same call sent it.

    @never_raises
    def stop(self, finish: Finish) -> None:
        with self._lock:
            while self._responses:
                self._responses.popitem()[1].end(finish)
            self._record_results()

    def _read_item(self, item: Json) -> None:
        for part in responses.read_message(item):
            if isinstance(part, UserText):
                self._next_request = part.text
            elif isinstance(part, Result):
                self._results[part.call_id] = part
        # A response that is under way has not seen them.
        if not self._responses:
            self._record_results()

    def _record_results(self) -> None:
        """Ends their calls, since no response need follow. The next one lists them as shown."""
        results, self._results = self._results, {}
        for call_id, result in results.items():
            asked = self._unanswered.pop(call_id, None)
            shown = Result(content=result.content, call_id=call_id)
            _api.begin_response(
                Prompt(results=[shown], thread=self._thread),
                turn=_declared_turn() or (asked.turn if asked else None),
            )

    def _read_response_event(self, kind: str, event: Json) -> None:
        response_id = string(event.get("response_id") or mapping(event.get("response")).get("id"))
        if kind == "response.created":
            self._begin_response(response_id)
        if reader := self._responses.get(response_id):
            reader.read_event(event)
        if kind == "response.done":
            self._responses.pop(response_id, None)
            self._record_results()

    def _begin_response(self, response_id: str) -> None:
        self._record_results()
        settings = self._settings | self._next_settings
        tools = settings.get("tools")
        prompt = Prompt(
            model=string(settings.get("model")) or None,
            tools=None if tools is None or settings.get("prompt") else responses.read_tools(tools),
            tool_choice=choice_name(settings.get("tool_choice")),
            user_requests=[self._next_request] if self._next_request else (),
            results=None if self._unanswered else (),
            thread=self._thread,
        )
        turn = _declared_turn() or self._next_turn
        recording = _SessionRecording(Request(prompt), turn, self._unanswered)
        self._next_settings, self._next_turn, self._next_request = {}, None, None
        self._responses[response_id] = ResponsesReader(recording)


def _declared_turn() -> _api.Turn | None:
    return _api.current_turn() if _api.in_turn() else None
