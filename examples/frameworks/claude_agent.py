"""A Claude agent's tool fails, and the model says "done" all the same.

pip install claude-agent-sdk
python examples/frameworks/claude_agent.py
"""

import asyncio

from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, query, tool
from scripted_claude import scripted_claude

from callproof.integrations.claude_agent_sdk import instrument
from callproof.testing import Recorder

TOOL = "mcp__desk__create_ticket"


@tool("create_ticket", "Create a ticket.", {"title": str})
async def create_ticket(arguments):
    return {"content": [{"type": "text", "text": "The project is archived"}], "is_error": True}


async def main(variables):
    servers = {"desk": create_sdk_mcp_server("desk", tools=[create_ticket])}
    options = ClaudeAgentOptions(mcp_servers=servers, tools=[], allowed_tools=[TOOL], env=variables)
    async for _ in query(prompt="File a bug about the login page.", options=instrument(options)):
        pass


calls = [(TOOL, {"title": "Login fails"})]
with scripted_claude(calls, "I created the ticket.") as variables, Recorder() as evidence:
    asyncio.run(main(variables))
for anomaly in evidence.anomalies:
    print(f"{anomaly['kind']}/{anomaly['reason']}: {anomaly['summary']}")
