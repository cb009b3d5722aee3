"""A stretch of time that ends now, in the steps of a chart."""

import re
from datetime import UTC, datetime
from math import ceil
from typing import NamedTuple

from callproof_connectors.clickhouse.retention import MAX_DAYS

RANGES = ("5m", "1h", "24h", "7d", "30d", "90d")
"""Those that the pages offer."""

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_UNITS = {"m": ("minute", _MINUTE), "h": ("hour", _HOUR), "d": ("day", _DAY)}
_STEPS = (
    *(5, 15, 30, _MINUTE, 2 * _MINUTE, 5 * _MINUTE, 15 * _MINUTE, 30 * _MINUTE),
    *(_HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR, _DAY, 2 * _DAY, 7 * _DAY, 30 * _DAY, 90 * _DAY),
)
_MAX_STEPS = 60


class Period(NamedTuple):
    name: str
    since: int
    """In epoch seconds. On a multiple of the step, so that a chart's bars keep their edges."""
    step: int
    steps: int

    @property
    def seconds(self) -> int:
        return self.step * self.steps

    def time_of(self, step: float) -> datetime:
        return datetime.fromtimestamp(self.since + step * self.step, UTC)


def period_of(length: str) -> Period:
    """Raises `ValueError` unless `length` is like `2h`."""
    match = re.fullmatch(r"([1-9][0-9]{0,6})([mhd])", length)
    if not match or (seconds := int(match[1]) * _UNITS[match[2]][1]) > MAX_DAYS * _DAY:
        raise ValueError(f"expected a length such as 15m, 2h or 7d, of at most {MAX_DAYS} days")
    unit = _UNITS[match[2]][0]
    step = next(each for each in _STEPS if seconds <= each * _MAX_STEPS)
    steps = ceil(seconds / step)
    now = int(datetime.now(UTC).timestamp())
    name = unit if match[1] == "1" else f"{match[1]} {unit}s"
    return Period(name, now - now % step - (steps - 1) * step, step, steps)
