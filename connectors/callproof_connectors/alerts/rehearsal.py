"""What a set of rules would have done with given records, on the records' own clock."""

from collections import deque
from collections.abc import Iterable

from callproof_connectors.alerts.alert import Alert
from callproof_connectors.alerts.evaluator import MAX_STEP_MS, Evaluator
from callproof_connectors.alerts.rules import Rules
from callproof_schemas import Record


def rehearse(rules: Rules, records: Iterable[Record]) -> list[Alert]:
    """Each alert as it was at its peak, with its end, in the order they fired."""
    waiting = deque(sorted(records, key=_published_ms))
    evaluator = Evaluator(rules)
    alerts: dict[str, Alert] = {}
    now_ms = 0
    while waiting or not evaluator.idle:
        now_ms += MAX_STEP_MS
        if evaluator.idle:
            now_ms = max(now_ms, _published_ms(waiting[0]))
        while waiting and (published_ms := _published_ms(waiting[0])) <= now_ms:
            evaluator.add(waiting.popleft(), published_ms)
        for alert in evaluator.advance(now_ms):
            if alert.ending:
                alerts[alert.id] = alerts[alert.id].ended(now_ms, alert.ending)
            elif alert.count == alert.peak:
                alerts[alert.id] = alert
        evaluator.shed()
    return list(alerts.values())


def _published_ms(record: Record) -> int:
    micros: int = record.get("resolved_at") or record.get("due_at") or record["received_at"]
    return micros // 1000
