"""Builds OTLP JSON by hand, and judges what the gateway makes of it."""

import json
from itertools import count

from callproof_formats.masking import Masker
from callproof_formats.traces import Translator
from callproof_schemas.models import parse_event
from callproof_streams.engine import Engine, latest

SECRET = "sk-proj-" + "Zq8vLm3Xw7Rt5Yb1Nc9Kd2Hf6Jg4Ps0A"
EMAIL = "dana.whitlock@example.com"

_START_MS = 1_800_000_000_000
_numbers = count(1)


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": key_values(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(each) for each in value]}}
    return {"intValue" if isinstance(value, int) else "stringValue": value}


def key_values(attributes):
    return [{"key": k, "value": any_value(v)} for k, v in attributes.items() if v is not None]


def user(text):
    return {"role": "user", "parts": [{"type": "text", "content": text}]}


def says(text):
    return {"role": "assistant", "parts": [{"type": "text", "content": text}]}


def calls(*each):
    """Each is an id, a tool and its arguments."""
    parts = [{"type": "tool_call", "id": i, "name": n, "arguments": a} for i, n, a in each]
    return {"role": "assistant", "parts": parts}


def result(call_id, text):
    return {
        "role": "tool",
        "parts": [{"type": "tool_call_response", "id": call_id, "response": text}],
    }


class Trace:
    """Each method returns a span that follows the one before it in time."""

    def __init__(self):
        self.id = f"{next(_numbers):032x}"
        self._root = f"{next(_numbers):016x}"

    def span(self, attributes, **fields):
        number = next(_numbers)
        start_ns = _START_MS * 10**6 + number * 10**6
        return {
            "traceId": self.id,
            "spanId": f"{number:016x}",
            "parentSpanId": self._root,
            "startTimeUnixNano": str(start_ns),
            "endTimeUnixNano": str(start_ns + 500_000),
            "attributes": key_values(attributes),
        } | fields

    def chat(self, history=None, output=None, *, conversation=None, more=None, **fields):
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.conversation.id": conversation,
            "gen_ai.input.messages": history and json.dumps(history),
            "gen_ai.output.messages": output and json.dumps([output]),
        }
        return self.span(attributes | (more or {}), **fields)

    def tool(self, name, call_id=None, arguments=None, returned=None, *, more=None, **fields):
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": arguments and json.dumps(arguments),
            "gen_ai.tool.call.result": returned,
        }
        return self.span(attributes | (more or {}), **fields)

    def agent(self, conversation, name=None):
        attributes = {
            "gen_ai.agent.name": name,
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.conversation.id": conversation,
        }
        return self.span(attributes, spanId=self._root, parentSpanId="")


def traces_body(spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


def logs_body(records):
    return json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}).encode()


def translate(*batches):
    """The events of each batch, from one gateway."""
    translator = Translator()
    return [translator.traces(traces_body(list(batch)), True).events for batch in batches]


class Verdicts:
    """Gives the engine a batch every five seconds, as exporters do, then lets deadlines pass."""

    def __init__(self, batches):
        engine, masker, now_ms, records = Engine(turns=True), Masker(), _START_MS, []
        for events in batches:
            for event in events:
                engine.add(parse_event(masker.mask(event)), now_ms)
            now_ms += 5000
            records += engine.advance(now_ms)
        records += engine.advance(now_ms + 1_800_000)
        final = latest(records)
        self.calls = [each for each in final if each["type"] == "calls"]
        self.claims = [each for each in final if each["type"] == "claims"]
        anomalies = [each for each in final if each["type"] == "anomalies"]
        self.anomalies = [each for each in anomalies if each["status"] == "open"]
        self.ever_raised = [(each["kind"], each["reason"]) for each in anomalies]
        self.turn_reasons = [each["reason"] for each in records if each["type"] == "turns"]
        self.states = [call["state"] for call in self.calls]
        self.claim_verdicts = [claim["verdict"] for claim in self.claims]
