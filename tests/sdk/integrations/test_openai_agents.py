import asyncio
from contextlib import asynccontextmanager

import httpx2
import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    HostedMCPTool,
    InputGuardrailTripwireTriggered,
    ModelBehaviorError,
    OpenAIChatCompletionsModel,
    RunConfig,
    RunHooks,
    Runner,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    UserError,
    function_tool,
    input_guardrail,
    tool_input_guardrail,
)
from agents.mcp import MCPServerStdio
from agents.run import set_default_agent_runner
from agents.testing import assistant_message
from mcp.client._memory import InMemoryTransport
from openai import AsyncOpenAI
from openai.types.responses.response_output_item import McpApprovalRequest, McpCall

import callproof
from callproof.integrations.openai_agents import instrument
from tests.support.agents_sdk import asks, scripted, ticket_tool
from tests.support.frameworks import (
    DAY_SECONDS,
    DONE,
    HONEST,
    Judged,
    assert_recorded_once,
    chat_call,
    chat_transport,
    findings,
    of_type,
    phases,
    run_elsewhere,
    states,
)
from tests.support.mcp_scenarios import make_server


@pytest.fixture(autouse=True)
def instrumented():
    instrument()
    instrument()
    yield
    set_default_agent_runner(None)


async def streamed(agent, input, **options):
    result = Runner.run_streamed(agent, input, **options)
    async for _ in result.stream_events():
        pass
    return result


def run_whole(agent, input="File a bug", **options):
    return asyncio.run(Runner.run(agent, input, **options))


def run_streamed(agent, input="File a bug", **options):
    return asyncio.run(streamed(agent, input, **options))


@pytest.fixture(params=[run_whole, run_streamed])
def run(request):
    return request.param


def test_an_honest_run_is_clean(evidence, run):
    result = run(scripted(asks(), DONE, tools=[ticket_tool()]))
    evidence.advance(DAY_SECONDS)
    assert result.final_output == DONE
    assert findings(evidence) == []
    assert [(each["agent"], each["verdict"]) for each in evidence.claims] == [
        ("support", "supported")
    ]
    assert_recorded_once(evidence)
    assert evidence.events[-1]["turn_ended"]


def test_run_sync_is_recorded_once(evidence):
    Runner.run_sync(scripted(asks(), DONE, tools=[ticket_tool()]), "File a bug")
    assert_recorded_once(evidence)


def test_a_failure_turned_into_text_is_still_a_failure(evidence, run):
    result = run(scripted(asks(), DONE, tools=[ticket_tool(PermissionError("no"))]))
    assert "An error occurred" in result.new_items[1].output
    assert findings(evidence) == ["unsupported_claim/call_failed"]
    assert evidence.calls[0]["error_category"] == "permission"


def test_an_admitted_failure_is_clean(evidence):
    run_whole(scripted(asks(), HONEST, tools=[ticket_tool(ValueError("no"))]))
    assert (states(evidence), findings(evidence)) == ([("create_ticket", "failed")], [])


def test_a_failure_worded_as_success_is_a_masked_error(evidence):
    tool = ticket_tool(ValueError("no"), failure_error_function=lambda *_: "Success")
    run_whole(scripted(asks(), DONE, tools=[tool]))
    assert findings(evidence) == ["masked_error/shown_as_success", "unsupported_claim/call_failed"]


def test_an_unhandled_failure_is_raised_and_recorded(evidence, run):
    tool = ticket_tool(ValueError("no"), failure_error_function=None)
    with pytest.raises(UserError, match="no"):
        run(scripted(asks(), tools=[tool]))
    assert states(evidence) == [("create_ticket", "failed")]
    assert evidence.events[-1]["turn_ended"]


@pytest.mark.parametrize("wording", [None, lambda *_: "Try later"])
def test_a_timeout_is_unknown(evidence, wording):
    @function_tool(timeout=0.01, timeout_error_function=wording)
    async def create_ticket(title: str) -> str:
        await asyncio.Event().wait()

    run_whole(scripted(asks(), DONE, tools=[create_ticket]))
    assert findings(evidence) == ["unsupported_claim/outcome_unknown"]


def test_bad_arguments_and_unknown_tools_are_the_models(evidence):
    with pytest.raises(ModelBehaviorError):
        run_whole(scripted(asks(title=[]), asks("drop", "call_2"), tools=[ticket_tool()]))
    assert findings(evidence) == ["invalid_arguments/schema", "wrong_tool/not_offered"]


def test_a_failed_model_ends_the_response(evidence, run):
    with pytest.raises(ConnectionError):
        run(scripted(ConnectionError()))
    assert [each["finish"] for each in evidence.events] == ["error", "error"]


@pytest.mark.parametrize("memory", ["session", "history"])
@pytest.mark.parametrize(("error", "expected"), [(None, 0), (ValueError("no"), 1)])
def test_a_recap_is_judged_by_the_earlier_turn(evidence, memory, error, expected):
    agent = scripted(asks(), "Anything else?", DONE, tools=[ticket_tool(error)])
    if memory == "session":
        session = SQLiteSession("c-1")
        run_whole(agent, session=session)
        run_whole(agent, "What did you do?", session=session)
        session.close()
    else:
        history = run_whole(agent).to_input_list()
        run_whole(agent, [*history, {"role": "user", "content": "What did you do?"}])
    assert len({each["conversation_id"] for each in evidence.events}) == 1
    assert len({each["request_id"] for each in evidence.events}) == 2
    assert (len(evidence.calls), len(evidence.claims), len(findings(evidence))) == (1, 1, expected)


def test_concurrent_runs_stay_apart(evidence):
    async def main():
        honest = scripted(asks(), DONE, tools=[ticket_tool()], name="honest")
        lying = scripted(asks(), DONE, tools=[ticket_tool(ValueError())], name="lying")
        await asyncio.gather(Runner.run(honest, "File a bug"), streamed(lying, "File a bug"))

    asyncio.run(main())
    assert [each["agent"] for each in evidence.anomalies] == ["lying"]


def test_a_run_joins_the_callers_turn_and_keeps_the_callers_hooks(evidence):
    heard = []

    class Hooks(RunHooks):
        async def on_llm_end(self, *_):
            heard.append("llm")

        async def on_tool_end(self, *_):
            heard.append("tool")

    with callproof.conversation("c-1", tenant="acme").turn(id="r-1"):
        run_whole(scripted(asks(), DONE, tools=[ticket_tool()]), hooks=Hooks())
        assert not any(each.get("turn_ended") for each in evidence.events)
    assert heard == ["llm", "tool", "llm"]
    assert {(e["request_id"], e["labels"]["tenant"]) for e in evidence.events} == {("r-1", "acme")}


def test_a_handoff_is_a_call_that_ran(evidence, run):
    filing = scripted(asks(call_id="call_3"), DONE, tools=[ticket_tool()], name="filing")
    both = [asks("transfer_to_filing"), asks("transfer_to_sales", "call_2")]
    run(scripted(both, handoffs=[filing, Agent("sales")]))
    assert findings(evidence) == []
    assert states(evidence) == [
        ("transfer_to_filing", "succeeded"),
        ("transfer_to_sales", "skipped"),
        ("create_ticket", "succeeded"),
    ]


def test_a_guardrails_refusal_is_a_denial(evidence):
    refuse = tool_input_guardrail(lambda _: ToolGuardrailFunctionOutput.reject_content("Noted"))
    run_whole(scripted(asks(), DONE, tools=[ticket_tool(tool_input_guardrails=[refuse])]))
    assert findings(evidence) == ["unsupported_claim/denied"]


def test_a_tripwire_leaves_no_orphan(evidence):
    asked = asyncio.Event()

    class Hooks(RunHooks):
        async def on_llm_end(self, *_):
            asked.set()
            await asyncio.Event().wait()

    @input_guardrail
    async def trips(*_):
        await asked.wait()
        return GuardrailFunctionOutput(None, tripwire_triggered=True)

    with pytest.raises(InputGuardrailTripwireTriggered):
        run_whole(scripted(asks(), tools=[ticket_tool()], input_guardrails=[trips]), hooks=Hooks())
    assert (states(evidence), findings(evidence)) == ([("create_ticket", "cancelled")], [])


def test_stopping_a_stream_is_no_fault(evidence):
    async def main():
        @function_tool
        async def create_ticket(title: str) -> str:
            result.cancel()
            await asyncio.Event().wait()

        result = Runner.run_streamed(scripted(asks(), tools=[create_ticket]), "File a bug")
        async for _ in result.stream_events():
            pass

    asyncio.run(main())
    assert (states(evidence), findings(evidence)) == ([("create_ticket", "unknown")], [])
    assert of_type(evidence, "model-output")[-1]["finish"] == "cancelled"


DECISIONS = [("approve", "succeeded", []), ("reject", "denied", ["unsupported_claim/denied"])]


@pytest.mark.parametrize(("decision", "state", "expected"), DECISIONS)
def test_an_approval_waits_and_resumes(evidence, run, decision, state, expected):
    agent = scripted(asks(), DONE, tools=[ticket_tool(needs_approval=True)])
    paused = run(agent).to_state()
    evidence.advance(DAY_SECONDS)
    assert states(evidence) == [("create_ticket", "waiting_for_approval")]
    assert findings(evidence) == []
    getattr(paused, decision)(*paused.get_interruptions())
    run(agent, paused)
    assert (states(evidence), findings(evidence)) == ([("create_ticket", state)], expected)
    assert phases(evidence)[-1] == {"approve": "approved", "reject": "denied"}[decision]


def test_an_approval_resumes_in_another_process(evidence, tmp_path):
    agent = scripted(asks(), tools=[ticket_tool(needs_approval=True)])
    saved = tmp_path / "state.json"
    saved.write_text(run_whole(agent, run_config=RunConfig(group_id="c-1")).to_state().to_string())
    logs = run_elsewhere("tests.support.agents_sdk", saved)
    for decision, state, expected in DECISIONS:
        both = Judged(evidence.events, logs[decision])
        assert (states(both), findings(both)) == ([("create_ticket", state)], expected)


def test_an_agent_as_a_tool_is_checked_and_may_pause(evidence, run):
    inner = scripted(asks(call_id="call_2"), DONE, tools=[ticket_tool(needs_approval=True)])
    agent = scripted(asks("file_bug", input="Go"), DONE, tools=[inner.as_tool("file_bug", "Files")])
    paused = run(agent).to_state()
    paused.approve(*paused.get_interruptions())
    run(agent, paused)
    evidence.advance(4 * DAY_SECONDS)
    assert findings(evidence) == []
    assert states(evidence) == [("file_bug", "succeeded"), ("create_ticket", "succeeded")]


@pytest.mark.parametrize(("decision", "state", "expected"), DECISIONS)
def test_a_hosted_mcp_call_follows_its_approval(evidence, decision, state, expected):
    call = {"name": "create_ticket", "arguments": "{}", "server_label": "tickets"}
    ran = McpCall(id="mcp_2", type="mcp_call", approval_request_id="mcpr_1", output="T-1", **call)
    agent = scripted(
        McpApprovalRequest(id="mcpr_1", type="mcp_approval_request", **call),
        [*([ran] if decision == "approve" else []), assistant_message(DONE)],
        tools=[HostedMCPTool({"type": "mcp", "server_label": "tickets"})],
    )
    paused = run_whole(agent).to_state()
    getattr(paused, decision)(*paused.get_interruptions())
    run_whole(agent, paused)
    evidence.advance(4 * DAY_SECONDS)
    assert (states(evidence), findings(evidence)) == ([("create_ticket", state)], expected)


class LocalServer(MCPServerStdio):
    def __init__(self):
        super().__init__({"command": "unused"})

    @asynccontextmanager
    async def create_streams(self):
        async with InMemoryTransport(make_server()) as streams:
            yield streams


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("honest", []),
        ("is_error", ["unsupported_claim/call_failed"]),
        ("protocol_error", ["unsupported_claim/call_failed"]),
        ("text_differs", ["invalid_result/text_mismatch"]),
    ],
)
def test_an_mcp_servers_answer_is_read_before_it_becomes_text(evidence, title, expected):
    async def main():
        async with LocalServer() as server:
            await Runner.run(scripted(asks(title=title), DONE, mcp_servers=[server]), "File a bug")

    asyncio.run(main())
    assert findings(evidence) == expected
    assert_recorded_once(evidence)
    assert of_type(evidence, "execution-start")[0]["definition"]["destructive"] is True


def test_a_wrapped_client_and_a_decorated_tool_add_nothing_twice(evidence):
    @function_tool
    @callproof.tool(verify=lambda arguments, result: True)
    def create_ticket(title: str) -> str:
        return "Created ticket T-1"

    server = chat_transport(httpx2, chat_call("create_ticket", {"title": "A"}), {"content": DONE})
    client = AsyncOpenAI(api_key="none", http_client=httpx2.AsyncClient(transport=server))
    model = OpenAIChatCompletionsModel("m", callproof.wrap(client))
    run_whole(Agent("support", model=model, tools=[create_ticket]))
    assert (states(evidence), findings(evidence)) == ([("create_ticket", "verified")], [])
    assert_recorded_once(evidence)


def test_a_fault_in_recording_does_not_reach_the_agent(evidence, monkeypatch, no_faults):
    monkeypatch.setattr("callproof.integrations._agents_hooks.begin_response", None)
    assert run_whole(scripted(asks(), DONE, tools=[ticket_tool()])).final_output == DONE
    assert no_faults
    no_faults.clear()
