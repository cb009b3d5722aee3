"""Things to do to a running pipeline. The long run and the tests are both made of them."""

import json
import resource
import signal
import time
from io import BytesIO

import fastavro
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from callproof_schemas import topics
from callproof_schemas.catalog import current_schema
from callproof_schemas.codec import Codec
from callproof_schemas.limits import MAX_EVENT_BYTES
from tests.support.script import Script
from tests.support.topic_io import Publisher, partition_of
from tests.support.waiting import wait_for


def kill_worker(pipeline, worker, *, in_a_checkpoint):
    """Lets it get some work done, kills it at a random moment after that, and starts it again."""
    worker.wait_for_progress()
    time.sleep(pipeline.random.random())
    if in_a_checkpoint:
        pipeline.freeze_in_a_checkpoint(worker)
    restart(worker)


def restart(service):
    assert service.running, f"it had exited by itself:\n{service.output[-4000:]}"
    service.kill()
    service.start()


def sleep_through_a_rebalance(pipeline, sleeper, other):
    """The sleeper wakes inside a transaction on a partition that the other has taken since."""
    pipeline.wait_until_shared(sleeper, other)
    pipeline.freeze_in_a_checkpoint(sleeper)
    pipeline.wait_until_shared(other)
    other.wait_for_progress()
    sleeper.process.send_signal(signal.SIGCONT)
    sleeper.wait_for_progress()
    pipeline.wait_until_shared(sleeper, other)


def scribble_on_caches(pipeline):
    for cache in pipeline.caches.glob("*/*.db*"):
        with cache.open("r+b") as file:
            for _ in range(20):
                file.seek(pipeline.random.randrange(cache.stat().st_size + 1))
                file.write(pipeline.random.randbytes(64))


def fill_the_disk(worker):
    """No file of its own can pass a size that leaves room for its log, and for little else."""
    size = len(worker.output) + 64 * 1024
    resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (size, size))
    wait_for(lambda: "is kept in memory" in worker.output, "the worker to do without its disk")


def send_bad_records(pipeline):
    event = Script("bad").answer("I created the ticket.")
    good = Codec().encode(event)
    home = partition_of("bad", pipeline.partition_count)
    publisher = Publisher(pipeline.kafka)
    for cause, key, value, partition in (
        ("not_avro", "bad", b"?" + pipeline.random.randbytes(200), home),
        ("not_avro", None, None, home),
        ("malformed", "bad", good[:-9], home),
        ("oversized", "bad", Codec().encode(event | {"text": "x" * MAX_EVENT_BYTES}), home),
        ("unknown_schema", "bad", good[:2] + bytes(8) + good[10:], home),
        ("unknown_schema", "bad", b"\x00\x7f\x00\x00\x00" + good[10:], home),
    ):
        publisher.send_bytes(topics.MODEL_OUTPUT, key, value, partition=partition)
        pipeline.dead_letter_causes.append(cause)
    # The sink can read these two and stores them as events. The worker must not judge them.
    elsewhere = (home + 1) % pipeline.partition_count
    for cause, key, partition in (
        ("wrong_key", "other", home),
        ("wrong_partition", "bad", elsewhere),
    ):
        publisher.send_bytes(topics.MODEL_OUTPUT, key, good, partition=partition)
        pipeline.dead_letter_causes.append(cause)
    pipeline.unjudged_events.append(event)
    publisher.flush()


def send_a_newer_schema(pipeline):
    """An agent of a later release has registered one more field. Its event is judged as any."""
    kafka, topic = pipeline.kafka, topics.MODEL_OUTPUT
    schema = current_schema(topic)
    added = {"name": "mood", "type": ["null", "string"], "default": None}
    schema = schema | {"fields": [*schema["fields"], added]}
    schema_id = SchemaRegistryClient({"url": kafka.registry_url}).register_schema(
        f"{kafka.topic(topic)}-value", Schema(json.dumps(schema), "AVRO")
    )
    event = Script("newer").answer("I created the ticket.", tools=["create_ticket"])
    body = BytesIO()
    fastavro.schemaless_writer(body, schema, event | {"mood": "calm"})
    publisher = Publisher(kafka)
    publisher.send_bytes(topic, "newer", b"\x00" + schema_id.to_bytes(4, "big") + body.getvalue())
    publisher.flush()
    pipeline.events.append(event)
