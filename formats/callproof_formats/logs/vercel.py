"""The Vercel AI SDK's messages: those for a model, and those for a UI, which hold a whole turn."""

from callproof_formats.logs.building import Builder
from callproof_formats.logs.format import NotRun
from callproof_formats.logs.messages import MessageFormat
from callproof_formats.parts import AssistantText, Json, Result, mapping, mappings, speech, string
from callproof_formats.providers import vercel

_PLAIN = ("text", "reasoning", "file", "image", "step-start", "source", "data-", "tool-approval")


def _owns_model_message(value: Json) -> bool:
    blocks = mappings(value.get("content"))
    return any(block.get("type") in ("tool-call", "tool-result") for block in blocks)


def _read_model_message(value: Json, log: Builder) -> None:
    for block in mappings(value.get("content")):
        if not string(block.get("type")).startswith((*_PLAIN, "tool-call", "tool-result")):
            log.unknown("a block", block)
        elif mapping(block.get("output")).get("type") == "execution-denied":
            log.add(NotRun(string(block.get("toolCallId")), "denied"))
    parts = vercel.read_message(value)
    if value.get("role") == "assistant":
        log.respond(parts)
    else:
        log.add(*parts)


def _owns_ui_message(value: Json) -> bool:
    parts = mappings(value.get("parts"))
    is_genai = any(
        "content" in each or string(each.get("type")).startswith("tool_") for each in parts
    )
    return "role" in value and any("type" in part for part in parts) and not is_genai


def _read_ui_message(value: Json, log: Builder) -> None:
    if value["role"] != "assistant":
        log.add(*speech(value["role"], value["parts"]))
        return
    for part in mappings(value["parts"]):
        kind = string(part.get("type"))
        if kind == "text":
            log.respond([AssistantText(string(part.get("text")))], in_pieces=True)
        elif kind == "dynamic-tool" or kind.startswith("tool-"):
            _read_tool_part(mapping(part.get("toolInvocation")) or part, kind, log)
        elif not kind.startswith(_PLAIN):
            log.unknown("a part", part)
    log.end_response()


def _read_tool_part(part: Json, kind: str, log: Builder) -> None:
    call = vercel.read_call({"toolName": kind.removeprefix("tool-"), **part})
    state = part.get("state")
    call.needs_approval = state == "approval-requested"
    log.respond([call], in_pieces=True)
    if state in ("output-available", "result", "output-error"):
        content = part.get("errorText") or part.get("output", part.get("result"))
        log.add(Result(call.call_id, content, call.tool, state == "output-error"))
    elif state in ("output-denied", "input-streaming", "partial-call"):
        log.add(NotRun(call.call_id, "denied" if state == "output-denied" else "cancelled"))


MODEL = MessageFormat(
    name="vercel-model-messages", owns=_owns_model_message, read=_read_model_message
)
UI = MessageFormat(name="vercel-ui-messages", owns=_owns_ui_message, read=_read_ui_message)
