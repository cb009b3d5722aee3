"""Conversations and their turns."""

from collections.abc import Mapping
from typing import Any, cast

from callproof._call import Call
from callproof._core import process as _runtime
from callproof._core.errors import is_stop
from callproof._core.ledgers import Ledger, ledger_for, new_id, unstamped
from callproof._core.process import lock
from callproof._core.raw import RawEvent, as_field
from callproof._core.safety import never_raises
from callproof._core.scope import Scope
from callproof_formats.masking.content import Content, snapshot
from callproof_schemas.records import Finish, Labels, ModelOutput, ShownResult


def conversation(
    id: str | None = None,
    *,
    agent: str | None = None,
    tenant: str | None = None,
    subject: str | None = None,
    release: str | None = None,
    prompt_version: str | None = None,
    trace_id: str | None = None,
    attributes: Mapping[str, object] | None = None,
) -> "Conversation":
    """Begins a conversation, or goes on with the one of this id, whichever process began it."""
    config = _runtime.current().config
    named: Labels = {
        "tenant": tenant,
        "subject": subject,
        "release": release or config.release,
        "prompt_version": prompt_version,
        "trace_id": trace_id,
    }
    labels = cast(Labels, {name: str(each) for name, each in named.items() if each is not None})
    if attributes:
        labels["attributes"] = {str(key): str(value) for key, value in attributes.items()}
    ledger = ledger_for(new_id() if id in (None, "") else str(id))
    return Conversation(ledger, str(agent or config.agent), labels or None)


class Conversation(Scope):
    """Made by `callproof.conversation`. Leaving its block does not end it."""

    def __init__(self, ledger: Ledger, agent: str, labels: Labels | None) -> None:
        self.id = ledger.conversation_id
        self.agent = agent
        self._ledger = ledger
        self._labels = labels
        self._is_made_up = False

    def turn(
        self,
        user_request: str | None = None,
        *,
        id: str | None = None,
        read_only: bool = False,
        drafts: bool = False,
    ) -> "Turn":
        """One request of the user's, and all that the agent does for it.

        With `drafts`, what wrapped clients return is not taken as said: only `Turn.output` is.
        """
        turn = Turn(self, str(id or new_id()), self.agent, read_only=bool(read_only))
        turn._user_request = user_request
        turn._drafts = drafts
        return turn

    def _current_turn(self) -> "Turn | None":
        return self._ledger.implicit_turn

    def _leave(self, error: BaseException | None) -> None:
        if is_stop(error) and (turn := self._ledger.implicit_turn):
            turn.end(error)


class Turn(Scope):
    """Made by `Conversation.turn`. Leaving its block ends it."""

    def __init__(self, conversation: Conversation, id: str, agent: str, *, read_only: bool) -> None:
        self.conversation = conversation
        self.id = id
        self.agent = agent
        self._ledger = conversation._ledger
        self._header = unstamped(conversation.id, id, agent, conversation._labels)
        self._read_only = read_only
        self._drafts = False
        self._user_request: str | None = None
        self._user_request_sent = False
        self._parent_call_id: str | None = None
        self._ended = False
        self._is_implicit = False
        """No block of the agent's ends it: the model's final answer does."""
        self._is_borrowed = False
        """Another process, or another block, ends it."""
        self._is_watched = False
        """The model's requests are being recorded, so an execution without one is a finding."""
        self._framework_is_asking = False
        self._wire_responses = 0
        self._last_text: str | None = None
        self._unsent_shown: list[ShownResult] = []
        self._ran: dict[tuple[str, Content | None], Call] = {}
        self._subagents: dict[str, Turn] = {}

    @never_raises
    def output(
        self, text: str | None, *, model: str | None = None, finish: Finish = "completed"
    ) -> None:
        """Records what the agent says. Text that a wrapped client has just recorded is skipped."""
        if text is None or text != self._last_text:
            self._emit_output(
                {
                    "type": "model-output",
                    **self._header,
                    "text": as_field(snapshot(text)),
                    "model": model,
                    "finish": finish,
                }
            )
        self._last_text = None

    def request(
        self,
        tool: str,
        arguments: object = None,
        *,
        call_id: str | None = None,
        schema: Mapping[str, Any] | None = None,
    ) -> Call:
        """Records that the model asked for a call. `arguments` is an object or its JSON text."""
        known = self._known_call(str(call_id)) if call_id else None
        if known and known._response_id and known.tool == tool and known._is_waiting_in(self):
            # A wrapped client has recorded it.
            return known
        call = Call(self, str(tool), call_id)
        call._arguments_done(snapshot(arguments), snapshot(schema))
        return call

    def call(self, call_id: str, *, tool: str = "") -> Call:
        """A call that was requested already, here or, given its `tool`, in another process."""
        return self._known_call(str(call_id)) or Call(self, str(tool), call_id)

    def subagent(self, agent: str) -> "Turn":
        """This turn, as worked on by another agent."""
        if agent == self.agent:
            return self
        with lock:
            turn = self._subagents.get(agent)
            if turn is None or turn._ended:
                turn = Turn(self.conversation, self.id, str(agent), read_only=self._read_only)
                turn._drafts = self._drafts
                self._subagents[agent] = turn
        return turn

    def context(self) -> str:
        """Text for `callproof.resume`, to carry on with this turn in another process."""
        from callproof._core.contexts import write_context

        return write_context(self)

    @never_raises
    def end(self, error: BaseException | None = None) -> None:
        """For a turn that is used without `with`. Ending it again does nothing."""
        for turn in list(self._subagents.values()):
            turn.end(error)
        if not self._ended:
            finish: Finish | None = "cancelled" if is_stop(error) else None
            self._emit_output(
                {"type": "model-output", **self._header, "finish": finish, "turn_ended": True}
            )

    def _known_call(self, call_id: str) -> Call | None:
        with lock:
            return next(
                (call for call in reversed(self._ledger.calls) if call._has_id(call_id)), None
            )

    def _emit_output(self, event: ModelOutput, content_size: int = 0) -> None:
        with lock:
            if self._user_request and not self._user_request_sent:
                self._user_request_sent = True
                request = snapshot(self._user_request) or ""
                event["prompt"] = {**(event.get("prompt") or {}), "user_request": as_field(request)}
                content_size += len(request)
            if event.get("turn_ended"):
                self._ended = True
            self._ledger.emit(RawEvent(event), content_size + len(event.get("text") or ""))

    def _current_turn(self) -> "Turn":
        return self

    def _leave(self, error: BaseException | None) -> None:
        if not self._is_borrowed:
            self.end(error)
