"""How often each rule was right, by the marks that people gave its anomalies."""

from math import sqrt

from clickhouse_connect.driver import Client

from callproof_connectors.queries.periods import Period
from callproof_connectors.queries.reading import Row, recent, select

_Z = 1.96

# By the anomaly as it was when marked: that is what the person judged.
_MARKS = f"""
    SELECT kind, reason, rule, countIf(mark = 'true') AS true_alarms,
        countIf(mark = 'false_alarm') AS false_alarms,
        countIf(mark = 'acknowledged') AS acknowledged
    FROM triage
    WHERE mark != 'none'
        AND (conversation_id, anomaly_id) IN (SELECT conversation_id, id FROM {recent("anomalies")})
    GROUP BY ALL
    ORDER BY true_alarms / nullIf(true_alarms + false_alarms, 0), false_alarms DESC,
        kind, reason, rule
"""


def read_precision(client: Client, period: Period) -> list[Row]:
    """The least precise first. `precision` and `interval` are None without a verdict."""
    rules = select(client, _MARKS, since=period.since)
    for rule in rules:
        judged = rule["true_alarms"] + rule["false_alarms"]
        rule["precision"] = rule["true_alarms"] / judged if judged else None
        rule["interval"] = _wilson(rule["precision"], judged) if judged else None
    return rules


def _wilson(share: float, size: int) -> tuple[float, float]:
    """The 95% score interval, which stays honest for a handful of marks."""
    weight = _Z**2 / size
    middle = (share + weight / 2) / (1 + weight)
    reach = _Z * sqrt((share * (1 - share) + weight / 4) / size) / (1 + weight)
    return max(0, middle - reach), min(1, middle + reach)
