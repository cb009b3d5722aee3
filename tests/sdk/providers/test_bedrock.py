"""Bedrock's Converse API through a real botocore client."""

import json
from types import SimpleNamespace

import botocore.session
import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ClientError

import callproof
from tests.sdk.providers.apis import states
from tests.sdk.providers.wire import aws_frame

USE = {"toolUseId": "t1", "name": "create_ticket"}
ASKED = {"role": "user", "content": [{"text": "File a bug."}]}
CALLED = {"role": "assistant", "content": [{"toolUse": {**USE, "input": {"title": "Bug"}}}]}


def client_answering(*bodies, status=200, service="bedrock-runtime"):
    client = botocore.session.get_session().create_client(
        service,
        "local",
        endpoint_url="http://127.0.0.1",
        aws_access_key_id="x",
        aws_secret_access_key="x",
    )
    raws = (SimpleNamespace(stream=lambda body=body: iter([body])) for body in bodies)
    client.meta.events.register("before-send", lambda **_: AWSResponse("", status, {}, next(raws)))
    return callproof.wrap(client)


def whole(message, reason):
    return json.dumps({"output": {"message": message}, "stopReason": reason}).encode()


@pytest.mark.parametrize(
    ("status", "verdict"), [("success", "supported"), ("error", "unsupported")]
)
def test_a_tool_loop(recorder, status, verdict):
    answer = {"role": "assistant", "content": [{"text": "I created the ticket."}]}
    client = client_answering(whole(CALLED, "tool_use"), whole(answer, "end_turn"))
    assert client.converse(modelId="m", messages=[ASKED])["output"]["message"] == CALLED
    result = {"toolResult": {"toolUseId": "t1", "content": [{"text": "T-1"}], "status": status}}
    client.converse(modelId="m", messages=[ASKED, CALLED, {"role": "user", "content": [result]}])
    assert [claim["verdict"] for claim in recorder.claims] == [verdict]


def test_a_stream(recorder):
    block = {"contentBlockIndex": 0}
    events = [
        {"contentBlockStart": {**block, "start": {"toolUse": USE}}},
        {"contentBlockDelta": {**block, "delta": {"toolUse": {"input": '{"title": "Bug"}'}}}},
        {"contentBlockStop": block},
        {"messageStop": {"stopReason": "tool_use"}},
    ]
    frames = [aws_frame(kind, fields) for event in events for kind, fields in event.items()]
    response = client_answering(b"".join(frames)).converse_stream(modelId="m", messages=[ASKED])
    assert list(response["stream"]) == events
    assert states(recorder) == [("create_ticket", "requested")]


def test_an_error_reaches_the_caller_and_ends_the_response(recorder):
    with pytest.raises(ClientError):
        client_answering(b"{}", status=400).converse(modelId="m", messages=[ASKED])
    assert "error" in [event.get("finish") for event in recorder.events]


def test_another_service_is_refused():
    with pytest.raises(TypeError, match="bedrock-runtime"):
        client_answering(service="sts")
