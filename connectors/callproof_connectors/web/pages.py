"""The pages. Templates escape all that they are given, and no page has a script."""

from datetime import datetime
from typing import get_args
from urllib.parse import quote, urlencode

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, Field

from callproof_connectors.queries.completion import REASONS
from callproof_connectors.queries.overview import PERIODS, read_anomalies, read_overview, total_by
from callproof_connectors.queries.states import Scope
from callproof_connectors.queries.timeline import CallEntry, read_timeline
from callproof_connectors.queries.tones import tone_of
from callproof_connectors.web.charts import stacked
from callproof_connectors.web.routing import Name, Route, Store
from callproof_schemas import SEVERITIES
from callproof_schemas.records import Layer, Owner
from callproof_streams.engine.kinds import KINDS

_ANOMALIES_PER_PAGE = 50
_LATEST_ANOMALIES = 6
_VERDICTS = ("unsupported", "not_checkable", "supported", "verified")
_CHOICES = {
    "status": ("open", "resolved"),
    "severity": SEVERITIES[::-1],
    "kind": sorted(KINDS),
    "layer": [each for each in get_args(Layer) if each != "unrecognized"],
    "owner": [each for each in get_args(Owner) if each != "unrecognized"],
}


class _Recent(BaseModel):
    range: str = Field("24h", pattern=f"^({'|'.join(PERIODS)})$")


class _Paged(BaseModel):
    page: int = Field(1, ge=1, le=10**6)


class _Overview(_Recent):
    live: bool = False


class _Anomalies(_Recent, _Paged):
    status: Name = "open"
    severity: Name = ""
    kind: Name = ""
    layer: Name = ""
    owner: Name = ""
    agent: Name = ""
    tool: Name = ""


class _Conversation(_Paged):
    id: Name


def overview(store: Store, asked: _Overview) -> str:
    period = PERIODS[asked.range]
    found = read_overview(store.client, period)
    return _render(
        "overview.html",
        asked=asked,
        funnel=found.funnel,
        verdicts=total_by(found.claims, "verdict"),
        totals={by: total_by(found.anomalies, by) for by in ("severity", "kind", "layer", "owner")},
        claims_chart=stacked(found.claims, "verdict", _VERDICTS, found.start, period),
        anomalies_chart=stacked(found.anomalies, "severity", SEVERITIES[::-1], found.start, period),
        latest_claims=found.latest_claims,
        anomalies=read_anomalies(store.client, period, {"status": "open"}, limit=_LATEST_ANOMALIES),
    )


def anomalies(store: Store, asked: _Anomalies) -> str:
    found = read_anomalies(
        store.client,
        PERIODS[asked.range],
        asked.model_dump(),
        offset=(asked.page - 1) * _ANOMALIES_PER_PAGE,
        limit=_ANOMALIES_PER_PAGE + 1,
    )
    return _render(
        "anomalies.html",
        asked=asked,
        choices=_CHOICES,
        anomalies=found[:_ANOMALIES_PER_PAGE],
        has_more=len(found) > _ANOMALIES_PER_PAGE,
    )


def conversation(store: Store, asked: _Conversation) -> str:
    timeline = read_timeline(store.client, asked.id, asked.page)
    summary = timeline and Scope(*store, asked.id).summary()
    if not summary:
        raise web.HTTPNotFound(
            text=f"no conversation has the id “{asked.id}”; "
            "its events may be on their way, expired or erased"
        )
    return _render(
        "conversation.html", timeline=timeline, summary=summary, meaning=REASONS[summary.reason]
    )


def problem(status: int, title: str, cause: str) -> str:
    return _render("problem.html", status=status, title=title, cause=cause)


ROUTES = (
    Route("/", _Overview, overview),
    Route("/anomalies", _Anomalies, anomalies),
    Route("/conversations", _Conversation, conversation),
    Route("/conversations/{id}", _Conversation, conversation),
)


def _link(path: str, asked: BaseModel | None = None, **changes: object) -> str:
    parameters = (asked.model_dump(exclude_defaults=True) if asked else {}) | changes
    return f"{path}?{urlencode(parameters)}".removesuffix("?")


def _conversation_link(conversation_id: str, **query: object) -> str:
    # A browser takes these for folders, however they are escaped.
    if conversation_id in (".", ".."):
        return _link("/conversations", None, id=conversation_id, **query)
    return _link(f"/conversations/{quote(conversation_id, safe='')}", None, **query)


def _duration(start: datetime, end: datetime) -> str:
    seconds = max(0, (end - start).total_seconds())
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds * 1000:.0f} ms"


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(
    periods=PERIODS, link=_link, conversation_link=_conversation_link, duration=_duration
)
_templates.filters.update(
    tone=tone_of, number="{:,}".format, words=lambda name: name.replace("_", " ")
)
_templates.tests.update(call=lambda entry: isinstance(entry, CallEntry))


def _render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)
