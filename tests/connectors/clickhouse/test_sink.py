import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest

from callproof_connectors.clickhouse import ClickHouseSettings, Sink, connect, migrate
from callproof_streams.monitoring import Monitor
from tests.support.clickhouse_http import PASSWORD, USER, ClickHouseHttp
from tests.support.storage import column, conversation, counts
from tests.support.topic_io import Publisher, publish
from tests.support.waiting import wait_for


@contextmanager
def running(sink):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(sink.run, stop)
        try:
            yield
        finally:
            stop.set()
        done.result()


def total(monitor, metric, **labels):
    samples = (sample for family in monitor.registry.collect() for sample in family.samples)
    return sum(
        each.value
        for each in samples
        if each.name == f"callproof_{metric}" and labels.items() <= each.labels.items()
    )


@pytest.fixture(autouse=True)
def short_batches(monkeypatch):
    monkeypatch.setattr("callproof_connectors.clickhouse.sink._BATCH_SECONDS", 0.2)


@pytest.fixture
def server(chdb_settings):
    with ClickHouseHttp(chdb_settings.clickhouse_folder) as front:
        yield front


def test_it_runs_in_a_thread_beside_a_reader_and_passes_over_junk(kafka, chdb_settings, clickhouse):
    publisher = Publisher(kafka)
    publisher.send_bytes("calls", "c1", b"junk")
    for record in conversation()[:5] + conversation()[:1]:
        publisher.send(record)
    publisher.flush()
    monitor = Monitor("sink")

    with (
        connect(replace(chdb_settings, clickhouse_database=clickhouse.database)) as own,
        running(Sink(kafka, own, monitor=monitor)),
    ):
        wait_for(lambda: total(monitor, "sink_rows_total") == 7, "every record")
        wait_for(lambda: monitor.ready, "the sink to be ready")
        assert counts(clickhouse) == [1] * 6

    assert column(clickhouse, "SELECT (topic, cause) FROM dead_letters") == [
        (kafka.topic("calls"), "not_avro")
    ]
    assert total(monitor, "sink_unreadable_total", topic="calls") == 1


def test_nothing_is_lost_while_the_server_is_down_or_refuses(kafka, server):
    settings = ClickHouseSettings(
        clickhouse_url=server.url, clickhouse_username=USER, clickhouse_password=PASSWORD
    )
    with connect(settings) as client:
        migrate(client)
        first, second = Monitor("sink"), Monitor("sink")
        stopped, sink = Sink(kafka, client, monitor=first), Sink(kafka, client, monitor=second)
        publish(kafka, conversation("c1")[:5])

        server.down = True
        with running(stopped):
            wait_for(lambda: total(first, "checkpoints_total", outcome="failed"), "a failure")
            publish(kafka, conversation("c2")[:5])
            wait_for(lambda: total(first, "lag_records") == 10, "the lag to show")
            assert not first.ready

        server.down = False
        client.command("RENAME TABLE stored_claims TO away")
        with running(sink):
            wait_for(lambda: total(second, "checkpoints_total", outcome="failed"), "a refusal")
            publish(kafka, conversation("c3")[:5])
            client.command("RENAME TABLE away TO stored_claims")
            wait_for(lambda: counts(client) == [3, 3, 3, 3, 3, 0], "every record")
