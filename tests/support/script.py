"""Builds a conversation's events by hand, the way a correct emitter would."""

import hashlib
import json
import uuid

from callproof_schemas.models import parse_event
from callproof_streams.engine import Engine, latest

START_MS = 1_800_000_000_000


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _text(value):
    return value if value is None or isinstance(value, str) else json.dumps(value, sort_keys=True)


class Script:
    """One producer in one conversation. Every method appends an event and returns it.

    `events` holds the events, and `timed` the same with the time at which each was sent.
    """

    def __init__(self, conversation_id="c1", *, agent="support", labels=None, start_ms=START_MS):
        self.conversation_id = conversation_id
        self.agent = agent
        self.labels = labels
        self.producer_id = uuid.uuid4().hex[:12]
        self.request_id = "turn-1"
        self.timed = []
        self.skew_ms = 0
        self._seq = 0
        self._clock = [start_ms]
        self._tools = {}
        self._executions = {}

    @property
    def events(self):
        return [event for event, _ in self.timed]

    @property
    def now_ms(self):
        return self._clock[0]

    def other_process(self, *, skew_ms=0, agent=None):
        """A second producer, whose events go into the same list."""
        other = Script(self.conversation_id, agent=agent or self.agent, labels=self.labels)
        other.request_id, other.skew_ms = self.request_id, skew_ms
        other.timed, other._clock = self.timed, self._clock
        other._tools, other._executions = self._tools, self._executions
        return other

    def wait(self, seconds):
        self._clock[0] += round(seconds * 1000)

    def next_turn(self):
        self.request_id = f"turn-{int(self.request_id.split('-')[1]) + 1}"

    def lose(self, *events):
        self.timed[:] = [pair for pair in self.timed if not any(pair[0] is e for e in events)]

    def event(self, type_, **fields):
        self._clock[0] += 1
        event = parse_event(
            {
                "type": type_,
                "event_id": f"{self.producer_id}-{self._seq}",
                "conversation_id": self.conversation_id,
                "request_id": self.request_id,
                "agent": self.agent,
                "occurred_at": (self.now_ms + self.skew_ms) * 1000,
                "producer_id": self.producer_id,
                "seq": self._seq,
                "labels": self.labels,
            }
            | fields
        )
        self._seq += 1
        self.timed.append((event, self.now_ms))
        return event

    def output(self, text=None, *, finish="completed", tools=None, asked=None, **fields):
        if tools is not None or asked:
            offered = tools and [{"name": t} if isinstance(t, str) else t for t in tools]
            fields["prompt"] = {"tools": offered, "user_request": asked}
        return self.event("model-output", text=text, finish=finish, **fields)

    def answer(self, text=None, **fields):
        """The last output of the turn."""
        return self.output(text, turn_ended=True, **fields)

    def request(self, call_id, tool, arguments=None, *, phase="arguments_done", **fields):
        self._tools[call_id] = tool
        return self.event(
            "tool-request",
            call_id=call_id,
            tool=tool,
            phase=phase,
            **_arguments(arguments),
            **fields,
        )

    def phase(self, call_id, phase, **fields):
        return self.request(call_id, self._tools[call_id], phase=phase, **fields)

    def start(self, call_id, arguments=None, *, tool=None, **fields):
        self._tools[call_id] = tool or self._tools[call_id]
        self._executions[call_id] = fields.pop("execution_id", f"{self.producer_id}-x{self._seq}")
        return self.event(
            "execution-start",
            call_id=call_id,
            tool=self._tools[call_id],
            execution_id=self._executions[call_id],
            **_arguments(arguments),
            **fields,
        )

    def end(self, call_id, result=None, *, outcome="succeeded", tool=None, **fields):
        result = _text(result)
        fields.setdefault("execution_id", self._executions.get(call_id, f"x{self._seq}"))
        return self.event(
            "execution-end",
            call_id=call_id,
            tool=tool or self._tools[call_id],
            outcome=outcome,
            result=result,
            result_digest=result and digest(result),
            **fields,
        )

    def call(self, call_id, tool, arguments=None, result=None, *, response_id=None, **end_fields):
        """Request, start and end. Returns the end."""
        self.request(call_id, tool, arguments, response_id=response_id)
        self.start(call_id, arguments)
        return self.end(call_id, result, **end_fields)

    def verify(self, call_id, outcome="passed", **fields):
        return self.event(
            "verification", call_id=call_id, tool=self._tools[call_id], outcome=outcome, **fields
        )

    def shown(self, call_id, result=None, *, is_error=None):
        """An entry for an output's `shown`."""
        result = _text(result)
        return {
            "call_id": call_id,
            "tool": self._tools[call_id],
            "is_error": is_error,
            "result_digest": result and digest(result),
            "excerpt": result,
        }

    def run(self, policy=None, *, then_seconds=None, turns=False):
        """Every record that a live engine publishes, up to `then_seconds` after the last event."""
        engine = Engine(policy, turns=turns)
        records = []
        for event, at_ms in self.timed:
            records += _tick_until(engine, at_ms)
            engine.add(event, at_ms)
        if then_seconds is None:
            return records + engine.settle(self.now_ms)
        return records + _tick_until(engine, self.now_ms + round(then_seconds * 1000))


def _arguments(arguments):
    text = _text(arguments)
    return {"arguments": text, "arguments_digest": text and digest(text)}


def _tick_until(engine, until_ms):
    records = []
    while (wake_ms := engine.next_wake_ms) is not None and wake_ms <= until_ms:
        records += engine.advance(wake_ms)
    return records


def of_type(records, type_):
    return [record for record in latest(records) if record["type"] == type_]


def open_anomalies(records):
    return [each for each in of_type(records, "anomalies") if each["status"] == "open"]
