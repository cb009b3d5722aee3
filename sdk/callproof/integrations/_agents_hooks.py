"""Turns what happens in one run of the Agents SDK into events."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    InputGuardrailTripwireTriggered,
    ModelResponse,
    RunContextWrapper,
    RunHooks,
    RunState,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
)
from agents.lifecycle import RunHooksBase
from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.result import RunResultBase
from agents.tool_context import ToolContext

from callproof.integrations._agents_items import (
    handoffs_of,
    offered_tools,
    plain_items,
    read_request,
)
from callproof.integrations._api import (
    Call,
    Execution,
    Prompt,
    Response,
    Result,
    arguments_of,
    begin_response,
    never_raises,
    report_result,
    runs_here,
)
from callproof.integrations._mcp_results import definition
from callproof.integrations._run import Run
from callproof_formats import parts
from callproof_formats.providers.responses import read_call, read_message

_TRIPWIRES = (
    InputGuardrailTripwireTriggered,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
)


class Recording:
    def __init__(self, agent: Agent[Any], input: Any, options: dict[str, Any]) -> None:
        is_resuming = isinstance(input, RunState)
        self.run = Run(agent.name, _thread(options), _opening(input, options))
        self.run.is_answered = is_resuming
        for each in input.get_interruptions() if is_resuming else ():
            self.run.adopt(each.call_id, each.name, each.arguments)
        self.tools: Sequence[Any] = ()
        self.hooks = _joined(
            options.get("hooks"),
            on_llm_start=self._asking,
            on_llm_end=self._answered,
            on_handoff=self._handed_off,
        )
        self._response: Response | None = None
        self._approvals: list[parts.Approval] = []
        self._response_ids = {None, FAKE_RESPONSES_ID}

    @never_raises
    def begin(self, tool: FunctionTool, context: ToolContext[Any]) -> Execution:
        known = None
        if annotations := tool.mcp_annotations:
            known = definition(tool.name, tool.description, tool.params_json_schema, annotations)
        arguments, call_id = context.tool_arguments or "{}", context.tool_call_id
        self.run.adopt(call_id, tool.name, arguments)
        return self.run.begin(tool.name, arguments, call_id, known)

    @never_raises
    def end(self, result: RunResultBase | None, error: BaseException | None) -> None:
        if error is not None and self._response:
            self._response.fail(error)
        if isinstance(error, _TRIPWIRES):
            for call in self.run.unstarted().values():
                call.cancel("A guardrail stopped the run")
        elif result is not None and error is None:
            self._finish(result)
        self.run.end(error)

    @never_raises
    def _finish(self, result: RunResultBase) -> None:
        results = read_request(item.raw_item for item in result.new_items).prompt.results or ()
        self._note_refusals(results, result.context_wrapper)
        self.run.settle(results)
        if getattr(result, "interruptions", None):
            self.run.pause()

    @never_raises
    def _asking(
        self, context: RunContextWrapper[Any], agent: Agent[Any], system_prompt: Any, items: Any
    ) -> None:
        model = getattr(agent.model, "model", agent.model)
        request = read_request(items, model=model, tool_choice=agent.model_settings.tool_choice)
        given = [*filter(None, [system_prompt]), *(request.prompt.given or ())]
        prompt = replace(request.prompt, tools=offered_tools(self.tools, agent), given=given)
        self._approvals = request.approvals
        self._note_refusals(prompt.results or (), context)
        self._response = begin_response(prompt, source="framework")

    @never_raises
    def _answered(
        self, context: RunContextWrapper[Any], agent: Agent[Any], answer: ModelResponse
    ) -> None:
        response, self._response = self._response, None
        if response is None:
            return
        if answer.response_id not in self._response_ids:
            self._response_ids.add(answer.response_id)
            response.identify(answer.response_id)
        if not response.is_copy:
            self._note_hosted_decisions()
        output = [part for item in plain_items(answer.output) for part in read_message(item)]
        calls: dict[str, Call] = {}
        for part in output:
            if isinstance(part, parts.Call):
                if part.executor == "client" or not response.is_copy:
                    calls[part.call_id] = self._request(response, part)
            elif isinstance(part, parts.Result) and (call := calls.get(part.call_id)):
                report_result(call, part.text, error=part.text if part.is_error else None)
        text = "\n\n".join(part.text for part in output if isinstance(part, parts.AssistantText))
        if any(getattr(item, "status", None) == "incomplete" for item in answer.output):
            response.end(text, "length")
        else:
            asks = any(runs_here(call) for call in calls.values())
            response.end(text, "tool_calls" if asks else "completed")

    def _request(self, response: Response, part: parts.Call) -> Call:
        if part.former_call_id:
            # A hosted MCP call runs under another id than the one that was approved.
            call = self.run.adopt(part.former_call_id, part.tool)
            response.arguments_done(call, part.arguments, call_id=part.call_id)
            return call
        call = response.request(
            part.tool,
            part.arguments,
            part.call_id,
            item_id=None if part.item_id == FAKE_RESPONSES_ID else part.item_id,
            executor=part.executor,
            parent_call_id=part.parent_call_id,
            free_form=part.free_text,
        )
        if part.needs_approval:
            call.require_approval()
        self.run.expect(call, part.call_id)
        return call

    @never_raises
    def _handed_off(
        self, context: RunContextWrapper[Any], from_agent: Agent[Any], to_agent: Agent[Any]
    ) -> None:
        """Of several handoffs in one response, the SDK makes the first."""
        tools = {tool.name: tool for tool in handoffs_of(from_agent)}
        asked = [each for each in self.run.unstarted().items() if each[1].tool in tools]
        for call_id, call in asked[:1]:
            execution = self.run.begin(call.tool, arguments_of(call), call_id, tools[call.tool])
            execution.succeed({"assistant": to_agent.name})
        for _, call in asked[1:]:
            call.skip("Another handoff came first")

    def _note_hosted_decisions(self) -> None:
        for approval in self._approvals:
            call = self.run.adopt(approval.call_id, "")
            if approval.approved:
                call.approve()
            else:
                call.deny(approval.reason)

    def _note_refusals(self, results: Sequence[Result], context: RunContextWrapper[Any]) -> None:
        """A function tool's start is always seen, so an answer without one is a refusal."""
        functions = {tool.name for tool in self.tools if isinstance(tool, FunctionTool)}
        unstarted = self.run.unstarted()
        for result in results:
            if result.earlier or not (call := unstarted.get(result.call_id or "")):
                continue
            is_approved = context.is_tool_approved(call.tool, call.id)
            if call.tool in functions or is_approved is False:
                call.deny(result.text)
            elif is_approved:
                call.approve()


def _opening(input: Any, options: dict[str, Any]) -> Prompt:
    """What the run quotes of the conversation that it continues."""
    if not isinstance(input, RunState):
        return read_request(input, previous_response_id=options.get("previous_response_id")).prompt
    asked = [item for response in input._model_responses[-1:] for item in response.output]
    calls = filter(None, map(read_call, plain_items(asked)))
    results = [Result(content=None, call_id=call.call_id) for call in calls]
    return replace(read_request(input._original_input).prompt, results=results)


def _thread(options: dict[str, Any]) -> object:
    config = options.get("run_config")
    group = (
        config.get("group_id") if isinstance(config, dict) else getattr(config, "group_id", None)
    )
    session = getattr(options.get("session"), "session_id", None)
    return options.get("conversation_id") or session or group


def _joined(theirs: Any, **ours: Callable[..., None]) -> Any:
    """The caller's hooks, with ours before them. Anything else is left for the SDK to refuse."""
    theirs = RunHooks() if theirs is None else theirs
    if not isinstance(theirs, RunHooksBase):
        return theirs
    hooks = RunHooks[Any]()
    for name in vars(RunHooksBase):
        if name.startswith("on_"):
            hook = getattr(theirs, name)
            setattr(hooks, name, _preceded(hook, ours[name]) if name in ours else hook)
    return hooks


def _preceded(hook: Callable[..., Any], first: Callable[..., None]) -> Callable[..., Any]:
    async def both(*args: Any, **kwargs: Any) -> None:
        first(*args, **kwargs)
        await hook(*args, **kwargs)

    return both
