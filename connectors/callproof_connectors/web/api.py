"""The JSON API."""

from aiohttp import web

from callproof_connectors.queries.conversations import find_conversations
from callproof_connectors.queries.lists import ANOMALIES, read_list
from callproof_connectors.queries.precision import read_precision
from callproof_connectors.queries.remedies import remedies_for
from callproof_connectors.queries.states import Scope
from callproof_connectors.queries.typed import stored_id
from callproof_connectors.web import filters, models, triage
from callproof_connectors.web.routing import Route, Store


def conversation(store: Store, asked: models.InConversation) -> models.ConversationState:
    """Whether all the work of a conversation is done."""
    summary = _scope(store, asked.conversation_id).summary()
    if summary is None:
        raise web.HTTPNotFound(text="no event of this conversation is stored")
    return models.ConversationState.because(**summary._asdict(), **asked.model_dump())


def request(store: Store, asked: models.OneRequest) -> models.RequestState:
    """Whether the work of one user turn is done."""
    summary = _scope(store, asked.conversation_id, asked.request_id).summary()
    if summary is None:
        raise web.HTTPNotFound(text="no event of this request is stored")
    return models.RequestState.because(**summary._asdict(), **asked.model_dump())


def call(store: Store, asked: models.OneCall) -> models.CallState:
    """Whether one call is done."""
    scope = _scope(store, asked.conversation_id, asked.request_id)
    found = scope.calls(call_id=asked.call_id, limit=2)
    if not found:
        raise web.HTTPNotFound(text="no call with this id has been judged")
    if len(found) > 1:
        raise web.HTTPConflict(text="several calls have this id: give request_id, or list them")
    return models.CallState.because(**found[0], conversation_id=asked.conversation_id)


def calls(store: Store, asked: models.CallsPage) -> models.CallList:
    """The calls of a conversation or of one request, oldest first."""
    scope = _scope(store, asked.conversation_id, asked.request_id)
    found = scope.calls(offset=asked.offset, limit=asked.limit + 1)
    if not found and not scope.exists():
        raise web.HTTPNotFound(text="no event of this conversation or request is stored")
    return models.CallList(
        calls=[
            models.CallState.because(**each, conversation_id=asked.conversation_id)
            for each in found[: asked.limit]
        ],
        next_offset=asked.offset + asked.limit if len(found) > asked.limit else None,
    )


def conversations(store: Store, asked: filters.Conversations) -> models.ConversationList:
    """Finds conversations, the latest to be active first."""
    wanted = asked.model_dump()
    found = find_conversations(store.client, store.masker, asked.period, wanted, **asked.window)
    rows = [models.Conversation(**row) for row in found.rows]
    return models.ConversationList(conversations=rows, total=found.total)


def anomalies(store: Store, asked: filters.Anomalies) -> models.AnomalyList:
    """Anomalies, newest first."""
    wanted = asked.model_dump()
    found = read_list(store.client, store.masker, ANOMALIES, asked.period, wanted, **asked.window)
    rows = [models.Anomaly(**row) for row in found.rows]
    return models.AnomalyList(anomalies=rows, total=found.total)


def mark(store: Store, asked: filters.Marking) -> models.MarkedAnomaly:
    """Acknowledges an anomaly, or marks it true or a false alarm."""
    triage.mark(store, asked)
    found = triage.find(store, asked)
    remedies = remedies_for(store.client, store.policy, found)
    return models.MarkedAnomaly(**found, remedies=[each._asdict() for each in remedies])


def precision(store: Store, asked: filters.Recent) -> models.PrecisionList:
    """How often each rule was right, by the marks."""
    rules = read_precision(store.client, asked.period)
    return models.PrecisionList(rules=[models.Precision(**rule) for rule in rules])


def _scope(store: Store, conversation_id: str, request_id: str | None = None) -> Scope:
    name = stored_id(store.client, store.masker, conversation_id)
    if request_id is not None:
        request_id = stored_id(store.client, store.masker, name, request_id)
    return Scope(store.client, store.policy, name, request_id)


_CONVERSATION = "/api/v1/conversations/{conversation_id}"
ROUTES = (
    Route(_CONVERSATION, models.InConversation, conversation),
    Route(_CONVERSATION + "/requests/{request_id}", models.OneRequest, request),
    Route(_CONVERSATION + "/calls", models.CallsPage, calls),
    Route(_CONVERSATION + "/calls/{call_id}", models.OneCall, call),
    Route(_CONVERSATION + "/anomalies/{anomaly_id}/mark", filters.Marking, mark, "POST"),
    Route("/api/v1/conversations", filters.Conversations, conversations),
    Route("/api/v1/anomalies", filters.Anomalies, anomalies),
    Route("/api/v1/precision", filters.Recent, precision),
)
