import hashlib
import json
from pathlib import Path

import pytest

from callproof_connectors.clickhouse import StorageError, check_schema, migrate, retention, schema
from callproof_connectors.clickhouse.retention import Retention
from callproof_connectors.clickhouse.rows import rows_by_table
from callproof_connectors.clickhouse.writer import Writer
from callproof_schemas import topics
from callproof_schemas.catalog import current_schema
from tests.support.storage import (
    DAY,
    NOW,
    batch_of,
    column,
    conversation,
    counts,
    new_database,
    store,
)
from tests.support.waiting import wait_for

FORMATS = Path(__file__).parents[2] / "stored" / "clickhouse"


def definitions(client):
    found = column(
        client,
        "SELECT create_table_query FROM system.tables WHERE database = currentDatabase()"
        " ORDER BY name",
    )
    return [each.replace(client.database, "DB") for each in found]


@pytest.fixture(scope="module")
def columns_of(chdb_settings):
    with new_database(chdb_settings) as client:
        yield lambda table: set(column(client, f"DESCRIBE {table}"))


class PowerCutError(Exception):
    pass


def cut_power_after(client, monkeypatch, statements):
    """Makes the client fail once it has run that many CREATE or ALTER statements."""
    real, done = client.command, []

    def command(statement, **options):
        if len(done) >= statements:
            raise PowerCutError
        if "CREATE" in statement or "ALTER" in statement:
            done.append(statement)
        return real(statement, **options)

    monkeypatch.setattr(client, "command", command)


def test_migrating_again_changes_nothing(clickhouse):
    store(clickhouse, conversation())
    mutations = "SELECT count() FROM system.mutations WHERE database = currentDatabase()"
    before = definitions(clickhouse), column(clickhouse, mutations)

    assert migrate(clickhouse) == ([], Retention(90, 30))

    assert (definitions(clickhouse), column(clickhouse, mutations)) == before
    assert counts(clickhouse) == [1] * 6


@pytest.mark.parametrize("statements", [5, 20])
def test_an_interrupted_migration_is_finished_by_the_next(
    chdb_settings, clickhouse, monkeypatch, statements
):
    with new_database(chdb_settings, migrated=False) as client:
        cut_power_after(client, monkeypatch, statements)
        with pytest.raises(PowerCutError):
            migrate(client)
        monkeypatch.undo()
        migrate(client)
        assert definitions(client) == definitions(clickhouse)


def test_every_statement_is_safe_to_repeat(clickhouse):
    before = definitions(clickhouse)
    for migration in schema.migrations():
        for statement in migration.statements:
            clickhouse.command(statement)
    assert definitions(clickhouse) == before


def test_a_database_that_is_behind_or_ahead_is_refused(chdb_settings, clickhouse):
    with (
        new_database(chdb_settings, migrated=False) as empty,
        pytest.raises(StorageError, match=r"at migration 0 of .* Run `callproof migrate`"),
    ):
        Writer(empty)
    clickhouse.command("INSERT INTO migrations (number, name) VALUES (999, 'future')")
    for use in (migrate, check_schema):
        with pytest.raises(StorageError, match=r"at migration 999.*Upgrade Callproof"):
            use(clickhouse)


@pytest.mark.parametrize("topic", topics.OUTPUTS)
def test_a_result_table_has_exactly_the_fields_of_its_schema(columns_of, topic):
    fields = {field["name"]: field["type"] for field in current_schema(topic)["fields"]}
    if labels := fields.pop("labels", None):
        fields |= {field["name"]: field["type"] for field in labels[1]["fields"]}
    derived = {"conversation_id", "subject", "from_worker"} if topic == "dead-letters" else set()
    table = f"stored_{topic.replace('-', '_')}"
    assert columns_of(table) == {*fields, *derived, "stored_at"}


@pytest.mark.parametrize("topic", topics.INPUTS)
def test_each_field_of_an_event_has_a_column_or_is_a_detail(columns_of, topic):
    fields = {field["name"] for field in current_schema(topic)["fields"]}
    event = dict.fromkeys(fields, "") | {"type": topic}
    batch = batch_of(conversation()[:1])
    batch.records[0] = batch.records[0]._replace(topic=topic, record=event)
    [row] = rows_by_table(batch)["stored_events"]

    kept = columns_of("events") | json.loads(row["details"]).keys()
    assert fields - kept <= {"labels", "phase", "outcome", "finish"}


def test_released_migrations_never_change():
    released = json.loads((FORMATS / "migrations.json").read_bytes())
    digests = {
        each.name: hashlib.sha256(";".join(each.statements).encode()).hexdigest()
        for each in schema.migrations()
    }
    assert released.items() <= digests.items()
    assert [each.number for each in schema.migrations()] == list(range(1, len(digests) + 1))


def test_rows_of_the_first_release_survive_the_later_migrations(chdb_settings, monkeypatch):
    sample = json.loads((FORMATS / "rows.v2.json").read_bytes())
    first_release = schema.migrations()[:2]
    with new_database(chdb_settings, migrated=False) as client:
        monkeypatch.setattr(schema, "migrations", lambda: first_release)
        monkeypatch.setattr(retention, "TABLES", [f"stored_{view}" for view in sample])
        migrate(client)
        monkeypatch.undo()
        for view, row in sample.items():
            client.raw_insert(f"stored_{view}", insert_block=json.dumps(row), fmt="JSONEachRow")
        migrate(client)
        for view in sample:
            found = json.loads(client.raw_query(f"SELECT * FROM {view}", fmt="JSONEachRow"))
            assert sample[view].items() <= found.items()


def test_content_expires_before_identifiers_by_kafkas_clock(clickhouse):
    migrate(clickhouse, identifier_days=3650, content_days=3650)
    for name, days in (("fresh", 1), ("stale", 10), ("gone", 30)):
        store(clickhouse, conversation(name, at=NOW - days * DAY))
    from_1970 = [each | {"occurred_at": 0} for each in conversation("wrong clock")[:5]]
    store(clickhouse, from_1970, at=NOW)

    migrate(clickhouse, identifier_days=20, content_days=7)

    wait_for(lambda: counts(clickhouse) == [3, 3, 3, 3, 3, 2], "the old rows to go")
    with_text = ["fresh", "wrong clock"]
    for view, content, expected in (
        ("events", "text", with_text),
        ("claims", "text", with_text),
        ("anomalies", "summary", with_text),
        ("dead_letters", "payload", ["fresh"]),
    ):
        query = f"SELECT conversation_id FROM {view} WHERE {content} != '' ORDER BY 1"
        assert column(clickhouse, query) == expected


def test_a_retention_stays_until_it_is_changed_and_an_interrupted_change_is_finished(
    clickhouse, monkeypatch
):
    cut_power_after(clickhouse, monkeypatch, 2)
    with pytest.raises(PowerCutError):
        migrate(clickhouse, identifier_days=14)
    monkeypatch.undo()

    assert migrate(clickhouse).retention == Retention(14, 14)
    with_ttl = [each for each in definitions(clickhouse) if "toIntervalDay" in each]
    assert len(with_ttl) == 8
    assert not any("Day(90)" in each or "Day(30)" in each for each in with_ttl)
    with pytest.raises(ValueError, match="cannot be kept longer than identifiers"):
        migrate(clickhouse, content_days=15)
