"""Agents, tools and releases, the worst rate first, each beside the period before."""

from dataclasses import dataclass, field
from typing import NamedTuple

from clickhouse_connect.driver import Client

from callproof_connectors.queries.lists import CALLS, CLAIMS, ENDED
from callproof_connectors.queries.periods import Period
from callproof_connectors.queries.reading import recent, select

TREND_STEPS = 12
RANKED = 100

_BEFORE = -1
# The source is read from one period earlier than `start`.
_SLICE = f"""
    if(toUnixTimestamp(received_at) < {{start:UInt32}}, {_BEFORE}, least({TREND_STEPS - 1},
        intDiv((toUnixTimestamp(received_at) - {{start:UInt32}}) * {TREND_STEPS}, {{span:UInt32}})))
"""


def _by_name(source: str, columns: tuple[str, ...], figures: str, keys: str = "") -> str:
    names = ", ".join(f"('{column}', toString({column}))" for column in columns)
    # Grouped twice, so that only the groups are multiplied by the columns.
    return f"""
        SELECT *, arrayJoin([{names}]) AS named FROM (
            SELECT {", ".join(columns)}, {keys} {figures} FROM {source} GROUP BY ALL)
    """


def _rates(source: str, columns: tuple[str, ...], bad: str, counted: str) -> str:
    figures = f"countIf({bad}) AS some, countIf({counted}) AS every"
    groups = _by_name(source, columns, figures, f"{_SLICE} AS slice,")
    return (
        f"SELECT named, slice, sum(some) AS bad, sum(every) AS total FROM ({groups}) GROUP BY ALL"
    )


_COLUMNS = ("agent", "release", "tool")
_RATES = {
    "unsupported_claims": _rates(
        CLAIMS.source, ("agent", "release"), "verdict = 'unsupported'", "verdict != 'not_checkable'"
    ),
    "failed_calls": _rates(CALLS.source, _COLUMNS, "state = 'failed'", ENDED),
}
_OPEN = _by_name(recent("anomalies") + " AND status = 'open'", _COLUMNS, "count() AS some")
_ANOMALIES = f"SELECT named, sum(some) AS n FROM ({_OPEN}) GROUP BY named"


@dataclass
class Share:
    count: int = 0
    total: int = 0

    @property
    def rate(self) -> float | None:
        return self.count / self.total if self.total else None

    def add(self, count: int, total: int) -> None:
        self.count += count
        self.total += total


@dataclass
class Rate(Share):
    before: Share = field(default_factory=Share)
    trend: list[Share] = field(default_factory=lambda: [Share() for _ in range(TREND_STEPS)])


@dataclass
class Ranked:
    name: str
    unsupported_claims: Rate = field(default_factory=Rate)
    """Out of those that were checked. A tool has none."""
    failed_calls: Rate = field(default_factory=Rate)
    """Out of those that ended."""
    anomalies: int = 0
    is_active: bool = False
    """False if only the period before has it."""

    def order(self) -> tuple[float, float, int, int, str]:
        claims, calls = self.unsupported_claims, self.failed_calls
        volume = claims.total + calls.total
        return -(claims.rate or 0), -(calls.rate or 0), -self.anomalies, -volume, self.name


class Rankings(NamedTuple):
    agent: list[Ranked]
    release: list[Ranked]
    tool: list[Ranked]


def read_rankings(client: Client, period: Period) -> Rankings:
    found: dict[str, dict[str, Ranked]] = {column: {} for column in _COLUMNS}

    def ranked(column: str, name: str) -> Ranked:
        # As in the filters that these figures link to, case and spacing make no difference.
        return found[column].setdefault(" ".join(name.lower().split()), Ranked(name))

    times = {"since": period.since - period.seconds, "start": period.since, "span": period.seconds}
    for figure, query in _RATES.items():
        for group in select(client, f"{query} ORDER BY named", **times):
            row = ranked(*group["named"])
            rate: Rate = getattr(row, figure)
            shares = (
                [rate.before] if group["slice"] == _BEFORE else [rate, rate.trend[group["slice"]]]
            )
            for share in shares:
                share.add(group["bad"], group["total"])
            row.is_active |= group["slice"] != _BEFORE
    for group in select(client, _ANOMALIES, since=period.since):
        row = ranked(*group["named"])
        row.anomalies += group["n"]
        row.is_active = True
    active = ([row for key, row in found[by].items() if key and row.is_active] for by in _COLUMNS)
    return Rankings(*(sorted(rows, key=Ranked.order)[:RANKED] for rows in active))
