"""An ADK tool returns an error, and the model says "done" all the same.

pip install google-adk
python examples/frameworks/adk_runner.py
"""

import asyncio

from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai.types import ModelContent, Part

from callproof.integrations.google_adk import instrument
from callproof.testing import Recorder

script = [
    Part.from_function_call(name="create_ticket", args={"title": "Login fails"}),
    Part(text="I created the ticket."),
]


class ScriptedModel(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        yield LlmResponse(content=ModelContent([script.pop(0)]))


def create_ticket(title: str) -> dict[str, str]:
    return {"status": "error", "error_message": "The project is archived"}


agent = Agent(name="support", model=ScriptedModel(model="scripted"), tools=[create_ticket])
runner = instrument(InMemoryRunner(agent))

with Recorder() as evidence:
    asyncio.run(runner.run_debug("File a bug about the login page.", quiet=True))
for anomaly in evidence.anomalies:
    print(f"{anomaly['kind']}/{anomaly['reason']}: {anomaly['summary']}")
