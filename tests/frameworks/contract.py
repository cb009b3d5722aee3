"""What every integration must do. test_contract.py runs it where the frameworks are installed."""

import asyncio
import runpy
from concurrent.futures import ThreadPoolExecutor

import pytest

import callproof
from callproof.testing import Recorder
from tests.frameworks import drivers


@pytest.fixture(params=["litellm", "pydantic_ai", "google_adk", "claude_agent_sdk"])
def drive(request):
    return getattr(drivers, request.param)


@pytest.fixture
def recorder(caplog):
    with Recorder() as recorder:
        yield recorder
    assert not [each for each in caplog.get_records("call") if each.name.startswith("callproof")]


async def create_ticket(title):
    if title == "forbidden":
        raise PermissionError("The token cannot write to this project")
    return "T-1"


def outcome(recorder):
    recorder.advance(3600)
    return (
        [call["state"] for call in recorder.calls],
        [claim["verdict"] for claim in recorder.claims],
        [anomaly["reason"] for anomaly in recorder.anomalies],
    )


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("titles", [["one"], ["one", "two"]])
def test_success(drive, recorder, titles, streams):
    asyncio.run(drive(create_ticket, titles, streams))
    assert outcome(recorder) == (["succeeded"] * len(titles), ["supported"], [])


def test_failure(drive, recorder):
    asyncio.run(drive(create_ticket, ["forbidden"], False))
    assert outcome(recorder) == (["failed"], ["unsupported"], ["call_failed"])


def test_threads(drive, recorder):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda title: asyncio.run(drive(create_ticket, [title], False)), "ab"))
    assert outcome(recorder) == (["succeeded"] * 2, ["supported"] * 2, [])
    assert len({call["conversation_id"] for call in recorder.calls}) == 2


# The Claude Agent SDK's tools are called by another process, under other names.
@pytest.mark.parametrize("drive", ["litellm", "pydantic_ai", "google_adk"], indirect=True)
def test_a_decorated_tool_is_one_call(drive, recorder):
    asyncio.run(drive(callproof.tool(create_ticket), ["one"], False))
    assert outcome(recorder) == (["succeeded"], ["supported"], [])


def test_a_stop_pages_nobody(drive, recorder):
    async def stopped():
        async def work(title):
            run.cancel()
            await asyncio.sleep(5)

        with callproof.conversation("c").turn("File the bugs."):
            run = asyncio.create_task(drive(work, ["one"], False))
            await run

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(stopped())
    recorder.advance(3600)
    recorder.assert_clean()
    assert "succeeded" not in [call["state"] for call in recorder.calls]


@pytest.mark.parametrize(
    ("example", "reason"),
    [
        ("adk_runner", "call_failed"),
        ("claude_agent", "call_failed"),
        ("litellm_completion", "no_call"),
        ("pydantic_ai_agent", "wrong_value"),
    ],
)
def test_the_example(example, reason, capsys):
    runpy.run_path(str(drivers.EXAMPLES / f"{example}.py"))
    assert f"unsupported_claim/{reason}: " in capsys.readouterr().out
