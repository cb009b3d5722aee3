"""Google's Agent Development Kit, through a plugin.

from callproof.integrations.google_adk import instrument
runner = instrument(InMemoryRunner(agent))
"""

from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, TypeVar

from cachetools import LRUCache
from google.adk.plugins.base_plugin import BasePlugin

from callproof.integrations._api import (
    Execution,
    Prompt,
    Response,
    begin_response,
    inside,
    lock,
    never_raises,
)
from callproof.integrations._run import Run, pause
from callproof.integrations._whole_responses import record_response
from callproof_formats.parts import Call
from callproof_formats.providers import gemini
from callproof_schemas.records import Finish

__all__ = ["instrument"]

R = TypeVar("R")
_NAME = "callproof"
# A run that is cancelled gets no last callback.
_MAX_RUNS = 10_000


def instrument(runner: R) -> R:
    """Records this runner's runs from now on, and returns it. Calling it again does nothing."""
    manager: Any = getattr(runner, "plugin_manager")  # noqa: B009
    if not manager.get_plugin(_NAME):
        # First, because a plugin that answers in another's place hides the step from later ones.
        manager.plugins.insert(0, _Plugin(_NAME))
    return runner


@dataclass
class _Invocation:
    run: Run
    responses: dict[str, Response] = field(default_factory=dict)
    """By agent. Each awaits the model."""
    executions: dict[str, tuple[Execution, ExitStack]] = field(default_factory=dict)


class _Plugin(BasePlugin):
    """Every callback returns None, which leaves the run as it is."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._invocations: LRUCache[str, _Invocation] = LRUCache(_MAX_RUNS)

    async def before_run_callback(self, *, invocation_context: Any) -> None:
        self._begin(invocation_context)

    async def after_run_callback(self, *, invocation_context: Any) -> None:
        self._end(invocation_context, None)

    async def on_run_error_callback(self, *, invocation_context: Any, error: Exception) -> None:
        self._end(invocation_context, error)

    async def before_model_callback(self, *, callback_context: Any, llm_request: Any) -> None:
        self._ask(callback_context, llm_request)

    async def on_event_callback(self, *, invocation_context: Any, event: Any) -> None:
        # Not `after_model_callback`: calls get their ids later, and other callbacks may edit it.
        self._answer(invocation_context, event)

    async def before_tool_callback(self, *, tool: Any, tool_args: Any, tool_context: Any) -> None:
        self._start_tool(tool, tool_args, tool_context)

    async def after_tool_callback(
        self, *, tool: Any, tool_args: Any, tool_context: Any, result: Any
    ) -> None:
        self._end_tool(tool, tool_context, result, None)

    async def on_tool_error_callback(
        self, *, tool: Any, tool_args: Any, tool_context: Any, error: Exception
    ) -> None:
        self._end_tool(tool, tool_context, None, error)

    def _of(self, context: Any) -> _Invocation:
        with lock:
            return self._invocations[context.invocation_id]

    @never_raises
    def _begin(self, context: Any) -> None:
        invocation = _Invocation(Run(context.agent.name, context.session.id, Prompt()))
        with lock:
            self._invocations[context.invocation_id] = invocation

    @never_raises
    def _end(self, context: Any, error: Exception | None) -> None:
        with lock:
            invocation = self._invocations.pop(context.invocation_id, None)
        if invocation:
            for response in invocation.responses.values():
                response.end(None, "error" if error else "abandoned")
            invocation.run.end(error)

    @never_raises
    def _ask(self, context: Any, request: Any) -> None:
        invocation, config = self._of(context), request.config
        body = {
            "model": request.model,
            "contents": [_json_of(each) for each in request.contents],
            "tools": [_json_of(each) for each in config.tools or () if not callable(each)],
            "systemInstruction": config.system_instruction,
        }
        prompt = gemini.read_request(body).prompt
        response = begin_response(prompt, source="framework", turn=invocation.run.turn)
        invocation.responses[context.agent_name] = response

    @never_raises
    def _answer(self, context: Any, event: Any) -> None:
        invocation = self._of(context)
        is_answer = (event.content or event.error_code) and not event.partial
        if is_answer and (response := invocation.responses.pop(event.author, None)):
            parts = gemini.read_message(_json_of(event.content)) if event.content else []
            for part in parts:
                if isinstance(part, Call):
                    part.call_id = _models_own(part.call_id)
            finish: Finish = "error" if event.error_code else "completed"
            record_response(invocation.run, response, parts, finish)

    @never_raises
    def _start_tool(self, tool: Any, arguments: Any, context: Any) -> None:
        invocation, block = self._of(context), ExitStack()
        with invocation.run.active():
            call_id = _models_own(context.function_call_id)
            execution = invocation.run.begin(tool.name, arguments, call_id or None)
        block.enter_context(inside(execution))
        invocation.executions[context.function_call_id] = execution, block

    @never_raises
    def _end_tool(self, tool: Any, context: Any, result: Any, error: Exception | None) -> None:
        call_id = context.function_call_id
        if (started := self._of(context).executions.pop(call_id, None)) is None:
            return
        execution, block = started
        with block:
            if error:
                execution.fail(error)
            elif call_id in context.actions.requested_tool_confirmations:
                pause(execution)
            elif tool.is_long_running:
                execution.accept(call_id, result)
            else:
                execution.succeed(result)


def _models_own(call_id: str) -> str:
    """ADK names a call that the model left unnamed, and takes that id out of the history again."""
    return "" if call_id.startswith("adk-") else call_id


def _json_of(model: Any) -> Any:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
