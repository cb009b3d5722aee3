"""What people made of anomalies: the one table that the sink does not fill."""

import time
from typing import Literal, NamedTuple

from clickhouse_connect.driver import Client

from callproof_connectors.clickhouse.erasure import Erasures
from callproof_connectors.clickhouse.rows import TRIAGE

Mark = Literal["acknowledged", "true", "false_alarm", "none"]
"""`none` takes a mark back."""

_OF_CONVERSATION = "conversation_id = {conversation:String}"
_ANOMALY = f"""
    SELECT conversation_id, id AS anomaly_id, subject, tenant, agent, tool, kind, reason, severity,
        c.rule AS rule,
        (SELECT toUnixTimestamp64Micro(max(received_at)) FROM {TRIAGE}
            WHERE {_OF_CONVERSATION} AND anomaly_id = {{anomaly:String}}) AS received_at
    FROM anomalies
    LEFT JOIN (SELECT id AS claim, rule FROM claims WHERE {_OF_CONVERSATION}) AS c USING claim
    WHERE {_OF_CONVERSATION} AND id = {{anomaly:String}}
"""


class Marked(NamedTuple):
    conversation_id: str
    anomaly_id: str
    mark: Mark
    severity: str
    """Of the anomaly when it was marked."""
    marked_at: int
    """In epoch microseconds."""


def write_mark(
    client: Client, conversation_id: str, anomaly_id: str, mark: Mark, note: str = ""
) -> bool:
    """Replaces any earlier mark. False if no such anomaly is stored. `note` is masked already."""
    found = client.query(_ANOMALY, {"conversation": conversation_id, "anomaly": anomaly_id})
    if (row := next(found.named_results(), None)) is None:
        return False
    row |= {"mark": mark, "note": note}
    # The earlier mark may come from a server whose clock is ahead.
    row["received_at"] = max(time.time_ns() // 1000, row["received_at"] + 1)
    erasures = Erasures(client)
    if not erasures.screen({TRIAGE: [row]})[TRIAGE]:
        return False
    client.insert(TRIAGE, [[*row.values()]], [*row])
    return bool(erasures.screen({TRIAGE: [row]})[TRIAGE])


def read_marks(client: Client, since_micros: int = 0) -> list[Marked]:
    """Each anomaly's latest mark, if it was made at that time or later. Oldest first."""
    found = client.query(
        "SELECT conversation_id, anomaly_id, mark, severity,"
        " toUnixTimestamp64Micro(received_at) AS marked_at"
        " FROM triage WHERE marked_at >= {since:Int64} ORDER BY marked_at",
        {"since": since_micros},
    )
    return [Marked(*row) for row in found.result_rows]
