"""Pydantic AI, through a capability that is added to each run.

from callproof.integrations.pydantic_ai import instrument
instrument()
"""

import functools
from dataclasses import replace
from typing import Any

from pydantic_ai import Agent, ApprovalRequired, CallDeferred, DeferredToolRequests
from pydantic_ai.capabilities import AbstractCapability

from callproof.integrations._api import Prompt, Response, Tool, begin_response, never_raises
from callproof.integrations._run import Run, pause
from callproof.integrations._whole_responses import record_response
from callproof_formats.logs.format import LogPart, NotRun
from callproof_formats.logs.pydantic_ai import read_part
from callproof_formats.parts import Part
from callproof_formats.providers.request import request_of
from callproof_schemas.records import Finish

__all__ = ["instrument"]

_FINISHES: dict[str, Finish] = {"length": "length", "content_filter": "filtered", "error": "error"}


@functools.cache
def instrument() -> None:
    """Records every run in this process from now on. Calling it again does nothing."""
    start = Agent.iter

    @functools.wraps(start)
    def starting(self: Any, *args: Any, capabilities: Any = None, **options: Any) -> Any:
        return start(self, *args, capabilities=[*(capabilities or ()), _Recording()], **options)

    Agent.iter = starting


class _Recording(AbstractCapability):
    _run: Run | None = None

    async def wrap_run(self, ctx: Any, *, handler: Any) -> Any:
        self._run = run = _begin_run(ctx)
        if run is None:
            return await handler()
        try:
            with run.active():
                result = await handler()
        except BaseException as error:
            run.end(error)
            raise
        if isinstance(result.output, DeferredToolRequests):
            never_raises(run.pause)()
        run.end(None)
        return result

    async def wrap_model_request(self, ctx: Any, *, request_context: Any, handler: Any) -> Any:
        run = self._run
        response = _ask(run, request_context) if run else None
        if run is None or response is None:
            return await handler(request_context)
        try:
            answer = await handler(request_context)
        except BaseException as error:
            never_raises(response.fail)(error, None)
            raise
        _answer(run, response, answer)
        return answer

    async def wrap_tool_execute(
        self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        run, named = self._run, (call.tool_name, call.args or {}, call.tool_call_id)
        execution = never_raises(run.begin)(*named) if run else None
        if execution is None:
            return await handler(args)
        with execution:
            try:
                return execution.succeed(await handler(args))
            except ApprovalRequired:
                pause(execution)
                raise
            except CallDeferred:
                execution.accept(call.tool_call_id)
                raise


@never_raises
def _begin_run(ctx: Any) -> Run:
    name = ctx.agent.name if ctx.agent else None
    return Run(name, ctx.conversation_id, Prompt())


@never_raises
def _ask(run: Run, request: Any) -> Response:
    found = [part for message in request.messages for part in _parts_of(message)]
    for refusal in _parts_of(request.messages[-1]):
        if isinstance(refusal, NotRun):
            run.turn.call(refusal.call_id).deny()
    offered = request.model_request_parameters.function_tools
    tools = [Tool(tool.name, tool.description, tool.parameters_json_schema) for tool in offered]
    body = {"instructions": getattr(request.messages[-1], "instructions", None)}
    prompt = request_of(
        body, [each for each in found if isinstance(each, Part)], tools, None
    ).prompt
    prompt = replace(prompt, model=request.model.model_name)
    return begin_response(prompt, source="framework", turn=run.turn)


@never_raises
def _answer(run: Run, response: Response, answer: Any) -> None:
    response.identify(answer.provider_response_id, answer.model_name)
    finish = _FINISHES.get(answer.finish_reason, "completed")
    record_response(run, response, _parts_of(answer), finish)


def _parts_of(message: Any) -> list[LogPart]:
    return [each for part in message.parts for each in read_part(vars(part)) or ()]
