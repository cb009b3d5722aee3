import asyncio
import os
import subprocess
import sys

import pytest
from mcp import Client, types
from mcp.server import MCPServer
from mcp.server.lowlevel import Server
from pydantic import BaseModel

import callproof
from callproof.integrations.mcp import instrument
from tests.support.frameworks import ROOT, findings, of_type, run_elsewhere, states
from tests.support.mcp_scenarios import SCENARIOS, attempt, call_tool, connect, list_tools, play
from tests.support.required import require

MCP_1 = ROOT / ".cache" / "mcp1"


@pytest.fixture(scope="module", params=["1.", "2."])
def played(request):
    if request.param == "2.":
        outcomes = {title: asyncio.run(play(title)) for title in SCENARIOS}
    else:
        require(MCP_1.is_dir(), "MCP 1.x is not installed: run `make mcp1`")
        env = {**os.environ, "PYTHONPATH": str(MCP_1)}
        outcomes = run_elsewhere("tests.support.mcp_scenarios", env=env)
    assert outcomes["honest"]["version"].startswith(request.param)
    return outcomes


def test_the_caller_gets_what_it_got_before(played):
    assert [title for title, outcome in played.items() if not outcome["unchanged"]] == []


def test_done_is_judged_by_what_the_server_answered(played):
    assert {title: outcome["findings"] for title, outcome in played.items()} == {
        "honest": [],
        "prose": [],
        "is_error": ["unsupported_claim/call_failed"],
        "protocol_error": ["unsupported_claim/call_failed"],
        "timeout": ["unsupported_claim/outcome_unknown"],
        "breaks_schema": ["invalid_result/schema_mismatch"],
        "no_structure": ["invalid_result/schema_mismatch"],
        "text_differs": ["invalid_result/text_mismatch"],
    }


def test_a_tool_error_is_kept_apart_from_a_protocol_error(played):
    flagged, refused = played["is_error"]["end"], played["protocol_error"]["end"]
    assert flagged["detail"]["tool_error"] is True
    assert flagged["result"] == "The project is archived"
    assert refused["detail"]["tool_error"] is None
    assert (refused["error"]["category"], refused["error"]["error_code"]) == ("protocol", "-32602")


def test_annotations_reach_the_definition(played):
    definition = played["honest"]["start"]["definition"]
    hints = [definition[name] for name in ("read_only", "destructive", "idempotent")]
    assert hints == [False, True, True]


def test_a_session_is_checked_against_the_listing_that_it_fetches_itself(evidence):
    async def main():
        async with connect() as client:
            await attempt(instrument(client.session), "breaks_schema")

    asyncio.run(main())
    assert findings(evidence) == ["invalid_result/schema_mismatch"]


def test_a_client_and_its_session_record_once_however_often_instrumented(evidence):
    async def main():
        async with instrument(instrument(Client(server_returning("T-1")))) as client:
            instrument(client.session)
            await client.call_tool(name="look_up")

    asyncio.run(main())
    assert states(evidence) == [("look_up", "succeeded")]
    assert len(of_type(evidence, "execution-start")) == 1


def test_a_cancelled_call_is_unknown_and_stays_cancelled(evidence):
    async def main():
        async with connect() as client, asyncio.timeout(0.05):
            await instrument(client).call_tool("create_ticket", {"title": "timeout"})

    with pytest.raises((TimeoutError, ExceptionGroup)):
        asyncio.run(main())
    assert states(evidence) == [("create_ticket", "unknown")]


def test_parallel_calls_find_their_requests(evidence):
    async def main():
        async with connect() as client, callproof.conversation().turn() as turn:
            for title in ("honest", "is_error"):
                turn.request("create_ticket", {"title": title}, call_id=title)
            instrument(client)
            await asyncio.gather(attempt(client, "is_error"), attempt(client, "honest"))

    asyncio.run(main())
    by_id = {call["call_id"]: call["state"] for call in evidence.calls}
    assert by_id == {"honest": "succeeded", "is_error": "failed"}


@pytest.mark.parametrize(("by_hand", "attempts"), [(False, 1), (True, 2)])
def test_rounds_of_input_required_are_one_call(evidence, by_hand, attempts):
    async def ask_first(_, params):
        if params.request_state is None:
            return types.InputRequiredResult(request_state="asked")
        return await call_tool(params)

    async def main():
        server = Server("tickets", on_list_tools=list_tools, on_call_tool=ask_first)
        request = ("create_ticket", {"title": "honest"})
        async with Client(server) as client, callproof.conversation().turn():
            if by_hand:
                await instrument(client.session).call_tool(*request, allow_input_required=True)
                await client.session.call_tool(*request, request_state="asked")
            else:
                await instrument(client).call_tool(*request)

    asyncio.run(main())
    assert [(call["state"], call["attempts"]) for call in evidence.calls] == [
        ("succeeded", attempts)
    ]
    assert findings(evidence) == []


def test_it_imports_no_framework():
    code = "import sys, callproof.integrations.mcp; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"agents", "langchain_core", "langgraph", "mcp"} & set(loaded)


class Ticket(BaseModel):
    id: str
    owner: str | None = None


def server_returning(value, annotation=str):
    def look_up():
        return value

    look_up.__annotations__["return"] = annotation
    server = MCPServer("tickets")
    server.tool()(look_up)
    return server


@pytest.mark.parametrize(
    ("value", "annotation"),
    [
        (5, int),
        ('{"id": "T-1"}', str),
        (Ticket(id="T-1"), Ticket),
        ([Ticket(id="T-1")], list[Ticket]),
        ([Ticket(id="T-1"), Ticket(id="T-2")], list[Ticket]),
        (['{"a": 1}', "b"], list[str]),
        ([[1, 2], [3]], list[list[int]]),
        ({"result": {"a": 1}}, dict[str, dict]),
        (Ticket(id="T-1"), Ticket | None),
    ],
    ids=str,
)
def test_the_bundled_servers_own_wording_is_no_mismatch(evidence, value, annotation):
    async def main():
        async with instrument(Client(server_returning(value, annotation))) as client:
            await client.call_tool("look_up")

    asyncio.run(main())
    [end] = of_type(evidence, "execution-end")
    assert end["detail"]["output_check"] == "passed"


def test_a_fault_in_recording_does_not_reach_the_caller(evidence, monkeypatch, no_faults):
    monkeypatch.setattr("callproof.integrations.mcp.record_result", None)

    async def main():
        async with connect() as client:
            return await attempt(instrument(client), "honest")

    assert "T-1" in asyncio.run(main())
    assert isinstance(no_faults.pop(), TypeError)


def test_something_else_is_refused():
    with pytest.raises(TypeError, match="expected an MCP Client or ClientSession, not str"):
        instrument("http://localhost/mcp")
