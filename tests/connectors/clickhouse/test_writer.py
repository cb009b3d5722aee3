import json
from datetime import UTC, datetime

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from callproof_connectors.clickhouse.rows import SINK_TABLES
from callproof_connectors.clickhouse.writer import Writer
from callproof_connectors.kafka.consuming import Batch, Consumed, Unreadable
from callproof_schemas import topics
from callproof_schemas.catalog import current_schema
from callproof_schemas.errors import UnreadableRecordError
from tests.support.avro_values import SIMPLE, values_of
from tests.support.storage import (
    DAY,
    NOW,
    VIEWS,
    age,
    column,
    conversation,
    counts,
    dead_letter,
    store,
)


def test_an_event_is_stored_whole(clickhouse):
    error = {"category": "permission", "message": "No 'access'\\", "error_code": "403"}
    labels = {"tenant": "acme", "release": "1.2", "attributes": {"region": "서울"}}
    event = conversation()[0] | {"type": "execution-end", "labels": labels, "error": error}
    event |= {"call_id": "1", "tool": "pay", "execution_id": "x", "outcome": "failed"}
    store(clickhouse, [event | {"detail": {"operation_id": "job"}}], at=NOW + 5000)

    [row] = clickhouse.query("SELECT * FROM events").named_results()

    assert (row["type"], row["tool"], row["status"]) == ("execution-end", "pay", "failed")
    assert (row["tenant"], row["subject"], row["attributes"]) == ("acme", "", {"region": "서울"})
    assert (row["error_category"], row["error_message"]) == ("permission", "No 'access'\\")
    assert row["occurred_at"] == datetime.fromtimestamp(NOW / 1e6, UTC)
    assert (row["received_at"] - row["occurred_at"]).microseconds == 5000
    assert json.loads(row["details"])["detail"]["operation_id"] == "job"


def test_the_highest_revision_is_read_and_a_retracted_call_is_not(clickhouse):
    call = conversation()[1]
    other = call | {"id": "other"}
    store(clickhouse, [call | {"revision": 3, "state": "verified"}, other])
    store(clickhouse, [call | {"revision": 2}, other | {"revision": 2, "retracted": True}])

    for source in ("calls", "calls_since(since = now() - 3600)"):
        assert column(clickhouse, f"SELECT state FROM {source}") == ["verified"]


def test_a_replay_on_a_later_day_counts_once(clickhouse):
    first = conversation(at=NOW - 5 * DAY)
    store(clickhouse, first)
    age(clickhouse, 5)
    again = [each | {"revision": 2} for each in conversation()[:5]]
    store(clickhouse, [*again, first[5]])

    assert counts(clickhouse, "stored_") == [2] * 6
    assert counts(clickhouse) == [1] * 6
    assert column(clickhouse, "SELECT toUnixTimestamp64Micro(received_at) FROM events") == [
        NOW - 5 * DAY
    ]
    for view in VIEWS[:4]:
        for days in (1, 10):
            query = f"SELECT count() FROM {view}_since(since = now() - INTERVAL {days} DAY)"
            assert column(clickhouse, query) == [1]


def test_a_view_since_sees_later_revisions_and_reads_no_older_day(clickhouse):
    old = conversation(at=NOW - 5 * DAY)
    store(clickhouse, old)
    age(clickhouse, 5)
    store(clickhouse, [old[3] | {"revision": 2, "status": "resolved"}])

    since = "SELECT status FROM anomalies_since(since = now() - INTERVAL {} DAY)".format
    assert column(clickhouse, since(6)) == ["resolved"]
    assert column(clickhouse, since(1)) == []
    [estimate] = clickhouse.query(f"EXPLAIN ESTIMATE {since(1)}").named_results()
    assert estimate["parts"] == 1


def test_wrong_clocks_do_not_spread_an_insert_over_partitions(clickhouse):
    event = conversation()[0]
    years = [event | {"event_id": str(n), "occurred_at": n * 40 * DAY} for n in range(1000)]
    store(clickhouse, years, at=NOW)

    assert column(clickhouse, "SELECT (count(), uniqExact(_part)) FROM stored_events") == [
        (1000, 1)
    ]


def test_the_workers_dead_letter_replaces_the_sinks_own(clickhouse):
    store(clickhouse, [dead_letter(b"\xff\x00junk", offset=7)])
    error = UnreadableRecordError("not_avro", "no framing")
    unreadable = [
        Unreadable(topic, 0, 7, NOW // 1000, error) for topic in ("tool-request", "calls")
    ]
    Writer(clickhouse).write(Batch([], unreadable))

    query = "SELECT (topic, hex(payload)) FROM dead_letters ORDER BY topic"
    assert column(clickhouse, query) == [("calls", ""), ("tool-request", "FF006A756E6B")]


def consumed_from(topic):
    shown = {"type": topic, "retracted": False}
    record = values_of(current_schema(topic)).map(lambda fields: fields | shown)
    return st.builds(Consumed, st.just(topic), st.just(0), st.just(0), SIMPLE["long"], record)


def test_no_record_can_wedge_the_writer_or_its_readers(clickhouse):
    writer = Writer(clickhouse)

    @settings(max_examples=8, derandomize=True, deadline=None, suppress_health_check=HealthCheck)
    @given(st.tuples(*map(consumed_from, 2 * (*topics.INPUTS, *topics.OUTPUTS))))
    def write(records):
        assert sum(writer.write(Batch(list(records), [])).values()) == len(records)

    # Or the rows from long ago expire, and leave nothing to read.
    for table in SINK_TABLES:
        clickhouse.command(f"ALTER TABLE {table} REMOVE TTL")
    write()
    for view in VIEWS:
        assert clickhouse.query(f"SELECT * FROM {view}").result_rows
