"""Real transcripts through replay, worker and sink: over SASL and TLS, with a real registry."""

import json
from collections import Counter
from dataclasses import replace

from callproof_connectors.clickhouse import ClickHouseSettings, connect, migrate
from callproof_schemas import topics
from callproof_schemas.codec import Codec
from tests.support import commands
from tests.support.shared_data import shared_data
from tests.support.topic_io import read_messages, wait_until_judged

AIRLINE = shared_data("transcripts/airline.jsonl")
COMPARED = ("id", "conversation_id", "kind", "reason", "severity", "call_id", "summary")


def test_the_pipeline_agrees_with_the_audit(broker, registry, tmp_path):
    kafka = replace(broker.secure_settings, topic_prefix="airline.", registry_url=registry.url)
    clickhouse = ClickHouseSettings(clickhouse_folder=str(tmp_path / "clickhouse"))
    with connect(clickhouse) as client:
        migrate(client)
    commands.run("topics", "create", "--partitions", 3, kafka=kafka)
    with commands.Service("worker", "--metrics-port", 0, kafka=kafka) as worker:
        commands.run("replay", AIRLINE, kafka=kafka)
        audit = commands.run("audit", AIRLINE, "--format", "json").stdout
        wait_until_judged(kafka)
        assert worker.stop() == 0
    folder = ("--clickhouse-folder", clickhouse.clickhouse_folder)
    commands.run("sink", "--drain", "--metrics-port", 0, *folder, kafka=kafka)

    with connect(clickhouse) as client:
        calls = client.query(
            "SELECT count(), countIf(state = 'failed'), countIf(attempts = 0) FROM calls"
            " WHERE NOT startsWith(conversation_id, 'last-')"
        )
        assert calls.first_row == (1164, 73, 0)
        stored = client.query(
            f"SELECT {', '.join(COMPARED)} FROM anomalies"
            " WHERE status = 'open' AND NOT startsWith(conversation_id, 'last-')"
        ).result_rows
        audited = [json.loads(line) for line in audit.splitlines()]
        assert Counter(stored) == Counter(tuple(a[c] or "" for c in COMPARED) for a in audited)
        assert audited
        assert "orphaned_call" not in {each["kind"] for each in audited}
        assert client.command("SELECT count() FROM dead_letters") == 0
        assert_clickhouse_decodes_the_topics(client, kafka, tmp_path)


def assert_clickhouse_decodes_the_topics(client, kafka, folder):
    """Its Avro decoder is C++, and shares no code with ours."""
    codec = Codec(kafka)
    for topic, column in (
        (topics.MODEL_OUTPUT, "text"),
        (topics.TOOL_REQUEST, "arguments"),
        (topics.EXECUTION_END, "result"),
        (topics.CALLS, "event_ids"),
        (topics.CLAIMS, "verdict"),
        (topics.ANOMALIES, "summary"),
    ):
        values = [message.value() for message in read_messages(kafka, topic)]
        (folder / topic).write_bytes(b"".join(values))
        theirs = client.query(
            f"SELECT conversation_id, toUnixTimestamp64Micro(occurred_at), {column}"
            f" FROM file('{folder / topic}', AvroConfluent)",
            settings={"format_avro_schema_registry_url": kafka.registry_url, "max_threads": 1},
        ).result_rows
        ours = [codec.decode(topic, value) for value in values]
        assert theirs == [(r["conversation_id"], r["occurred_at"], r[column]) for r in ours]
        assert theirs
