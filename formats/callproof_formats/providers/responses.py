"""OpenAI Responses items. Realtime's conversation items have the same layout."""

import re
from collections.abc import Hashable

from callproof_formats.errors import InputError
from callproof_formats.parts import (
    Approval,
    AssistantText,
    Call,
    Executor,
    Json,
    Part,
    Result,
    Tool,
    declared_tool,
    mapping,
    mappings,
    result_content,
    speech,
    string,
)
from callproof_formats.providers.format import (
    ProviderFormat,
)
from callproof_formats.providers.reader import Listener, Reader, Slot
from callproof_formats.providers.request import Request, read_all, request_of
from callproof_schemas.records import Finish

_CLIENT_RUN = ("function", "custom_tool", "computer", "local_shell", "apply_patch")
_ARGUMENT_FIELDS = ("arguments", "action", "actions", "operation")
# Hosted calls that hold their own outcome, and the field that holds it. An image is left out.
_OUTCOME_FIELDS = {
    "mcp_call": "output",
    "web_search_call": "results",
    "file_search_call": "results",
    "code_interpreter_call": "outputs",
    "image_generation_call": "revised_prompt",
}
_PLAIN_ITEMS = ("message", "reasoning", "compaction", "mcp_list_tools")
_TEXT_DELTAS = {
    f"response.{name}.delta"
    for name in ("output_text", "refusal", "output_audio_transcript", "text", "audio_transcript")
}
_ARGUMENTS_DONE = {
    "response.function_call_arguments.done": "arguments",
    "response.custom_tool_call_input.done": "input",
}
_STATUS_OF_EVENT = {
    "response.completed": "completed",
    "response.done": "completed",
    "response.incomplete": "incomplete",
    "response.failed": "failed",
    "response.cancelled": "cancelled",
}
_FINISHES: dict[str, Finish] = {
    "completed": "completed",
    "failed": "error",
    "cancelled": "cancelled",
    "incomplete": "length",
    "content_filter": "filtered",
    "steered": "cancelled",
}


def read_message(item: Json) -> list[Part]:
    kind = string(item.get("type")) or "message"
    if kind == "message":
        return speech(item.get("role"), item.get("content"))
    if kind == "mcp_approval_response":
        request_id = string(item.get("approval_request_id"))
        return [Approval(request_id, bool(item.get("approve")), string(item.get("reason")) or None)]
    if call := read_call(item):
        return [call, *_own_outcome(item, call)]
    loaded = read_tools(item.get("tools"))
    if kind.endswith("_output"):
        return [_read_output(item, kind, loaded), *loaded]
    return [*loaded]


def read_call(item: Json) -> Call | None:
    """The call that an item makes, if it makes one. A built-in tool is named after its item."""
    kind = string(item.get("type"))
    if not kind.endswith("_call") and kind not in ("program", "mcp_approval_request"):
        return None
    family = kind.removesuffix("_call")
    item_id = string(item.get("id"))
    free_text = family in ("custom_tool", "program", "code_interpreter")
    return Call(
        string(item.get("call_id")) or ("" if family == "function" else item_id),
        string(item.get("name")) or family,
        string(item.get("input") or item.get("code")) if free_text else _arguments(item),
        executor=_executor(item, family),
        free_text=free_text,
        built_in=family not in ("function", "custom_tool"),
        needs_approval=kind == "mcp_approval_request",
        item_id=item_id or None,
        parent_call_id=string(mapping(item.get("caller")).get("caller_id")) or None,
        former_call_id=string(item.get("approval_request_id")) or None,
    )


def read_tools(tools: object) -> list[Tool]:
    found = []
    for entry in mappings(tools):
        if entry.get("type") == "namespace":
            found += read_tools(entry.get("tools"))
        elif "name" in entry:
            found.append(declared_tool(entry, entry.get("parameters") or entry.get("input_schema")))
        elif kind := string(entry.get("type")):
            found.append(
                Tool(kind.removesuffix("_use_preview"), string(entry.get("description")) or None)
            )
    return found


def _arguments(item: Json) -> object:
    if queries := item.get("queries"):
        return {"queries": queries}
    return next(filter(None, map(item.get, _ARGUMENT_FIELDS)), None)


def _executor(item: Json, family: str) -> Executor:
    if family == "shell":
        is_client = mapping(item.get("environment")).get("type", "local") == "local"
    else:
        is_client = family in _CLIENT_RUN or item.get("execution") == "client"
    return "client" if is_client else "provider"


def _own_outcome(item: Json, call: Call) -> list[Result]:
    field = _OUTCOME_FIELDS.get(item["type"])
    error, status = item.get("error"), item.get("status")
    if field is None or not (error or status in (None, "completed", "failed")):
        return []
    failed = bool(error) or status == "failed"
    return [Result(call.call_id, error or item.get(field), call.tool, failed, executor="provider")]


def _read_output(item: Json, kind: str, loaded: list[Tool]) -> Result:
    output = item.get("output", item.get("result"))
    is_error = None
    if kind == "apply_patch_call_output":
        is_error = item.get("status") == "failed"
    elif kind == "shell_call_output":
        outcomes = (mapping(command.get("outcome")) for command in mappings(output))
        is_error = any(outcome.get("exit_code") != 0 for outcome in outcomes)
    elif kind == "tool_search_output":
        output = [tool.name for tool in loaded]
    elif kind == "computer_call_output":
        output = None  # A screenshot.
    hosted = item.get("execution") == "server" or kind in ("program_output", "clock_call_output")
    # A local shell's output names its call in `id`.
    call_id = item.get("call_id") or (kind == "local_shell_call_output" and item.get("id"))
    return Result(
        string(call_id),
        result_content(output),
        "tool_search" if kind == "tool_search_output" else string(item.get("name")),
        is_error,
        executor="provider" if hosted else "client",
    )


def read_request(body: Json) -> Request:
    given, conversation = body.get("input"), body.get("conversation")
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    # A stored prompt has tools of its own, and the client's search loads more as it goes.
    has_unseen_tools = body.get("prompt") or any(
        tool.get("execution") == "client" and tool.get("type") == "tool_search"
        for tool in mappings(body.get("tools"))
    )
    return request_of(
        body,
        read_all(read_message, items),
        None if has_unseen_tools else read_tools(body.get("tools")),
        body.get("tool_choice"),
        body.get("previous_response_id") or mapping(conversation).get("id") or conversation,
    )


class ResponsesReader(Reader):
    """Realtime's too. Events find their call by `output_index`, since ids may change."""

    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._outcomes_read: list[Part] = []

    def read_event(self, event: Json) -> None:
        kind = string(event.get("type"))
        key = event.get("output_index", event.get("item_id"))
        if kind in _TEXT_DELTAS:
            self.say(event.get("delta"))
        elif kind.endswith(".delta"):
            self.extend(key, None)  # The whole arguments follow, so fragments are not kept.
        elif kind in _ARGUMENTS_DONE:
            if arguments := string(event.get(_ARGUMENTS_DONE[kind])):
                self.close(key, arguments)
        elif kind.startswith("response.output_item."):
            item = mapping(event.get("item"))
            key = event.get("output_index", item.get("id"))
            if kind.endswith(".done"):
                self._read_item(key, item)
            elif call := read_call(item):
                # A background response's stream can be read again from its start.
                known = self.slots.get(key)
                if known is None or known.call.call_id != call.call_id:
                    self.open(key, call)
            else:
                self.break_paragraph()
        elif kind == "error" or event.get("error"):
            self.end("error")
        elif kind in _STATUS_OF_EVENT and not self.is_over:
            self.read_body({"status": _STATUS_OF_EVENT[kind], **mapping(event.get("response"))})
        elif response := mapping(event.get("response")):
            self.identify(response.get("id"), response.get("model"))

    def read_body(self, body: Json) -> None:
        self.identify(body.get("id"), body.get("model"))
        status = string(body.get("status")) or "completed"
        if status in ("queued", "in_progress"):
            return
        items = mappings(body.get("output"))
        unmatched = dict(self.slots)
        texts = []
        for item in items:
            if call := read_call(item):
                self._read_item(_take_match(unmatched, call), item, is_final=True)
            else:
                parts = read_message({"role": "assistant", **item})
                texts += [part.text for part in parts if isinstance(part, AssistantText)]
                self._take_outcomes(parts)
        if texts:
            self.forget_text()
            self.say("\n\n".join(texts))
        details = mapping(body.get("incomplete_details") or body.get("status_details"))
        reason = string(details.get("reason"))
        self.end(_FINISHES.get(reason) or _FINISHES.get(status, "unrecognized"))

    def _read_item(self, key: Hashable, item: Json, *, is_final: bool = False) -> None:
        """An item in its final form, which a stream gives twice."""
        parts = read_message(item)
        if parts and isinstance(call := parts[0], Call):
            is_cut_off = item.get("status") == "incomplete"
            if slot := self.slots.get(key):
                self._update(slot, call)
                # Some servers give the real arguments only with the whole response.
                if not is_cut_off and not call.written and not is_final:
                    slot.closed = True
                elif not is_cut_off:
                    self.close(key, call.arguments)
            elif is_cut_off:
                self.open(key, call)
            else:
                self.take_call(key, call)
        self._take_outcomes(parts)

    def _update(self, slot: Slot, final: Call) -> None:
        call = slot.call
        call.tool, call.executor = final.tool, final.executor
        if final.call_id and final.call_id != call.call_id:
            call.call_id = final.call_id
            if slot.reported:
                self.listener.completed(call)

    def _take_outcomes(self, parts: list[Part]) -> None:
        for part in parts:
            if isinstance(part, Result) and part not in self._outcomes_read:
                self._outcomes_read.append(part)
                self.take([part])


def _take_match(unmatched: dict[Hashable, Slot], call: Call) -> Hashable:
    """The key of the streamed call that the final snapshot repeats, or a new key.

    Snapshots may leave out items and change ids, so neither position nor id is enough.
    """
    alike = [key for key, slot in unmatched.items() if slot.call.tool == call.tool]
    if not alike:
        return object()
    key = next((key for key in alike if unmatched[key].call.call_id == call.call_id), alike[0])
    del unmatched[key]
    return key


def _check(item: Json) -> None:
    if item["type"] == "message":
        raise InputError("it has no `role`")


def unknown_items(item: Json) -> list[Json]:
    return [] if item.get("type") in _PLAIN_ITEMS or read_message(item) else [item]


FORMAT = ProviderFormat(
    name="responses",
    path=re.compile(r"^/responses$"),
    read_request=read_request,
    reader=ResponsesReader,
    read_message=read_message,
    read_tools=read_tools,
    owns_message=lambda item: "type" in item,
    owns_tool=lambda declaration: True,
    check=_check,
    unknown_blocks=unknown_items,
)
