"""Alerts for what joins an alert that is already firing, which would otherwise hide behind it.

Each is an alert of its own, with the label `update`, since Alertmanager notices only new labels.
"""

from collections.abc import Iterator

import msgspec

from callproof_connectors.alerts.alert import Alert, describe
from callproof_connectors.alerts.signals import Signal
from callproof_connectors.alerts.threshold import Breach

_FIRST_PAUSE_MS = 60_000
_LONGEST_PAUSE_MS = 30 * 60_000
_CONVERSATIONS_PAUSE_MS = 60 * 60_000
_TOLD_APART_BY = ("agent", "tool", "reason")
_MAX_TOLD = 1000


def with_updates(
    alert: Alert, breaches: list[Breach], earlier: Alert | None, others: list[Alert], now_ms: int
) -> Iterator[Alert]:
    """`alert`, with what has been told of it, and its updates. `others` were firing."""
    signals = [signal for breach in breaches for signal in breach.signals]
    if earlier is None or not earlier.told:
        yield _having_told(alert, [], signals, 0, now_ms)
        return
    ids = {signal.id for signal in signals}
    running = [each for each in others if each.update_of == alert.id and each.newest in ids]
    news = _news(earlier, breaches, now_ms)
    if not news:
        told = {"told": earlier.told, "told_ms": earlier.told_ms, "updates": earlier.updates}
        yield from (msgspec.structs.replace(alert, **told), *running)
        return
    number = earlier.updates + 1
    yield from (_having_told(alert, earlier.told, news, number, now_ms), *running)
    labels = alert.labels | {"update": str(number)}
    update = describe(labels, [breaches[0]._replace(signals=news, rate=None)], None, now_ms)
    yield msgspec.structs.replace(update, update_of=alert.id)


def _news(alert: Alert, breaches: list[Breach], now_ms: int) -> list[Signal]:
    """The pause doubles with each update, so that a storm stays a handful of messages."""
    waited_ms = now_ms - alert.told_ms
    if waited_ms < min(_FIRST_PAUSE_MS << min(alert.updates, 16), _LONGEST_PAUSE_MS):
        return []
    held = [s for each in breaches for s in each.signals if now_ms - s.at_ms >= each.rule.hold]
    told = set(alert.told)
    news = [signal for signal in held if not told.issuperset(_marks(signal))]
    if news or waited_ms < _CONVERSATIONS_PAUSE_MS:
        return news
    known = {each.labels.get("conversation_id") for each in held if each.at_ms <= alert.told_ms}
    return [each for each in held if each.labels.get("conversation_id") not in known]


def _having_told(
    alert: Alert, before: list[str], signals: list[Signal], updates: int, now_ms: int
) -> Alert:
    told = list(dict.fromkeys([*before, *(mark for each in signals for mark in _marks(each))]))
    return msgspec.structs.replace(alert, told=told[-_MAX_TOLD:], told_ms=now_ms, updates=updates)


def _marks(signal: Signal) -> list[str]:
    return [f"{name}={signal.labels.get(name, '')}" for name in _TOLD_APART_BY]
