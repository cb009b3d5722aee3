"""The geometry of a stacked bar chart. Lengths are percentages, so it fits any width."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from callproof_connectors.queries.periods import Period
from callproof_connectors.queries.reading import Row

_BAR_SHARE = 0.74
_TIME_LABELS = 4


class Bar(NamedTuple):
    series: str
    value: int
    at: datetime
    x: float
    y: float
    height: float


class Chart(NamedTuple):
    series: Sequence[str]
    bars: list[Bar]
    bar_width: float
    top: int
    times: list[str]
    """Evenly spaced, from the left edge on."""


def stacked(groups: list[Row], by: str, series: Sequence[str], period: Period) -> Chart:
    """`groups` hold `n` by `step` and the field `by`. The first series is at the bottom."""
    counts = Counter[tuple[int, str]]()
    for group in groups:
        counts[group["step"], group[by]] += group["n"]
    steps = range(period.steps)
    top = _round_up(max(sum(counts[step, name] for name in series) for step in steps))
    pitch = 100 / period.steps
    bars = []
    for step in steps:
        x, y = (step + (1 - _BAR_SHARE) / 2) * pitch, 100.0
        for name in series:
            if count := counts[step, name]:
                height = 100 * count / top
                y -= height
                bars.append(Bar(name, count, period.time_of(step), x, y, height))
    layout = "%b %d" if period.seconds > 86_400 else "%H:%M"
    edges = (period.time_of(period.steps * n / _TIME_LABELS) for n in range(_TIME_LABELS))
    times = [edge.strftime(layout) for edge in edges]
    return Chart(series, bars, pitch * _BAR_SHARE, top, times)


def _round_up(highest: int) -> int:
    """To a round number whose half is whole."""
    unit: int = 10 ** (len(str(highest)) - 1)
    return next(n * unit for n in (2, 4, 6, 8, 10) if n * unit >= highest)
