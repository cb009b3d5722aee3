"""OpenHands: the older actions and observations, and the newer SDK's events."""

from callproof_formats.logs.building import Session, command_result
from callproof_formats.logs.format import Gap, LogFormat, NotRun, Record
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
    speech,
    string,
)

_BOOKKEEPING = ("change_agent_state", "recall", "null", "condensation", "condensation_request")
_STATE_EVENTS = ("Conversation", "Condensation", "Pause", "Token", "LLM", "Hook", "Streaming")
_NOT_ARGUMENTS = ("thought", "kind", "confirmation_state", "security_risk", "hidden", "blocking")


def _is_event(value: Json) -> bool:
    is_older = isinstance(value.get("action", value.get("observation")), str)
    is_newer = string(value.get("kind")).endswith(("Event", "Observation"))
    return (is_older or is_newer) and value.keys() >= {"id", "source", "timestamp"}


def owns(value: Json) -> bool:
    return _is_event(value) or any(map(_is_event, mappings(value.get("history"))[:3]))


class OpenHandsSession(Session):
    name = "openhands"

    def __init__(self, first: Record) -> None:
        super().__init__(first)
        self._calls: dict[str, str] = {}
        """Call ids, by the id of their action and by themselves."""

    def starts_another(self, value: Json) -> bool:
        return "history" in value

    def read(self, value: Json) -> None:
        if "history" in value:
            self.log.id = string(value.get("instance_id"))
            for event in mappings(value["history"]):
                self.log.at(event, event.get("timestamp"))
                self.read({key: each for key, each in event.items() if key != "history"})
        elif "kind" in value:
            self._read_newer(value, string(value["kind"]))
        elif "action" in value:
            self._read_action(value, string(value["action"]), mapping(value.get("args")))
        elif call_id := self._calls.get(str(value.get("cause"))):
            extras = mapping(value.get("extras"))
            code = mapping(extras.get("metadata")).get("exit_code", extras.get("exit_code"))
            self._end(
                call_id, string(value.get("content")), code, value.get("observation") == "error"
            )
        elif "observation" not in value:
            self.log.unknown("a record", value)

    def _read_action(self, event: Json, action: str, arguments: Json) -> None:
        known = mapping(event.get("tool_call_metadata"))
        text = string(arguments.get("content"))
        if action == "system" or (event.get("source") == "user" and action == "message"):
            self.log.add(Given(text) if action == "system" else UserText(text))
        elif action in ("message", "finish"):
            self.log.respond([AssistantText(string(arguments.get("final_thought")) or text)])
        elif action not in _BOOKKEEPING and event.get("source") == "agent":
            call_id = string(known.get("tool_call_id")) or f"action-{event.get('id')}"
            tool = string(known.get("function_name")) or action
            self._request(
                str(event.get("id")), Call(call_id, tool, arguments), arguments.get("thought")
            )

    def _read_newer(self, event: Json, kind: str) -> None:
        call_id, action = string(event.get("tool_call_id")), mapping(event.get("action"))
        if kind == "MessageEvent":
            message = mapping(event.get("llm_message"))
            self.log.add(*speech(message.get("role"), message.get("content")))
        elif kind == "SystemPromptEvent":
            self.log.add(Given(prose([event.get("system_prompt")])))
        elif event.get("tool_name") == "finish":
            self.log.respond([AssistantText(string(action.get("message")))])
        elif kind == "ActionEvent":
            self._request(
                call_id, Call(call_id, string(event.get("tool_name")), action), event.get("thought")
            )
        elif kind == "UserRejectObservation":
            self.log.add(NotRun(call_id, "denied"))
        elif kind in ("ObservationEvent", "AgentErrorEvent"):
            seen = mapping(event.get("observation"))
            text = prose(seen.get("content") or seen.get("output") or event.get("error"))
            failed = seen.get("is_error") is True or kind == "AgentErrorEvent"
            self._end(call_id, text, seen.get("exit_code"), failed)
        elif not kind.startswith(_STATE_EVENTS):
            self.log.unknown("an event", event)

    def _request(self, key: str, call: Call, thought: object) -> None:
        call.written = {k: v for k, v in mapping(call.written).items() if k not in _NOT_ARGUMENTS}
        self._calls[key] = self._calls[call.call_id] = call.call_id
        self.log.respond([*speech("assistant", thought), call])

    def _end(self, call_id: str, text: str, exit_code: object, failed: bool) -> None:
        if call_id not in self._calls:
            self.log.add(Gap("earlier_turns"))
        elif exit_code is None or failed:
            self.log.add(Result(call_id, text, is_error=failed))
        else:
            # -1 is a command that is still running.
            self.log.add(command_result(call_id, text, None if exit_code == -1 else exit_code))


FORMAT = LogFormat(
    name=OpenHandsSession.name, owns=owns, read=OpenHandsSession.read_all, is_session=True
)
