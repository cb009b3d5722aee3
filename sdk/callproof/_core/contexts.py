"""The text that carries a turn, a call or an attempt to another process."""

import base64
import json

import msgspec

from callproof._core import process, recorder
from callproof._core.safety import warn
from callproof._core.state import (
    Attempt,
    CallState,
    TurnState,
)
from callproof_formats.masking.content import as_text
from callproof_schemas.records import Labels

_PREFIX = "cp1."


class Context(msgspec.Struct, omit_defaults=True, kw_only=True):
    """Waits in queues and tables across releases: only add fields, and only with defaults."""

    conversation: str
    request: str
    agent: str
    key_id: str
    labels: Labels | None = None
    read_only: bool = False
    call: str | None = None
    tool: str = ""
    execution: str | None = None
    operation: str | None = None
    stored_as: str | None = None
    """The conversation's id in events, where that is a digest."""


def write_context(
    turn: TurnState, call: CallState | None = None, attempt: Attempt | None = None
) -> str:
    """ASCII without spaces, so that it fits a header, a variable or a column."""
    context = Context(
        conversation=turn.ledger.conversation_id,
        request=turn.id,
        agent=turn.agent,
        key_id=turn.ledger.runtime.config.masker.key_id,
        labels=turn.conversation.labels,
        read_only=turn.read_only,
    )
    stored_as = turn.ledger.runtime.config.masker.identifier(context.conversation)
    context.stored_as = None if stored_as == context.conversation else stored_as
    if call:
        context.call, context.tool = call.id, call.tool
    if attempt:
        context.execution, context.operation = attempt.id, attempt.operation_id
    text = json.dumps(msgspec.to_builtins(context), ensure_ascii=False, separators=(",", ":"))
    return _PREFIX + base64.urlsafe_b64encode(as_text(text).encode()).decode()


def read_context(context: str) -> Context | None:
    try:
        text = as_text(context).strip()
        if not text.startswith(_PREFIX):
            raise ValueError(f"it does not begin with {_PREFIX}")
        return msgspec.json.decode(base64.urlsafe_b64decode(text[len(_PREFIX) :]), type=Context)
    except ValueError as error:
        warn("Callproof cannot read a context, so this work joins no conversation: %s", error)
        return None


def resumed_turn(context: Context, agent: str | None) -> TurnState:
    name = context.conversation
    if context.key_id != process.current().config.masker.key_id:
        warn("CALLPROOF_DIGEST_KEY differs between processes, so masked values go unchecked")
        name = context.stored_as or name
    owner = recorder.new_conversation(name, agent or context.agent)
    owner.labels = context.labels
    turn = recorder.new_turn(owner, context.request, owner.agent, context.read_only)
    turn.is_borrowed = turn.agent == context.agent
    return turn


def resumed_call(context: Context, turn: TurnState) -> CallState:
    call = recorder.known_call(turn, context.call or "")
    if call is None or call.turn.id != turn.id:
        call = recorder.new_call(turn, context.tool, context.call)
    return call
