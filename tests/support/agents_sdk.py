"""Scripted agents for the OpenAI Agents SDK. Run as a module, it resumes a paused one."""

import asyncio
import json
import sys
from pathlib import Path

from agents import Agent, RunConfig, Runner, RunState, function_tool, set_trace_processors
from agents.testing import ScriptedModel, assistant_message, function_call

from callproof.integrations.openai_agents import instrument
from callproof.testing import Recorder
from tests.support.frameworks import DONE

set_trace_processors([])


def asks(tool="create_ticket", call_id="call_1", **arguments):
    return function_call(tool, arguments or {"title": "Login fails"}, call_id=call_id)


def scripted(*steps, name="support", **options):
    """A step is what the model says, the call that it makes, a list of calls, or its error."""
    script = [
        [assistant_message(step)]
        if isinstance(step, str)
        else step
        if isinstance(step, list | Exception)
        else [step]
        for step in steps
    ]
    return Agent(name, model=ScriptedModel(script), **options)


def ticket_tool(error=None, **options):
    def create_ticket(title: str, project: str = "OPS") -> str:
        """Creates a ticket."""
        if error:
            raise error
        return "Created ticket T-1"

    return function_tool(create_ticket, strict_mode=False, **options)


async def resume(saved):
    """The events of each decision on one saved run."""
    logs = {}
    for decision in ("approve", "reject"):
        agent = scripted(DONE, tools=[ticket_tool(needs_approval=True)])
        state = await RunState.from_string(agent, saved)
        getattr(state, decision)(*state.get_interruptions())
        with Recorder() as evidence:
            await Runner.run(agent, state, run_config=RunConfig(group_id="c-1"))
        logs[decision] = evidence.events
    return logs


if __name__ == "__main__":
    instrument()
    print(json.dumps(asyncio.run(resume(Path(sys.argv[1]).read_text()))))
