from callproof_connectors.clickhouse import erase, migrate
from callproof_connectors.clickhouse.triage import read_marks, write_mark
from tests.support.storage import column, conversation, store
from tests.support.waiting import wait_for


def test_the_latest_mark_wins_and_outlives_a_replay(clickhouse):
    records = conversation()
    records[2] |= {"rule": "no_fit", "kind": "lookup"}
    records[3] |= {"claim": records[2]["id"]}
    store(clickhouse, records)
    assert not write_mark(clickhouse, "c1", "unknown", "true")
    for mark in ("acknowledged", "false_alarm"):
        assert write_mark(clickhouse, "c1", "c1/anomaly", mark, "A test run")
    store(clickhouse, [records[3] | {"revision": 9, "reason": "deadline"}])

    [marked] = read_marks(clickhouse)
    assert marked[:4] == ("c1", "c1/anomaly", "false_alarm", "critical")
    assert read_marks(clickhouse, marked.marked_at + 1) == []
    assert column(clickhouse, "SELECT (reason, rule) FROM triage") == [("turn_ended", "no_fit")]
    assert column(clickhouse, "SELECT kind FROM claims") == ["lookup"]


def test_a_mark_replaces_one_from_a_clock_that_is_ahead(clickhouse):
    store(clickhouse, conversation())
    clickhouse.command(
        "INSERT INTO stored_triage (conversation_id, anomaly_id, mark, received_at)"
        " VALUES ('c1', 'c1/anomaly', 'true', now() + 600)"
    )
    write_mark(clickhouse, "c1", "c1/anomaly", "none")
    assert [each.mark for each in read_marks(clickhouse)] == ["none"]


def test_erasure_reaches_notes(clickhouse):
    for name in ("ann", "bob"):
        store(clickhouse, conversation(name, subject=f"user-{name}"))
        write_mark(clickhouse, name, f"{name}/anomaly", "true", f"I rang {name}")

    erase(clickhouse, subjects=["user-ann"])

    assert not write_mark(clickhouse, "ann", "ann/anomaly", "true", "Again")
    assert column(clickhouse, "SELECT note FROM stored_triage") == ["I rang bob"]


def test_a_note_expires_with_content_and_its_mark_with_identifiers(clickhouse):
    for days in (1, 10, 25):
        clickhouse.command(
            "INSERT INTO stored_triage (anomaly_id, mark, note, received_at)"
            f" VALUES ('{days}', 'true', 'private', now() - INTERVAL {days} DAY)"
        )

    migrate(clickhouse, identifier_days=20, content_days=7)

    left = "SELECT (anomaly_id, note) FROM triage ORDER BY 1"
    wait_for(lambda: column(clickhouse, left) == [("1", "private"), ("10", "")], "the expiry")
