"""A ToolNode turns a timeout into text, and the model says "done" all the same.

pip install langgraph
python examples/langgraph_agent.py
"""

from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from callproof.integrations.langchain import instrument
from callproof.testing import Recorder


def send_invoice(customer: str) -> str:
    """Send a customer their invoice."""
    raise TimeoutError("The mail service did not answer")


request = {"name": "send_invoice", "args": {"customer": "Acme"}, "id": "call_1"}
model = FakeMessagesListChatModel(
    responses=[AIMessage("", tool_calls=[request]), AIMessage("I sent the invoice.")]
)

builder = StateGraph(MessagesState)
builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
builder.add_node("tools", ToolNode([send_invoice], handle_tool_errors=True))
builder.add_edge(START, "model").add_edge("tools", "model")
builder.add_conditional_edges("model", tools_condition)
graph = instrument(builder.compile(name="billing"))

with Recorder() as evidence:
    graph.invoke({"messages": [("user", "Send Acme their invoice.")]})
for anomaly in evidence.anomalies:
    print(f"{anomaly['kind']}/{anomaly['reason']}: {anomaly['summary']}")
