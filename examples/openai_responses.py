"""Responses: a stream stops in the middle of a call's arguments, and the SDK raises nothing.

pip install openai
python examples/openai_responses.py
"""

import json

import httpx2
from openai import OpenAI

import callproof
from callproof.testing import Recorder

# A scripted server stands in for the API.
ITEM = {"type": "function_call", "call_id": "c1", "name": "create_ticket", "arguments": ""}
EVENTS = [
    {"type": "response.created", "response": {"id": "resp_1"}},
    {"type": "response.output_item.added", "output_index": 0, "item": ITEM},
    {"type": "response.function_call_arguments.delta", "output_index": 0, "delta": '{"title": "Lo'},
]
BODY = "".join(f"data: {json.dumps(event)}\n\n" for event in EVENTS)
server = httpx2.MockTransport(lambda _: httpx2.Response(200, text=BODY))

client = callproof.wrap(OpenAI(api_key="unused", http_client=httpx2.Client(transport=server)))

with Recorder() as evidence, callproof.conversation("c-1").turn():
    tools = [{"type": "function", "name": "create_ticket", "parameters": {"type": "object"}}]
    for event in client.responses.create(
        model="gpt", input="File a bug.", tools=tools, stream=True
    ):
        print(event.type)

for anomaly in evidence.anomalies:
    print(f"{anomaly['kind']}/{anomaly['reason']}: {anomaly['summary']}")
