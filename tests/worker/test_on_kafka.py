"""The worker in a thread, on real Apache Kafka, with short deadlines and no hold."""

import json
import re
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from mode.threads import WorkerThread

from callproof_connectors.kafka.erasing import erasure_events
from callproof_schemas import topics
from callproof_schemas.admin import SetupError
from callproof_schemas.codec import Codec
from callproof_schemas.settings import KafkaSettings
from callproof_streams.engine.policy import Policy
from callproof_streams.monitoring import Monitor
from callproof_streams.sqlite_store import SqliteStore
from callproof_streams.worker import checkpoint, run_worker, service
from callproof_streams.worker.partition import Partition
from tests.support import commands
from tests.support.script import Script, of_type, open_anomalies
from tests.support.topic_io import Publisher, publish, read_topic
from tests.support.waiting import wait_for

POLICY = Policy.model_validate(
    {"timing": {"grace": "200ms"}, "tools": {"hurry": {"deadlines": {"start": "1s"}}}}
)


@pytest.fixture
def kafka(broker, monkeypatch):
    monkeypatch.setattr(service, "HOLD_MS", 0)
    return broker.fresh_topics(partitions=1)


@contextmanager
def working(kafka, **options):
    """Yields a function that reads one of the worker's metrics."""
    stop, monitor = threading.Event(), Monitor("worker")

    def metric(name, **labels):
        assert not worker.done(), worker.result()
        return monitor.registry.get_sample_value(f"callproof_{name}", labels) or 0

    with ThreadPoolExecutor(1) as thread:
        worker = thread.submit(run_worker, kafka, stop, policy=POLICY, monitor=monitor, **options)
        try:
            yield metric
        finally:
            stop.set()
            worker.result()


def states(kafka):
    calls = of_type(read_topic(kafka, topics.CALLS), topics.CALLS)
    return {call["conversation_id"]: call["state"] for call in calls}


def anomalies(kafka):
    return read_topic(kafka, topics.ANOMALIES)


def honest(conversation_id):
    script = Script(conversation_id)
    script.call("call-1", "create_ticket", {}, {"id": "T-1"})
    script.answer("I created the ticket.")
    return script.events


def test_silence_orphans_a_call_by_the_brokers_clock_and_a_late_start_resolves_it(
    kafka, monkeypatch
):
    real_time = time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + 3600)
    monkeypatch.setattr(time, "time_ns", lambda: round(time.time() * 1e9))
    overdue, in_time = Script("overdue"), Script("in-time")
    with working(kafka) as metric:
        wait_for(lambda: metric("ready", service="worker"), "the worker")
        publish(kafka, [in_time.request("1", "create_ticket", {}), overdue.request("1", "hurry")])
        [opened] = wait_for(lambda: anomalies(kafka), "the deadline")
        assert (opened["conversation_id"], opened["kind"]) == ("overdue", "orphaned_call")
        assert opened["due_at"] - opened["received_at"] == 1_000_000

        publish(kafka, [overdue.start("1"), overdue.end("1")])
        wait_for(lambda: not open_anomalies(anomalies(kafka)), "the resolution")
    assert [(each["id"], each["status"]) for each in anomalies(kafka)] == [
        (opened["id"], "open"),
        (opened["id"], "resolved"),
    ]


def test_a_topic_far_behind_raises_nothing(kafka, monkeypatch):
    def all_but_starts(partition):
        return {name: at for name, at in wanted(partition).items() if name != behind}

    wanted, behind = Partition.wanted, topics.EXECUTION_START
    monkeypatch.setattr(Partition, "wanted", all_but_starts)
    with working(kafka) as metric:
        wait_for(lambda: metric("clock_delay_seconds", partition="0"), "the clock to start")
        # Another process runs the tools, so no hole in `seq` excuses the missing starts.
        scripts = [Script(f"c{number}") for number in range(20)]
        publish(kafka, [script.other_process().start("1", tool="hurry") for script in scripts])
        publish(kafka, [script.request("1", "hurry") for script in scripts])
        wait_for(lambda: metric("clock_delay_seconds", partition="0") > 3, "the deadline")
        assert metric("lag_records", topic=kafka.topic(behind), partition="0") == 20
        behind = None
        wait_for(lambda: list(states(kafka).values()) == ["running"] * 20, "every call")
    assert anomalies(kafka) == []


def test_a_stopped_worker_goes_on_where_it_was_and_reports_what_kafka_deleted(kafka):
    kept = Script("kept")
    publish(kafka, [kept.request("1", "create_ticket", {})])
    with working(kafka):
        wait_for(lambda: states(kafka), "the request")
    requests = TopicPartition(kafka.topic(topics.TOOL_REQUEST), 0)
    group = Consumer(kafka.client_config() | {"group.id": kafka.topic("worker")})
    assert group.committed([requests], 60)[0].offset == 1
    group.close()

    publish(kafka, [*honest("lost"), kept.start("1", {}), kept.end("1")])
    admin = AdminClient(kafka.client_config())
    [deletion] = admin.delete_records([TopicPartition(requests.topic, 0, 2)]).values()
    deletion.result()
    publish(kafka, honest("later"))
    with working(kafka):
        wait_for(lambda: states(kafka).get("later") == "succeeded", "the work after the loss")
    calls = of_type(read_topic(kafka, topics.CALLS), topics.CALLS)
    assert calls[0]["event_ids"] == [event["event_id"] for event in kept.events]
    assert [(each["kind"], each["reason"]) for each in anomalies(kafka)] == [
        ("telemetry_gap", "retention")
    ]


def test_a_registry_that_hangs_is_waited_for(kafka, registry, caplog):
    kafka = replace(kafka, registry_url=registry.url)
    publish(kafka, honest("c1"))
    with ExitStack() as outage:
        outage.enter_context(registry.frozen())
        with working(kafka) as metric:
            wait_for(lambda: "waits for the schema registry" in caplog.text, "a failed look-up")
            assert not metric("ready", service="worker")
            outage.close()
            wait_for(lambda: states(kafka) == {"c1": "succeeded"}, "the call")
    assert read_topic(kafka, topics.DEAD_LETTERS) == []


def test_events_of_an_aborted_transaction_never_happened(kafka):
    producer = Producer(kafka.producer_config() | {"transactional.id": kafka.topic("agent")})
    producer.init_transactions(60)
    for name, end in (
        ("kept", producer.commit_transaction),
        ("undone", producer.abort_transaction),
    ):
        producer.begin_transaction()
        for event in honest(name):
            producer.produce(kafka.topic(event["type"]), Codec().encode(event), name)
        producer.flush(60)
        end(60)
    # Its deadline passes only if the clock gets past the markers that end the other inputs.
    publish(kafka, [Script("last").request("1", "hurry")])
    with working(kafka):
        wait_for(lambda: anomalies(kafka), "the deadline")
    assert states(kafka) == {"kept": "succeeded", "last": "requested"}


def test_state_from_a_later_release_stops_the_worker(kafka):
    publisher = Publisher(kafka)
    publisher.send_bytes(topics.STATE, checkpoint.KEY, b'{"version":2}', partition=0)
    publisher.flush()
    with pytest.raises(SetupError, match="Upgrade this worker"):
        run_worker(kafka, threading.Event())


def test_it_runs_on_the_built_in_broker():
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [address] = host.list_topics(timeout=60).brokers.values()
    kafka = KafkaSettings(bootstrap_servers=f"{address.host}:{address.port}")
    publish(kafka, [*honest("honest"), Script("overdue").request("1", "hurry")])
    with working(kafka, embedded=True) as metric:
        wait_for(lambda: metric("ready", service="worker"), "the worker")
        [opened] = wait_for(lambda: anomalies(kafka), "the deadline")
    assert opened["conversation_id"] == "overdue"
    assert states(kafka) == {"honest": "succeeded", "overdue": "requested"}


def test_a_stop_while_it_starts_leaves_no_thread(kafka, monkeypatch):
    stop, threads, run = threading.Event(), [], WorkerThread.run

    def run_late(thread):
        threads.append(thread)
        stop.set()
        time.sleep(1)
        run(thread)

    monkeypatch.setattr(WorkerThread, "run", run_late)
    run_worker(kafka, stop)
    assert [thread.is_alive() for thread in threads] == [False]


def test_a_wrong_password_ends_the_command_with_one_line(broker):
    kafka = replace(broker.secure_settings, sasl_password="not-the-password")
    done = commands.run("worker", "--metrics-port", 0, kafka=kafka, expect=1)
    assert "refused the login" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def lose(cache):
    cache.unlink()


def overwrite(cache):
    cache.write_bytes(b"not a database" * 1000)


def damage_a_value(cache):
    with closing(sqlite3.connect(cache)) as connection, connection:
        connection.execute("UPDATE pages SET value = value || x'00'")


def take_another_topics(cache):
    with closing(sqlite3.connect(cache)) as connection, connection:
        store = SqliteStore(connection, Policy().timing)
        mark = json.loads(store.shared()[b"_cache"]) | {"lineage": "other"}
        store.write([(b"_cache", json.dumps(mark).encode()), (b"c0:kept", None)])


@pytest.mark.parametrize("fault", [None, lose, overwrite, damage_a_value, take_another_topics])
def test_a_restart_reads_the_tail_and_a_bad_cache_loses_nothing(kafka, tmp_path, caplog, fault):
    caplog.set_level("INFO", "callproof_streams.worker")
    kept = Script("kept")
    publish(kafka, [kept.request("1", "create_ticket", {}), *honest("other")])
    with working(kafka, cache_dir=tmp_path):
        wait_for(lambda: len(states(kafka)) == 2, "the request")
    [cache] = tmp_path.glob("*/0.db")
    wait_for(lambda: not cache.with_name("0.db-wal").exists(), "the cache to close")
    if fault:
        fault(cache)
    caplog.clear()
    publish(kafka, [kept.start("1", {}), kept.end("1")])
    with working(kafka, cache_dir=tmp_path):
        wait_for(lambda: states(kafka)["kept"] == "succeeded", "the end")
    calls = of_type(read_topic(kafka, topics.CALLS), topics.CALLS)
    [call] = [each for each in calls if each["conversation_id"] == "kept"]
    assert call["event_ids"] == [event["event_id"] for event in kept.events]
    reads = [int(count) for count in re.findall(r"Read (\d+) state", caplog.text)]
    # The tail is the last checkpoint alone.
    assert (reads == [1]) == (fault is None)


def test_a_full_disk_loses_nothing(kafka, tmp_path, monkeypatch, caplog):
    def with_little_room(name, **options):
        connection = connect(name, **options)
        if name != ":memory:":
            connection.execute("PRAGMA max_page_count = 12")
        return connection

    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", with_little_room)
    publish(kafka, [event for number in range(60) for event in honest(f"c{number}")])
    with working(kafka, cache_dir=tmp_path):
        wait_for(lambda: list(states(kafka).values()) == ["succeeded"] * 60, "every call")
    assert "kept in memory" in caplog.text
    assert anomalies(kafka) == []


def test_an_erasure_reaches_the_state_topic_and_the_disk(kafka, tmp_path):
    def on_disk():
        return b"".join(each.read_bytes() for each in tmp_path.glob("*/0.db*"))

    publish(kafka, honest("somebody"))
    with working(kafka, cache_dir=tmp_path):
        wait_for(lambda: states(kafka) and b"somebody" in on_disk(), "the call")
        publish(kafka, [*erasure_events(["somebody"]), *honest("later")])
        wait_for(lambda: "later" in states(kafka), "the erasure")
    wait_for(lambda: not any(tmp_path.glob("*/0.db-wal")), "the cache to close")
    assert b"somebody" not in on_disk()
    [cache] = tmp_path.glob("*/0.db")
    lose(cache)
    publish(kafka, honest("last"))
    with working(kafka, cache_dir=tmp_path):
        wait_for(lambda: "last" in states(kafka), "the rebuild")
    wait_for(lambda: not any(tmp_path.glob("*/0.db-wal")), "the cache to close")
    assert (b"later" in on_disk(), b"somebody" in on_disk()) == (True, False)
