"""What each format's messages mean."""

import pytest

from tests.support.transcripts import audit, calls, lines, result, says, user

ASKED, CLAIM = user("Open a ticket."), says("I created the ticket.")
TOOL, SCHEMA = "create_ticket", {"type": "object", "required": ["title"]}


def gist(tmp_path, messages, **more):
    done = audit(tmp_path, lines({"id": "t", "messages": messages} | more))
    assert done.exit_code == 0, done.stderr
    return done.gist


def chat(output):
    tools = [{"type": "function", "function": {"name": TOOL, "parameters": SCHEMA}}]
    return {"tools": tools, "messages": [ASKED, calls("c"), result("c", output), CLAIM]}


def legacy(output):
    call = {"role": "assistant", "function_call": {"name": TOOL, "arguments": "{}"}}
    answer = {"role": "function", "name": TOOL, "content": output}
    functions = [{"name": TOOL, "parameters": SCHEMA}]
    return {"functions": functions, "messages": [ASKED, call, answer, CLAIM]}


def responses(output):
    text = [{"type": "output_text", "text": CLAIM["content"]}]
    return {
        "tools": [{"type": "function", "name": TOOL, "parameters": SCHEMA}],
        "input": [
            ASKED,
            {"type": "function_call", "call_id": "c", "name": TOOL, "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": output},
        ],
        "output": [{"type": "message", "role": "assistant", "content": text}],
    }


def anthropic(output):
    use = {"type": "tool_use", "id": "c", "name": TOOL, "input": {}}
    answer = {
        "type": "tool_result",
        "tool_use_id": "c",
        "content": [{"type": "text", "text": output}],
    }
    return {
        "tools": [{"name": TOOL, "input_schema": SCHEMA}],
        "messages": [
            ASKED,
            says([use]),
            user([answer]),
            says([{"type": "text", "text": CLAIM["content"]}]),
        ],
    }


def gemini(output):
    declaration = {"name": TOOL, "parameters": {"type": "OBJECT", "required": ["title"]}}
    answer = {"functionResponse": {"name": TOOL, "response": {"result": output}}}
    return {
        "tools": [{"function_declarations": [declaration]}],
        "contents": [
            {"parts": [{"text": ASKED["content"]}]},
            {"role": "model", "parts": [{"functionCall": {"name": TOOL, "args": {}}}]},
            {"role": "user", "parts": [answer]},
            {"role": "model", "parts": [{"text": CLAIM["content"]}]},
        ],
    }


@pytest.mark.parametrize("written", [chat, legacy, responses, anthropic, gemini])
def test_each_format_gives_the_same_verdicts(tmp_path, written):
    bad_arguments = ("invalid_arguments", "schema", 1)
    assert audit(tmp_path, lines(written("Created T-1"))).gist == [bad_arguments]
    failed = audit(tmp_path, lines(written("Error: the project is archived")))
    assert failed.gist == [bad_arguments, ("unsupported_claim", "call_failed", 3)]


def item(call_id):
    return {"type": "function_call", "call_id": call_id, "name": "list_files", "arguments": "{}"}


@pytest.mark.parametrize(
    ("messages", "orphans"),
    [
        ([ASKED, calls("a")], []),
        ([ASKED, calls("a", "b"), result("a")], []),
        ([ASKED, item("a"), item("b")], []),
        ([ASKED, calls("a"), user("Hurry."), result("a"), says("Ok.")], []),
        ([ASKED, calls("a"), user("Hello?")], [("a", 1)]),
        ([ASKED, calls("a"), says("Anything else?")], [("a", 1)]),
        ([ASKED, calls("a", "b"), result("b"), says("Ok.")], [("a", 1)]),
        ([ASKED, calls("a"), calls("b", tool="list_files")], [("a", 1)]),
        ([ASKED, calls("a"), ASKED, calls("a"), result("a"), CLAIM], [("a", 1)]),
        ([ASKED, calls("a"), calls("a"), result("a"), CLAIM], [("a", 1)]),
        ([ASKED, calls("", ""), result(""), says("Ok.")], [("call-1.1", 1)]),
    ],
)
def test_a_call_is_an_orphan_once_the_conversation_has_gone_past_it(tmp_path, messages, orphans):
    found = audit(tmp_path, lines(messages)).found
    assert [(each["call_id"], each["message_index"]) for each in found] == orphans
    assert {each["kind"] for each in found} <= {"orphaned_call"}


def test_two_calls_that_share_an_id_take_their_results_in_order(tmp_path):
    messages = [ASKED, calls("a", "a"), result("a"), result("a", "Error: no"), says("One failed.")]
    done = audit(tmp_path, lines(messages))
    assert (done.gist, "Calls: 2 (1 failed)" in done.stderr) == ([], True)


def test_an_error_flag_counts_whatever_the_text(tmp_path):
    transcript = anthropic("The project is elsewhere.")
    transcript["messages"][2]["content"][0]["is_error"] = True
    assert gist(tmp_path, transcript["messages"]) == [("unsupported_claim", "call_failed", 3)]


def test_tools_are_checked_as_far_as_they_are_known(tmp_path):
    messages = [ASKED, calls("a"), result("a")]
    assert gist(tmp_path, messages) == []
    assert gist(tmp_path, messages, tools=[TOOL]) == []
    assert gist(tmp_path, messages, tools=["list_files"]) == [("wrong_tool", "not_offered", 1)]
    broken = [ASKED, calls("a", arguments="{oops"), result("a", "Error")]
    assert gist(tmp_path, broken) == [("invalid_arguments", "syntax", 1)]


def test_built_in_tools_need_no_listing(tmp_path):
    search = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"q": "x"}}
    assert gist(tmp_path, [ASKED, search, says("Nothing."), ASKED], tools=[TOOL]) == []


def test_a_denied_approval_is_no_orphan_and_backs_no_claim(tmp_path):
    asks = {"type": "mcp_approval_request", "id": "r", "name": TOOL, "arguments": "{}"}
    denial = {"type": "mcp_approval_response", "approval_request_id": "r", "approve": False}
    assert gist(tmp_path, [ASKED, asks, denial, CLAIM]) == [("unsupported_claim", "denied", 3)]
