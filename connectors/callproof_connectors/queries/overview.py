"""Numbers and lists across conversations, from a time on. The canary's are left out."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from clickhouse_connect.driver import Client

from callproof_connectors.queries.reading import NOT_CANARY, Row, select

_EPOCH = datetime.fromtimestamp(0, UTC)
_LISTED = 8


class Period(NamedTuple):
    name: str
    step: timedelta
    steps: int

    def start(self) -> datetime:
        """On a multiple of the step, so that a chart's bars keep their edges from load to load."""
        now = datetime.now(UTC)
        return now - (now - _EPOCH) % self.step - (self.steps - 1) * self.step


PERIODS = {
    "5m": Period("5 minutes", timedelta(seconds=5), 60),
    "1h": Period("hour", timedelta(minutes=1), 60),
    "24h": Period("24 hours", timedelta(minutes=30), 48),
    "7d": Period("7 days", timedelta(hours=3), 56),
    "30d": Period("30 days", timedelta(hours=12), 60),
}
ANOMALY_FILTERS = ("status", "severity", "kind", "layer", "owner", "agent", "tool")


def _since(view: str) -> str:
    return f"{view}_since(since = {{since:UInt32}}) WHERE {NOT_CANARY}"


def _step(column: str) -> str:
    return f"intDiv(toUnixTimestamp({column}) - {{since:UInt32}}, {{step:UInt32}}) AS step"


_FUNNEL = f"""
    SELECT count() AS requested,
        countIf(coalesce(started_at, ended_at) IS NOT NULL OR state = 'verified') AS executed,
        countIf(state IN ('succeeded', 'verified')) AS succeeded,
        countIf(state = 'verified') AS verified,
        countIf(state = 'failed') AS failed
    FROM {_since("calls")}
"""
_CLAIMS = (
    f"SELECT {_step('received_at')}, verdict, count() AS n FROM {_since('claims')} GROUP BY ALL"
)
_ANOMALIES = f"""
    SELECT {_step("due_at")}, severity, kind, layer, owner, count() AS n
    FROM {_since("anomalies")} AND status = 'open' GROUP BY ALL
"""
_LATEST_CLAIMS = f"""
    SELECT conversation_id, agent, received_at, text, verdict FROM {_since("claims")}
    ORDER BY received_at DESC, id LIMIT {_LISTED}
"""
_MATCHING = " AND ".join(f"{{{name}:String}} IN ('', {name})" for name in ANOMALY_FILTERS)
_ANOMALY_LIST = f"""
    SELECT conversation_id, due_at, reason, summary, {", ".join(ANOMALY_FILTERS)}
    FROM {_since("anomalies")} AND {_MATCHING}
    ORDER BY due_at DESC, id LIMIT {{limit:UInt32}} OFFSET {{offset:UInt64}}
"""


class Overview(NamedTuple):
    start: datetime
    funnel: Row
    claims: list[Row]
    """`n` by `step` and `verdict`."""
    anomalies: list[Row]
    """Open ones: `n` by `step`, `severity`, `kind`, `layer` and `owner`."""
    latest_claims: list[Row]


def read_overview(client: Client, period: Period) -> Overview:
    start = period.start()
    [funnel], claims, anomalies, latest_claims = (
        select(client, query, since=int(start.timestamp()), step=period.step.seconds)
        for query in (_FUNNEL, _CLAIMS, _ANOMALIES, _LATEST_CLAIMS)
    )
    return Overview(start, funnel, claims, anomalies, latest_claims)


def read_anomalies(
    client: Client, period: Period, filters: Mapping[str, str], *, offset: int = 0, limit: int
) -> list[Row]:
    """Newest first. A filter that is empty or left out matches all."""
    wanted = {name: filters.get(name, "") for name in ANOMALY_FILTERS}
    since = int(period.start().timestamp())
    return select(client, _ANOMALY_LIST, since=since, offset=offset, limit=limit, **wanted)


def total_by(groups: list[Row], name: str) -> Counter[str]:
    totals = Counter[str]()
    for group in groups:
        totals[group[name]] += group["n"]
    return totals
