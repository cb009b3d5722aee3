"""Turns one transcript into the events that an instrumented agent would have sent."""

import hashlib
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from callproof_formats import to_events
from callproof_formats.envelope import Envelope
from callproof_formats.given import INCOMPLETE
from callproof_formats.logs.format import Gap, LogPart, Message, NotRun, Transcript, TurnEnd
from callproof_formats.logs.waiting import Request, Waiting
from callproof_formats.parts import Approval, AssistantText, Call, Given, Result, Tool, UserText
from callproof_schemas.records import Event, ModelOutput, Prompt, ShownResult, ToolRequest

MESSAGE_INDEX = "message_index"
DELEGATED_BY = "delegated_by"

_LATEST_GIVEN = 12


def transcript_events(transcript: Transcript, *, now_us: int) -> list[Event]:
    """Not masked yet. `now_us` is for a log without times; all else is the same every time."""
    return [event for event, _ in placed_events(transcript, now_us=now_us)]


def placed_events(transcript: Transcript, *, now_us: int) -> Iterator[tuple[Event, Message]]:
    """Each with the message that it came from."""
    return _Conversion(transcript, now_us).events()


class _Conversion:
    def __init__(self, transcript: Transcript, now_us: int) -> None:
        self._transcript = transcript
        identity = ascii((transcript.id, transcript.fingerprint))
        self._producer = hashlib.sha256(identity.encode()).hexdigest()[:24]
        self._at_us = next((each.at_us for each in transcript.messages if each.at_us), now_us) - 1
        self._seq = 0
        self._is_closing = False
        self._events: list[Event] = []
        self._message = Message(parts=[], index=0, source=transcript.source)
        self._position = 0
        self._turn = 0
        self._turn_is_open = False
        self._last_response = 0
        self._asked: list[str] = []
        self._instructions = [INCOMPLETE] * transcript.hides_its_prompt
        self._context: deque[str] = deque(maxlen=_LATEST_GIVEN)
        self._given_changed = True
        self._tools = {tool.name: tool for tool in transcript.tools}
        self._tools_changed = bool(self._tools)
        self._waiting = Waiting()
        self._unshown: list[ShownResult] = []
        self._settled = {
            part.call_id
            for message in transcript.messages
            for part in message.parts
            if isinstance(part, Result | NotRun)
        }
        self._lost: list[Request] = []
        """This turn's calls that nothing in the log answers."""

    def events(self) -> Iterator[tuple[Event, Message]]:
        messages = self._transcript.messages
        open_from = _open_from(messages)
        for self._position, self._message in enumerate(messages):
            # The last turn has no user message to end it, and only a turn's end makes an orphan.
            if self._position == open_from and self._waiting.has_any(self._turn):
                self._end_turn()
            self._read(self._message.parts)
            yield from self._taken()
        self._is_closing = True
        if open_from is None:
            self._end_turn()
        if any(self._asked):
            self._events.append({**self._notice(), "prompt": self._prompt()})
        yield from self._taken()

    def _taken(self) -> list[tuple[Event, Message]]:
        events, self._events = self._events, []
        return [(event, self._message) for event in events]

    def _read(self, parts: list[LogPart]) -> None:
        for position, part in enumerate(parts):
            place = f"{self._position}.{position}"
            match part:
                case UserText():
                    self._end_turn()
                    self._asked.append(part.text)
                case TurnEnd():
                    self._end_turn(part.stopped_by_user)
                case Given():
                    self._give(part.text)
                case Call():
                    self._request(part, place)
                case Result():
                    self._end(part, place)
                case Approval() | NotRun():
                    self._decide(part)
                case Tool():
                    self._offer(part)
                case Gap():
                    self._mark(part)
        if _is_response(self._message):
            self._output(parts)

    def _request(self, call: Call, place: str) -> None:
        given_id, parent = call.call_id, self._message.delegated_by
        call = replace(
            call, call_id=given_id or f"call-{place}", parent_call_id=parent or call.parent_call_id
        )
        if call.built_in and call.tool not in self._tools:
            self._offer(Tool(call.tool))
        waiting = Request(call, place, given_id, self._position, self._turn)
        self._waiting.add(waiting)
        request = to_events.request(self._envelope(), call, self._tools.get(call.tool))
        request["response_id"], request["model"] = self._response_id(), self._message.model or None
        self._events.append(request)
        if call.needs_approval:
            self._events.append({**request, **self._envelope(), "phase": "approval_required"})
        elif given_id and given_id not in self._settled and call.executor == "client":
            if parent is None:
                self._lost.append(waiting)
            else:  # A log keeps only some of a sub-agent's work.
                self._end_in_doubt(waiting)

    def _end(self, result: Result, place: str) -> None:
        turn = None
        if request := self._waiting.answer(result):
            result = replace(result, call_id=request.call.call_id, tool=request.call.tool)
            place, turn = request.place, request.turn
        execution_id = f"{self._producer}-run-{place}"
        self._events.append(to_events.end(self._envelope(turn), result, execution_id))
        if self._message.delegated_by is None:
            self._unshown.append(to_events.shown(result))

    def _end_in_doubt(self, request: Request) -> None:
        result = Result(request.call.call_id, None, request.call.tool)
        execution_id = f"{self._producer}-run-{request.place}"
        end = to_events.end(self._envelope(request.turn), result, execution_id)
        self._events.append({**end, "outcome": "unknown", "result": None})
        self._waiting.answer(result)

    def _decide(self, decision: Approval | NotRun) -> None:
        for request in self._waiting.with_id(decision.call_id):
            event: ToolRequest = {
                "type": "tool-request",
                **self._envelope(request.turn),
                "call_id": request.call.call_id,
                "tool": request.call.tool,
                "executor": request.call.executor,
                "phase": "approved",
            }
            if isinstance(decision, NotRun):
                event["phase"], event["detail"] = decision.phase, {"note": decision.note}
                self._waiting.answer(Result(decision.call_id))
            else:
                event["phase"] = "approved" if decision.approved else "denied"
                event["detail"] = {"note": decision.reason}
            self._events.append(event)

    def _mark(self, gap: Gap) -> None:
        # Compaction keeps what came before it, so it hides only the results that it lost.
        if gap.kind == "compacted" and not self._lost:
            return
        self._events.append({**self._notice(), "blind_spot": gap.kind})
        if gap.kind in ("compacted", "unread_record"):
            for request in self._lost:
                self._end_in_doubt(request)
            self._lost = []

    def _give(self, text: str) -> None:
        """What came before the first response is kept, and the latest of the rest."""
        if text and text not in self._instructions and text not in self._context:
            is_opening = not self._seq and len(self._instructions) < _LATEST_GIVEN
            if len(self._context) == _LATEST_GIVEN and INCOMPLETE not in self._instructions:
                self._instructions.append(INCOMPLETE)
            (self._instructions if is_opening else self._context).append(text)
            self._given_changed = True

    def _offer(self, tool: Tool) -> None:
        if self._tools:  # One tool does not make an unknown list known.
            self._tools[tool.name] = tool
            self._tools_changed = True

    def _output(self, parts: list[LogPart]) -> None:
        output: ModelOutput = {
            **self._notice(),
            "text": to_events.said(parts),
            "model": self._message.model or None,
            "response_id": self._response_id(),
            "finish": self._message.finish or to_events.finish(parts),
            "prompt": self._prompt(),
            "shown": self._unshown,
        }
        self._events.append(output)
        self._unshown, self._turn_is_open, self._last_response = [], True, self._position

    def _prompt(self) -> Prompt:
        """What is new since the last one."""
        prompt: Prompt = {
            "user_request": "\n".join(self._asked).strip() or None,
            "tools": to_events.offered(self._tools.values()) if self._tools_changed else None,
            "given": [*self._instructions, *self._context] if self._given_changed else None,
        }
        self._asked, self._tools_changed, self._given_changed = [], False, False
        return prompt

    def _lost_in_last_response(self) -> bool:
        return bool(self._lost) and self._lost[-1].position == self._last_response

    def _end_turn(self, stopped_by_user: bool = False) -> None:
        if self._turn_is_open:
            # A harness that is killed writes nothing more, and the user comes back later.
            killed = self._transcript.is_interactive and self._lost_in_last_response()
            end: ModelOutput = {**self._notice(), "turn_ended": True}
            if stopped_by_user or killed:
                end["finish"] = "cancelled"
            self._events.append(end)
            self._turn, self._turn_is_open, self._lost = self._turn + 1, False, []

    def _notice(self) -> ModelOutput:
        return {"type": "model-output", **self._envelope()}

    def _response_id(self) -> str:
        return self._message.response_id or f"{self._producer}-response-{self._position}"

    def _envelope(self, turn: int | None = None) -> Envelope:
        """For the event that comes next."""
        message, seq = self._message, self._seq
        self._seq, self._at_us = seq + 1, max(self._at_us + 1, message.at_us or 0)
        attributes = {MESSAGE_INDEX: str(message.index)}
        if message.delegated_by is not None:
            attributes[DELEGATED_BY] = message.delegated_by
        return {
            # Once the log has grown, another event may have a closing one's number.
            "event_id": f"{self._producer}-{seq}{'-last' if self._is_closing else ''}",
            "conversation_id": self._transcript.id,
            "request_id": f"{self._producer[:8]}-turn-{self._turn if turn is None else turn}",
            "agent": self._transcript.agent,
            "occurred_at": self._at_us,
            "producer_id": self._producer,
            "seq": seq,
            "labels": {"attributes": attributes},
        }


def _is_response(message: Message) -> bool:
    speaks = any(isinstance(part, AssistantText | Call) for part in message.parts)
    return message.delegated_by is None and (speaks or message.finish is not None)


def _makes_calls(message: Message) -> bool:
    return any(isinstance(part, Call) and part.executor == "client" for part in message.parts)


def _open_from(messages: list[Message]) -> int | None:
    """Where the last response starts, if it makes calls: their results may be yet to come."""
    start = max((i for i, each in enumerate(messages) if _is_response(each)), default=None)
    if start is None or not _makes_calls(messages[start]):
        return None
    while start and messages[start - 1].is_item and _makes_calls(messages[start - 1]):
        start -= 1
    return start
