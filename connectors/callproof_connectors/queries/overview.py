"""Numbers across conversations, from a time on."""

from collections import Counter
from typing import NamedTuple

from clickhouse_connect.driver import Client

from callproof_connectors.queries.conversations import Tally, tally_of
from callproof_connectors.queries.lists import ANOMALIES, CALLS, CLAIMS, DRAFTS, STAGES
from callproof_connectors.queries.periods import Period
from callproof_connectors.queries.reading import Row, select


def _step(column: str) -> str:
    return f"intDiv(toUnixTimestamp({column}) - {{since:UInt32}}, {{step:UInt32}}) AS step"


_FUNNEL = f"""
    SELECT {", ".join(f"countIf({condition}) AS {stage}" for stage, condition in STAGES.items())},
        countIf(state = 'failed') AS failed
    FROM {CALLS.source}
"""
_CLAIMS = f"""
    SELECT {_step("received_at")}, verdict, reason, count() AS n FROM {CLAIMS.source} GROUP BY ALL
"""
_ANOMALIES = f"""
    SELECT {_step("due_at")}, severity, kind, layer, owner, mark, count() AS n
    FROM {ANOMALIES.source} AND status = 'open' GROUP BY ALL
"""
_DRAFTS = f"SELECT count() AS n FROM {DRAFTS.source}"


class Overview(NamedTuple):
    funnel: Row
    tally: Tally
    claims: list[Row]
    """`n` by `step`, `verdict` and `reason`."""
    anomalies: list[Row]
    """Open ones: `n` by `step`, `severity`, `kind`, `layer`, `owner` and `mark`."""


def read_overview(client: Client, period: Period) -> Overview:
    [funnel], claims, anomalies, [drafts] = (
        select(client, query, since=period.since, step=period.step)
        for query in (_FUNNEL, _CLAIMS, _ANOMALIES, _DRAFTS)
    )
    return Overview(funnel, tally_of(claims, drafts["n"]), claims, anomalies)


def total_by(groups: list[Row], name: str) -> Counter[str]:
    totals = Counter[str]()
    for group in groups:
        totals[group[name]] += group["n"]
    return totals
