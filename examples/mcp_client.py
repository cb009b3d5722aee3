"""An MCP server flags an error, and the agent says "done" all the same.

pip install mcp
python examples/mcp_client.py
"""

import asyncio

from mcp import Client
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

import callproof
from callproof.integrations.mcp import instrument
from callproof.testing import Recorder

server = MCPServer("tickets", log_level="CRITICAL")


@server.tool()
def create_ticket(title: str) -> str:
    """Create a ticket."""
    raise ToolError("The project is archived")


async def main() -> None:
    async with instrument(Client(server)) as client:
        await client.list_tools()
        with callproof.conversation().turn("File a bug about the login page.") as turn:
            await client.call_tool("create_ticket", {"title": "Login fails"})
            turn.output("I created the ticket.")


with Recorder() as evidence:
    asyncio.run(main())
for anomaly in evidence.anomalies:
    print(f"{anomaly['kind']}/{anomaly['reason']}: {anomaly['summary']}")
