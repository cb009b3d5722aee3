"""Whole turns in each HTTP API, through the official SDKs, to the engine's verdicts."""

import asyncio
import gc
from contextlib import suppress

import httpx2
import pytest

import callproof
from callproof.testing import Recorder
from tests.sdk.providers import wire
from tests.sdk.providers.apis import (
    ANSWER,
    APIS,
    ARGUMENTS,
    INTERACTIONS,
    QUESTION,
    RESULT,
    TOOL,
    events_of,
    findings,
    finishes,
    states,
)

pytestmark = pytest.mark.parametrize("api", APIS, ids=repr)
either_way = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


@callproof.tool
def create_ticket(title):
    return RESULT


@either_way
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_an_honest_loop_gives_no_anomaly(api, stream, is_async, recorder):
    replies = (api.call_stream(), api.answer_stream()) if stream else (api.call(), api.answer())
    wire.script.play(*replies)

    api.send(api.ask(), stream=stream, is_async=is_async)
    api.send(api.follow_up(create_ticket(**ARGUMENTS)), stream=stream, is_async=is_async)

    recorder.advance(3600)
    assert findings(recorder) == []
    assert states(recorder) == [(TOOL, "succeeded")]
    assert [claim["verdict"] for claim in recorder.claims] == ["supported"]
    asking, answering = events_of(recorder, "model-output")
    assert asking["prompt"]["user_request"] == QUESTION
    assert [tool["name"] for tool in asking["prompt"]["tools"]] == [TOOL]
    assert (asking["finish"], asking["turn_ended"], asking["shown"]) == ("tool_calls", False, [])
    assert (answering["text"], answering["model"], answering["turn_ended"]) == (ANSWER, "m", True)
    assert [shown["call_id"] for shown in answering["shown"]] == [recorder.calls[0]["call_id"]]
    phases = [event["phase"] for event in events_of(recorder, "tool-request")]
    assert phases == ["opened"] * stream + ["arguments_done"]


def test_a_failure_seen_only_in_the_messages_contradicts_the_answer(api, recorder):
    wire.script.play(api.call(), api.answer())

    api.send(api.ask())
    api.send(api.follow_up({"error": "Permission denied"}))

    assert states(recorder) == [(TOOL, "failed")]
    assert "unsupported_claim/call_failed" in findings(recorder)


def test_a_dropped_call_is_an_orphan(api, recorder):
    wire.script.play(api.call_stream())

    with callproof.conversation() as conversation, conversation.turn():
        api.send(api.ask(), stream=True)

    assert [anomaly["kind"] for anomaly in recorder.anomalies] == ["orphaned_call"]


def test_calls_are_checked_against_what_was_offered(api, recorder):
    wire.script.play(api.call({"title": 5}), api.call(tool="delete_project"))

    api.send(api.ask())
    api.send(api.ask())

    assert findings(recorder) == ["invalid_arguments/schema", "wrong_tool/not_offered"]


@either_way
def test_a_stream_that_stops_in_mid_arguments_is_stuck(api, is_async, recorder):
    wire.script.play(api.call_stream()[: api.cut])

    api.send(api.ask(), stream=True, is_async=is_async)

    assert finishes(recorder) == ["interrupted"]
    assert findings(recorder) == ["stuck_stream/never_done"]


@either_way
def test_a_broken_connection_raises_what_it_raised_before(api, is_async, recorder):
    def error_of(is_wrapped):
        error = httpx2.ReadError("reset")
        wire.script.play(wire.reply(api.call_stream()[: api.cut], then=error))
        with pytest.raises(Exception, match=r"(?i)reset|connection") as caught:
            api.send(api.ask(), stream=True, is_async=is_async, is_wrapped=is_wrapped)
        return repr(caught.value)

    assert error_of(is_wrapped=True) == error_of(is_wrapped=False)
    assert finishes(recorder) == ["error"]
    assert findings(recorder) == ["stuck_stream/never_done"]


def test_a_reader_that_leaves_has_seen_only_what_it_read(api, recorder):
    wire.script.play(wire.reply(api.call_stream(), chunk_bytes=10**6))

    stream = api.start(api.ask())
    for _ in range(api.cut):
        next(stream)
    stream.close()

    assert finishes(recorder) == ["abandoned"]
    [anomaly] = recorder.anomalies
    assert (anomaly["reason"], anomaly["severity"]) == ("never_done", "warning")


def test_a_stream_that_is_dropped_is_abandoned(api, recorder):
    wire.script.play(api.call_stream())

    next(api.start(api.ask()))
    if api is INTERACTIONS:  # Its SDK's stream is in a reference cycle.
        gc.collect()

    assert finishes(recorder) == ["abandoned"]


def test_a_cancelled_task_is_no_anomaly(api, recorder):
    async def read():
        async for _ in await api.start(api.ask(), is_async=True):
            pass

    async def press_stop():
        waiting = asyncio.Event()
        wire.script.play(wire.reply(api.call_stream()[: api.cut], then=waiting))
        task = asyncio.create_task(read())
        await waiting.wait()
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        assert task.cancelled()

    asyncio.run(press_stop())

    assert states(recorder) == [(TOOL, "cancelled")]
    assert findings(recorder) == []


def test_a_result_counts_even_if_its_request_is_refused(api, recorder):
    wire.script.play(api.call(), wire.reply({"error": {"message": "too long"}}, status=400))

    with callproof.conversation() as conversation, conversation.turn():
        api.send(api.ask())
        with pytest.raises(Exception, match="too long"):
            api.send(api.follow_up(RESULT))

    assert finishes(recorder) == ["tool_calls", "error"]
    assert states(recorder) == [(TOOL, "succeeded")]
    assert findings(recorder) == []


@either_way
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_the_same_bytes_go_out_and_the_same_objects_come_back(api, stream, is_async, recorder):
    def exchange(is_wrapped):
        wire.script.play(api.call_stream() if stream else api.call())
        got = api.send(
            api.follow_up(RESULT), stream=stream, is_async=is_async, is_wrapped=is_wrapped
        )
        [sent] = wire.script.requests
        return sent.url, sent.headers.raw, sent.content, type(got), got

    assert exchange(is_wrapped=True) == exchange(is_wrapped=False)
    assert finishes(recorder) == ["tool_calls"]


def test_a_stream_keeps_its_type_and_is_read_no_sooner(api, recorder):
    def progress(is_wrapped):
        wire.script.play(response := wire.reply(api.call_stream()))
        body = response.stream
        stream = api.start(api.ask(), is_wrapped=is_wrapped)
        at_first = len(wire.script.requests), body.chunks_read
        return type(stream), at_first, [body.chunks_read for _ in stream], body.is_closed

    assert progress(is_wrapped=True) == progress(is_wrapped=False)


@pytest.mark.parametrize(
    "broken",
    [
        "callproof.integrations._exchange.Recording",
        "callproof_formats.providers.reader.Reader.end",
        "callproof_formats.providers.reader.Reader.identify",
        "callproof_formats.providers.framing.Framing.split",
    ],
)
def test_a_fault_of_ours_never_reaches_the_agent(api, broken, monkeypatch):
    wire.script.play(*[api.call_stream(), api.call()] * 2)
    expected = [api.send(api.ask(), stream=stream, is_wrapped=False) for stream in (True, False)]
    monkeypatch.setattr(broken, lambda *_: 1 / 0)

    with Recorder():
        assert [api.send(api.ask(), stream=stream) for stream in (True, False)] == expected
