"""Turns the callbacks of one run of a graph into events."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langgraph.callbacks import GraphCallbackHandler, GraphInterruptEvent
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.types import Command

from callproof.integrations._api import Execution, Result, never_raises, step_out
from callproof.integrations._langchain_messages import messages_of, read_prompt, read_results
from callproof.integrations._langchain_response import STRUCTURED_OUTPUT, ModelResponse
from callproof.integrations._run import Run, pause


class Handler(GraphCallbackHandler):
    # In the caller's own context, so that what a tool calls finds the tool's execution.
    run_inline = True

    def __init__(self, agent: str | None, thread: object, input: object) -> None:
        self.run = Run(agent, thread, read_prompt(messages_of(input) or [], {}))
        self.run.is_answered = isinstance(input, Command) and input.resume is not None
        self._is_resuming = input is None or isinstance(input, Command)
        self._root: UUID | None = None
        self._is_paused = False
        self._responses: dict[UUID, ModelResponse] = {}
        self._executions: dict[UUID, Execution] = {}

    @never_raises
    def end(self, error: BaseException | None) -> None:
        if self._is_paused or isinstance(error, GraphInterrupt):
            self.run.pause()
        self.run.end(error)

    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        self._is_paused = True

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self._root = self._root or run_id

    @never_raises
    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if run_id != self._root:
            return
        results = read_results(messages_of(outputs) or [])
        self._note_refusals(results)
        if results and "structured_response" in outputs:
            unstarted = self.run.unstarted()
            for call_id in unstarted.keys() & {result.call_id or "" for result in results}:
                unstarted[call_id].skip(STRUCTURED_OUTPUT)
        self.run.settle(results)

    @never_raises
    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        prompt = read_prompt(messages[0], kwargs.get("invocation_params") or {})
        self._note_refusals(prompt.results or ())
        is_structured = "ls_structured_output_format" in (kwargs.get("options") or {})
        self._responses[run_id] = ModelResponse(prompt, is_structured_output=is_structured)

    @never_raises
    def on_llm_new_token(
        self, token: Any, *, run_id: UUID, chunk: Any = None, **kwargs: Any
    ) -> None:
        if response := self._responses.get(run_id):
            for fragment in getattr(getattr(chunk, "message", None), "tool_call_chunks", ()):
                response.read_chunk(fragment)

    @never_raises
    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        recorded, answer = self._responses.pop(run_id, None), response.generations[0][0]
        if (
            recorded
            and isinstance(answer, ChatGeneration)
            and isinstance(answer.message, AIMessage)
        ):
            for call_id, call in recorded.end(answer.message):
                self.run.expect(call, call_id)

    @never_raises
    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if recorded := self._responses.pop(run_id, None):
            recorded.response.fail(error)

    @never_raises
    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **kwargs: Any
    ) -> None:
        tool, call_id, inputs = serialized["name"], kwargs.get("tool_call_id"), kwargs.get("inputs")
        arguments = input_str if inputs is None else inputs
        if call_id and self._is_resuming:
            self.run.adopt(call_id, tool, arguments)
        self._executions[run_id] = self.run.begin(tool, arguments, call_id).__enter__()

    @never_raises
    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        execution = self._leave(run_id)
        message = _message_in(output)
        if message is None:
            execution.succeed(None if isinstance(output, Command) else output)
        elif message.status == "error":
            execution.fail(str(message.text), result=str(message.text))
        else:
            execution.succeed(str(message.text))

    @never_raises
    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        execution = self._leave(run_id)
        if isinstance(error, GraphInterrupt):
            pause(execution)
        elif isinstance(error, GraphBubbleUp):
            execution.succeed()  # A command for the parent graph, such as a handoff.
        else:
            execution.fail(error)

    def _leave(self, run_id: UUID) -> Execution:
        execution = self._executions.pop(run_id)
        step_out(execution)
        return execution

    def _note_refusals(self, results: Sequence[Result]) -> None:
        """An error in place of a call that was waiting is the reviewer's no."""
        for result in results:
            if not (self._is_resuming and result.is_error and result.call_id) or result.earlier:
                continue
            call = self.run.adopt(result.call_id, result.tool, result.arguments)
            if self.run.was_waiting(call) and result.call_id in self.run.unstarted():
                call.deny(result.text)


def _message_in(output: object) -> ToolMessage | None:
    """A tool may return its message inside a command."""
    found = messages_of(output.update) if isinstance(output, Command) else [output]
    return next((each for each in reversed(found or []) if isinstance(each, ToolMessage)), None)
