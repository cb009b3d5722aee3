"""The SDKs' helpers and variants all pass through the hooks."""

import asyncio
import json
import subprocess
import sys

import anthropic
import httpx2
import openai
import pytest

import callproof
from tests.sdk.providers import wire
from tests.sdk.providers.apis import (
    ANSWER,
    ANTHROPIC,
    ARGUMENTS,
    CHAT,
    GEMINI,
    INTERACTIONS,
    QUESTION,
    RESPONSES,
    RESULT,
    TOOL,
    events_of,
    findings,
    finishes,
    states,
)
from tests.support.commands import environment

REQUESTED = [(TOOL, "requested")]
stainless_apis = pytest.mark.parametrize("api", [CHAT, RESPONSES, ANTHROPIC], ids=repr)


def resource(api, is_async=False):
    return api.resource(wire.client(api.sdk, is_async), is_async)


def create_ticket(title: str) -> str:
    """Creates a ticket."""
    return json.dumps(RESULT)


@stainless_apis
def test_stream(api, recorder):
    wire.script.play(api.call_stream())

    with resource(api).stream(model="m", **api.ask()) as stream:
        stream.until_done()

    assert states(recorder) == REQUESTED
    assert finishes(recorder) == ["tool_calls"]


@stainless_apis
@pytest.mark.parametrize(
    ("error", "finish"), [(KeyboardInterrupt, "cancelled"), (KeyError, "abandoned")]
)
def test_leaving_a_stream_block_by_an_exception(api, error, finish, recorder):
    async def read():
        async with resource(api, is_async=True).stream(model="m", **api.ask()) as stream:
            await anext(stream)
            raise error

    wire.script.play(api.call_stream())
    with pytest.raises(error):
        asyncio.run(read())

    assert finishes(recorder) == [finish]


@stainless_apis
def test_parse(api, recorder):
    wire.script.play(api.answer())

    resource(api).parse(model="m", **api.ask() | {"tools": []})

    assert [event["text"] for event in events_of(recorder, "model-output")] == [ANSWER]


def test_a_response_that_parse_refuses_is_recorded(recorder):
    wire.script.play(CHAT.body({"content": ANSWER}, "length"))

    with pytest.raises(openai.LengthFinishReasonError):
        resource(CHAT).parse(model="m", messages=[])

    assert finishes(recorder) == ["length"]


@pytest.mark.parametrize("api", [CHAT, RESPONSES, ANTHROPIC, INTERACTIONS], ids=repr)
def test_raw_and_streaming_responses(api, recorder):
    calls = wire.client("google").interactions if api is INTERACTIONS else resource(api)
    wire.script.play(api.call(), api.call(), api.call_stream())

    calls.with_raw_response.create(model="m", **api.ask())
    with calls.with_streaming_response.create(model="m", **api.ask()) as response:
        assert len(finishes(recorder)) == 1
        assert response.json() == api.call()
    with calls.with_streaming_response.create(model="m", stream=True, **api.ask()) as response:
        chunks = list(response.http_response.iter_bytes(500))

    assert b"".join(chunks) == wire.sse(api.call_stream())
    assert {len(chunk) for chunk in chunks[:-1]} == {500}
    assert states(recorder) == REQUESTED * 3


@stainless_apis
def test_copies_are_recorded_once_and_other_clients_not_at_all(api, recorder):
    client = wire.new_client(api.sdk)
    made_before = api.resource(client, False)
    assert callproof.wrap(callproof.wrap(client)) is client
    twin = callproof.wrap(client.with_options(timeout=5).copy())
    wire.script.play(api.call(), api.call(), api.call())

    for calls in (made_before, api.resource(twin, False)):
        calls.create(model="m", **api.ask())
    api.send(api.ask(), is_wrapped=False)

    assert states(recorder) == REQUESTED * 2


@pytest.mark.parametrize("api", [GEMINI, INTERACTIONS], ids=repr)
@pytest.mark.parametrize("is_async", [False, True])
def test_wrapping_a_google_client_and_its_aio_records_once(api, is_async, recorder):
    callproof.wrap(callproof.wrap(wire.client("google")).aio)
    wire.script.play(api.call())

    api.send(api.ask(), is_async=is_async)

    assert states(recorder) == REQUESTED


def test_anything_else_is_refused():
    with pytest.raises(TypeError, match=r"takes a client of openai.*not builtins\.dict"):
        callproof.wrap({})


@stainless_apis
def test_a_retried_request_is_one_request(api, recorder):
    wire.script.play(api.call(), wire.reply({}, status=500), api.answer())

    api.send(api.ask())
    api.send(api.follow_up(RESULT))

    assert finishes(recorder) == ["tool_calls", "completed"]
    assert findings(recorder) == []


@pytest.mark.parametrize("api", [CHAT, ANTHROPIC], ids=repr)
def test_messages_from_an_iterator_reach_both_the_model_and_us(api, recorder):
    request = api.follow_up(RESULT)
    wire.script.play(api.call(), api.answer())

    api.send(api.ask())
    api.send({**request, "messages": iter(request["messages"])})

    assert json.loads(wire.script.requests[1].content)["messages"] == request["messages"]
    assert states(recorder) == [(TOOL, "succeeded")]


@stainless_apis
def test_a_history_of_the_sdks_own_objects_is_read(api, recorder):
    wire.script.play(api.call(), api.answer())
    response, request = api.send(api.ask(), is_wrapped=False), api.follow_up(RESULT)
    if api is RESPONSES:
        request["input"][:0] = response.output
    elif api is CHAT:
        request["messages"][1] = response.choices[0].message
    else:
        request["messages"][1]["content"] = response.content

    api.send(request)

    [asked] = events_of(recorder, "tool-request")
    assert (asked["tool"], json.loads(asked["arguments"])) == (TOOL, ARGUMENTS)


def test_other_endpoints_are_left_alone(recorder):
    wire.script.play({"input_tokens": 3}, {"totalTokens": 3})

    resource(ANTHROPIC).count_tokens(model="m", messages=[])
    wire.client("google").models.count_tokens(model="m", contents=QUESTION)

    assert recorder.events == []


def test_a_patch_of_the_class_after_wrapping_still_runs(monkeypatch, recorder):
    client, paths = wire.client("openai"), []
    request = type(client).request

    def traced(self, cast_to, options, **more):
        paths.append(options.url)
        return request(self, cast_to, options, **more)

    monkeypatch.setattr(type(client), "request", traced)
    wire.script.play(CHAT.call())

    CHAT.send(CHAT.ask())

    assert (paths, states(recorder)) == (["/chat/completions"], REQUESTED)


def test_anthropics_beta_tool_runner_behind_middleware(recorder):
    client = wire.client("anthropic").with_middleware(lambda request, proceed: proceed(request))
    wire.script.play(ANTHROPIC.call(), ANTHROPIC.answer())

    request = ANTHROPIC.ask() | {"tools": [anthropic.beta_tool(create_ticket)]}
    client.beta.messages.tool_runner(model="m", **request).until_done()

    assert states(recorder) == [(TOOL, "succeeded")]
    assert findings(recorder) == []


def test_anthropics_thread_is_one_conversation(recorder):
    messages = wire.client("anthropic").beta.messages
    thread = {"type": "continue", "previous_message_id": "r-end_turn"}
    wire.script.play(ANTHROPIC.answer(), ANTHROPIC.call())

    messages.create(model="m", thread={"type": "create"}, **ANTHROPIC.ask())
    messages.create(model="m", max_tokens=9, thread=thread, messages=[])

    assert len({event["conversation_id"] for event in recorder.events}) == 1
    assert "wrong_tool/not_offered" not in findings(recorder)


def test_a_stream_closed_under_its_reader_is_abandoned(recorder):
    class Stopped(wire.Body):
        def __iter__(self):
            yield from self.chunks
            stream.close()  # As another thread would, while this one waits for the socket.
            raise httpx2.ReadError("Bad file descriptor")

    wire.script.play(httpx2.Response(200, stream=Stopped(wire.sse(CHAT.call_stream()[:2]))))
    stream = CHAT.start(CHAT.ask())

    with pytest.raises(openai.APIConnectionError):
        list(stream)

    assert finishes(recorder) == ["abandoned"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "function", [create_ticket, callproof.tool(create_ticket)], ids=["plain", "tool"]
)
def test_geminis_automatic_function_calling_in_a_chat(function, stream, recorder):
    chat = wire.client("google").chats.create(model="m", config={"tools": [function]})

    replies = [GEMINI.call(), GEMINI.answer(), GEMINI.answer()]
    wire.script.play(*([reply] if stream else reply for reply in replies))

    for message in (QUESTION, "What did you do?"):
        list(chat.send_message_stream(message)) if stream else chat.send_message(message)

    assert states(recorder) == [(TOOL, "succeeded")]
    assert [claim["verdict"] for claim in recorder.claims] == ["supported"] * 2
    assert len({event["conversation_id"] for event in recorder.events}) == 1
    assert findings(recorder) == []


def test_an_exception_that_gemini_turns_into_a_value_is_a_failure(recorder):
    def create_ticket(title: str) -> str:
        raise PermissionError("The project is archived")

    wire.script.play(GEMINI.call(), GEMINI.answer())

    GEMINI.send({"contents": QUESTION, "config": {"tools": [create_ticket]}}, is_async=True)

    assert findings(recorder) == ["unsupported_claim/call_failed"]


def test_a_stream_left_open_does_not_hold_up_the_exit(tmp_path):
    # The stream's end would be this process's first event, and no thread can start at exit.
    program = f"""
import gc, callproof, httpx2
from google import genai
body = [{wire.sse(GEMINI.answer_stream())!r}]
transport = httpx2.MockTransport(lambda request: httpx2.Response(200, content=iter(body)))
options = {{"httpx_client": httpx2.Client(transport=transport)}}
client = callproof.wrap(genai.Client(api_key="none", http_options=options))
cycle = [client.models.generate_content_stream(model="m", contents="Hello")]
next(cycle[0])
cycle.append(cycle)
gc.collect()
del cycle
"""
    variables = environment(CALLPROOF_FILE=str(tmp_path / "events.jsonl"))
    done = subprocess.run(
        [sys.executable, "-c", program], env=variables, capture_output=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
