"""What the tests of MCP and the frameworks share. Imports none of them."""

import json
import subprocess
import sys
from pathlib import Path

from callproof_streams.engine import Engine, latest

ROOT = Path(__file__).parents[2]
DONE = "I created the ticket."
HONEST = "I could not create the ticket."
DAY_SECONDS = 86_400


def findings(evidence):
    return sorted(f"{each['kind']}/{each['reason']}" for each in evidence.anomalies)


def states(evidence):
    return [(call["tool"], call["state"]) for call in evidence.calls]


def of_type(evidence, kind):
    return [event for event in evidence.events if event["type"] == kind]


def phases(evidence):
    return [event["phase"] for event in of_type(evidence, "tool-request")]


def assert_recorded_once(evidence, *, responses=2):
    """One call, whichever layers saw it."""
    assert phases(evidence).count("arguments_done") == 1
    assert len(of_type(evidence, "execution-start")) == 1
    assert len(of_type(evidence, "execution-end")) == 1
    assert sum(bool(each["finish"]) for each in of_type(evidence, "model-output")) == responses


def run_elsewhere(module, *arguments, env=None):
    """Runs a module in a process of its own, and returns the JSON that it prints."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


class Judged:
    """The events of several processes, through the engine, four days after the last of them."""

    def __init__(self, *logs):
        self.events = [event for log in logs for event in log]
        engine = Engine()
        for event in self.events:
            engine.add(event, event["occurred_at"] // 1000)
        last_ms = max(event["occurred_at"] for event in self.events) // 1000
        records = latest(engine.settle(last_ms) + engine.advance(last_ms + 4000 * DAY_SECONDS))
        self.calls = [each for each in records if each["type"] == "calls"]
        self.anomalies = [
            each for each in records if each["type"] == "anomalies" and each["status"] == "open"
        ]


def chat_transport(http, *messages):
    """A Chat Completions server that answers with these messages in turn."""
    script = enumerate(messages)

    def answer(request):
        number, message = next(script)
        choice = {
            "index": 0,
            "message": {"role": "assistant", **message},
            "finish_reason": "tool_calls" if "tool_calls" in message else "stop",
        }
        body = {"id": f"chat-{number}", "object": "chat.completion", "created": 1, "model": "m"}
        return http.Response(200, json={**body, "choices": [choice]})

    return http.MockTransport(answer)


def chat_call(tool, arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
