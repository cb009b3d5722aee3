"""The OpenAI Agents SDK.

from callproof.integrations.openai_agents import instrument
instrument()

Its hooks cannot tell a tool's failure from its result, do not say which tools were offered, and
run in tasks of their own, apart from the tool's. So besides the runner, three functions are
wrapped. Outside a recorded run they do nothing more than before.
"""

import copy
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import agents.tool
from agents import Agent, AgentBase, FunctionTool, RunResult, RunResultStreaming
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner
from agents.run_internal import tool_execution
from agents.tool_context import ToolContext

from callproof.integrations import mcp
from callproof.integrations._agents_hooks import Recording
from callproof.integrations._api import Execution, current_execution, error_of, never_raises

__all__ = ["instrument"]

_recording: ContextVar[Recording | None] = ContextVar("callproof_agents_run", default=None)


def instrument() -> None:
    """Records every run in this process from now on. Calling it again does nothing."""
    _wrap_tools()
    runner = get_default_agent_runner()
    if not isinstance(runner, _Runner):
        set_default_agent_runner(_Runner(runner))


class _Runner(AgentRunner):
    def __init__(self, inner: AgentRunner) -> None:
        self._inner = inner

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        with _recorded(starting_agent, input, options) as recording:
            result = await self._inner.run(starting_agent, input, **options)
        if recording:
            recording.end(result, None)
        return result

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        with _recorded(starting_agent, input, options) as recording:
            result = self._inner.run_sync(starting_agent, input, **options)
        if recording:
            recording.end(result, None)
        return result

    def run_streamed(
        self, starting_agent: Agent[Any], input: Any, **options: Any
    ) -> RunResultStreaming:
        with _recorded(starting_agent, input, options) as recording:
            result = self._inner.run_streamed(starting_agent, input, **options)
        if recording and result.run_loop_task:
            result.run_loop_task.add_done_callback(
                lambda task: recording.end(result, error_of(task))
            )
        return result


@contextmanager
def _recorded(agent: Agent[Any], input: Any, options: dict[str, Any]) -> Iterator[Recording | None]:
    recording = never_raises(Recording)(agent, input, options)
    if recording is None:
        yield None
        return
    options["hooks"] = recording.hooks
    token = _recording.set(recording)
    try:
        with recording.run.active():
            yield recording
    except BaseException as error:
        recording.end(None, error)
        raise
    finally:
        _recording.reset(token)


@functools.cache
def _wrap_tools() -> None:
    # All are looked up before any is replaced, so that a release without one is left untouched.
    executor: Any = tool_execution
    list_tools = AgentBase.get_all_tools
    invoke = executor._invoke_function_tool_with_metadata
    word_failure = agents.tool.maybe_invoke_function_tool_failure_error_function

    @functools.wraps(list_tools)
    async def listing(self: AgentBase[Any], run_context: Any) -> Any:
        recording = _recording.get()
        for server in self.mcp_servers if recording else ():
            never_raises(mcp.instrument)(server)
        tools = await list_tools(self, run_context)
        if recording:
            recording.tools = tools
        return tools

    @functools.wraps(invoke)
    async def invoking(*, function_tool: FunctionTool, context: ToolContext, **rest: Any) -> Any:
        recording = _recording.get()
        execution = recording.begin(function_tool, context) if recording else None
        if execution is None:
            return await invoke(function_tool=function_tool, context=context, **rest)
        with execution:
            tool = _noticing_timeouts(function_tool, execution)
            result = await invoke(function_tool=tool, context=context, **rest)
            if result.is_sdk_generated_error:
                # A failure has ended it already, which leaves the SDK's own timeout message.
                execution.unknown(TimeoutError(result.output))
            else:
                execution.succeed(result.output)
            return result

    @functools.wraps(word_failure)
    async def failing(*, error: BaseException, **rest: Any) -> str | None:
        if _recording.get() and (execution := current_execution()):
            execution.fail(error)
        return await word_failure(error=error, **rest)

    AgentBase.get_all_tools = listing  # type: ignore[method-assign]
    executor._invoke_function_tool_with_metadata = invoking
    agents.tool.maybe_invoke_function_tool_failure_error_function = failing


def _noticing_timeouts(tool: FunctionTool, execution: Execution) -> FunctionTool:
    """The SDK does not mark a timeout that the user's own function has put into words."""
    word_timeout = tool.timeout_error_function
    if word_timeout is None:
        return tool

    def timed_out(context: Any, error: Exception) -> Any:
        execution.unknown(error)
        return word_timeout(context, error)

    tool = copy.copy(tool)
    tool.timeout_error_function = timed_out
    return tool
