"""Codex: the rollout files under `~/.codex/sessions`, whose items are those of OpenAI Responses."""

import re
from dataclasses import dataclass, field, replace

from callproof_formats.logs.building import Session, command_result
from callproof_formats.logs.format import Gap, LogFormat, LogPart, NotRun, Record, TurnEnd
from callproof_formats.parts import (
    Call,
    Given,
    Json,
    Result,
    UserText,
    decode,
    mapping,
    mappings,
    prose,
    string,
)
from callproof_formats.providers import responses
from callproof_formats.providers.format import blocks_beyond_text

_LINE_KINDS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_PLAIN_ITEMS = ("ghost_snapshot", "compaction_summary", "context_compaction")
_INJECTED = re.compile(
    r"\s*(?:<(?:environment_context|user_instructions|subagent_notification|turn_aborted|skill"
    r"|user_shell_command|user_action|hook_prompt|[a-z_]+_(?:context|instructions))[ >]"
    r"|# AGENTS\.md instructions|Warning: apply_patch was requested)"
)
_REQUEST_HEADING = "## My request for Codex:"
_STATE = re.compile(
    r"^(?:(?:Process exited with code|Exit code:) (-?\d{1,10})"
    r"|Process running with session ID (\d+))$",
    re.MULTILINE,
)
_HEADER = ("Chunk ID:", "Command:", "Wall time:", "Exit code:", "Process ")
_REFUSAL = re.compile(r"[^\n]{0,400}?(?:rejected by (?:the )?user|patch rejected)")
_ABORTED = re.compile(r"(?:Wall time: [^\n]*\n)?aborted(?: by user[^\n]*)?\s*\Z")
_FAILURE = re.compile(
    r"apply_patch verification failed|(?:exec_command|write_stdin) failed|failed in sandbox"
    r"|failed to parse function arguments|execution error|unsupported call"
)
_DELEGATING_TOOL = "spawn_agent"
_AGENT_REPORTS = ("wait", "wait_agent", "close_agent")


def owns(value: Json) -> bool:
    if value.keys() >= {"id", "timestamp", "instructions"}:  # The first versions' header.
        return "type" not in value and "role" not in value and "messages" not in value
    return value.get("type") in _LINE_KINDS and isinstance(value.get("payload"), dict)


@dataclass
class _Process:
    """A command that outlasted its call, and that later calls poll."""

    call_id: str
    output: list[str] = field(default_factory=list)
    polls: list[Result] = field(default_factory=list)


class CodexSession(Session):
    name = "codex"

    def __init__(self, first: Record) -> None:
        super().__init__(first)
        self._calls: dict[str, Call] = {}
        self._processes: dict[str, _Process] = {}
        self._model: object = None
        self._has_spoken = False
        self._has_delegated = False

    def starts_another(self, value: Json) -> bool:
        # A sub-agent's file repeats its parent's header right after its own.
        header = mapping(value.get("payload")) if value.get("type") == "session_meta" else None
        return header is not None and self._has_spoken and header.get("id") != self.log.id

    def read(self, value: Json) -> None:
        kind, payload = value.get("type"), mapping(value.get("payload"))
        if kind == "response_item":
            self._read_item(payload)
        elif kind == "session_meta" or (kind is None and "instructions" in value):
            self._read_header(payload or value)
        elif kind == "event_msg":  # All but this one repeat an item.
            if payload.get("type") == "turn_aborted":
                self.log.add(TurnEnd(stopped_by_user=True))
        elif kind == "compacted":
            gap = Gap("compacted" if self._has_spoken else "earlier_turns")
            self.log.add(gap, Given(string(payload.get("message"))))
        elif kind == "turn_context":
            self._model = payload.get("model")
        elif "payload" in value:
            self.log.unknown("a record", value)
        elif "record_type" not in value:  # The first versions wrote bare items.
            self._read_item(value)

    def _read_header(self, header: Json) -> None:
        if not self.log.id:
            self.log.id = string(header.get("id"))
            instructions = header.get("base_instructions") or header.get("instructions")
            if text := string(mapping(instructions).get("text") or instructions):
                self.log.add(Given(text))

    def _read_item(self, item: Json) -> None:
        if item.get("type") in _PLAIN_ITEMS:
            return
        if not string(item.get("type")) or responses.unknown_items(item):
            self.log.unknown("an item", item)
            return
        if item["type"] == "message":
            for block in blocks_beyond_text(item):
                self.log.unknown("a block", block)
            if item.get("role") == "user":
                self.log.add(*self._user_parts(item))
                return
        parts = responses.read_message(item)
        if item.get("role") == "assistant" or (parts and isinstance(parts[0], Call)):
            self._has_spoken = True
            self._calls |= {part.call_id: part for part in parts if isinstance(part, Call)}
            self.log.respond(parts, model=self._model, in_pieces=True)
            return
        for part in parts:
            self.log.add(*(self._outcome(part) if isinstance(part, Result) else [part]))

    def _user_parts(self, item: Json) -> list[LogPart]:
        content = item.get("content")
        texts = [prose([block]) for block in mappings(content)] or [prose(content)]
        parts: list[LogPart] = [Given(text) for text in texts if _INJECTED.match(text)]
        if any("<subagent_notification>" in text for text in texts):
            parts.append(Gap("unplaced_call"))
        if typed := [text for text in texts if not _INJECTED.match(text)]:
            # An editor puts its open files before the request.
            context, _, request = "\n".join(typed).rpartition(_REQUEST_HEADING)
            parts += [*([Given(context)] if context else []), UserText(request.strip())]
        return parts

    def _outcome(self, result: Result) -> list[LogPart]:
        call_id = result.call_id
        call = self._calls.pop(call_id, None) or Call(call_id, "", None)
        text = string(mapping(result.content).get("content")) or result.text
        self._has_delegated |= call.tool == _DELEGATING_TOOL
        if self._has_delegated and call.tool in (_DELEGATING_TOOL, *_AGENT_REPORTS):
            return [result, Gap("unplaced_call")]  # A sub-agent's calls are in its own file.
        wrapped = decode(text) if text.startswith('{"output"') else {}
        if isinstance(exit_code := mapping(wrapped.get("metadata")).get("exit_code"), int):
            return [command_result(call_id, string(wrapped.get("output")), exit_code)]
        header, _, output = text.partition("\nOutput:\n")
        if text.startswith(_HEADER) and (
            states := _STATE.findall(header.removesuffix("\nOutput:"))
        ):
            exited, session = states[-1]  # The command that the header quotes comes first.
            return self._command_outcome(call, output, int(exited) if exited else None, session)
        if _REFUSAL.match(text):
            return [NotRun(call_id, "denied", text)]
        if _ABORTED.match(text):
            return [NotRun(call_id, "cancelled", text)]
        return [replace(result, is_error=True) if _FAILURE.match(text) else result]

    def _command_outcome(
        self, call: Call, output: str, exit_code: int | None, session: str
    ) -> list[LogPart]:
        result = command_result(call.call_id, output, exit_code)
        polled = str(decode(call.arguments).get("session_id")) if call.tool == "write_stdin" else ""
        if (process := self._processes.get(polled)) is None:
            if session:
                self._processes[session] = _Process(call.call_id, [output])
            return [result]
        process.output.append(output)
        if exit_code is None:
            process.polls.append(result)
            return [result]
        del self._processes[polled]
        # The command's own call gets its exit code and all of its output.
        whole = command_result(process.call_id, "".join(process.output), exit_code)
        return [result, *(replace(poll, running=False) for poll in process.polls), whole]


FORMAT = LogFormat(name=CodexSession.name, owns=owns, read=CodexSession.read_all, is_session=True)
