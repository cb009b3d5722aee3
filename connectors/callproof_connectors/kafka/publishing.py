"""Masks events and publishes them, for callers that must know that Kafka has them."""

import threading
from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException, Producer

from callproof_formats.masking import Masker
from callproof_schemas import topics
from callproof_schemas.codec import Codec
from callproof_schemas.errors import RegistryError
from callproof_schemas.records import Event
from callproof_schemas.settings import KafkaSettings

_POLL_SECONDS = 0.01
_PROBE_SECONDS = 3
_QUEUE_KIB = 64 * 1024


class PublishError(Exception):
    """Kafka may have some of the events. Their ids make it safe to send them all again."""


class Publisher:
    """Safe to share between threads."""

    def __init__(self, kafka: KafkaSettings, masker: Masker, *, timeout_seconds: float) -> None:
        self._kafka = kafka
        self._masker = masker
        self._codec = Codec(kafka)
        self._config = kafka.producer_config() | {
            "message.timeout.ms": round(timeout_seconds * 1000),
            "queue.buffering.max.kbytes": _QUEUE_KIB,
            "log_level": 0,  # Each failure is raised, with its cause.
        }
        self._producer = Producer(self._config)

    def publish(self, events: Iterable[Event]) -> int:
        """Returns their number once Kafka has acknowledged them all, or raises `PublishError`."""
        producer, receipts, sent = self._producer, _Receipts(), 0
        try:
            for event in events:
                self._send(producer, self._masker.mask(event), receipts)
                sent += 1
            while receipts.delivered < sent:
                receipts.raise_failure()
                producer.poll(_POLL_SECONDS)
        except RegistryError as error:
            raise PublishError(f"schema registry: {error}") from error
        except KafkaException as error:
            cause: KafkaError = error.args[0]
            # An idempotent producer never recovers from a fatal error.
            if cause.code() == KafkaError._FATAL or cause.fatal():
                self._producer = Producer(self._config)
            where = self._kafka.bootstrap_servers
            raise PublishError(f"Kafka at {where} did not take an event: {cause.str()}") from error
        return sent

    def is_ready(self) -> bool:
        try:
            self._producer.list_topics(self._kafka.topic(topics.MODEL_OUTPUT), _PROBE_SECONDS)
        except KafkaException:
            return False
        return True

    def _send(self, producer: Producer, event: Event, receipts: "_Receipts") -> None:
        topic, value = self._kafka.topic(event["type"]), self._codec.encode(event)
        producer.poll(0)
        while True:
            receipts.raise_failure()
            try:
                producer.produce(topic, value, event["conversation_id"], on_delivery=receipts.add)
            except BufferError:
                producer.poll(_POLL_SECONDS)
            else:
                return


class _Receipts:
    """Filled in by whichever thread polls."""

    def __init__(self) -> None:
        self.delivered = 0
        self._error: KafkaError | None = None
        self._lock = threading.Lock()

    def add(self, error: KafkaError | None, _message: object) -> None:
        with self._lock:
            self._error = self._error or error
            self.delivered += error is None

    def raise_failure(self) -> None:
        if self._error:
            raise KafkaException(self._error)
