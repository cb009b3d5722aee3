"""Gemini: automatic function calling runs the tool inside the SDK, and the claim is supported.

pip install google-genai
python examples/gemini_generate_content.py
"""

import httpx2
from google import genai

import callproof
from callproof.testing import Recorder

# A scripted server stands in for the API.
SCRIPT = [
    {"functionCall": {"name": "create_ticket", "args": {"title": "Login fails"}}},
    {"text": "I created ticket T-17."},
]


def scripted_model(request):
    candidate = {"content": {"role": "model", "parts": [SCRIPT.pop(0)]}, "finishReason": "STOP"}
    return httpx2.Response(200, json={"candidates": [candidate]})


options = {"httpx_client": httpx2.Client(transport=httpx2.MockTransport(scripted_model))}
client = callproof.wrap(genai.Client(api_key="unused", http_options=options))


@callproof.tool
def create_ticket(title: str) -> dict:
    """Create a ticket."""
    return {"id": "T-17", "title": title}


with Recorder() as evidence:
    chat = client.chats.create(model="gemini", config={"tools": [create_ticket]})
    chat.send_message("File a bug about the login page.")

for claim in evidence.claims:
    print(f"{claim['verdict']}: {claim['text']}")
