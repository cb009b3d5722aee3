"""Gemini Interactions: the model's arguments break the schema that it was offered.

pip install google-genai
python examples/gemini_interactions.py
"""

import httpx2
from google import genai

import callproof
from callproof.testing import Recorder

# A scripted server stands in for the API.
STEP = {"type": "function_call", "id": "c1", "name": "set_alarm", "arguments": {"hour": "seven"}}
INTERACTION = {"id": "v1_1", "status": "requires_action", "steps": [STEP]}
server = httpx2.MockTransport(lambda _: httpx2.Response(200, json=INTERACTION))

options = {"httpx_client": httpx2.Client(transport=server)}
client = callproof.wrap(genai.Client(api_key="unused", http_options=options))

with Recorder() as evidence:
    schema = {"type": "object", "properties": {"hour": {"type": "integer"}}}
    client.interactions.create(
        model="gemini",
        input="Wake me at seven.",
        tools=[{"type": "function", "name": "set_alarm", "parameters": schema}],
    )

for anomaly in evidence.anomalies:
    print(f"{anomaly['kind']}/{anomaly['reason']}: {anomaly['summary']}")
