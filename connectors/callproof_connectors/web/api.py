"""The JSON API."""

from aiohttp import web

from callproof_connectors.queries.states import Scope
from callproof_connectors.web import models
from callproof_connectors.web.routing import Route, Store


def conversation(store: Store, asked: models.InConversation) -> models.ConversationState:
    """Whether all the work of a conversation is done."""
    summary = Scope(*store, asked.conversation_id).summary()
    if summary is None:
        raise web.HTTPNotFound(text="no event of this conversation is stored")
    return models.ConversationState.because(**summary._asdict(), **asked.model_dump())


def request(store: Store, asked: models.OneRequest) -> models.RequestState:
    """Whether the work of one user turn is done."""
    summary = Scope(*store, asked.conversation_id, asked.request_id).summary()
    if summary is None:
        raise web.HTTPNotFound(text="no event of this request is stored")
    return models.RequestState.because(**summary._asdict(), **asked.model_dump())


def call(store: Store, asked: models.OneCall) -> models.CallState:
    """Whether one call is done."""
    scope = Scope(*store, asked.conversation_id, asked.request_id)
    found = scope.calls(call_id=asked.call_id, limit=2)
    if not found:
        raise web.HTTPNotFound(text="no call with this id has been judged")
    if len(found) > 1:
        raise web.HTTPConflict(text="several calls have this id: give request_id, or list them")
    return models.CallState.because(**found[0], conversation_id=asked.conversation_id)


def calls(store: Store, asked: models.CallsPage) -> models.CallList:
    """The calls of a conversation or of one request, oldest first."""
    scope = Scope(*store, asked.conversation_id, asked.request_id)
    found = scope.calls(offset=asked.offset, limit=asked.limit + 1)
    if not found and scope.summary() is None:
        raise web.HTTPNotFound(text="no event of this conversation or request is stored")
    return models.CallList(
        calls=[
            models.CallState.because(**each, conversation_id=asked.conversation_id)
            for each in found[: asked.limit]
        ],
        next_offset=asked.offset + asked.limit if len(found) > asked.limit else None,
    )


_CONVERSATION = "/api/v1/conversations/{conversation_id}"
ROUTES = (
    Route(_CONVERSATION, models.InConversation, conversation),
    Route(_CONVERSATION + "/requests/{request_id}", models.OneRequest, request),
    Route(_CONVERSATION + "/calls", models.CallsPage, calls),
    Route(_CONVERSATION + "/calls/{call_id}", models.OneCall, call),
)
