"""Whether one group's signals pass a rule's threshold."""

from bisect import bisect_right
from typing import NamedTuple

from callproof_connectors.alerts.rules import Rule
from callproof_connectors.alerts.signals import Signal
from callproof_connectors.alerts.volume import Volume


class Breach(NamedTuple):
    rule: Rule
    signals: list[Signal]
    rate: str | None
    lasted_ms: int
    """The longest stretch of the signals' own time for which the threshold was passed."""


def find_breach(
    rule: Rule, signals: list[Signal], volume: Volume | None, *, firing: bool
) -> Breach | None:
    """Tries the window that ends at each signal, so a backlog is judged as it would have been live.

    An alert that is firing needs only half the threshold, or it would flap around it.
    """
    share = 0.5 if firing else 1
    if len(signals) < rule.count * share:
        return None
    times = sorted(signal.at_ms for signal in signals)
    totals = volume.windows(signals[0].labels, times) if volume else [0] * len(times)
    worst, since, lasted = (0, 0), None, 0
    for index, (at, counted) in enumerate(zip(times, totals, strict=True)):
        count = index + 1 - bisect_right(times, at - rule.window)
        # A deadline may be longer than the window, which then misses the calls that failed.
        total = max(counted, count)
        passed = count >= rule.count * share and (
            rule.rate is None
            or (total >= rule.min_volume * share and count / total >= rule.rate * share)
        )
        if not passed:
            since = None
            continue
        if since is None or at - times[index - 1] >= rule.window:
            since = at
        worst, lasted = max(worst, (count, total)), max(lasted, at - since)
    count, total = worst
    if not count:
        return None
    rate = f"{count} of {total} {rule.of} ({count / total:.0%})" if rule.rate else None
    return Breach(rule, signals, rate, lasted)
