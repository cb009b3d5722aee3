"""Puts records into ClickHouse as the sink does, without Kafka."""

import time
import uuid
from contextlib import contextmanager
from dataclasses import replace

from callproof_connectors.clickhouse import connect, migrate
from callproof_connectors.clickhouse.writer import Writer
from callproof_connectors.kafka.consuming import Batch, Consumed
from callproof_schemas.codec import Codec

VIEWS = ("events", "calls", "claims", "anomalies", "turns", "dead_letters")
DAY = 86_400_000_000
NOW = int(time.time()) * 1_000_000

_codec = Codec()


@contextmanager
def new_database(settings, *, migrated=True):
    with connect(replace(settings, clickhouse_database=f"d{uuid.uuid4().hex[:8]}")) as client:
        if migrated:
            migrate(client)
        yield client


def batch_of(records, at=None):
    """`at` is Kafka's timestamp in microseconds. By default it is each record's `occurred_at`."""
    consumed = [
        Consumed(
            record["type"],
            0,
            offset,
            (at or record.get("occurred_at", NOW)) // 1000,
            _codec.decode(record["type"], _codec.encode(record)),
        )
        for offset, record in enumerate(records)
    ]
    return Batch(consumed, [])


def store(client, records, at=None):
    Writer(client).write(batch_of(records, at))


def column(client, query):
    return [row[0] for row in client.query(query).result_rows]


def counts(client, prefix=""):
    """Rows in each view or, with the prefix `stored_`, in each table."""
    return [column(client, f"SELECT count() FROM {prefix}{view}")[0] for view in VIEWS]


def age(client, days):
    """Moves every stored row to the partition of that many days ago."""
    for view in VIEWS:
        table = f"stored_{view}"
        today = column(client, f"SELECT DISTINCT _partition_id FROM {table}")
        names = ", ".join(client.query(f"SELECT * FROM {table} LIMIT 0").column_names)
        client.command(
            f"INSERT INTO {table} ({names}, stored_at)"
            f" SELECT *, stored_at - INTERVAL {days} DAY FROM {table}",
            settings={"insert_allow_materialized_columns": 1},
        )
        for partition in today:
            client.command(f"ALTER TABLE {table} DROP PARTITION ID '{partition}'")


def conversation(name="c1", *, at=NOW, subject=None, text="I created the ticket."):
    """One record for each of the sink's tables."""
    shared = {"conversation_id": name, "request_id": "r1", "agent": "desk", "occurred_at": at}
    labels = {"labels": {"subject": subject}} if subject else {}
    result = shared | labels | {"revision": 1, "received_at": at}
    event = shared | labels | {"type": "model-output", "event_id": f"{name}/e", "text": text}
    event |= {"producer_id": "p", "seq": 0}
    call = result | {"type": "calls", "id": f"{name}/call", "call_id": "1", "tool": "create"}
    call |= {"executor": "client", "effect": "write", "state": "requested", "attempts": 0}
    claim = result | {"type": "claims", "id": f"{name}/claim", "event_id": f"{name}/e"}
    claim |= {"span_start": 0, "span_end": len(text), "text": text, "action": "create"}
    anomaly = result | {"type": "anomalies", "id": f"{name}/anomaly", "kind": "orphaned_call"}
    anomaly |= {"reason": "turn_ended", "severity": "critical", "status": "open", "due_at": at}
    anomaly |= {"confirmed": True, "layer": "execution", "owner": "runtime", "summary": text}
    turn = result | {"type": "turns", "id": f"{name}/turn", "status": "done", "reason": "succeeded"}
    return [
        event,
        call | {"event_ids": []},
        claim | {"verdict": "unsupported", "calls": []},
        anomaly | {"evidence": [], "advice": "Look at the executor."},
        turn | {"lasting": [], "judged": {"p": 0}},
        dead_letter(text.encode(), key=name.encode(), offset=sum(name.encode()), received_at=at),
    ]


def dead_letter(payload, **fields):
    letter = {"type": "dead-letters", "topic": "tool-request", "partition": 0, "offset": 0}
    letter |= {"received_at": NOW, "cause": "not_avro", "detail": "unreadable"}
    return letter | {"payload": payload, "size": len(payload)} | fields
