"""What every integration must do."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

import callproof
from callproof.testing import Recorder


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


class Contract:
    """A subclass has the fixture `drive`."""

    @pytest.fixture
    def recorder(self, caplog):
        with Recorder() as recorder:
            yield recorder
        assert not [
            each for each in caplog.get_records("call") if each.name.startswith("callproof")
        ]

    @pytest.mark.parametrize("streams", [False, True])
    @pytest.mark.parametrize("titles", [["one"], ["one", "two"]])
    def test_success(self, drive, recorder, titles, streams):
        asyncio.run(drive(create_ticket, titles, streams))
        assert outcome(recorder) == (["succeeded"] * len(titles), ["supported"], [])

    def test_failure(self, drive, recorder):
        asyncio.run(drive(create_ticket, ["forbidden"], False))
        assert outcome(recorder) == (["failed"], ["unsupported"], ["call_failed"])

    def test_threads(self, drive, recorder):
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda title: asyncio.run(drive(create_ticket, [title], False)), "ab"))
        assert outcome(recorder) == (["succeeded"] * 2, ["supported"] * 2, [])
        assert len({call["conversation_id"] for call in recorder.calls}) == 2

    def test_a_decorated_tool_is_one_call(self, drive, recorder):
        asyncio.run(drive(callproof.tool(create_ticket), ["one"], False))
        assert outcome(recorder) == (["succeeded"], ["supported"], [])

    def test_a_stop_pages_nobody(self, drive, recorder):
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
