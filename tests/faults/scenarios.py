"""The long run's scenarios. Each gets a pipeline with traffic, breaks it, and says what it did."""

import logging
import shutil
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from confluent_kafka.admin import AdminClient

from benchmarks import workload
from callproof_connectors.clickhouse import Sink, connect
from callproof_schemas import topics
from callproof_schemas.codec import Codec
from callproof_streams.monitoring import Monitor
from tests.faults import faults
from tests.faults.pipeline import DEADLINE_SECONDS
from tests.support import commands
from tests.support.topic_io import read_messages, read_topic
from tests.support.waiting import wait_for

WORKER_KILLS = 50
GIANT_CALLS = 100_000
STARVED_SECONDS = 10

_OUTAGE_SECONDS = DEADLINE_SECONDS + 5
_AGENT = """
import callproof

@callproof.tool
def create_ticket(title):
    return {"id": "T-1"}

with callproof.conversation("from-the-sdk", agent="desk") as conversation:
    with conversation.turn("File a bug") as turn:
        create_ticket("Login fails")
        turn.output("I created the ticket.")
callproof.flush(10)
"""


def kills(setup):
    pipeline = setup.start()
    worker, sink = pipeline.start_worker(), pipeline.start_sink()
    for number in range(1, WORKER_KILLS + 1):
        if number % 10 == 0:
            _wait_until_accusing(pipeline, worker)
        faults.kill_worker(pipeline, worker, in_a_checkpoint=number % 3 == 0)
        if number % 5 == 0:
            sink.wait_for_progress()
            time.sleep(pipeline.random.random())
            faults.restart(sink)
    return (
        f"{WORKER_KILLS} of the worker, {WORKER_KILLS // 3} of them inside a transaction; "
        f"{WORKER_KILLS // 5} of the sink"
    )


def bad_disk(setup):
    pipeline = setup.start()
    worker, _ = pipeline.start_worker(), pipeline.start_sink()
    earlier = pipeline.caches.with_name("earlier caches")
    harms = (
        lambda: shutil.copytree(pipeline.caches, earlier),
        lambda: shutil.rmtree(pipeline.caches),
        lambda: (shutil.rmtree(pipeline.caches), shutil.copytree(earlier, pipeline.caches)),
        lambda: faults.scribble_on_caches(pipeline),
    )
    for harm in harms:
        _wait_until_accusing(pipeline, worker)
        worker.kill()
        harm()
        worker.start()
        worker.wait_for_progress()
    faults.fill_the_disk(worker)
    _wait_until_accusing(pipeline, worker)
    return "caches lost, put back to an older copy, and scribbled on; then the disk full"


def membership(setup):
    pipeline = setup.start()
    pipeline.start_sink()
    workers = []
    for _ in range(3):
        workers.append(pipeline.start_worker())
        pipeline.wait_until_shared(*workers)
        workers[-1].wait_for_progress()
    pipeline.retire(workers.pop(0))
    faults.sleep_through_a_rebalance(pipeline, *workers)
    faults.sleep_through_a_rebalance(pipeline, *reversed(workers))
    pipeline.retire(workers.pop(0))
    pipeline.wait_until_shared(*workers)
    return "1 to 3 workers and back; 2 frozen in a transaction past their session, then resumed"


def broker_restart(setup):
    pipeline = setup.start()
    worker, _ = pipeline.start_worker(), pipeline.start_sink()
    [node] = setup.cluster.nodes
    # The second outage outlasts the worker's patience with a commit.
    for end, seconds in ((node.stop, _OUTAGE_SECONDS), (node.kill, 35)):
        _wait_until_accusing(pipeline, worker)
        end()
        time.sleep(seconds)
        setup.cluster.start()
        worker.wait_for_progress()
    return f"stopped for {_OUTAGE_SECONDS} s, then killed and away for 35 s"


def leader_loss(setup):
    pipeline = setup.start(brokers=3)
    worker, _ = pipeline.start_worker(), pipeline.start_sink()
    client = AdminClient(pipeline.kafka.client_config() | {"log_level": 0})

    def partitions():
        found = client.list_topics(timeout=60).topics.values()
        return [partition for topic in found for partition in topic.partitions.values()]

    for _ in range(2):
        _wait_until_accusing(pipeline, worker)
        leader = statistics.mode(partition.leader for partition in partitions())
        setup.cluster.nodes[leader].kill()
        wait_for(lambda gone=leader: all(p.leader != gone for p in partitions()), "new leaders")
        worker.wait_for_progress()
        setup.cluster.start()
        wait_for(lambda: all(len(p.isrs) == 3 for p in partitions()), "the replicas to catch up")
    return "twice, kill -9 of the broker that leads the most partitions"


def clickhouse_refuses(setup):
    pipeline = setup.start()
    pipeline.start_worker()
    with connect(pipeline.clickhouse) as client, _sink_in_a_thread(pipeline) as monitor:
        wait_for(lambda: client.command("SELECT count() FROM calls"), "the first calls")
        # Events are inserted before calls, so every retry also writes some rows twice.
        client.command("ALTER TABLE stored_calls ADD CONSTRAINT refuse CHECK id = ''")
        time.sleep(60)
        client.command("ALTER TABLE stored_calls DROP CONSTRAINT refuse")
        wait_for(lambda: monitor.ready, "the sink to recover")
    failed = {"outcome": "failed"}
    refused = monitor.registry.get_sample_value("callproof_checkpoints_total", failed)
    assert refused, "ClickHouse refused nothing"
    return f"{refused:.0f} inserts refused in 60 s"


def registry_down(setup):
    pipeline = setup.start(registry=True)
    worker, sink = pipeline.start_worker(), pipeline.start_sink()
    _wait_until_accusing(pipeline, worker)
    wait_for(lambda: read_messages(pipeline.kafka, topics.VERIFICATION), "the last kind of event")
    with setup.registry.frozen():
        for service in (worker, sink):
            faults.restart(service)  # They would carry on from their caches.
        wait_for(lambda: "waits for the schema registry" in worker.output, "a failed look-up")
        time.sleep(_OUTAGE_SECONDS)
        assert not any(worker.metric("ready")), "the worker said that it was ready"
    worker.wait_for_progress()
    return f"silent for over {_OUTAGE_SECONDS} s, while worker and sink start with empty caches"


def bad_records(setup):
    pipeline = setup.start(registry=True)
    worker, _ = pipeline.start_worker(), pipeline.start_sink()
    faults.send_a_newer_schema(pipeline)
    for _ in range(3):
        faults.send_bad_records(pipeline)
        faults.kill_worker(pipeline, worker, in_a_checkpoint=True)
    return f"{len(pipeline.dead_letter_causes)} bad records and a newer schema, among 3 kills"


def sasl_over_tls(setup):
    pipeline = setup.start(secure=True)
    kafka = pipeline.kafka
    wrong = replace(kafka, sasl_password="not-the-password")
    for command in (("worker",), pipeline.sink_command):
        refused = commands.run(*command, "--metrics-port", 0, kafka=wrong, expect=1)
        assert "refused the login" in refused.stderr
    assert "refused the login" in (logged := _run_agent(wrong)), logged
    pipeline.start_worker()
    pipeline.start_sink()
    _run_agent(kafka)
    sent = [
        event
        for name in topics.INPUTS
        for event in read_topic(kafka, name)
        if event["conversation_id"] == "from-the-sdk"
    ]
    assert {event["type"] for event in sent} >= {topics.EXECUTION_END, topics.MODEL_OUTPUT}
    pipeline.events += sent
    return "SCRAM-SHA-512 for emitter, worker and sink; each names a wrong password"


def giant_conversation(setup):
    pipeline = setup.start()
    worker, _ = pipeline.start_worker(), pipeline.start_sink()
    [events] = workload.conversations(1, seed=-1, turns=GIANT_CALLS // 2 + 200)
    calls = len({event.get("call_id") for event in events}) - 1
    assert calls >= GIANT_CALLS
    worker.wait_for_progress()
    began_ms = time.time() * 1000
    # Under half of what a worker can do: past that, any traffic would make the others wait.
    pipeline.publish(events, rate=1500)
    delays = _claim_delays(pipeline.kafka, began_ms, events[0]["conversation_id"])
    assert max(delays) < STARVED_SECONDS, f"another conversation waited {max(delays):.1f} s"
    faults.kill_worker(pipeline, worker, in_a_checkpoint=False)
    return f"{calls:,} calls, then a kill; the others' verdicts took at most {max(delays):.1f} s"


def _wait_until_accusing(pipeline, worker):
    """Past the hold that follows a start or an outage, so the next fault finds none in force."""
    worker.wait_for_more("outputs_total", topic=pipeline.kafka.topic(topics.ANOMALIES))


@contextmanager
def _sink_in_a_thread(pipeline):
    stop, monitor = threading.Event(), Monitor("sink")
    logging.getLogger("callproof_connectors").setLevel(logging.ERROR)  # It warns of each refusal.
    with connect(pipeline.clickhouse) as client, ThreadPoolExecutor(1) as thread:
        sink = thread.submit(Sink(pipeline.kafka, client, monitor=monitor).run, stop)
        try:
            yield monitor
        finally:
            stop.set()
            sink.result()


def _run_agent(kafka):
    """Returns what it logged."""
    environment = commands.environment(kafka, CALLPROOF_EXIT_TIMEOUT="1")
    command = [sys.executable, "-c", _AGENT]
    return subprocess.check_output(command, env=environment, stderr=subprocess.STDOUT, text=True)


def _claim_delays(kafka, since_ms, but_not_of):
    """Seconds from Kafka's receiving a true claim to the worker's sending its verdict."""
    codec = Codec(kafka)
    return [
        message.timestamp()[1] / 1000 - claim["received_at"] / 1e6
        for message in read_messages(kafka, topics.CLAIMS)
        if message.key() != but_not_of.encode()
        and (claim := codec.decode(topics.CLAIMS, message.value()))["verdict"] == "supported"
        and claim["received_at"] > since_ms * 1000
    ]
