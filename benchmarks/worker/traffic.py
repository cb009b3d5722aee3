"""Events, encoded beforehand, and the two ways they reach Kafka: as a backlog, or live."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from io import BytesIO

import fastavro
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourceType,
)

from benchmarks import workload
from callproof_schemas import topics
from callproof_schemas.catalog import schema_versions
from callproof_schemas.codec import Codec, single_object_header
from callproof_schemas.records import Event
from callproof_schemas.settings import KafkaSettings
from tests.support.topic_io import Publisher
from tests.support.waiting import wait_for

EVENTS_A_SECOND_EACH = 2
"""The pace of one conversation. It decides how often the worker judges each."""

# Agents send small batches, and every reader pays by the batch.
_PRODUCER = {"batch.num.messages": 20, "linger.ms": 50}
# No grace is still running when a backlog is read.
_BACKLOG_AGE_SECONDS = 30
_TIMESTAMP_TYPE = "message.timestamp.type"


@dataclass(frozen=True)
class Traffic:
    messages: list[tuple[str, str, bytes]]
    """The topic, key and value of each event."""
    rate: float
    """Events a second."""
    call_ids: set[str]
    ended_call_ids: set[str]

    @classmethod
    def of(cls, conversations: Iterable[list[Event]], *, concurrent: int) -> "Traffic":
        codec = Codec()
        traffic = cls([], concurrent * EVENTS_A_SECOND_EACH, set(), set())
        for event in workload.interleaved(conversations, concurrent):
            traffic.messages.append((event["type"], event["conversation_id"], codec.encode(event)))
            if "call_id" in event:
                traffic.call_ids.add(event["call_id"])
            if event["type"] == topics.EXECUTION_END:
                traffic.ended_call_ids.add(event["call_id"])
        return traffic

    def in_first_format(self) -> "Traffic":
        codec, messages = Codec(), []
        first = {name: schema_versions(name)[0] for name in topics.INPUTS}
        headers = {name: single_object_header(schema) for name, schema in first.items()}
        parsed = {name: fastavro.parse_schema(schema) for name, schema in first.items()}
        for topic, key, value in self.messages:
            fastavro.schemaless_writer(body := BytesIO(), parsed[topic], codec.decode(topic, value))
            messages.append((topic, key, headers[topic] + body.getvalue()))
        return replace(self, messages=messages)

    def __len__(self) -> int:
        return len(self.messages)

    def publish_live(self, kafka: KafkaSettings) -> None:
        publisher = Publisher(kafka, **_PRODUCER)
        began = time.monotonic()
        for count, message in enumerate(self.messages):
            if count % 20 == 0:
                time.sleep(max(0, began + count / self.rate - time.monotonic()))
            publisher.send_bytes(*message)
        publisher.flush()

    def publish_backlog(self, kafka: KafkaSettings) -> None:
        """Takes seconds, but leaves the timestamps that publishing live would have left."""
        _set_timestamp_type(kafka, "CreateTime")
        publisher = Publisher(kafka, **_PRODUCER)
        began = time.time() - _BACKLOG_AGE_SECONDS - len(self) / self.rate
        for count, message in enumerate(self.messages):
            publisher.send_bytes(*message, timestamp=round(1000 * (began + count / self.rate)))
        publisher.flush()
        _set_timestamp_type(kafka, "LogAppendTime")


def _set_timestamp_type(kafka: KafkaSettings, value: str) -> None:
    client = AdminClient(kafka.client_config())
    change = [ConfigEntry(_TIMESTAMP_TYPE, value, incremental_operation=AlterConfigOpType.SET)]
    inputs = [
        ConfigResource(ResourceType.TOPIC, kafka.topic(name), incremental_configs=change)
        for name in topics.INPUTS
    ]
    for request in client.incremental_alter_configs(inputs).values():
        request.result()

    def applied() -> bool:
        answers = client.describe_configs(inputs).values()
        return all(answer.result()[_TIMESTAMP_TYPE].value == value for answer in answers)

    wait_for(applied, f"the input topics to use {value}")
