"""Pydantic AI's messages, as `all_messages_json` writes them."""

from callproof_formats.given import INCOMPLETE
from callproof_formats.logs.building import Builder
from callproof_formats.logs.format import LogPart, NotRun
from callproof_formats.logs.messages import MessageFormat
from callproof_formats.parts import (
    OUTPUT_TOOL,
    AssistantText,
    Call,
    Given,
    Json,
    Result,
    UserText,
    mappings,
    string,
    text_or_empty,
)

_PLAIN = ("thinking", "file", "compaction")


def owns(value: Json) -> bool:
    is_message = value.get("kind") in ("request", "response")
    return is_message and any("part_kind" in part for part in mappings(value.get("parts")))


def read_part(part: Json) -> list[LogPart] | None:
    """None for a kind that is not known."""
    kind, content = string(part.get("part_kind")), part.get("content")
    tool, call_id = string(part.get("tool_name")), string(part.get("tool_call_id"))
    hosted = kind.startswith(("builtin-", "native-"))
    if tool.startswith(OUTPUT_TOOL):
        return [AssistantText(text_or_empty(part.get("args")))] if kind == "tool-call" else []
    if kind.endswith("tool-call"):
        return [
            Call(
                call_id, tool, part.get("args"), "provider" if hosted else "client", built_in=hosted
            )
        ]
    if part.get("outcome") == "denied":
        return [NotRun(call_id, "denied")]
    if kind.endswith("tool-return") or (kind == "retry-prompt" and tool):
        failed = kind == "retry-prompt" or part.get("outcome") == "failed"
        return [
            Result(
                call_id, content, tool, failed or None, executor="provider" if hosted else "client"
            )
        ]
    if kind == "user-prompt":
        pieces = content if isinstance(content, list) else [content]
        texts = [each for each in pieces if isinstance(each, str)]
        return [UserText("\n".join(texts)), *[Given(INCOMPLETE)] * (len(texts) < len(pieces))]
    if kind in ("text", "system-prompt", "retry-prompt"):
        return [(AssistantText if kind == "text" else Given)(text_or_empty(content))]
    return [] if kind in _PLAIN else None


def read(value: Json, log: Builder) -> None:
    parts: list[LogPart] = [Given(string(value.get("instructions")))]
    for entry in mappings(value.get("parts")):
        if (found := read_part(entry)) is None:
            log.unknown("a part", entry)
        parts += found or ()
    if value["kind"] == "request":
        log.add(*parts)
    else:
        log.respond(
            parts, response_id=value.get("provider_response_id"), model=value.get("model_name")
        )


FORMAT = MessageFormat(name="pydantic-ai", owns=owns, read=read)
