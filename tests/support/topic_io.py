"""Writes records to Callproof's topics, and reads back what was committed."""

import itertools

from aiokafka.partitioner import murmur2
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition

from callproof_schemas import admin, topics
from callproof_schemas.codec import Codec
from tests.support.script import Script
from tests.support.waiting import wait_for


class Publisher:
    def __init__(self, kafka, **config):
        self._kafka = kafka
        self._codec = Codec(kafka)
        self._producer = Producer(kafka.producer_config() | {"log_level": 0} | config)
        self._failures = []

    def send(self, record, **options):
        """Queues an event or a result, keyed by its conversation."""
        value = self._codec.encode(record)
        self.send_bytes(record["type"], record["conversation_id"], value, **options)

    def send_bytes(self, topic, key, value, **options):
        """`options` go to `Producer.produce`: `partition`, for one."""
        self._producer.poll(0)
        while True:
            try:
                return self._producer.produce(
                    self._kafka.topic(topic), value, key, on_delivery=self._delivered, **options
                )
            except BufferError:
                self._producer.poll(0.1)

    def flush(self):
        assert self._producer.flush(180) == 0, "Kafka did not take every record"
        assert not self._failures, self._failures[0]

    def _delivered(self, error, _message):
        if error:
            self._failures.append(error)


def publish(kafka, records):
    """Returns once Kafka has them all."""
    publisher = Publisher(kafka)
    for record in records:
        publisher.send(record)
    publisher.flush()


def read_messages(kafka, topic):
    """Every committed `Message` that the topic holds now, in order within each partition."""
    consumer = Consumer(
        kafka.client_config()
        | {
            "group.id": "reader",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 10,
            "log_level": 0,
        }
    )
    name = kafka.topic(topic)
    messages = []
    try:
        unread = set(consumer.list_topics(name, timeout=60).topics[name].partitions)
        assert unread, f"{name} does not exist"
        consumer.assign([TopicPartition(name, number, OFFSET_BEGINNING) for number in unread])

        def reached_every_end():
            while unread and (batch := consumer.consume(1000, 0.05)):
                for message in batch:
                    if not message.error():
                        messages.append(message)
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unread.discard(message.partition())
            return not unread

        wait_for(reached_every_end, f"the end of {name}")
    finally:
        consumer.close()
    return messages


def read_topic(kafka, topic):
    """Every committed record that the topic holds now, decoded."""
    codec = Codec(kafka)
    return [codec.decode(topic, message.value()) for message in read_messages(kafka, topic)]


def partition_of(key, count):
    return (murmur2(key.encode()) & 0x7FFFFFFF) % count


def wait_until_judged(kafka):
    """Returns once the events so far have every verdict that needs no deadline.

    It ends each partition with an orphaned call, in a conversation named `last-N`, and waits for
    those anomalies. Returns the events that it added.
    """
    count = admin.check_topics(kafka)
    names = (f"last-{number}" for number in itertools.count())
    last = [Script(next(n for n in names if partition_of(n, count) == p)) for p in range(count)]
    events = [e for script in last for e in (script.request("1", "create_ticket"), script.answer())]
    publish(kafka, events)

    def all_accused():
        accused = {each["conversation_id"] for each in read_topic(kafka, topics.ANOMALIES)}
        return all(script.conversation_id in accused for script in last)

    wait_for(all_accused, "the verdict on each partition's last conversation", timeout=180)
    return events
