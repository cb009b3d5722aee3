"""Public recordings of real providers, replayed through the official SDKs and the engine."""

import json
import re
from contextlib import suppress
from itertools import takewhile

import openai
import pytest

import callproof
from callproof.testing import Recorder
from tests.sdk.providers import apis, wire
from tests.support.shared_data import shared_data

STREAMS = shared_data("streams")
RECORDINGS = json.loads((STREAMS / "index.json").read_text())
APIS = {
    "openai_chat": apis.CHAT,
    "openai_responses": apis.RESPONSES,
    "anthropic": apis.ANTHROPIC,
    "gemini": apis.GEMINI,
    "gemini_interactions": apis.INTERACTIONS,
}
FINISHES = {"failed": "error", "error": "error", "max_tokens": "length"}
# One event opens each call and completes it, so no event ends in the middle of its arguments.
ARRIVE_WHOLE = {
    "anthropic/programmatic_call_in_message_start.sse",
    "gemini/no_id.sse",
    "gemini/server_tool_call.sse",
    "gemini/with_id.sse",
    "openai_chat/mistral_no_index.sse",
}
STREAMED_CALLS = [each for each in RECORDINGS if each["streamed"] and each["expected_tool_calls"]]


def name(recording):
    return recording["file"]


def frames_of(recording):
    content = (STREAMS / recording["file"]).read_bytes()
    if recording["api"] == "openai_realtime":
        return json.loads(content)
    return re.findall(rb"(?s).+?(?:\r?\n\r?\n|\Z)", content) if recording["streamed"] else [content]


def replay(recording, frames, is_async=False):
    offered = {
        call["name"] or call["kind"].removesuffix("_call")
        for call in recording["expected_tool_calls"]
    }
    if recording["api"] == "openai_realtime":
        with (
            wire.realtime_server(frames) as new_client,
            new_client().realtime.connect(model="m") as connection,
        ):
            connection.response.create()
            assert len(list(connection)) == len(frames)
        return
    api, is_streamed = APIS[recording["api"]], recording["streamed"]
    content_type = "text/event-stream" if is_streamed else "application/json"
    wire.script.play(wire.reply(b"".join(frames), content_type=content_type))
    with suppress(*[openai.APIError] if recording["end_state"] in ("failed", "error") else []):
        api.send(api.ask(*offered), stream=is_streamed, is_async=is_async)


def last_requests(recorder):
    """The last opening or completion of each call, in the order in which the engine has them."""
    requests = {
        event["event_id"]: event
        for event in apis.events_of(recorder, "tool-request")
        if event["phase"] in ("opened", "arguments_done")
    }
    events = [
        [requests[id] for id in call["event_ids"] if id in requests] for call in recorder.calls
    ]
    return [max(each, key=lambda event: event["seq"]) for each in events]


def test_all_recordings_are_there():
    assert len(RECORDINGS) == 49


@pytest.mark.parametrize("recording", RECORDINGS, ids=name)
def test_gives_the_expected_calls(recording, recorder):
    is_async = RECORDINGS.index(recording) % 2 == 1
    with Recorder(masking="off") as evidence:
        replay(recording, frames_of(recording), is_async)

    expected_calls = recording["expected_tool_calls"]
    found = zip(expected_calls, evidence.calls, last_requests(evidence), strict=True)
    for expected, call, request in found:
        if given_id := expected["call_id"] or expected.get("item_id"):
            assert request["call_id"] == given_id
        assert call["tool"] == (expected["name"] or expected["kind"].removesuffix("_call"))
        assert call["executor"] == ("provider" if expected["server_side"] else "client")
        assert request["item_id"] == expected.get("item_id")
        assert (request["phase"] == "arguments_done") == expected["arguments_complete"]
        if expected["arguments"] is not None:
            assert json.loads(request["arguments"]) == expected["arguments"]
        elif expected["arguments_complete"]:
            assert request["arguments"] == expected.get("arguments_raw", "{}")
        detail = request["detail"] or {}
        assert detail.get("parent_call_id") == expected.get("parent_call_id")
        assert detail.get("former_call_id") == expected.get("call_id_when_added")
        assert (call["state"] == "waiting_for_approval") == ("awaiting_approval" in expected)
        if expected.get("server_error") is not None:
            assert call["state"] == ("failed" if expected["server_error"] else "succeeded")
    assert len({call["call_id"] for call in evidence.calls}) == len(expected_calls)
    orderly = {"completed", "tool_calls"}
    finish = FINISHES.get(recording["end_state"])
    assert apis.finishes(evidence)[-1] in ({finish} if finish else orderly)


def cut_in_mid_arguments(recording):
    """Ends halfway through the argument events of the first call, a client's if there is one."""
    frames, calls = frames_of(recording), recording["expected_tool_calls"]
    texts = [json.dumps(each) if isinstance(each, dict) else each.decode() for each in frames]
    kind = min(calls, key=lambda call: call["server_side"])["kind"]
    opening = {
        "function": r'"tool_calls": ?\[\{',
        "functionCall": "willContinue",
    }.get(kind, rf'(?s)(?=.*(item\.added|block_start|step\.start)).*"type": ?"{kind}"')
    start = next(n for n, text in enumerate(texts) if re.search(opening, text))
    going_on = r'\.delta|block_delta|partialArgs|"function": ?\{"arguments"'
    deltas = list(takewhile(lambda text: re.search(going_on, text), texts[start + 1 :]))
    return frames[: start + 1 + len(deltas) // 2]


@pytest.mark.parametrize(
    "recording", [each for each in STREAMED_CALLS if name(each) not in ARRIVE_WHOLE], ids=name
)
def test_cut_in_mid_arguments_is_a_stuck_stream(recording, recorder):
    with callproof.conversation() as conversation, conversation.turn():
        replay(recording, cut_in_mid_arguments(recording))

    assert apis.finishes(recorder) == ["interrupted"]
    assert recorder.calls[-1]["state"] == "streaming"
    assert "stuck_stream/never_done" in apis.findings(recorder)


@pytest.mark.parametrize(
    "recording", [each for each in STREAMED_CALLS if name(each) in ARRIVE_WHOLE], ids=name
)
def test_arguments_that_arrive_whole_cannot_be_cut(recording):
    frames = frames_of(recording)
    for count in range(len(frames)):
        with Recorder() as recorder:
            replay(recording, frames[:count])
        assert "streaming" not in [call["state"] for call in recorder.calls]
