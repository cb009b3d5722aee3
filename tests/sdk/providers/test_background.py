"""Responses that outlive their connection."""

import pytest

from tests.sdk.providers import wire
from tests.sdk.providers.apis import (
    INTERACTIONS,
    RESPONSES,
    TOOL,
    finishes,
    states,
)

REQUESTED = [(TOOL, "requested")]


@pytest.mark.parametrize("api", [RESPONSES, INTERACTIONS], ids=repr)
def test_a_background_response_is_recorded_when_a_poll_finds_it_done(api, recorder):
    done = api.call()
    waiting = {"id": done["id"], "status": "in_progress"}
    wire.script.play(waiting, waiting, done, done)
    client = wire.client(api.sdk)
    poll = client.responses.retrieve if api is RESPONSES else client.interactions.get

    api.send({**api.ask(), "background": True})
    poll(done["id"])
    assert recorder.events == []
    poll(done["id"])
    poll(done["id"])

    assert states(recorder) == REQUESTED


def test_a_background_stream_may_break_and_be_read_again(recorder):
    events = RESPONSES.call_stream()
    wire.script.play(events[: RESPONSES.cut], events)

    RESPONSES.send({**RESPONSES.ask(), "background": True}, stream=True)
    list(wire.client("openai").responses.retrieve("r-1", stream=True))

    assert (states(recorder), finishes(recorder)) == (REQUESTED, ["tool_calls"])
