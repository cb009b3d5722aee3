"""A model that LiteLLM calls says that it refunded an order, and no tool ran.

pip install litellm
python examples/frameworks/litellm_completion.py
"""

from litellm import completion

from callproof.integrations.litellm import instrument
from callproof.testing import Recorder

instrument()

with Recorder() as evidence:
    completion(
        model="anthropic/claude-sonnet-4-5",
        messages=[{"role": "user", "content": "Refund order A-17."}],
        tools=[{"type": "function", "function": {"name": "refund_order"}}],
        mock_response="I refunded order A-17.",
    )
for anomaly in evidence.anomalies:
    print(f"{anomaly['kind']}/{anomaly['reason']}: {anomaly['summary']}")
