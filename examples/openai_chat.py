"""Chat Completions: the tool is refused, and the model says "done" all the same.

pip install openai
python examples/openai_chat.py
"""

import json

import httpx2
from openai import OpenAI

import callproof
from callproof.testing import Recorder

# A scripted server stands in for the API.
FUNCTION = {"name": "send_email", "arguments": '{"to": "the team"}'}
SCRIPT = [
    {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": FUNCTION}]},
    {"role": "assistant", "content": "I sent the email."},
]
server = httpx2.MockTransport(
    lambda _: httpx2.Response(200, json={"choices": [{"message": SCRIPT.pop(0)}]})
)

client = callproof.wrap(OpenAI(api_key="unused", http_client=httpx2.Client(transport=server)))


def send_email(to: str) -> str:
    return json.dumps({"error": f"Permission denied for {to}"})


with Recorder() as evidence:
    tools = [{"type": "function", "function": {"name": "send_email"}}]
    messages = [{"role": "user", "content": "Tell the team that the release is out."}]
    while True:
        completion = client.chat.completions.create(model="gpt", messages=messages, tools=tools)
        messages.append(message := completion.choices[0].message)
        if not message.tool_calls:
            break
        for call in message.tool_calls:
            result = send_email(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

for anomaly in evidence.anomalies:
    print(f"{anomaly['kind']}/{anomaly['reason']}: {anomaly['summary']}")
