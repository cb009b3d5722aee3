"""One response of a LangChain chat model.

LangChain repairs arguments that were cut off into a valid call, so the fragments are kept here.
"""

from dataclasses import dataclass, field

from langchain_core.messages import AIMessage, ToolCallChunk

from callproof.integrations._api import Call, Prompt, begin_response
from callproof.integrations._langchain_messages import read_finish
from callproof_formats.masking.content import NOT_JSON, parse

STRUCTURED_OUTPUT = "It only carries structured output"


@dataclass
class _Streamed:
    id: str | None
    index: int | None
    call: Call | None
    """None where a wrapped client is recording the stream."""
    fragments: list[str] = field(default_factory=list)


class ModelResponse:
    def __init__(self, prompt: Prompt, *, is_structured_output: bool) -> None:
        self.response = begin_response(prompt, source="framework")
        self._is_structured_output = is_structured_output
        self._streamed: list[_Streamed] = []

    def read_chunk(self, chunk: ToolCallChunk) -> None:
        call_id, index = chunk.get("id"), chunk.get("index")
        for streamed in reversed(self._streamed):
            if index is not None and streamed.index == index and call_id in (None, "", streamed.id):
                break
        else:
            is_copy = self.response.is_copy
            call = None if is_copy else self.response.open(chunk.get("name") or "", call_id)
            self._streamed.append(streamed := _Streamed(call_id, index, call))
        streamed.fragments.append(chunk.get("args") or "")
        if streamed.call:
            self.response.progress(streamed.call)

    def end(self, message: AIMessage) -> list[tuple[str | None, Call]]:
        """Returns the calls, each with the id that LangChain knows it by."""
        self.response.identify(None, message.response_metadata.get("model_name"))
        calls, is_cut_off = [], False
        for request in (*message.tool_calls, *message.invalid_tool_calls):
            call_id, tool = request.get("id"), request.get("name") or ""
            streamed = self._take(call_id)
            written = "".join(streamed.fragments) if streamed else ""
            is_cut_off |= bool(written) and parse(written) is NOT_JSON
            arguments = written or request.get("args")
            if streamed and (call := streamed.call):
                self.response.arguments_done(call, arguments, tool=tool)
            else:
                call = self.response.request(tool, arguments, call_id)
            if self._is_structured_output:
                call.skip(STRUCTURED_OUTPUT)
            elif isinstance(request.get("args"), str):
                call.skip("LangChain cannot read its arguments")
            calls.append((call_id, call))
        finish = read_finish(message, has_calls=bool(calls), is_cut_off=is_cut_off)
        self.response.end(str(message.text), finish)
        return calls

    def _take(self, call_id: str | None) -> _Streamed | None:
        for position, streamed in enumerate(self._streamed):
            if streamed.id == call_id:
                return self._streamed.pop(position)
        return None
