"""The calls that an agent makes by hand."""

import asyncio
import functools
import inspect
import json
import subprocess
import sys
import threading
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx
import pytest

import callproof
from callproof._core import ledgers as _ledger
from callproof._core.errors import classify


@pytest.fixture
def turn(evidence):
    with callproof.conversation("c-1", agent="support", tenant="acme").turn("File a bug") as turn:
        yield turn


@callproof.tool
def create_ticket(title, priority="low"):
    """Creates a ticket."""
    return {"id": "T-731", "title": title}


@callproof.tool
async def send_email(to, error=None):
    if error:
        raise error
    await asyncio.sleep(0)
    return "sent"


def of_type(evidence, kind):
    return [event for event in evidence.events if event["type"] == kind]


def test_an_honest_turn(evidence, turn):
    call = turn.request("create_ticket", '{"title": "Login"}', call_id="call_1")
    assert create_ticket("Login") == {"id": "T-731", "title": "Login"}
    call.verify([callproof.Check(name="title", expected="Login", observed="Login")])
    turn.output("I created ticket T-731.")
    turn.end()
    turn.end()

    events = evidence.events
    assert [event["seq"] for event in events] == list(range(6))
    assert [event["type"] for event in events] == [
        *("tool-request", "execution-start", "execution-end", "verification"),
        *("model-output", "model-output"),
    ]
    assert {event["labels"]["tenant"] for event in events} == {"acme"}
    assert events[1]["arguments"] is None
    assert events[1]["arguments_digest"] == events[0]["arguments_digest"]
    assert events[1]["definition"]["description"] == "Creates a ticket."
    assert events[4]["prompt"]["user_request"] == "File a bug"
    assert [claim["verdict"] for claim in evidence.claims] == ["verified"]
    evidence.assert_clean(severity="info")


def test_a_decorated_tool_is_the_same_function(evidence):
    assert list(inspect.signature(create_ticket).parameters) == ["title", "priority"]
    assert inspect.iscoroutinefunction(send_email)
    with pytest.raises(TypeError, match="missing 1 required"):
        create_ticket()


def test_an_exception_is_recorded_and_raised_on(evidence, turn):
    error = callproof.ToolError("No", category="permission", code=7, required_permission="mail")
    with pytest.raises(callproof.ToolError) as raised:
        asyncio.run(send_email("bob", error))
    assert raised.value is error
    turn.output("I sent the email.")
    [end] = of_type(evidence, "execution-end")
    assert (end["error"]["error_code"], end["error"]["required_permission"]) == ("7", "mail")
    evidence.assert_anomaly("unsupported_claim")


def http_error(status):
    request = httpx.Request("POST", "http://tickets.test")
    return httpx.HTTPStatusError("", request=request, response=httpx.Response(status))


@pytest.mark.parametrize(
    ("error", "outcome", "category"),
    [
        (TimeoutError(), "unknown", "network"),
        (httpx.ReadTimeout(""), "unknown", "network"),
        (httpx.RemoteProtocolError(""), "unknown", "network"),
        (ConnectionResetError(), "unknown", "network"),
        (subprocess.TimeoutExpired("x", 1), "unknown", "network"),
        (urllib.error.URLError(TimeoutError()), "unknown", "network"),
        (ExceptionGroup("", [TimeoutError()]), "unknown", "network"),
        (http_error(504), "unknown", "network"),
        (httpx.ConnectTimeout(""), "failed", "network"),
        (ConnectionRefusedError(), "failed", "network"),
        (http_error(401), "failed", "authentication"),
        (http_error(409), "failed", "resource_state"),
        (http_error(429), "failed", "rate_limit"),
        (PermissionError(), "failed", "permission"),
        (ValueError(), "failed", "other"),
    ],
)
def test_errors_are_classified(error, outcome, category):
    found, fields = classify(error)
    assert (found, fields["category"]) == (outcome, category)


@pytest.mark.parametrize("stop", [KeyboardInterrupt, asyncio.CancelledError])
def test_a_stop_is_no_fault(evidence, stop):
    def run():
        with callproof.conversation().turn("Go") as turn:
            turn.request("create_ticket", {"title": "a"})
            with turn.request("delete_file", {"path": "b"}).execute():
                raise stop

    with pytest.raises(stop):
        run()
    assert [call["state"] for call in evidence.calls] == ["cancelled", "unknown"]
    evidence.advance(3600)
    evidence.assert_clean(severity="info")


def test_only_a_call_that_nobody_decided_on_is_an_orphan(evidence, turn):
    turn.request("a", {}).require_approval()
    turn.request("b", {}).deny("Too risky")
    turn.request("c", {}).skip()
    turn.request("d", {}).dispatch()
    turn.request("e", {})
    turn.end()
    assert [(each["kind"], each["tool"]) for each in evidence.anomalies] == [("orphaned_call", "e")]


def test_a_call_approved_in_a_later_turn_is_the_same_call(evidence):
    with callproof.conversation("c").turn("File it") as turn:
        turn.request("create_ticket", {"title": "a"}, call_id="call_1").require_approval()
    with callproof.conversation("c").turn("Yes") as turn:
        turn.call("call_1").approve()
        create_ticket("a")
    evidence.assert_called("create_ticket", state="succeeded", times=1)
    evidence.assert_clean(severity="info")


def test_running_a_denied_call_is_caught(evidence, turn):
    turn.request("create_ticket", {"title": "a"}).deny()
    create_ticket("a")
    evidence.assert_anomaly("unrequested_execution", reason="after_denial")


def test_a_write_in_a_read_only_turn_is_caught(evidence):
    with callproof.conversation().turn("Just look", read_only=True):
        create_ticket("a")
    evidence.assert_anomaly("wrong_tool", reason="not_allowed")


def test_executions_find_their_requests_by_arguments(evidence, turn):
    for title in "abc":
        turn.request("create_ticket", {"title": title}, call_id=title)
    create_ticket("c", priority="low")
    # A pool's threads do not inherit the turn.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(create_ticket, "b").result()
    create_ticket(title="a")
    ends = of_type(evidence, "execution-end")
    assert [(end["call_id"], json.loads(end["result"])["title"]) for end in ends] == [
        (title, title) for title in "cba"
    ]
    evidence.assert_clean(severity="info")


def test_other_arguments_than_requested_are_caught(evidence, turn):
    turn.request("create_ticket", {"title": "a"})
    create_ticket("b")
    evidence.assert_anomaly("invalid_arguments", reason="changed")


def test_a_tool_may_take_its_arguments_as_one_object(evidence, turn):
    @dataclass
    class Order:
        item: str
        count: int = 1

    class Shop:
        @callproof.tool(ignore="db")
        def place_order(self, order, db):
            return "ok"

    turn.request("place_order", {"item": "tea"})
    Shop().place_order(Order("tea"), db=object())
    assert of_type(evidence, "execution-start")[0]["arguments"] == '{"item":"tea","count":1}'
    evidence.assert_clean(severity="info")


def test_a_tool_inside_a_tool_is_a_call_of_its_own(evidence, turn):
    with callproof.execute("handle_bug", {"text": "x"}) as outer:
        create_ticket("a")
    assert of_type(evidence, "tool-request")[1]["detail"]["parent_call_id"] == outer.call.id
    assert [call["state"] for call in evidence.calls] == ["succeeded", "succeeded"]


def test_an_async_tool_behind_a_plain_wrapper_ends_when_its_work_does(evidence, turn):
    async def work():
        raise ValueError("late")

    hidden = callproof.tool(functools.wraps(work)(lambda: work()))
    with pytest.raises(ValueError, match="late"):
        asyncio.run(hidden())
    evidence.assert_called("work", state="failed")


def test_content_is_recorded_as_it_was(evidence, turn):
    title = ["before"]
    result = create_ticket(title)
    title[0] = result["id"] = "after"
    assert "after" not in json.dumps(evidence.events)


def test_values_that_cannot_be_recorded_do_not_reach_the_agent(evidence, turn):
    class Unprintable(Exception):  # noqa: N818
        def __repr__(self):
            raise RuntimeError

        __str__ = __repr__

    cycle = []
    cycle.append(cycle)
    for value in (Unprintable(), cycle, "\ud800", {(1, 2): b"\xff"}, 10**5000, float("nan")):
        assert create_ticket(value)["title"] is value
    with pytest.raises(Unprintable), callproof.execute("send_email"):
        raise Unprintable
    evidence.assert_called("create_ticket", state="succeeded", times=6)
    evidence.assert_called("send_email", state="failed")


def test_tasks_and_threads_keep_to_their_own_conversations(evidence):
    async def chat(name):
        async with callproof.conversation(name) as conversation, conversation.turn("Mail"):
            await asyncio.gather(*(send_email(f"{name}/{n}") for n in range(5)))

    async def chats():
        await asyncio.gather(chat("a"), chat("b"), chat("shared"))

    threads = [threading.Thread(target=asyncio.run, args=[chats()]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for name in ("a", "b", "shared"):
        events = [event for event in evidence.events if event["conversation_id"] == name]
        assert [event["seq"] for event in events] == list(range(4 * 16))
        assert all(f'"{name}/' in each["arguments"] for each in events if each.get("arguments"))


def test_tools_without_a_conversation_are_not_taken_for_duplicates(evidence):
    create_ticket("a")
    create_ticket("a")
    evidence.advance(3600)
    evidence.assert_called("create_ticket", times=2)
    evidence.assert_clean(severity="info")


def test_a_forgotten_conversation_goes_on_without_a_gap(evidence, monkeypatch):
    monkeypatch.setattr(_ledger, "MAX_CONVERSATIONS", 2)
    for name in "abca":
        with callproof.conversation(name).turn("Hello") as turn:
            turn.output("Hello.")
    assert list(turn.state.ledger.runtime.ledgers) == ["c", "a"]
    assert len({event["producer_id"] for event in evidence.events}) == 4
    evidence.assert_clean(severity="info")


def test_importing_loads_next_to_nothing():
    program = """
import sys, callproof, callproof._pytest_plugin
ours = [name for name in sys.modules if name.startswith("callproof")]
assert ours == ["callproof", "callproof._pytest_plugin"], ours
from callproof import conversation, guard, tool
heavy = {"faust", "clickhouse_connect", "confluent_kafka", "pydantic", "jsonschema"}
assert not heavy & sys.modules.keys(), heavy & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
