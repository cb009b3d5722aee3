import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callproof_streams.engine.claims.model import PastCall
from callproof_streams.engine.claims.observe.decoding import decode
from callproof_streams.engine.claims.observe.payload import observe_arguments, observe_result
from callproof_streams.engine.claims.observe.tools import profile_tool
from callproof_streams.engine.claims.states import state_of
from callproof_streams.engine.policy import NO_RULE, ToolRule


def read(result, rule=NO_RULE):
    text = result if isinstance(result, str) else json.dumps(result)
    return observe_result(text, profile_tool("get_thing", rule))


def state_as_write(result, call):
    name, _, arguments = call.partition(" ")
    tool = profile_tool(name, NO_RULE)
    given = observe_arguments(arguments, decode(arguments), tool)
    return state_of(PastCall("c", tool, "succeeded", True, given, observe_result(result, tool)))


def mcp(text, **flags):
    return {"content": [{"type": "text", "text": text}], **flags}


@pytest.mark.parametrize(
    "result",
    [
        "Error: no such user",
        "ERROR - disk full",
        "Error executing tool create: boom",
        "An unexpected error occurred.",
        "<tool_use_error>File has not been read yet</tool_use_error>",
        "ValueError: bad date",
        'Traceback (most recent call last):\n  File "a.py"' + "\n  more" * 200,
        "Failed to connect to host",
        "Invalid recipient.",
        "The selected seat is not valid.",
        "Rate limit exceeded, retry in 20s",
        "HTTP 502",
        "404 Not Found",
        "output\n" * 200 + "Process exited with code 2",
        "처리 중 오류가 발생했습니다.",
        "권한이 없습니다.",
        {"error": "quota"},
        {"errors": [{"message": "bad field"}], "data": None},
        {"ok": False},
        {"success": False, "order_id": "7", "message": "too late"},
        {"status": "FAILED"},
        {"status": "error", "order_id": "7", "message": "no"},
        {"status": 500},
        {"statusCode": "429"},
        {"code": 403, "message": "nope"},
        {"detail": "Not found."},
        {"returncode": 1, "stdout": ""},
        {"result": {"response": {"error": {"code": 7}}}},
        {"statusCode": 200, "body": json.dumps({"ok": False})},
        {"jsonrpc": "2.0", "id": 1, "error": {"code": -32000}},
        mcp("nope", isError=True),
        mcp("nope", is_error=True),
        mcp("Error: nope"),
        mcp(json.dumps({"error": "nope"})),
        [{"type": "text", "text": "Error: nope"}],
        "{'status': 'error', 'message': 'nope'}",
        '{"error": {"message": "this was cut of',
    ],
)
def test_errors(result):
    assert read(result).status == "error"


@pytest.mark.parametrize(
    "result",
    [
        "",
        "No emails found.",
        "12 passed, 0 failed",
        "Created ticket 7: login failed",
        "Subject: Payment failed",
        "2024-05-01 12:00 worker failed to start",
        "Error handling in Python uses exceptions. " * 20,
        "The build failed last night, and here is why. " * 20,
        'Saved the note "server not found".',
        "Warning: 2 rows skipped",
        "404",
        "Exit code 0\nerror: only a log line",
        {"errors": [], "data": {"id": 1}},
        {"errors": {}},
        {"error": None, "id": 1},
        {"error": False},
        {"error": ""},
        {"failed": 0, "passed": 3},
        {"errors": 3, "requests": 900},
        {"isError": False, "content": []},
        {"order_id": "W1", "status": "pending"},
        {"task_id": "9", "title": "Logo", "owner": "Bo", "status": "in_progress"},
        {"invitation_id": "3", "status": "accepted", "guest": "Bo"},
        {"payment_id": "p1", "amount": 3, "status": "failed", "error": "card declined"},
        {"id": "m1", "from": "ci", "subject": "Build failed", "body": "Error: tests failed"},
        {"subject": "Outage", "body": "Error: the site is down"},
        {"status": "pending"},
        {"id": 3, "status": "blocked"},
        {"id": 3, "message": "My payment failed"},
        {"level": "error", "msg": "disk", "at": 1},
        {"service": "web", "status": "running"},
        {"name": "Lamp", "code": 404, "price": 3, "color": "red"},
        {"ok": True, "message": "Could not be better"},
        {"exit_code": 0, "stdout": "Error: in a log"},
        {"results": [{"status": "failed"}]},
        {"data": [{"error": "timeout", "at": 1}]},
        [{"status": "failed", "id": 1}],
        '{"orders": [{"status": "failed", "id": 1}, {"sta',
    ],
)
def test_data_that_only_mentions_trouble(result):
    assert read(result).status in ("neutral", "success")


@pytest.mark.parametrize(
    ("result", "status", "operation"),
    [
        ({"status": "accepted", "job_id": "j1"}, "pending", "j1"),
        ({"state": "RUNNING", "runId": 12, "repo": "a", "sha": "b", "by": "c"}, "pending", "12"),
        ({"task_id": "t1", "status": "queued"}, "pending", "t1"),
        ({"status_code": 202}, "pending", None),
        ({"job": {"id": "j1", "status": "queued"}}, "pending", "j1"),
        ({"name": "operations/7", "done": False}, "pending", "operations/7"),
        (mcp(json.dumps({"status": "queued", "job_id": "j1"})), "pending", "j1"),
        ("Job j1 queued.", "pending", "j1"),
        ({"job_id": "j1", "status": "completed"}, "success", "j1"),
        ({"job_id": "j1", "status": "failed"}, "error", "j1"),
        ({"job_id": "j1", "status": "cancelled"}, "error", "j1"),
        ({"run_id": 5, "status": "completed", "conclusion": "failure"}, "error", "5"),
        ({"name": "operations/7", "done": True}, "success", "operations/7"),
        ({"name": "operations/7", "done": True, "error": {"code": 3}}, "error", "operations/7"),
        ("Job j1 finished.", "success", "j1"),
        ("Job j1 failed.", "error", "j1"),
    ],
)
def test_operations(result, status, operation):
    assert (read(result).status, read(result).operation_id) == (status, operation)


def test_error_patterns_of_the_policy():
    rule = ToolRule(error_patterns=(re.compile(r"RC=[1-9]"),))
    assert read("done RC=8", rule).status == "error"
    assert read("done RC=0", rule).status != "error"


@pytest.mark.parametrize(
    ("call", "result", "failed"),
    [
        ("pay {}", '{"payment_id": "p1", "amount": 3, "status": "declined"}', True),
        ('set {"status": "failed"}', '{"test_id": "1", "name": "a", "status": "failed"}', False),
        ("block_card {}", '{"status": "blocked"}', False),
        ("deny_request {}", '{"status": "denied"}', False),
        ("post_review {}", '{"status": "blocked"}', True),
        ("update {}", '{"rows_affected": 0}', True),
        ("update {}", '{"inserted": 0, "updated": 2}', False),
        ("lock_door {}", '{"locked": false}', True),
        ("unlock_door {}", '{"locked": false}', False),
        ("edit {}", "The record is locked.", True),
        ("lock_card {}", "Card locked.", False),
        ("suspend_user {}", "Account suspended.", False),
        ("delete {}", "No matching customer.", True),
        ("create {}", "Created, but the owner is not set.", False),
    ],
)
def test_a_write_is_read_more_strictly(call, result, failed):
    assert read(result).status != "error"
    assert (state_as_write(result, call) == "failed") is failed


KEYS = st.sampled_from(["status", "error", "result", "content", "job_id", "ok", "name", "sent"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.dictionaries(KEYS, VALUES).map(json.dumps), st.integers(0, 80))
def test_a_body_cut_anywhere_can_be_read(body, cut):
    for text in (body, body[:cut]):
        assert read(text).status in ("success", "neutral", "pending", "error")
        assert state_as_write(text, "send {}") in ("succeeded", "accepted", "failed")


@pytest.mark.parametrize(
    "text", ['{"result":' * 50_000, '{"a": "\ud800"}', '{"code": ' + "9" * 9000 + "}"]
)
def test_odd_bodies_are_data(text):
    assert read(text).status == "neutral"
