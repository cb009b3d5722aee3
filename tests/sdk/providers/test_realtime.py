"""OpenAI Realtime, through the official SDK and a loopback WebSocket server."""

import asyncio
import json

import pytest

import callproof
from tests.sdk.providers import wire
from tests.sdk.providers.apis import (
    ANSWER,
    ARGUMENTS,
    CALL_ID,
    QUESTION,
    RESPONSES,
    RESULT,
    TOOL,
    events_of,
    findings,
    finishes,
    function_tools,
    states,
)

SESSION = {"type": "realtime", "tools": function_tools()}
ASKING = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": QUESTION}]}


def frames(events):
    """Realtime's events are those of Responses, with a response id on each and another ending."""
    created, *middle, last = events
    response_id = created["response"]["id"]
    middle = [{**event, "response_id": response_id} for event in middle]
    return [created, *middle, {**last, "type": "response.done"}]


CALLING, ANSWERING = frames(RESPONSES.call_stream()), frames(RESPONSES.answer_stream())


def output(result):
    return {"type": "function_call_output", "call_id": CALL_ID, "output": json.dumps(result)}


def talk(rounds, result=None):
    with wire.realtime_server(*rounds) as new_client:
        manager = new_client().realtime.connect(model="m")
        manager.send({"type": "session.update", "session": SESSION})
        with manager as connection:
            connection.conversation.item.create(item=ASKING)
            connection.response.create()
            for event in connection:
                if event.type == "response.function_call_arguments.done" and result:
                    connection.conversation.item.create(item=output(result))
                    connection.response.create()


def test_an_honest_loop_gives_no_anomaly(recorder):
    talk([CALLING, ANSWERING], RESULT)

    recorder.advance(3600)
    assert findings(recorder) == []
    assert states(recorder) == [(TOOL, "succeeded")]
    assert [claim["verdict"] for claim in recorder.claims] == ["supported"]
    asking, answering = events_of(recorder, "model-output")
    assert asking["prompt"]["user_request"] == QUESTION
    assert events_of(recorder, "tool-request")[-1]["schema_valid"] is True
    assert [shown["call_id"] for shown in answering["shown"]] == [CALL_ID]
    assert (answering["text"], answering["turn_ended"]) == (ANSWER, True)


def test_a_failed_result_contradicts_the_answer(recorder):
    talk([CALLING, ANSWERING], {"error": "Permission denied"})

    assert "unsupported_claim/call_failed" in findings(recorder)


def test_a_lost_connection_leaves_the_stream_stuck(recorder):
    talk([CALLING[:3]])

    assert finishes(recorder) == ["interrupted"]
    assert findings(recorder) == ["stuck_stream/never_done"]


@pytest.mark.parametrize("written", ["", '{"tit'])
def test_the_user_speaking_over_a_call_is_no_anomaly(written, recorder):
    item = {**CALLING[1]["item"], "arguments": written, "status": "incomplete"}
    cancelled = RESPONSES.body("r-1", item, status="cancelled")
    ending = [
        {**CALLING[4], "arguments": written},
        {**CALLING[5], "item": item},
        {"type": "response.done", "response": cancelled},
    ]

    talk([[*CALLING[:2], *ending]])

    assert [event["phase"] for event in events_of(recorder, "tool-request")] == ["opened"]
    assert states(recorder) == [(TOOL, "cancelled")]
    assert findings(recorder) == []


def test_the_model_may_talk_on_while_a_tool_runs(recorder):
    small_talk = frames(RESPONSES.stream(RESPONSES.body("r-3"), [], "msg_0"))

    with (
        wire.realtime_server(CALLING + small_talk, ANSWERING) as new_client,
        new_client().realtime.connect(model="m") as connection,
    ):
        connection.response.create()
        for event in connection:
            if event.type == "response.done" and event.response.id == "r-3":
                connection.conversation.item.create(item=output(RESULT))
                connection.response.create()

    assert states(recorder) == [(TOOL, "succeeded")]
    assert findings(recorder) == []


def test_a_background_receiver_records_into_the_senders_turn(recorder):
    async def receive(connection):
        async for event in connection:
            if event.type == "response.output_item.done":
                assert json.loads(event.item.arguments) == ARGUMENTS

    async def run(client):
        async with client.realtime.connect(model="m") as connection:
            with pytest.raises(TimeoutError):  # A read that is given up must end nothing.
                await asyncio.wait_for(connection.recv(), 0.001)
            receiver = asyncio.create_task(receive(connection))
            with callproof.conversation("c-1").turn():
                await connection.response.create()
                await receiver

    with wire.realtime_server(CALLING) as new_client:
        asyncio.run(run(new_client(is_async=True)))

    [anomaly] = recorder.anomalies
    assert (anomaly["kind"], anomaly["conversation_id"]) == ("orphaned_call", "c-1")
