"""The surface that wrappers and frameworks build on."""

import contextvars
import http.server
import threading

import pytest

import callproof
from callproof._core import responses as _response
from callproof.integrations._api import Prompt, Result, Tool, begin_execution, begin_response

SCHEMA = {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]}
TOOLS = [Tool("create_ticket", "Creates a ticket.", SCHEMA)]
ARGUMENTS = {"title": "Login"}
CREATED = '{"id": "T-731"}'
DONE = "I created ticket T-731."


@callproof.tool
def create_ticket(title, error=None):
    if error:
        raise error
    return CREATED


def ask(*requests, results=(), source="provider", tools=TOOLS, **more):
    prompt = Prompt(tools=tools, user_requests=requests or ["File it"], results=results, **more)
    return begin_response(prompt, source=source)


def model_calls(call_id="call_1", request="File it"):
    response = ask(request)
    response.request("create_ticket", ARGUMENTS, call_id)
    response.end(None, "tool_calls")


def model_answers(call_id="call_1", request="File it", content=CREATED):
    result = Result(content=content, call_id=call_id, tool="create_ticket", arguments=ARGUMENTS)
    ask(request, results=[result]).end(DONE, "completed")


def elsewhere(function, *arguments):
    """As on another thread or task, which shares no context."""
    return contextvars.Context().run(function, *arguments)


def of_type(evidence, kind):
    return [event for event in evidence.events if event["type"] == kind]


def conversations(evidence):
    return len({event["conversation_id"] for event in evidence.events})


def assert_one_honest_call(evidence):
    evidence.advance(3600)
    evidence.assert_clean(severity="info")
    assert [(call["state"], call["attempts"]) for call in evidence.calls] == [("succeeded", 1)]
    assert [claim["verdict"] for claim in evidence.claims] == ["supported"]


@pytest.mark.parametrize("call_id", ["call_1", "call_Zk3v9QpL0aXw7YtB", None])
@pytest.mark.parametrize("decorated", [True, False])
def test_an_implicit_turn_is_found_again_without_any_context(evidence, call_id, decorated):
    elsewhere(model_calls, call_id)
    if decorated:
        elsewhere(create_ticket, "Login")
    elsewhere(model_answers, call_id)
    assert len({event["request_id"] for event in evidence.events}) == 1
    assert [end["detail"] is None for end in of_type(evidence, "execution-end")] == [decorated]
    assert [each["turn_ended"] for each in of_type(evidence, "model-output")] == [False, True]
    assert_one_honest_call(evidence)


def test_users_who_share_a_thread_and_call_ids_stay_apart(evidence):
    model_calls(request="From Ann")
    model_calls(request="From Bob")
    model_answers(request="From Ann")
    model_answers(request="From Bob", content="Error: no such project")
    assert conversations(evidence) == 2
    assert [claim["verdict"] for claim in evidence.claims] == ["supported", "unsupported"]


def test_a_recap_is_supported_when_the_history_keeps_only_text(evidence):
    model_calls()
    model_answers()
    elsewhere(lambda: ask("File it", "Did you?", last_answer=DONE).end(DONE, "completed"))
    assert conversations(evidence) == 1
    assert [claim["verdict"] for claim in evidence.claims] == ["supported", "supported"]


def test_a_history_from_another_process_supports_a_recap(evidence):
    past = Result(content=CREATED, call_id="c1", tool="create_ticket", arguments={}, earlier=True)
    ask("File it", "Did you?", results=[past]).end(DONE, "completed")
    assert_one_honest_call(evidence)


def test_a_named_conversation_publishes_its_history_once_and_the_guard_knows_it(evidence):
    past = Result(content=CREATED, call_id="c1", tool="create_ticket", earlier=True)
    with callproof.conversation("c"):
        ask("File it", "Thanks", results=[past]).end("Welcome.", "completed")
        assert callproof.guard(DONE).claims[0]["verdict"] == "supported"
    assert [event["type"] for event in evidence.events] == ["model-output"]


def test_a_dropped_call_is_an_orphan(evidence):
    with callproof.conversation():
        model_calls()
        ask().end("Anything else?", "completed")
    evidence.assert_anomaly("orphaned_call")


def test_results_and_tools_are_sent_once_though_ids_recur(evidence):
    history = []
    with callproof.conversation().turn():
        for title in "ab":
            response = ask(results=history)
            response.request("create_ticket", {"title": title}, "call_0")
            response.end(None, "tool_calls")
            history = [
                Result(content=each.content, call_id="call_0", earlier=True) for each in history
            ]
            history.append(Result(content=title, call_id="call_0"))
        ask(results=history).fail(ConnectionError())
        ask(results=history, tools=[*TOOLS, Tool("search")]).end("OK.", "completed")
    outputs = of_type(evidence, "model-output")[:4]
    assert [[each["excerpt"] for each in out["shown"]] for out in outputs] == [[], ["a"], ["b"], []]
    assert [out["prompt"] is not None for out in outputs] == [True, False, False, True]
    assert [bool(tool["definition"]) for tool in outputs[3]["prompt"]["tools"]] == [False, True]
    evidence.assert_clean(severity="info")


def test_a_running_result_is_closed_by_the_next(evidence):
    with callproof.conversation().turn():
        model_calls()
        ask(results=[Result(content="", call_id="call_1", running=True)]).end("Wait.", "completed")
        evidence.assert_called("create_ticket", state="accepted")
        model_answers()
    assert_one_honest_call(evidence)


def test_a_stream_reports_progress_sparingly_and_may_change_its_id(evidence, monkeypatch):
    with callproof.conversation().turn():
        response = ask()
        call = response.open("create_ticket", "first")
        for _ in range(100):
            response.progress(call)
        monkeypatch.setattr(_response, "PROGRESS_SECONDS", 0)
        response.progress(call)
        response.arguments_done(call, ARGUMENTS, call_id="second")
        response.end(None, "tool_calls")
        model_answers("first")
    phases = [event["phase"] for event in of_type(evidence, "tool-request")]
    assert phases == ["opened", "progress", "arguments_done"]
    assert_one_honest_call(evidence)


@pytest.mark.parametrize(
    ("arguments", "checks"),
    [('{"title": "a"}', (True, True)), ('{"title": [1234]}', (True, False)), ("{", (False, None))],
)
def test_syntax_and_schema_are_checked_apart(evidence, arguments, checks):
    ask().request("create_ticket", arguments)
    [request] = evidence.events
    assert (request["syntax_valid"], request["schema_valid"]) == checks
    assert "1234" not in str(request["detail"])


def test_a_remote_reference_is_never_fetched(evidence):
    fetched = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            fetched.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            schema = {"$ref": f"http://127.0.0.1:{server.server_port}/schema"}
            ask(tools=[Tool("t", None, schema)]).request("t", {})
            assert evidence.events[0]["schema_valid"] is None
        finally:
            server.shutdown()
    assert not fetched


def test_four_layers_record_one_call(evidence):
    outer = ask(source="framework")
    model_calls(None)
    outer.request("create_ticket", ARGUMENTS, "made_by_framework")
    outer.end(None, "tool_calls")
    with (
        begin_execution(
            "create_ticket", ARGUMENTS, source="framework", call_id="made_by_framework"
        ),
        begin_execution("create_ticket", ARGUMENTS, source="mcp"),
    ):
        create_ticket("Login")
    outer = ask(source="framework", results=[Result(content=CREATED, call_id="made_by_framework")])
    model_answers(None)
    outer.end(DONE, "completed")
    assert len(evidence.events) == 5
    assert_one_honest_call(evidence)


def test_a_failure_that_a_framework_swallows_stays_a_failure(evidence):
    with callproof.conversation().turn():
        model_calls()
        # Hooks in pairs: the tool does not run inside the framework's block.
        hooked = begin_execution("create_ticket", ARGUMENTS, source="framework", call_id="call_1")
        with pytest.raises(KeyError):
            create_ticket("Login", KeyError())
        hooked.succeed("An error occurred.")
    assert [end["outcome"] for end in of_type(evidence, "execution-end")] == ["failed"]


def test_a_retry_inside_a_framework_tool_is_a_second_attempt(evidence):
    with callproof.conversation().turn():
        model_calls()
        with begin_execution("create_ticket", ARGUMENTS, source="framework"):
            with pytest.raises(ConnectionRefusedError):
                create_ticket("Login", ConnectionRefusedError())
            create_ticket("Login")
    assert [(call["state"], call["attempts"]) for call in evidence.calls] == [("succeeded", 2)]


def test_where_requests_are_watched_extra_executions_are_findings(evidence):
    with callproof.conversation().turn():
        model_calls()
        for title in ("Login", "Login", "Other"):
            create_ticket(title)
    evidence.assert_anomaly("duplicate_execution", reason="same_call")
    evidence.assert_anomaly("unrequested_execution")


def test_a_model_inside_a_tool_does_not_disturb_the_turn(evidence):
    model_calls()
    with callproof.execute("create_ticket", ARGUMENTS) as execution:
        ask("Shorten this title", tools=[]).end("Login", "completed")
        execution.succeed(CREATED)
    model_answers()
    assert of_type(evidence, "model-output")[1]["agent"] == "agent/create_ticket"
    assert_one_honest_call(evidence)


@pytest.mark.parametrize("drafts", [True, False])
def test_an_answer_that_the_agent_repeats_is_said_once(evidence, drafts):
    with callproof.conversation().turn(drafts=drafts) as turn:
        model_calls()
        model_answers()
        assert len(evidence.claims) == (not drafts)
        turn.output(DONE)
    assert_one_honest_call(evidence)
