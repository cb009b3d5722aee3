"""The pages. None has a script."""

from functools import partial

from aiohttp import web

from callproof_connectors.queries import lists
from callproof_connectors.queries.conversations import find_conversations, read_tally
from callproof_connectors.queries.overview import read_overview, total_by
from callproof_connectors.queries.precision import read_precision
from callproof_connectors.queries.rankings import read_rankings
from callproof_connectors.queries.remedies import remedies_for
from callproof_connectors.queries.states import Scope
from callproof_connectors.queries.timeline import read_timeline
from callproof_connectors.queries.typed import stored_id
from callproof_connectors.web import filters, triage
from callproof_connectors.web.charts import stacked
from callproof_connectors.web.rendering import link, render
from callproof_connectors.web.routing import Name, Route, Store
from callproof_schemas import SEVERITIES
from callproof_streams.engine.completion import REASONS

_LATEST = 6
_VERDICTS = ("unsupported", "not_checkable", "supported", "verified")


class _Overview(filters.Recent):
    live: bool = False


class _Conversation(filters.Conversations):
    id: Name = ""
    at: Name = ""
    """An anomaly, a call or an event, whose page is shown."""


def overview(store: Store, asked: _Overview) -> str:
    client, period = store.client, asked.period
    found = read_overview(client, period)
    latest = partial(lists.read_list, client, store.masker, period=period, limit=_LATEST)
    return render(
        "overview.html",
        asked=asked,
        funnel=found.funnel,
        tally=found.tally,
        totals={by: total_by(found.anomalies, by) for by in ("severity", "kind", "layer", "owner")},
        claims_chart=stacked(found.claims, "verdict", _VERDICTS, period),
        anomalies_chart=stacked(found.anomalies, "severity", SEVERITIES[::-1], period),
        rankings=read_rankings(client, period)._asdict(),
        precision=read_precision(client, period),
        latest_claims=latest(lists.CLAIMS, filters={}).rows,
        anomalies=latest(lists.ANOMALIES, filters={"status": "open"}).rows,
    )


def _list(name: str, listing: lists.Listing, store: Store, asked: filters.Labelled) -> str:
    wanted = asked.model_dump()
    found = lists.read_list(
        store.client, store.masker, listing, asked.period, wanted, **asked.window
    )
    return _render_list(name, asked, found)


def _render_list(name: str, asked: filters.Labelled, found: lists.Found) -> str:
    fields = type(asked).model_fields
    return render(
        "list.html",
        name=name,
        asked=asked,
        found=found,
        choices={field: values for field, values in filters.CHOICES.items() if field in fields},
        has_more=asked.page * filters.PER_PAGE < found.total,
    )


def conversation(store: Store, asked: _Conversation) -> str:
    client = store.client
    if not asked.id:
        wanted = asked.model_dump()
        found = find_conversations(client, store.masker, asked.period, wanted, **asked.window)
        return _render_list("conversations", asked, found)
    name = stored_id(client, store.masker, asked.id)
    timeline = read_timeline(client, name, asked.page, holding=asked.at)
    summary = timeline and Scope(client, store.policy, name).summary()
    if not summary:
        raise web.HTTPNotFound(
            text=f"no conversation has the id “{asked.id}”; "
            "its events may be on their way, expired or erased"
        )
    return render(
        "conversation.html",
        asked=asked,
        timeline=timeline,
        tally=read_tally(client, name),
        meaning=REASONS[summary.reason],
    )


def anomaly(store: Store, asked: filters.OneAnomaly) -> str:
    found = triage.find(store, asked)
    remedies = remedies_for(store.client, store.policy, found)
    return render("anomaly.html", anomaly=found, remedies=remedies)


def mark(store: Store, asked: filters.Marking) -> str:
    triage.mark(store, asked)
    names = {"conversation_id": asked.conversation_id, "anomaly_id": asked.anomaly_id}
    raise web.HTTPSeeOther(link("/anomaly", None, **names))


def problem(status: int, title: str, cause: str) -> str:
    return render("problem.html", status=status, title=title, cause=cause)


ROUTES = (
    Route("/", _Overview, overview),
    Route("/anomalies", filters.Anomalies, partial(_list, "anomalies", lists.ANOMALIES)),
    Route("/claims", filters.Claims, partial(_list, "claims", lists.CLAIMS)),
    Route("/calls", filters.Calls, partial(_list, "calls", lists.CALLS)),
    Route("/drafts", filters.Labelled, partial(_list, "drafts", lists.DRAFTS)),
    Route("/anomaly", filters.OneAnomaly, anomaly),
    Route("/anomaly", filters.Marking, mark, "POST"),
    Route("/conversations", _Conversation, conversation),
    Route("/conversations/{id}", _Conversation, conversation),
)
