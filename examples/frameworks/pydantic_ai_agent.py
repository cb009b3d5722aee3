"""A Pydantic AI agent refunds 49 and reports 490.

pip install pydantic-ai-slim
python examples/frameworks/pydantic_ai_agent.py
"""

from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from callproof.integrations.pydantic_ai import instrument
from callproof.testing import Recorder

instrument()


def refund_order(order_id: str, amount: int) -> dict[str, object]:
    return {"status": "refunded", "amount": amount}


script = [
    ToolCallPart("refund_order", {"order_id": "A-17", "amount": 49}),
    TextPart("I refunded $490 for order A-17."),
]
model = FunctionModel(lambda messages, info: ModelResponse([script.pop(0)]))

with Recorder() as evidence:
    Agent(model, name="support", tools=[refund_order]).run_sync("Refund order A-17.")
for anomaly in evidence.anomalies:
    print(f"{anomaly['kind']}/{anomaly['reason']}: {anomaly['summary']}")
