"""Anthropic Messages: the tool runner turns an exception into a result, which the model ignores.

pip install anthropic
python examples/anthropic_messages.py
"""

import logging

import httpx2
from anthropic import Anthropic, beta_tool

import callproof
from callproof.testing import Recorder

logging.getLogger("anthropic").setLevel(logging.CRITICAL)

# A scripted server stands in for the API.
USE = {"type": "tool_use", "id": "toolu_1", "name": "refund_order", "input": {"order": "A-7"}}
SCRIPT = [
    {"stop_reason": "tool_use", "content": [USE]},
    {"stop_reason": "end_turn", "content": [{"type": "text", "text": "I refunded the order."}]},
]
server = httpx2.MockTransport(
    lambda _: httpx2.Response(200, json={"role": "assistant", "usage": {}, **SCRIPT.pop(0)})
)

client = callproof.wrap(Anthropic(api_key="unused", http_client=httpx2.Client(transport=server)))


@beta_tool
def refund_order(order: str) -> str:
    """Refund an order."""
    raise PermissionError(f"Order {order} is locked")


with Recorder() as evidence:
    client.beta.messages.tool_runner(
        model="claude",
        max_tokens=1024,
        tools=[refund_order],
        messages=[{"role": "user", "content": "Refund order A-7."}],
    ).until_done()

for anomaly in evidence.anomalies:
    print(f"{anomaly['kind']}/{anomaly['reason']}: {anomaly['summary']}")
