"""Clients that rewrite the request for a cloud's endpoint."""

import base64
import json

import anthropic
import openai

import callproof
from tests.sdk.providers import wire
from tests.sdk.providers.apis import (
    ANTHROPIC,
    ARGUMENTS,
    CHAT,
    TOOL,
    states,
)

REQUESTED = [(TOOL, "requested")]


def aws_frame(event):
    return wire.aws_frame("chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()})


def test_bedrocks_binary_stream(recorder):
    client = anthropic.AnthropicBedrock(
        api_key="none",
        aws_region="local",
        base_url="http://127.0.0.1",
        http_client=wire.http_client(),
    )
    body = b"".join(map(aws_frame, ANTHROPIC.call_stream()))
    wire.script.play(wire.reply(body, content_type="application/vnd.amazon.eventstream"))

    with callproof.wrap(client).messages.stream(model="m", **ANTHROPIC.ask()) as stream:
        assert stream.get_final_message().content[0].input == ARGUMENTS

    assert states(recorder) == REQUESTED


def test_azure(recorder):
    client = openai.AzureOpenAI(
        api_key="none",
        api_version="1",
        azure_endpoint="http://127.0.0.1",
        http_client=wire.http_client(),
    )
    wire.script.play(CHAT.call())

    callproof.wrap(client).chat.completions.create(model="m", **CHAT.ask())

    assert "/deployments/m/" in wire.script.requests[0].url.path
    assert states(recorder) == REQUESTED
