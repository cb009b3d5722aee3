"""OpenAI Responses items. Realtime's conversation items have the same layout."""

from callproof_formats.parts import (
    Approval,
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
