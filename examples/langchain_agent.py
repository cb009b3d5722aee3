"""A reviewer rejects a LangChain agent's call, and the model says "done" all the same.

pip install langchain
python examples/langchain_agent.py
"""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from callproof.integrations.langchain import instrument
from callproof.testing import Recorder


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, tools, **options):
        return self


def refund_order(order_id: str) -> str:
    """Refund an order."""
    return f"Refunded {order_id}"


call = {"name": "refund_order", "args": {"order_id": "A-17"}, "id": "call_1"}
script = [AIMessage("", tool_calls=[call]), AIMessage("I refunded order A-17.")]
agent = create_agent(
    ScriptedModel(responses=script),
    [refund_order],
    middleware=[HumanInTheLoopMiddleware({"refund_order": True})],
    checkpointer=InMemorySaver(),
)
agent = instrument(agent)

thread = {"configurable": {"thread_id": "c-1"}}
with Recorder() as evidence:
    agent.invoke({"messages": [("user", "Refund order A-17.")]}, thread)
    print(evidence.calls[0]["state"])
    agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}), thread)
for anomaly in evidence.anomalies:
    print(f"{anomaly['kind']}/{anomaly['reason']}: {anomaly['summary']}")
