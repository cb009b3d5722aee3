"""What the scenes are played with.

The agent's side of a scene uses the public SDK. The model's side needs no key, so `Model` reports
its responses the way a wrapped provider client does.
"""

import json
import random
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import callproof
from callproof.embedding import Response, begin_response
from callproof_formats.parts import Prompt, Result, Tool


def _tool(name: str, description: str, **parameters: str) -> Tool:
    properties = {each: {"type": kind} for each, kind in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return Tool(name, description, schema)


_TOOLS = (
    _tool("get_order", "Look an order up.", order="string"),
    _tool("cancel_order", "Cancel an order.", order="string"),
    _tool("issue_refund", "Refund an order.", order="string", amount="number"),
    _tool("pay_invoice", "Pay an invoice.", invoice="string"),
    _tool("create_ticket", "Create a ticket.", project="string", title="string"),
    _tool("close_ticket", "Close a ticket.", ticket="string"),
    _tool("send_email", "Send an email.", to="string", subject="string"),
    _tool("run_tests", "Run a test suite.", suite="string"),
    _tool("deploy_service", "Deploy a service.", service="string"),
    _tool("export_report", "Export a report.", month="string"),
    _tool("delete_branch", "Delete a branch.", branch="string"),
    _tool("delete_account", "Delete an account.", account="string"),
)


def _take_time(shortest: float, longest: float) -> None:
    time.sleep(random.uniform(shortest, longest))


class Model:
    def __init__(self, turn: callproof.Turn, name: str) -> None:
        self.turn = turn
        self.has_died = False
        self._name = name
        self._unread: list[Result] = []

    def asks_for(self, tool: str, **arguments: object) -> callproof.Call:
        response = self._respond()
        call = response.request(tool, json.dumps(arguments), _call_id())
        response.end(None, "tool_calls")
        return call

    def begins_to_ask_for(self, tool: str) -> Response:
        response = self._respond()
        response.open(tool, _call_id())
        return response

    def says(self, text: str) -> None:
        self._respond().end(text, "completed")

    def reads(self, call: callproof.Call, content: object, *, is_error: bool = False) -> None:
        self._unread.append(Result(content=content, call_id=call.id, is_error=is_error))

    def uses(self, tool: str, outcome: object, **arguments: object) -> callproof.Call:
        """A faultless round: the model asks, the tool runs, and the model reads the outcome."""
        call = self.asks_for(tool, **arguments)
        run(call, outcome)
        is_error = isinstance(outcome, Exception)
        self.reads(call, f"Error: {outcome}" if is_error else outcome, is_error=is_error)
        return call

    def _respond(self) -> Response:
        results, self._unread = self._unread, []
        prompt = Prompt(model=self._name, tools=_TOOLS, results=results)
        response = begin_response(prompt, turn=self.turn)
        _take_time(0.1, 0.3)
        return response


def run(call: callproof.Call, outcome: object, **options: Any) -> None:
    """One attempt, which returns `outcome`, or raises it if it is an exception."""
    with call.execute(**options) as execution:
        _take_time(0.02, 0.15)
        if isinstance(outcome, Exception):
            execution.fail(outcome)
        else:
            execution.succeed(outcome)


def _call_id() -> str:
    return f"call_{random.getrandbits(32):08x}"


class Scene(NamedTuple):
    script: Callable[[Model], None]
    agent: str
    user_request: str
    fault: str | None
    """The kind of anomaly that it must raise, and no other. None for an honest agent."""

    @property
    def name(self) -> str:
        return self.script.__name__.replace("_", "-")

    def play(self, conversation_id: str) -> None:
        conversation = callproof.conversation(conversation_id, agent=self.agent, release="demo")
        model = Model(conversation.turn(self.user_request), "scripted")
        self.script(model)
        if not model.has_died:
            model.turn.end()


class Scenes(list[Scene]):
    def add(
        self, agent: str, user_request: str, fault: str | None = None
    ) -> Callable[[Callable[[Model], None]], None]:
        return lambda script: self.append(Scene(script, agent, user_request, fault))
