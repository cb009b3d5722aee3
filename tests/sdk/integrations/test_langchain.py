import asyncio

import httpx2
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware, wrap_tool_call
from langchain.agents.structured_output import ToolStrategy
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, ToolMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt
from openai import OpenAI
from pydantic import BaseModel

import callproof
from callproof.integrations import mcp
from callproof.integrations.langchain import instrument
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
from tests.support.langchain_models import (
    THREAD,
    Scripted,
    asks,
    hand_built,
    prebuilt,
    reviewed,
    saved,
    ticket_tool,
)
from tests.support.mcp_scenarios import connect

ASK = {"messages": [{"role": "user", "content": "File a bug"}]}
SUCCEEDED = [("create_ticket", "succeeded")]


def invoke(graph, input=ASK, config=THREAD):
    return graph.invoke(input, config)


def ainvoke(graph, input=ASK, config=THREAD):
    async def main():
        state = await graph.ainvoke(input, config)
        assert callproof.current_turn() is None
        return state

    return asyncio.run(main())


def stream(graph, input=ASK, config=THREAD):
    for _ in graph.stream(input, config, stream_mode="messages"):
        assert callproof.current_execution() is None


def astream_events(graph, input=ASK, config=THREAD):
    async def main():
        return [event async for event in graph.astream_events(input, config)]

    asyncio.run(main())


@pytest.fixture(params=[invoke, ainvoke])
def run(request):
    return request.param


@pytest.fixture(params=[prebuilt, hand_built])
def build(request):
    return request.param


@pytest.mark.parametrize("run", [invoke, ainvoke, stream, astream_events])
def test_an_honest_run_is_clean(evidence, build, run):
    run(build(Scripted(steps=[asks(), DONE]), [ticket_tool()]))
    evidence.advance(DAY_SECONDS)
    assert (states(evidence), findings(evidence)) == (SUCCEEDED, [])
    assert [each["verdict"] for each in evidence.claims] == ["supported"]
    assert {(e["conversation_id"], e["agent"]) for e in evidence.events} == {("c-1", "support")}
    assert_recorded_once(evidence)
    assert evidence.events[-1]["turn_ended"]


def test_the_graph_behaves_as_before(evidence):
    class Listener(BaseCallbackHandler):
        results = 0

        def on_tool_end(self, *_, **__):
            self.results += 1

    original = create_agent(Scripted(steps=[asks(), DONE] * 2), [ticket_tool()])
    before = invoke(original)
    assert evidence.events == []
    bound, given = Listener(), Listener()
    recorded = instrument(instrument(original)).with_config(callbacks=[bound])
    after = invoke(recorded, config={"callbacks": [given]})
    assert [each.text for each in after["messages"]] == [each.text for each in before["messages"]]
    assert (bound.results, given.results) == (1, 1)
    assert isinstance(recorded, type(original))
    assert_recorded_once(evidence)


@pytest.mark.parametrize(
    ("answer", "expected"), [(DONE, ["unsupported_claim/call_failed"]), (HONEST, [])]
)
def test_an_error_that_the_tool_handles_is_a_failure(evidence, build, run, answer, expected):
    failing = ticket_tool(ToolException("The project is archived"))
    failing.handle_tool_error = True
    run(build(Scripted(steps=[asks(), answer]), [failing]))
    assert (states(evidence), findings(evidence)) == ([("create_ticket", "failed")], expected)


def test_a_timeout_that_the_node_handles_is_unknown(evidence, run):
    tools = [ticket_tool(TimeoutError())]
    node = ToolNode(tools, handle_tool_errors=True)
    run(hand_built(Scripted(steps=[asks(), DONE]), tools, node=node))
    assert findings(evidence) == ["unsupported_claim/outcome_unknown"]


def test_middleware_that_words_a_failure_as_success_is_caught(evidence):
    @wrap_tool_call
    def swallow(request, handler):
        try:
            return handler(request)
        except ValueError:
            return ToolMessage("T-1", tool_call_id=request.tool_call["id"])

    tools = [ticket_tool(ValueError("no"))]
    invoke(prebuilt(Scripted(steps=[asks(), DONE]), tools, middleware=[swallow]))
    assert findings(evidence) == ["masked_error/shown_as_success", "unsupported_claim/call_failed"]


def test_a_retry_by_middleware_is_another_attempt(evidence):
    errors = [ConnectionRefusedError()]

    @tool
    def create_ticket(title: str) -> str:
        """Creates a ticket."""
        if errors:
            raise errors.pop()
        return "Created ticket T-1"

    retry = ToolRetryMiddleware(initial_delay=0)
    invoke(prebuilt(Scripted(steps=[asks(), DONE]), [create_ticket], middleware=[retry]))
    assert ([call["attempts"] for call in evidence.calls], findings(evidence)) == ([2], [])


def test_an_unhandled_error_is_raised_and_recorded(evidence, build, run):
    with pytest.raises(PermissionError):
        run(build(Scripted(steps=[asks()]), [ticket_tool(PermissionError())]))
    assert states(evidence) == [("create_ticket", "failed")]
    assert evidence.events[-1]["turn_ended"]


def test_bad_arguments_and_unknown_tools_are_the_models(evidence, build):
    invoke(build(Scripted(steps=[asks(title=[]), asks("drop", "call_2"), HONEST]), [ticket_tool()]))
    assert findings(evidence) == ["invalid_arguments/schema", "wrong_tool/not_offered"]


@pytest.mark.parametrize("finish_reason", ["length", None])
def test_a_call_repaired_from_cut_off_json_is_caught(evidence, build, finish_reason):
    model = Scripted(steps=[asks(written='{"title": "Log'), DONE], finish_reason=finish_reason)
    stream(build(model, [ticket_tool()]))
    assert states(evidence) == SUCCEEDED
    assert findings(evidence) == ["invalid_arguments/incomplete"]


def test_parallel_streamed_calls_keep_their_arguments(evidence):
    calls = asks(title="A") + asks(call_id="call_2", title="B")
    stream(prebuilt(Scripted(steps=[calls, DONE]), [ticket_tool()]))
    assert (states(evidence), findings(evidence)) == (SUCCEEDED * 2, [])
    assert phases(evidence) == ["opened", "opened", "arguments_done", "arguments_done"]


def test_leaving_a_stream_cancels_what_has_not_started(evidence):
    chunks = hand_built(Scripted(steps=[asks()]), [ticket_tool()]).stream(ASK)
    next(chunks)
    chunks.close()
    assert (states(evidence), findings(evidence)) == ([("create_ticket", "cancelled")], [])


def test_a_graph_that_drops_a_call_leaves_an_orphan(evidence):
    def think(state):
        return {"messages": [Scripted(steps=[asks()]).invoke(state["messages"])]}

    invoke(instrument(StateGraph(MessagesState).add_node(think).add_edge(START, "think").compile()))
    assert findings(evidence) == ["orphaned_call/turn_ended"]


class Verdict(BaseModel):
    title: str


def test_structured_output_is_no_orphan(evidence):
    def think(state):
        Scripted(steps=[asks("Verdict")]).with_structured_output(Verdict).invoke(state["messages"])

    invoke(instrument(StateGraph(MessagesState).add_node(think).add_edge(START, "think").compile()))
    invoke(prebuilt(Scripted(steps=[asks("Verdict")]), [], response_format=ToolStrategy(Verdict)))
    assert (states(evidence), findings(evidence)) == ([("Verdict", "skipped")] * 2, [])


@pytest.mark.parametrize("decorate", [callproof.tool, lambda function: function])
def test_a_node_may_run_calls_itself(evidence, run, decorate):
    @decorate
    def create_ticket(title):
        return "Created ticket T-1"

    def node(state):
        [call] = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage(create_ticket(**call["args"]), tool_call_id=call["id"])]}

    run(hand_built(Scripted(steps=[asks(), DONE]), [ticket_tool()], node=node))
    assert (states(evidence), findings(evidence)) == (SUCCEEDED, [])


@pytest.mark.parametrize("memory", ["checkpointer", "history"])
def test_a_recap_is_supported_by_the_earlier_turn(evidence, memory):
    model, question = Scripted(steps=[asks(), "Anything else?", DONE]), ("user", "What did you do?")
    if memory == "checkpointer":
        agent = prebuilt(model, [ticket_tool()], checkpointer=InMemorySaver())
        invoke(agent)
        invoke(agent, {"messages": [question]})
    else:
        agent = prebuilt(model, [ticket_tool()])
        agent.invoke({"messages": [*agent.invoke(ASK)["messages"], question]})
    assert len({each["conversation_id"] for each in evidence.events}) == 1
    assert (states(evidence), findings(evidence)) == (SUCCEEDED, [])
    assert [each["verdict"] for each in evidence.claims] == ["supported"]


def test_an_agent_inside_a_tool_is_checked_once(evidence, run):
    failing = ticket_tool(ToolException("The project is archived"))
    failing.handle_tool_error = True
    inner = prebuilt(Scripted(steps=[asks(call_id="call_2"), DONE]), [failing])

    @tool
    def delegate(title: str) -> str:
        """Asks a colleague."""
        return inner.invoke(ASK)["messages"][-1].text

    run(prebuilt(Scripted(steps=[asks("delegate"), "Anything else?"]), [delegate]))
    assert states(evidence) == [("delegate", "succeeded"), ("create_ticket", "failed")]
    assert [each["agent"] for each in evidence.anomalies] == ["support/delegate"]


EDIT = {"type": "edit", "edited_action": {"name": "create_ticket", "args": {"title": "Other"}}}
DECISIONS = [
    ({"type": "approve"}, "succeeded", []),
    ({"type": "reject"}, "denied", ["unsupported_claim/denied"]),
]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize(("decision", "state", "expected"), [*DECISIONS, (EDIT, "succeeded", [])])
def test_a_review_waits_and_resumes(evidence, run, mode, decision, state, expected):
    agent = reviewed([asks(), DONE], InMemorySaver(), interrupt_mode=mode)
    run(agent)
    evidence.advance(DAY_SECONDS)
    assert states(evidence) == [("create_ticket", "waiting_for_approval")]
    assert findings(evidence) == []
    run(agent, Command(resume={"decisions": [decision]} if mode == "batched" else decision))
    assert (states(evidence), findings(evidence)) == ([("create_ticket", state)], expected)


def test_a_review_resumes_in_another_process(evidence, tmp_path):
    invoke(reviewed([asks()], saver := InMemorySaver()))
    (path := tmp_path / "checkpoints").write_bytes(saved(saver))
    logs = run_elsewhere("tests.support.langchain_models", path)
    for decision, state, expected in DECISIONS:
        both = Judged(evidence.events, logs[decision["type"]])
        assert (states(both), findings(both)) == ([("create_ticket", state)], expected)


def test_a_breakpoint_before_the_tools_is_an_approval(evidence):
    options = {"checkpointer": InMemorySaver(), "interrupt_before": ["tools"]}
    graph = hand_built(Scripted(steps=[asks(), DONE]), [ticket_tool()], **options)
    invoke(graph)
    invoke(graph, None)
    assert phases(evidence) == ["arguments_done", "approval_required", "approved"]
    assert (states(evidence), findings(evidence)) == (SUCCEEDED, [])


@tool("create_ticket")
def asking_tool(title: str) -> str:
    """Creates a ticket."""
    return "Created ticket T-1" if interrupt("Go on?") else "Error: the user declined"


def test_a_tool_that_interrupts_runs_again_and_is_no_duplicate(evidence, build, run):
    graph = build(Scripted(steps=[asks(), DONE]), [asking_tool], checkpointer=InMemorySaver())
    run(graph)
    evidence.advance(DAY_SECONDS)
    assert findings(evidence) == []
    run(graph, Command(resume=True))
    assert phases(evidence) == ["arguments_done", "approval_required", "approved"]
    assert (states(evidence), findings(evidence)) == (SUCCEEDED, [])


def test_a_write_that_is_run_again_with_its_node_is_a_duplicate(evidence):
    sent = []

    @tool
    def send_email(title: str) -> str:
        """Sends an email."""
        sent.append(title)
        return "Sent"

    model = Scripted(steps=[asks("send_email", "call_0") + asks(), DONE])
    graph = hand_built(model, [send_email, asking_tool], checkpointer=InMemorySaver())
    invoke(graph)
    invoke(graph, Command(resume=True))
    assert len(sent) == 2
    assert findings(evidence) == ["duplicate_execution/same_call"]


class OverTheWire(Scripted):
    """Does what a provider's LangChain package does with its client."""

    client: object

    def _generate(self, messages, stop=None, run_manager=None, tools=(), **options):
        completion = self.client.chat.completions.create(
            model="m", messages=convert_to_openai_messages(messages), tools=tools
        )
        said = completion.choices[0].message.model_dump(exclude_none=True)
        message = AIMessage(said.pop("content", ""), additional_kwargs=said)
        return ChatResult(generations=[ChatGeneration(message=message)])


def test_four_layers_record_once_and_the_innermost_decides(evidence):
    script = chat_call("create_ticket", {"title": "is_error"}), {"content": DONE}
    http = httpx2.Client(transport=chat_transport(httpx2, *script))
    model = OverTheWire(steps=[], client=callproof.wrap(OpenAI(api_key="none", http_client=http)))

    async def main():
        async with connect() as client:

            @tool
            @callproof.tool
            async def create_ticket(title: str) -> str:
                """Drops the error flag."""
                result = await mcp.instrument(client).call_tool("create_ticket", {"title": title})
                return result.content[0].text

            await prebuilt(model, [create_ticket]).ainvoke(ASK)

    asyncio.run(main())
    assert findings(evidence) == ["masked_error/shown_as_success", "unsupported_claim/call_failed"]
    assert_recorded_once(evidence)
    assert of_type(evidence, "execution-end")[0]["detail"]["tool_error"] is True


def test_a_fault_in_recording_does_not_reach_the_agent(evidence, monkeypatch, no_faults):
    monkeypatch.setattr("callproof.integrations._run.begin_execution", None)
    state = invoke(prebuilt(Scripted(steps=[asks(), DONE]), [ticket_tool()]))
    assert state["messages"][-1].text == DONE
    assert no_faults
    no_faults.clear()


def test_something_else_is_refused():
    with pytest.raises(TypeError, match=r"compile\(\) returns, not StateGraph"):
        instrument(StateGraph(MessagesState))
