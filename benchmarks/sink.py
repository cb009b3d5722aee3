"""The sink's speed on real Kafka, beside a loop that only decodes: `python -m benchmarks.sink`.

chDB runs in this process, so the sink's CPU time includes ClickHouse's inserts and merges.
"""

import sys
import tempfile
import threading
import time

from benchmarks.report import Figure, report
from callproof_connectors.clickhouse import ClickHouseSettings, Sink, connect, migrate
from callproof_connectors.consuming import RecordConsumer
from callproof_schemas import Record, topics
from callproof_schemas.settings import KafkaSettings
from tests.support.script import Script
from tests.support.servers import Kafka
from tests.support.topic_io import publish

CONVERSATIONS = 5000
_RESULT = [{"order": f"W{number}", "status": "pending", "items": 3} for number in range(12)]


def conversation() -> tuple[list[Record], list[Record]]:
    """Its events, and every revision that the engine publishes for them."""
    script = Script(labels={"tenant": "acme", "release": "1.4"}, start_ms=int(time.time() * 1000))
    for number in range(4):
        script.request(f"call_{number}", "cancel_order", {"order": f"W{number}"}, model="model-1")
        script.output("Let me take care of that order. " * 6, finish="tool_calls")
        script.wait(3)
        script.start(f"call_{number}")
        script.end(f"call_{number}", _RESULT)
    script.answer("I cancelled the order.")
    return script.events, script.run()


def decoding_seconds(kafka: KafkaSettings, events: int) -> float:
    started = time.process_time()
    with RecordConsumer(kafka, topics.INPUTS, group="decoding") as consumer:
        while events:
            events -= len(consumer.poll().records)
    return time.process_time() - started


def sink_seconds(kafka: KafkaSettings, events: int) -> float:
    with (
        tempfile.TemporaryDirectory() as folder,
        connect(ClickHouseSettings(clickhouse_folder=folder)) as client,
    ):
        migrate(client)
        started = time.process_time()
        Sink(kafka, client).run(threading.Event(), drain=True)
        spent = time.process_time() - started
        if (stored := client.query("SELECT count() FROM events").result_rows[0][0]) != events:
            raise RuntimeError(f"the sink stored {stored} of {events} events")
    return spent


def main() -> int:
    inputs, outputs = conversation()
    events = CONVERSATIONS * len(inputs)
    with Kafka() as cluster:
        kafka = cluster.fresh_topics(4)
        publish(
            kafka,
            (
                record | {"conversation_id": f"conversation-{number}"}
                for number in range(CONVERSATIONS)
                for record in inputs + outputs
            ),
        )
        decoding, sink = decoding_seconds(kafka, events), sink_seconds(kafka, events)
    return report(
        f"Sink: {events:,} events and {CONVERSATIONS * len(outputs):,} outputs",
        [
            Figure("Decoding only, events per CPU-second", events / decoding),
            Figure("Sink and chDB, events (with their outputs) per CPU-second", events / sink),
            # What the worker is asked for.
            Figure("Sink / decoding only", decoding / sink, at_least=0.25),
        ],
    )


if __name__ == "__main__":
    sys.exit(main())
