from collections.abc import Sequence

from msgspec import Struct

from callproof_schemas.records import Severity
from callproof_streams.engine.facts import Fact
from callproof_streams.engine.policy import UNIT_MS


class Finding(Struct, frozen=True, gc=False):
    """A fault that the facts show now. It becomes an anomaly if they still do at `due_ms`."""

    kind: str
    reason: str
    severity: Severity
    summary: str
    evidence: Sequence[Fact]
    due_ms: int
    confirmed: bool = True
    expected: str | None = None
    observed: str | None = None


def duration(ms: int) -> str:
    """For summaries, in the largest unit that divides it."""
    unit = next(unit for unit, size in reversed(UNIT_MS.items()) if ms % size == 0)
    return f"{ms // UNIT_MS[unit]}{unit}"
