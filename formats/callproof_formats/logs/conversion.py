"""Turns one transcript into the events that an instrumented agent would have sent."""

import hashlib
from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import chain
from operator import attrgetter

from callproof_formats import to_events
from callproof_formats.envelope import Envelope
from callproof_formats.logs.format import Message, Transcript
from callproof_formats.parts import (
    Approval,
    AssistantText,
    Call,
    Given,
    Part,
    Result,
    Tool,
    UserText,
)
from callproof_schemas.records import Event, ModelOutput, ShownResult, ToolRequest

_AGENT = "transcript"
_index_of = attrgetter("index")


def transcript_events(transcript: Transcript, *, now_us: int) -> list[Event]:
    """Not masked yet. All but `occurred_at` is the same every time."""
    return _Conversion(transcript, now_us).events()


@dataclass(eq=False)
class _Request:
    call: Call
    place: str
    given_id: str
    index: int
    turn: int


class _Conversion:
    def __init__(self, transcript: Transcript, now_us: int) -> None:
        self._transcript = transcript
        self._now_us = now_us
        identity = ascii((transcript.id, transcript.fingerprint))
        self._producer = hashlib.sha256(identity.encode()).hexdigest()[:24]
        self._events: list[Event] = []
        self._index = 0
        self._turn = 0
        self._turn_is_open = False
        self._given = [*transcript.instructions]
        self._given_changed = True
        self._asked: list[str] = []
        self._tools = {tool.name: tool for tool in transcript.tools}
        self._tools_changed = bool(self._tools)
        self._unanswered: dict[str, list[_Request]] = {}
        self._answered: dict[str, _Request] = {}
        self._unshown: list[ShownResult] = []

    def events(self) -> list[Event]:
        messages = self._transcript.messages
        open_from = _open_from(messages)
        for self._index, message in enumerate(messages):
            if self._index == open_from:
                self._end_turn_of_passed_calls()
            self._read(message.parts)
        if open_from is None:
            self._end_turn()
        return self._events

    def _read(self, parts: list[Part]) -> None:
        for position, part in enumerate(parts):
            place = f"{self._index}.{position}"
            match part:
                case UserText():
                    self._end_turn()
                    self._asked.append(part.text)
                case Given():
                    self._given.append(part.text)
                    self._given_changed = True
                case Call():
                    self._request(part, place)
                case Result():
                    self._end(part, place)
                case Approval():
                    self._decide(part)
                case Tool():
                    self._offer(part)
        if _is_response(parts):
            self._output(parts)

    def _request(self, call: Call, place: str) -> None:
        given_id = call.call_id
        call = replace(call, call_id=given_id or f"call-{place}")
        if call.built_in and call.tool not in self._tools:
            self._offer(Tool(call.tool))
        if call.former_call_id:
            self._unanswered.pop(call.former_call_id, None)
        waiting = self._unanswered.setdefault(given_id, [])
        waiting.append(_Request(call, place, given_id, self._index, self._turn))
        request = to_events.request(self._envelope(), call, self._tools.get(call.tool))
        request["response_id"] = self._response_id()
        self._events.append(request)
        if call.needs_approval:
            self._events.append({**request, **self._envelope(), "phase": "approval_required"})

    def _end(self, result: Result, place: str) -> None:
        turn = None
        if request := self._request_of(result):
            result = replace(result, call_id=request.call.call_id, tool=request.call.tool)
            place, turn = request.place, request.turn
            self._answered[result.call_id] = request
        execution_id = f"{self._producer}-run-{place}"
        self._events.append(to_events.end(self._envelope(turn), result, execution_id))
        self._unshown.append(to_events.shown(result))

    def _request_of(self, result: Result) -> _Request | None:
        """Ids come back in later turns, so the latest response that fits has it, in its order."""
        fitting = self._unanswered.get(result.call_id) if result.call_id else None
        if not fitting:
            others = self._unanswered.get("", []) if result.call_id else self._all_unanswered()
            fitting = [each for each in others if result.tool in ("", each.call.tool)]
        if not fitting:
            return self._answered.get(result.call_id)
        latest = fitting[bisect_left(fitting, fitting[-1].index, key=_index_of) :]
        request = next((each for each in latest if each.call.tool == result.tool), latest[0])
        self._unanswered[request.given_id].remove(request)
        if not self._unanswered[request.given_id]:
            del self._unanswered[request.given_id]
        return request

    def _all_unanswered(self) -> list[_Request]:
        return sorted(chain(*self._unanswered.values()), key=_index_of)

    def _decide(self, approval: Approval) -> None:
        for request in self._unanswered.get(approval.call_id, []):
            decision: ToolRequest = {
                "type": "tool-request",
                **self._envelope(request.turn),
                "call_id": approval.call_id,
                "tool": request.call.tool,
                "executor": request.call.executor,
                "phase": "approved" if approval.approved else "denied",
                "detail": {"note": approval.reason},
            }
            self._events.append(decision)

    def _offer(self, tool: Tool) -> None:
        if self._tools:  # One tool does not make an unknown list known.
            self._tools[tool.name] = tool
            self._tools_changed = True

    def _output(self, parts: list[Part]) -> None:
        tools = to_events.offered(self._tools.values()) if self._tools_changed else None
        output: ModelOutput = {
            "type": "model-output",
            **self._envelope(),
            "text": to_events.said(parts),
            "response_id": self._response_id(),
            "finish": to_events.finish(parts),
            "prompt": {
                "user_request": "\n".join(self._asked).strip() or None,
                "tools": tools,
                "given": [*self._given] if self._given_changed else None,
            },
            "shown": self._unshown,
        }
        self._events.append(output)
        self._asked, self._tools_changed, self._unshown = [], False, []
        self._turn_is_open, self._given_changed = True, False

    def _end_turn_of_passed_calls(self) -> None:
        """The last turn has no user message to end it, and only a turn's end makes an orphan."""
        if any(each.turn == self._turn for each in self._all_unanswered()):
            self._end_turn()

    def _end_turn(self) -> None:
        if self._turn_is_open:
            self._events.append({"type": "model-output", **self._envelope(), "turn_ended": True})
            self._turn += 1
            self._turn_is_open = False

    def _response_id(self) -> str:
        return f"{self._producer}-response-{self._index}"

    def _envelope(self, turn: int | None = None) -> Envelope:
        """For the event that comes next."""
        seq = len(self._events)
        return {
            "event_id": f"{self._producer}-{seq}",
            "conversation_id": self._transcript.id,
            "request_id": f"{self._producer[:8]}-turn-{self._turn if turn is None else turn}",
            "agent": _AGENT,
            "occurred_at": self._now_us + seq,
            "producer_id": self._producer,
            "seq": seq,
            "labels": {"attributes": {"message_index": str(self._index)}},
        }


def _is_response(parts: list[Part]) -> bool:
    return any(isinstance(part, AssistantText | Call) for part in parts)


def _makes_calls(message: Message) -> bool:
    return any(isinstance(part, Call) for part in message.parts)


def _open_from(messages: list[Message]) -> int | None:
    """Where the last response starts, if it makes calls: their results may be yet to come."""
    start = max((i for i, each in enumerate(messages) if _is_response(each.parts)), default=None)
    if start is None or not _makes_calls(messages[start]):
        return None
    while start and messages[start - 1].is_item and _makes_calls(messages[start - 1]):
        start -= 1
    return start
