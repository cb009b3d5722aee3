"""Claude Code: the session files under `~/.claude/projects`, and `--output-format stream-json`."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from heapq import merge

from callproof_formats.logs.building import Session, command_result
from callproof_formats.logs.format import (
    Found,
    Gap,
    LogFormat,
    LogPart,
    Message,
    NotRun,
    Record,
    TurnEnd,
)
from callproof_formats.parts import (
    AssistantText,
    Call,
    Given,
    Json,
    Result,
    UserText,
    mapping,
    mappings,
    prose,
    string,
    text_or_empty,
)
from callproof_formats.providers import anthropic
from callproof_formats.spans.placing import is_unique

HOOK_FEEDBACK = "Stop hook feedback:"

_BOOKKEEPING = {
    *("file-history-snapshot", "file-history-delta", "attribution-snapshot", "content-replacement"),
    *("summary", "custom-title", "ai-title", "task-summary", "last-prompt", "tag", "pr-link"),
    *("agent-name", "agent-color", "agent-setting", "mode", "permission-mode", "worktree-state"),
    *("stream_event", "rate_limit_event", "tool_progress", "tool_use_summary", "result"),
}
_DELEGATING_TOOLS = ("Task", "Agent")
_POLLING_TOOLS = ("TaskOutput", "BashOutput", "AgentOutputTool")
_REFUSAL = re.compile(
    r"(?:<tool_use_error>|Error: )?(?:The user doesn't want to (?:proceed|take this action)"
    r"|Permission (?:to use|for this) .{0,2000}?(?:denied|rejected)|User rejected"
    r"|Claude requested permissions? to|This (?:Bash )?command .{0,200}?requires? approval"
    r"|(?:Hook )?PreToolUse:\S+ (?:hook error|denied))",
    re.DOTALL,
)
_INTERRUPTION = "[Request interrupted by user"

_IN_BACKGROUND = re.compile(r"Command .{0,80}?background(?:ed by user)? with ID: (\w+)")
_REMINDER = re.compile(r"<(system-reminder|ide_[a-z_]+)>.*?(?:</\1>|\Z)", re.DOTALL)
_INJECTED = re.compile(
    r"<(?:local-command|bash|task|teammate|user-prompt-submit|user-memory)-[a-z]+[ >]"
    rf"|Caveat: The messages below|{HOOK_FEEDBACK}"
)
_SUMMARY = "This session is being continued from a previous conversation"
_EXIT_CODE = re.compile(r"(?:<exit_code>|exit code )(-?\d{1,4})")


def owns(value: Json) -> bool:
    kind = value.get("type")
    if "sessionId" in value:
        return isinstance(kind, str) and not {"parentUuid", "uuid", "operation"}.isdisjoint(value)
    if "session_id" in value:
        return "parent_tool_use_id" in value or (kind, value.get("subtype")) == ("system", "init")
    return kind == "file-history-snapshot" or (kind == "summary" and "leafUuid" in value)


class ClaudeCodeSession(Session):
    name = "claude-code"

    def __init__(self, first: Record) -> None:
        super().__init__(first)
        self._seen: set[str] = set()
        self._tools: dict[str, str] = {}
        """By call id."""
        self._started: dict[str, str] = {}
        """The call that started each background task and sub-agent, by the id of that."""
        self._answered: set[str] = set()
        self._running: set[str] = set()
        self._has_spoken = False
        self._own_agent: str | None = None
        """Empty for a session. A sub-agent's file, read alone, is a conversation too."""

    def starts_another(self, value: Json) -> bool:
        # A resumed session's lines change their id too, but go on from a parent.
        is_root = not (value.get("parentUuid") or value.get("logicalParentUuid"))
        session = _session_of(value)
        is_other = bool(session and self.log.id) and session != self.log.id.partition("/")[0]
        return is_other and is_root and ("parentUuid" in value or value.get("subtype") == "init")

    def read(self, value: Json) -> None:
        kind, data = string(value.get("type")), mapping(value.get("data"))
        if kind in ("user", "assistant"):
            self._read_line(value)
        elif kind == "progress":
            if isinstance(line := data.get("message"), dict) and "message" in line:
                self._read_delegated(line, string(value.get("parentToolUseID")))
        elif kind == "system":
            if value.get("subtype") == "compact_boundary":
                self.log.add(Gap("compacted" if self._has_spoken else "earlier_turns"))
        elif kind == "attachment":
            self._read_attachment(mapping(value.get("attachment")))
        elif kind == "queue-operation":
            self.log.add(*self._task_end(prose(value.get("content"))))
        elif kind not in _BOOKKEEPING:
            self.log.unknown("a record", value)

    def finish(self) -> Iterator[Found]:
        own: list[Message] = []
        delegated: dict[str, list[Message]] = defaultdict(list)
        for message in self.log.messages:
            if (agent := message.delegated_by) is None:
                own.append(message)
            else:
                message.delegated_by = self._started.get(agent, agent * (agent in self._tools))
                delegated[message.delegated_by].append(message)
        for message in own:
            # Its sub-agent's calls are in a file that is not here.
            if "" not in delegated and self._delegations(message) - delegated.keys():
                message.parts.append(Gap("unplaced_call"))
        if self._is_in_several_files():
            self.log.messages = list(merge(own, *delegated.values(), key=_time_of))
        return super().finish()

    def _delegations(self, message: Message) -> set[str]:
        ids = (part.call_id for part in message.parts if isinstance(part, Result))
        return {each for each in ids if self._tools.get(each) in _DELEGATING_TOOLS}

    def _is_in_several_files(self) -> bool:
        return len({each.source.rpartition(":")[0] for each in self.log.messages}) > 1

    def _read_line(self, line: Json) -> None:
        agent = string(line.get("agentId")) or "sub-agent" if line.get("isSidechain") else ""
        if self._own_agent is None:
            self._own_agent, self.log.identity = agent, line.get("uuid") or line
            # What it goes on from is in another file.
            if line.get("type") == "assistant":
                self.log.add(Gap("earlier_turns"))
        if parent := string(line.get("parent_tool_use_id")) or agent * (agent != self._own_agent):
            self._read_delegated(line, parent)
            return
        if session := _session_of(line):
            self.log.id = f"{session}/{agent}" if agent else session
        message = self._new_message(line)
        if message is None:
            return
        if line["type"] == "user":
            self.log.add(*self._user_parts(line, message))
        # The harness writes its own notices as the assistant's.
        elif message.get("model") != "<synthetic>" and not line.get("isApiErrorMessage"):
            self._has_spoken = True
            self.log.respond(
                self._assistant_parts(message),
                response_id=message.get("id"),
                model=message.get("model"),
                in_pieces=True,
            )

    def _read_delegated(self, line: Json, parent: str) -> None:
        """A sub-agent's work is evidence. Its words are said to the agent, and not judged."""
        if (message := self._new_message(line)) is None:
            return
        parts: list[LogPart]
        if line.get("type") == "assistant":
            parts = [p for p in self._assistant_parts(message) if not isinstance(p, AssistantText)]
        else:
            parts = self._results(line, message)
        self.log.add(*parts, delegated_by=parent)

    def _new_message(self, line: Json) -> Json | None:
        """None for a line that is repeated, or has no message."""
        if uuid := string(line.get("uuid")):
            if uuid in self._seen:
                return None
            self._seen.add(uuid)
        message = {**mapping(line.get("message")), "role": line.get("type")}
        content = message.get("content")
        if not isinstance(content, str) and mappings(content) != content:
            self.log.unread("a message's `content` is neither text nor blocks")
            return None
        for block in anthropic.unknown_blocks(message):
            self.log.unknown("a block", block)
        return message

    def _assistant_parts(self, message: Json) -> list[LogPart]:
        parts: list[LogPart] = []
        for part in anthropic.read_message(message):
            if isinstance(part, Call):
                if _is_repeated(part.call_id, self._tools):
                    continue
                self._tools[part.call_id] = part.tool
            parts.append(part)
        return parts

    def _user_parts(self, line: Json, message: Json) -> list[LogPart]:
        parts, content = self._results(line, message), message["content"]
        text = prose(content)
        if line.get("isCompactSummary") or text.startswith(_SUMMARY):
            return [*([] if self._has_spoken else [Gap("earlier_turns")]), Given(text)]
        if text.startswith(_INTERRUPTION):
            return [*parts, TurnEnd(stopped_by_user=True)]
        is_human = mapping(line.get("origin")).get("kind", "human") == "human"
        if parts or line.get("isMeta") or line.get("isSynthetic") or not is_human:
            return [*parts, *self._task_end(text), *([Given(text)] if text else [])]
        return self._typed(text)

    def _typed(self, text: str) -> list[LogPart]:
        """The user's words, apart from what the harness puts among them or in their place."""
        given: list[LogPart] = [Given(found[0]) for found in _REMINDER.finditer(text)]
        typed = _REMINDER.sub("", text).strip()
        if _INJECTED.match(typed) or (given and not typed):
            return [*self._task_end(text), Given(text)]
        self.log.end_response()
        if typed.startswith(("<command-name>", "<command-message>")):
            arguments = _tagged("command-args", typed)
            return [UserText(arguments) if arguments else TurnEnd()]
        return [*given, UserText(typed)]

    def _read_attachment(self, attachment: Json) -> None:
        kind = string(attachment.get("type"))
        if kind == "queued_command":
            self.log.add(*self._typed(prose(attachment.get("prompt"))))
        elif content := attachment.get("content") or attachment.get("snippet"):
            self.log.add(Given(text_or_empty(content)))

    def _results(self, line: Json, message: Json) -> list[LogPart]:
        details = mapping(line.get("toolUseResult") or line.get("tool_use_result"))
        results = (part for part in anthropic.read_message(message) if isinstance(part, Result))
        return [part for result in results for part in self._outcome(result, details)]

    def _outcome(self, result: Result, details: Json) -> list[LogPart]:
        text, call_id = result.text, result.call_id
        if _is_repeated(call_id, self._answered):
            return []
        self._answered.add(call_id)
        if result.is_error:
            if _REFUSAL.match(text):
                return [NotRun(call_id, "denied", text)]
            if text.startswith(_INTERRUPTION):
                return [NotRun(call_id, "cancelled", text)]
            return [result]
        if "<system-reminder>" in text:
            result.content = _REMINDER.sub("", text).rstrip()
        if self._tools.get(call_id) in _POLLING_TOOLS:
            return [result, *self._task_end(text, details)]
        moved = _IN_BACKGROUND.match(text)
        task = string(details.get("backgroundTaskId")) or (moved[1] if moved else "")
        if started := task or string(details.get("agentId")):
            self._started[started] = call_id
        if task or details.get("status") == "async_launched":
            result.running = True
            self._running.add(call_id)
        return [result]

    def _task_end(self, text: str, details: Json | None = None) -> list[LogPart]:
        """Ends the background call that a notification or a poll reports on."""
        if not self._running:
            return []
        named = _tagged("task-id", text) or _tagged("task_id", text)
        call_id = self._started.get(named or string(mapping(details).get("shellId")), "")
        status = _tagged("status", text)
        if call_id not in self._running or status not in ("completed", "failed", "killed"):
            return []
        self._running.remove(call_id)
        stated = _EXIT_CODE.search(text) if self._tools.get(call_id) == "Bash" else None
        exit_code = int(stated[1]) if stated else int(status != "completed")
        return [command_result(call_id, text, exit_code)]


def _session_of(line: Json) -> str:
    return string(line.get("sessionId") or line.get("session_id"))


def _is_repeated(call_id: str, known: Container[str]) -> bool:
    """A sub-agent's work may be both in progress lines and in its own file."""
    return call_id in known and is_unique(call_id)


def _time_of(message: Message) -> int:
    return message.at_us or 0


def _tagged(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


FORMAT = LogFormat(
    name=ClaudeCodeSession.name, owns=owns, read=ClaudeCodeSession.read_all, is_session=True
)
