"""Anomalies, claims, calls and stopped drafts across conversations, newest first."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from clickhouse_connect.driver import Client

from callproof_connectors.queries.periods import Period
from callproof_connectors.queries.reading import (
    IN_CONVERSATION,
    TRIAGED,
    Row,
    recent,
    select,
    select_unlogged,
)
from callproof_connectors.queries.typed import pattern_of
from callproof_formats.masking import Masker

LABELS = ("agent", "tenant", "release")
STAGES = {
    "requested": "1",
    "executed": "(coalesce(started_at, ended_at) IS NOT NULL OR state = 'verified')",
    "succeeded": "state IN ('succeeded', 'verified')",
    "verified": "state = 'verified'",
}
ENDED = "state IN ('succeeded', 'verified', 'failed', 'unknown')"

_SUGGESTIONS = 200


class Listing(NamedTuple):
    source: str
    columns: str
    """One of them is `at`."""
    typed: Sequence[str]
    """Columns that are filtered by what someone types."""
    chosen: Mapping[str, str]
    """The condition of each filter that has fixed values. `{}` stands for the value."""


class Found(NamedTuple):
    rows: list[Row]
    total: int
    suggestions: dict[str, list[str]]
    """For each typed filter, values that the period has."""


def _equal(*columns: str) -> dict[str, str]:
    return {name: f"{name} = {{}}" for name in columns}


_ORIGIN = "id, conversation_id, request_id, agent, tenant, release"
_REACHED = ", ".join(f"{{}} = '{stage}', {condition}" for stage, condition in STAGES.items())

ANOMALIES = Listing(
    recent("anomalies", TRIAGED),
    f"""{_ORIGIN}, due_at AS at, kind, reason, severity, status, confirmed, layer, owner, tool,
        summary, advice, expected, observed, call, claim, mark, note, marked_at""",
    ("reason", "rule", "tool", *LABELS),
    _equal("status", "severity", "kind", "layer", "owner")
    | {"mark": "if(mark = '', 'none', mark) = {}"},
)
CLAIMS = Listing(
    recent("claims") + " AND NOT stopped",
    f"{_ORIGIN}, received_at AS at, event_id, text, verdict, reason, rule, expected, observed",
    ("reason", *LABELS),
    {"verdict": "{} IN (verdict, if(verdict = 'not_checkable', '', 'checked'))"},
)
CALLS = Listing(
    recent("calls"),
    f"{_ORIGIN}, received_at AS at, tool, state, attempts, error_category, error_code",
    ("tool", *LABELS),
    {
        "state": f"{{}} IN (state, if({ENDED}, 'ended', ''))",
        "reached": f"multiIf({_REACHED}, 0)",
    },
)
DRAFTS = Listing(
    recent("drafts"),
    f"event_id AS {_ORIGIN}, received_at AS at, leftUTF8(text, 500) AS excerpt",
    LABELS,
    {},
)


def read_list(
    client: Client,
    masker: Masker,
    listing: Listing,
    period: Period,
    filters: Mapping[str, str],
    *,
    offset: int = 0,
    limit: int,
) -> Found:
    """A filter that is empty or left out matches all."""
    conditions, parameters = conditions_of(listing, filters, masker)
    matching = " AND ".join(conditions or ["1"])
    rows = select_unlogged(
        client,
        f"SELECT {listing.columns} FROM {listing.source} AND {matching}"
        " ORDER BY at DESC, id LIMIT {limit:UInt32} OFFSET {offset:UInt64}",
        **parameters | {"since": period.since, "offset": offset, "limit": limit},
    )
    return Found(
        rows, *count_and_suggest(client, listing, period, f"countIf({matching})", parameters)
    )


def conditions_of(
    listing: Listing, filters: Mapping[str, str], masker: Masker
) -> tuple[list[str], Row]:
    conditions, parameters = [], {}
    for name, condition in listing.chosen.items():
        if filters.get(name):
            conditions.append(condition.replace("{}", f"{{{name}:String}}"))
            parameters[name] = filters[name]
    for name in listing.typed:
        if filters.get(name, "").strip():
            conditions.append(f"match({name}, {{{name}:String}})")
            parameters[name] = rf"(?i)^\s*(?:{pattern_of(filters[name], masker)})\s*$"
    return conditions, parameters


def count_and_suggest(
    client: Client, listing: Listing, period: Period, total: str, parameters: Row
) -> tuple[int, dict[str, list[str]]]:
    values = (f"topKIf({_SUGGESTIONS})({name}, {name} != '') AS {name}s" for name in listing.typed)
    query = f"SELECT {total} AS total, {', '.join(values)} FROM {listing.source}"
    [row] = select_unlogged(client, query, **parameters | {"since": period.since})
    return row["total"], {name: sorted(row[f"{name}s"]) for name in listing.typed}


def read_anomaly(client: Client, conversation_id: str, anomaly_id: str) -> Row | None:
    query = (
        f"SELECT {ANOMALIES.columns} FROM anomalies {TRIAGED}"
        f" WHERE {IN_CONVERSATION} AND id = {{id:String}}"
    )
    return next(iter(select(client, query, conversation=conversation_id, id=anomaly_id)), None)
