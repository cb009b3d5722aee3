"""The Agents SDK turns a tool's exception into text, and the model says "done" all the same.

pip install openai-agents
python examples/openai_agents.py
"""

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from callproof.integrations.openai_agents import instrument
from callproof.testing import Recorder

instrument()
set_tracing_disabled(True)  # The SDK would send its traces to OpenAI.


@function_tool
def create_ticket(title: str) -> str:
    """Create a ticket."""
    raise PermissionError("The token cannot write to this project")


model = ScriptedModel(
    [
        [function_call("create_ticket", {"title": "Login fails"}, call_id="call_1")],
        [assistant_message("I created the ticket.")],
    ]
)
agent = Agent("support", model=model, tools=[create_ticket])

with Recorder() as evidence:
    Runner.run_sync(agent, "File a bug about the login page.")
for anomaly in evidence.anomalies:
    print(f"{anomaly['kind']}/{anomaly['reason']}: {anomaly['summary']}")
