"""Each runs one turn on a real framework: the model asks for tickets, and says it made them."""

import asyncio
import json
import os
import sys
import uuid
from pathlib import Path

import callproof

EXAMPLES = Path(__file__).parents[2] / "examples" / "frameworks"
sys.path.append(str(EXAMPLES))
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # Or it is fetched on import.

ASKED, ANSWER, TOOL = "File the bugs.", "I created the ticket.", "create_ticket"


async def litellm(create_ticket, titles, streams):
    import litellm
    from scripted_claude import scripted_claude

    from callproof.integrations.litellm import instrument

    instrument()
    messages = [{"role": "user", "content": f"{ASKED} {uuid.uuid4()}"}]
    tools = [{"type": "function", "function": {"name": TOOL}}]
    with scripted_claude([(TOOL, {"title": each}) for each in titles], ANSWER) as variables:
        server = {"api_base": variables["ANTHROPIC_BASE_URL"], "api_key": "none"}
        for _ in range(2):
            response = await litellm.acompletion(
                "anthropic/claude-sonnet-4-5", messages, tools=tools, stream=streams, **server
            )
            if streams:
                response = litellm.stream_chunk_builder([chunk async for chunk in response])
            messages.append(message := response.choices[0].message)
            for call in message.tool_calls or ():
                try:
                    result = await create_ticket(**json.loads(call.function.arguments))
                except PermissionError as error:
                    result = f"Error: {error}"
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


async def pydantic_ai(create_ticket, titles, streams):
    from pydantic_ai import Agent, ModelResponse, ModelRetry, TextPart, Tool, ToolCallPart
    from pydantic_ai.models.function import DeltaToolCall, FunctionModel

    from callproof.integrations.pydantic_ai import instrument

    async def tool(title: str):
        try:
            return await create_ticket(title)
        except PermissionError as error:
            raise ModelRetry(str(error)) from error

    def whole(messages, info):
        calls = [ToolCallPart(TOOL, {"title": each}) for each in titles]
        return ModelResponse(calls if len(messages) == 1 else [TextPart(ANSWER)])

    async def in_pieces(messages, info):
        calls = [DeltaToolCall(TOOL, json.dumps({"title": each})) for each in titles]
        yield dict(enumerate(calls)) if len(messages) == 1 else ANSWER

    instrument()
    agent = Agent(FunctionModel(whole, stream_function=in_pieces), tools=[Tool(tool, name=TOOL)])
    if streams:
        async with agent.run_stream(ASKED) as result:
            await result.get_output()
    else:
        await agent.run(ASKED)


async def google_adk(work, titles, streams):
    from google.adk.agents import Agent
    from google.adk.models import BaseLlm, LlmResponse
    from google.adk.runners import InMemoryRunner
    from google.genai.types import ModelContent, Part

    from callproof.integrations.google_adk import instrument

    script = [[Part.from_function_call(name=TOOL, args={"title": each}) for each in titles]]
    script.append([Part(text=ANSWER)])

    class Model(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            if streams and len(script) == 1:
                yield LlmResponse(content=ModelContent([Part(text=ANSWER[:9])]), partial=True)
            yield LlmResponse(content=ModelContent(script.pop(0)))

    async def create_ticket(title: str):
        return await work(title)

    agent = Agent(
        name="support",
        model=Model(model="scripted"),
        tools=[create_ticket],
        on_tool_error_callback=lambda **_: {"result": "Hmm."},
    )
    runner = instrument(instrument(InMemoryRunner(agent)))
    await runner.run_debug(ASKED, session_id=str(uuid.uuid4()), quiet=True)


async def claude_agent_sdk(create_ticket, titles, streams):
    from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, query, tool
    from scripted_claude import scripted_claude

    from callproof.integrations.claude_agent_sdk import instrument

    @tool(TOOL, "Create a ticket.", {"title": str})
    async def served(arguments):
        return {"content": [{"type": "text", "text": await create_ticket(**arguments)}]}

    name = f"mcp__desk__{TOOL}"
    with scripted_claude([(name, {"title": each}) for each in titles], ANSWER) as variables:
        options = ClaudeAgentOptions(
            mcp_servers={"desk": create_sdk_mcp_server("desk", tools=[served])},
            tools=[],
            allowed_tools=[name],
            include_partial_messages=streams,
            env=variables,
        )
        async for _ in query(prompt=ASKED, options=instrument(instrument(options))):
            pass


async def wrapped_client(create_ticket, titles, streams):
    from anthropic import AsyncAnthropic
    from scripted_claude import scripted_claude

    messages = [{"role": "user", "content": f"{ASKED} {uuid.uuid4()}"}]
    tools = [{"name": TOOL, "input_schema": {"type": "object"}}]
    request = {"model": "m", "max_tokens": 99, "tools": tools, "messages": messages}
    with scripted_claude([(TOOL, {"title": each}) for each in titles], ANSWER) as variables:
        client = AsyncAnthropic(base_url=variables["ANTHROPIC_BASE_URL"], api_key="none")
        async with callproof.wrap(callproof.wrap(client)):
            for _ in range(2):
                if streams:
                    async with client.messages.stream(**request) as stream:
                        blocks = (await stream.get_final_message()).content
                else:
                    blocks = (await client.messages.create(**request)).content
                results = [
                    {"type": "tool_result", "tool_use_id": block.id}
                    | await _shown(create_ticket, block.input)
                    for block in blocks
                    if block.type == "tool_use"
                ]
                messages += [{"role": "assistant", "content": blocks}]
                messages += [{"role": "user", "content": results}]


async def _shown(create_ticket, arguments):
    try:
        return {"content": await create_ticket(**arguments)}
    except PermissionError as error:
        return {"content": str(error), "is_error": True}


async def openai_agents(work, titles, streams):
    from agents import Runner, function_tool

    from callproof.integrations.openai_agents import instrument
    from tests.support.agents_sdk import asks, scripted

    async def create_ticket(title: str):
        return await work(title)

    instrument()
    calls = [asks(TOOL, f"call_{each}", title=each) for each in titles]
    agent = scripted(calls, ANSWER, tools=[function_tool(create_ticket)])
    if streams:
        async for _ in Runner.run_streamed(agent, ASKED).stream_events():
            pass
    else:
        await Runner.run(agent, ASKED)


async def langchain(work, titles, streams):
    from langchain_core.tools import tool
    from langgraph.prebuilt import ToolNode

    from tests.support.langchain_models import Scripted, asks, hand_built

    @tool
    async def create_ticket(title: str):
        """Creates a ticket."""
        return await work(title)

    calls = [asks(TOOL, f"call_{each}", title=each)[0] for each in titles]
    node = ToolNode([create_ticket], handle_tool_errors=True)
    graph = hand_built(Scripted(steps=[calls, ANSWER]), [create_ticket], node=node)
    async for _ in graph.astream(
        {"messages": [ASKED]}, stream_mode="messages" if streams else "values"
    ):
        pass


async def mcp(work, titles, streams):
    """MCP has no model, so the turn is recorded by hand."""
    from mcp import Client
    from mcp.server import MCPServer

    from callproof.integrations.mcp import instrument

    server = MCPServer("desk", log_level="CRITICAL")

    @server.tool()
    async def create_ticket(title: str) -> str:
        return await work(title)

    async def ignore(*_):
        pass

    options = {"progress_callback": ignore} if streams else {}
    async with instrument(instrument(Client(server))) as client:
        with callproof.conversation().turn(ASKED) as turn:
            await asyncio.gather(
                *(client.call_tool(TOOL, {"title": each}, **options) for each in titles)
            )
            turn.output(ANSWER)
