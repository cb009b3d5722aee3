"""Finds conversations, and counts what was found in each."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from clickhouse_connect.driver import Client

from callproof_connectors.queries.lists import (
    LABELS,
    Found,
    Listing,
    conditions_of,
    count_and_suggest,
)
from callproof_connectors.queries.periods import Period
from callproof_connectors.queries.reading import (
    IN_CONVERSATION,
    IN_SCOPE,
    Row,
    recent,
    select,
    select_unlogged,
)
from callproof_connectors.queries.typed import pattern_of, stored_id
from callproof_formats.masking import Masker
from callproof_schemas import VERDICTS

CONVERSATIONS = Listing(recent("events"), "", ("subject", *LABELS), {})

_CONTENT = "concatWithSeparator(' · ', user_request, text, arguments, result, error_message)"
_SEARCHED = (
    "(match(concatWithSeparator(' · ', conversation_id, subject, tenant), {anywhere:String})"
    " OR match(request_id, {whole:String}) OR match(trace_id, {whole:String})"
    f" OR match({_CONTENT}, {{anywhere:String}}))"
)
_LISTED = "conversation_id IN {ids:Array(String)}"
_ORDER = "(occurred_at, seq)"
_DETAILS = f"""
    SELECT conversation_id, min(received_at) AS started_at, max(received_at) AS at,
        argMin(e.agent, {_ORDER}) AS agent, max(e.tenant) AS tenant, max(e.subject) AS subject,
        uniqExact(request_id) AS turns, countIf(stopped) AS stopped_drafts,
        argMinIf(leftUTF8(user_request, 200), {_ORDER}, user_request != '') AS first_request,
        argMinIf(event_id, {_ORDER}, hit != '') AS event_id,
        argMinIf(if({{around:String}} = '', '', extract({_CONTENT}, {{around:String}})) AS hit,
            {_ORDER}, hit != '') AS excerpt
    FROM events AS e WHERE {_LISTED} GROUP BY conversation_id
"""
_CLAIMS = f"""
    SELECT conversation_id, verdict AS name, count() AS n FROM claims
    WHERE {_LISTED} AND NOT stopped GROUP BY ALL
"""
_ANOMALIES = f"""
    SELECT conversation_id, severity AS name, count() AS n FROM anomalies
    WHERE {_LISTED} AND status = 'open' GROUP BY ALL
"""
_VERDICTS = f"""
    SELECT verdict, reason, count() AS n FROM claims WHERE {IN_SCOPE} AND NOT stopped GROUP BY ALL
"""
_DRAFTS = f"SELECT count() AS n FROM events WHERE {IN_SCOPE} AND stopped"


def find_conversations(
    client: Client,
    masker: Masker,
    period: Period,
    filters: Mapping[str, str],
    *,
    offset: int = 0,
    limit: int,
) -> Found:
    """The latest to be active first. One whose id is `q` leads, however old it is."""
    conditions, parameters = conditions_of(CONVERSATIONS, filters, masker)
    parameters |= {"since": period.since, "offset": offset, "limit": limit}
    columns = "conversation_id, received_at" + "".join(
        f", {condition} AS fits_{number}" for number, condition in enumerate(conditions)
    )
    # A label need not be on every event, nor on the one that holds the text.
    fitting = " AND ".join(["max(found)", *(f"max(fits_{n})" for n in range(len(conditions)))])
    events = f"SELECT {columns}, 1 AS found, 0 AS is_named FROM {CONVERSATIONS.source}"
    around = ""
    if typed := filters.get("q", "").strip():
        pattern = f"(?:{pattern_of(typed, masker)})"
        around = f"(?is)(.{{0,60}}{pattern}.{{0,120}})"
        parameters |= {"anywhere": f"(?i){pattern}", "whole": f"(?i)^{pattern}$"}
        events = (
            f"SELECT {columns}, {_SEARCHED} AS found, 0 AS is_named FROM {CONVERSATIONS.source}"
        )
        events += f" UNION ALL SELECT {columns}, 1, 1 FROM events WHERE {IN_CONVERSATION}"
        parameters["conversation"] = stored_id(client, masker, typed)
    matches = f"SELECT conversation_id FROM ({events}) GROUP BY conversation_id HAVING {fitting}"
    page = select_unlogged(
        client,
        f"{matches} ORDER BY max(is_named) DESC, max(received_at) DESC, conversation_id"
        " LIMIT {limit:UInt32} OFFSET {offset:UInt64}",
        **parameters,
    )
    is_all = len(page) < limit and (page or not offset)
    total = str(offset + len(page)) if is_all else f"(SELECT count() FROM ({matches}))"
    rows = _describe(client, [row["conversation_id"] for row in page], around)
    return Found(rows, *count_and_suggest(client, CONVERSATIONS, period, total, parameters))


def _describe(client: Client, ids: list[str], around: str) -> list[Row]:
    found = {
        row["conversation_id"]: row | {"claims": dict.fromkeys(VERDICTS, 0), "anomalies": {}}
        for row in select_unlogged(client, _DETAILS, ids=ids, around=around)
    }
    for field, query in (("claims", _CLAIMS), ("anomalies", _ANOMALIES)):
        for group in select(client, query, ids=[*found]):
            found[group["conversation_id"]][field][group["name"]] = group["n"]
    return [found[each] for each in ids if each in found]


class Tally(NamedTuple):
    claims: Counter[str]
    """By verdict. Those in stopped drafts reached no user, and are left out."""
    not_checkable: Counter[str]
    """By reason."""
    stopped_drafts: int


def tally_of(verdicts: list[Row], stopped_drafts: int) -> Tally:
    """`verdicts` hold `n` by `verdict` and `reason`."""
    tally = Tally(Counter(), Counter(), stopped_drafts)
    for group in verdicts:
        tally.claims[group["verdict"]] += group["n"]
        if group["verdict"] == "not_checkable":
            tally.not_checkable[group["reason"]] += group["n"]
    return tally


def read_tally(client: Client, conversation_id: str, request_id: str | None = None) -> Tally:
    scope = {"conversation": conversation_id, "request": request_id}
    return tally_of(select(client, _VERDICTS, **scope), select(client, _DRAFTS, **scope)[0]["n"])
