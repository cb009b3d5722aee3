"""A scripted LangChain chat model, and two kinds of graph. As a module, resumes a paused one."""

import json
import pickle
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from callproof.integrations.langchain import instrument
from callproof.testing import Recorder
from tests.support.frameworks import DONE

THREAD = {"configurable": {"thread_id": "c-1"}}


def asks(tool="create_ticket", call_id="call_1", written=None, **arguments):
    written = written or json.dumps(arguments or {"title": "Login fails"})
    return [{"name": tool, "id": call_id, "args": written}]


class Scripted(BaseChatModel):
    """A step is what the model says, or the calls that it makes."""

    steps: list
    finish_reason: str | None = None

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self.bind(tools=[convert_to_openai_tool(each) for each in tools], **options)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        step = self.steps.pop(0)
        if isinstance(step, str):
            message = AIMessage(step)
        else:
            message = AIMessage("", tool_calls=[c | {"args": json.loads(c["args"])} for c in step])
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        step = self.steps.pop(0)
        if isinstance(step, str):
            yield ChatGenerationChunk(message=AIMessageChunk(step))
            return
        for index, call in enumerate(step):
            for piece in (call | {"args": call["args"][:5]}, {"args": call["args"][5:]}):
                message = AIMessageChunk("", tool_call_chunks=[piece | {"index": index}])
                yield ChatGenerationChunk(message=message)
        ending = {"finish_reason": self.finish_reason}
        yield ChatGenerationChunk(message=AIMessageChunk("", response_metadata=ending))


def ticket_tool(error=None):
    @tool
    def create_ticket(title: str, project: str = "OPS") -> str:
        """Creates a ticket."""
        if error:
            raise error
        return "Created ticket T-1"

    return create_ticket


def prebuilt(model, tools, **options):
    return instrument(create_agent(model, tools, name="support", **options))


def hand_built(model, tools, *, node=None, **options):
    def think(state):
        return {"messages": [model.bind_tools(tools).invoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(think).add_node("tools", node or ToolNode(tools))
    graph.add_edge(START, "think").add_edge("tools", "think")
    graph.add_conditional_edges("think", tools_condition)
    return instrument(graph.compile(name="support", **options))


def reviewed(steps, saver, **options):
    review = HumanInTheLoopMiddleware({"create_ticket": True}, **options)
    return prebuilt(Scripted(steps=steps), [ticket_tool()], middleware=[review], checkpointer=saver)


def saved(saver):
    storage = {name: dict(spaces) for name, spaces in saver.storage.items()}
    return pickle.dumps({"storage": storage, "writes": dict(saver.writes), "blobs": saver.blobs})


def resume(checkpoints, decision):
    saver = InMemorySaver()
    for name, entries in pickle.loads(checkpoints).items():
        getattr(saver, name).update(entries)
    with Recorder() as evidence:
        reviewed([DONE], saver).invoke(Command(resume={"decisions": [{"type": decision}]}), THREAD)
    return evidence.events


if __name__ == "__main__":
    checkpoints = Path(sys.argv[1]).read_bytes()
    print(json.dumps({each: resume(checkpoints, each) for each in ("approve", "reject")}))
