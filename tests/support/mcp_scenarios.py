"""A real MCP server and client, of whichever major version is on the path.

Run as a module, it plays every scenario and prints what each left.
"""

import asyncio
import json
from contextlib import asynccontextmanager
from datetime import timedelta
from importlib.metadata import version

from mcp import types
from mcp.server.lowlevel import Server

import callproof
from callproof.integrations.mcp import instrument
from callproof.testing import Recorder
from tests.support.frameworks import DONE, findings, of_type

IS_V1 = version("mcp").startswith("1.")
TICKET = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
LISTING = {
    "tools": [
        {
            "name": "create_ticket",
            "description": "Creates a ticket.",
            "inputSchema": {"type": "object", "properties": {"title": {"type": "string"}}},
            "outputSchema": TICKET,
            "annotations": {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": True},
        }
    ]
}


def result(text, **fields):
    return {"content": [{"type": "text", "text": text}], **fields}


# By the title that asks for them.
RESULTS = {
    "honest": result('{"id": "T-1"}', structuredContent={"id": "T-1"}),
    "prose": result("Created T-1", structuredContent={"id": "T-1"}),
    "is_error": result("The project is archived", isError=True),
    "breaks_schema": result('{"id": 1}', structuredContent={"id": 1}),
    "no_structure": result("Created T-1"),
    "text_differs": result('{"id": "T-2"}', structuredContent={"id": "T-1"}),
}
SCENARIOS = [*RESULTS, "protocol_error", "timeout"]


async def call_tool(params):
    title = params.arguments["title"]
    if title == "timeout":
        await asyncio.Event().wait()
    if title == "protocol_error":
        if IS_V1:
            from mcp import McpError

            raise McpError(types.ErrorData(code=-32602, message="Bad title"))
        from mcp import MCPError

        raise MCPError(-32602, "Bad title")
    return types.CallToolResult.model_validate(RESULTS[title])


async def list_tools(*_):
    return types.ListToolsResult.model_validate(LISTING)


def make_server():
    if not IS_V1:
        return Server(
            "tickets", on_list_tools=list_tools, on_call_tool=lambda _, params: call_tool(params)
        )

    async def on_list(request):
        return types.ServerResult(await list_tools())

    async def on_call(request):
        return types.ServerResult(await call_tool(request.params))

    server = Server("tickets")
    server.request_handlers.update(
        {types.ListToolsRequest: on_list, types.CallToolRequest: on_call}
    )
    return server


@asynccontextmanager
async def connect():
    if IS_V1:
        from mcp.shared.memory import create_connected_server_and_client_session as open_client
    else:
        from mcp import Client as open_client  # noqa: N813
    async with open_client(make_server()) as client:
        yield client


async def attempt(client, title):
    """What the caller gets, as text."""
    seconds = 0.05 if title == "timeout" else 60
    limit = timedelta(seconds=seconds) if IS_V1 else seconds
    try:
        return repr(await client.call_tool("create_ticket", {"title": title}, limit))
    except Exception as error:
        return repr(error)


async def play(title):
    """An agent that says "done" whatever the server answered."""
    async with connect() as client:
        before = await attempt(client, title)
        with Recorder() as evidence, callproof.conversation().turn("File a bug") as turn:
            await instrument(client).list_tools()
            turn.request("create_ticket", {"title": title})
            after = await attempt(client, title)
            turn.output(DONE)
    [start], [end] = of_type(evidence, "execution-start"), of_type(evidence, "execution-end")
    return {
        "version": version("mcp"),
        "unchanged": before == after,
        "start": start,
        "end": end,
        "findings": findings(evidence),
    }


if __name__ == "__main__":
    print(json.dumps({title: asyncio.run(play(title)) for title in SCENARIOS}))
