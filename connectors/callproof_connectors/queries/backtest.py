"""What another policy would have made of stored conversations."""

from collections.abc import Iterator
from typing import NamedTuple, cast

from clickhouse_connect.driver import Client

from callproof_connectors.alerts.rehearsal import Published
from callproof_connectors.queries.export import Choice, judged_again, stored_conversations
from callproof_connectors.queries.reading import IN_CONVERSATION, Row, select
from callproof_schemas.records import AnomalyRecord, Labels, Result
from callproof_streams.engine import Engine
from callproof_streams.engine.claims import ClaimExtractor
from callproof_streams.engine.policy import Policy

_CLAIMS = f"SELECT 'claims' AS type, id, text, verdict, reason FROM claims WHERE {IN_CONVERSATION}"
_ANOMALIES = f"""
    SELECT * REPLACE (toUnixTimestamp64Micro(due_at) AS due_at) FROM anomalies
    WHERE {IN_CONVERSATION} AND status = 'open'
"""
_MARKS = f"SELECT anomaly_id, mark FROM triage WHERE {IN_CONVERSATION} AND mark != 'none'"


class Change(NamedTuple):
    conversation_id: str
    what: str
    """`claim` or `anomaly`."""
    before: str | None
    after: str | None
    mark: str | None
    text: str


class Tried(NamedTuple):
    """One conversation."""

    changes: list[Change]
    before: list[Published]
    after: list[Published]
    """Like `before`: its open anomalies, and the calls and claims that rates are out of."""


def backtest(
    client: Client, choice: Choice, policy: Policy, extractor: ClaimExtractor | None
) -> Iterator[Tried]:
    """For each conversation, what would differ from what is stored."""
    for events in stored_conversations(client, choice):
        name = events[0][0]["conversation_id"]
        claims = cast(list[Result], select(client, _CLAIMS, conversation=name))
        old = [*map(_anomaly_of, select(client, _ANOMALIES, conversation=name))]
        records = judged_again(Engine(policy, extractor=extractor), events)
        before, after = dict(_verdicts([*claims, *old])), dict(_verdicts(records))
        marks = {
            row["anomaly_id"]: row["mark"] for row in select(client, _MARKS, conversation=name)
        }
        changes = []
        for id_, (what, _, text) in (before | after).items():
            was, becomes = (each[id_][1] if id_ in each else None for each in (before, after))
            if was != becomes:
                changes.append(Change(name, what, was, becomes, marks.get(id_), text))
        volume = [(r["received_at"] // 1000, r) for r in records if r["type"] != "anomalies"]
        new = (r for r in records if r["type"] == "anomalies" and r["status"] == "open")
        yield Tried(
            changes,
            [*volume, *((each["due_at"] // 1000, each) for each in old)],
            [*volume, *((each["due_at"] // 1000, each) for each in new)],
        )


def _anomaly_of(row: Row) -> AnomalyRecord:
    labels = {name: row[name] for name in Labels.__annotations__}
    return cast(AnomalyRecord, row | {"type": "anomalies", "labels": labels})


def _verdicts(records: list[Result]) -> Iterator[tuple[str, tuple[str, str, str]]]:
    for record in records:
        if record["type"] == "claims":
            judged = "/".join(filter(None, (record["verdict"], record["reason"])))
            yield record["id"], ("claim", judged, record["text"])
        elif record["type"] == "anomalies" and record["status"] == "open":
            judged = f"{record['severity']} {record['kind']}/{record['reason']}"
            yield record["id"], ("anomaly", judged, record["summary"])
