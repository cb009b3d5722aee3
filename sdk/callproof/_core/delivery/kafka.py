"""Sends the spool to Kafka."""

import ctypes
import logging

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from callproof._core.config import Config
from callproof._core.delivery.sending import SpooledDestination
from callproof._core.delivery.spool import Segment
from callproof._core.safety import warn
from callproof_schemas.codec import Codec
from callproof_schemas.errors import RegistryError

_POLL_SECONDS = 0.05

_NEVER_ACCEPTED = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.INVALID_RECORD)


class KafkaDestination(SpooledDestination):
    def __init__(self, config: Config) -> None:
        self._settings = settings = config.kafka
        super().__init__(config, f"{settings.bootstrap_servers} {settings.topic_prefix}")
        self._codec = Codec(settings)
        try:
            # With tokens, making one waits for the first. The agent must not.
            self._producer = None if settings.uses_tokens else self._new_producer()
        except KafkaException as error:
            raise ValueError(f"the Kafka settings are wrong: {error.args[0].str()}") from error
        self._failure: KafkaError | None = None
        self._sender.start()

    def abandon(self) -> None:
        super().abandon()
        # Destroying the producer would wait for ever for threads that the fork left behind.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._producer))

    def _new_producer(self) -> Producer:
        return Producer(
            self._settings.producer_config()
            | {
                "client.id": "callproof-emitter",
                "error_cb": self._on_error,
                "on_delivery": self._on_failed_delivery,
                "delivery.report.only.error": True,
                "message.timeout.ms": 30_000,
                "topic.metadata.propagation.max.ms": 2000,
                # `_on_error` says the same, once a minute and not on every attempt.
                "logger": logging.getLogger("callproof.librdkafka"),
                "log_level": 2,
            }
        )

    def _idle(self) -> None:
        if self._producer is not None:
            self._producer.poll(0)

    def _run(self) -> None:
        super()._run()
        if self._producer is not None:
            self._producer.purge()

    def _send(self, segment: Segment) -> bool:
        self._failure = None
        try:
            messages = self._encode(segment)
        except RegistryError as error:
            warn("Callproof is spooling events: the schema registry failed: %s", error)
            return False
        if self._producer is None:
            try:
                self._producer = self._new_producer()
            except KafkaException as error:
                warn("Callproof is spooling events: it cannot log in to Kafka: %s", error)
                return False
        try:
            for topic, value, key in messages:
                self._producer.produce(topic, value, key)
        except KafkaException as error:
            self._failure = error.args[0]
        while self._producer.flush(_POLL_SECONDS):
            if self._stopping.is_set():
                return False
        if self._failure is None:
            return True
        warn("Callproof is spooling events: Kafka did not take them: %s", self._failure.str())
        # After some errors a producer is of no more use, and it does not always say so.
        self._producer = None
        return False

    def _encode(self, segment: Segment) -> list[tuple[str, bytes, str]]:
        messages = []
        for line in list(segment.lines):
            try:
                event = msgspec.json.decode(line)
                topic = self._settings.topic(event["type"])
                messages.append((topic, self._codec.encode(event), event["conversation_id"]))
            except RegistryError:
                raise
            except Exception as error:  # One bad line must not hold up all the others for ever.
                segment.lines.remove(line)
                self.dropped += 1
                warn("Callproof dropped an event that fits no schema: %s", type(error).__name__)
        return messages

    def _on_failed_delivery(self, error: KafkaError | None, _message: Message) -> None:
        if error is not None and error.code() in _NEVER_ACCEPTED:
            self.dropped += 1
            warn("Callproof dropped an event that Kafka refuses: %s", error.str())
        elif error is not None:
            self._failure = error

    def _on_error(self, error: KafkaError) -> None:
        if error.code() == KafkaError._AUTHENTICATION:
            warn(
                "Callproof is spooling events: Kafka refused the login. "
                "Check CALLPROOF_SASL_USERNAME and CALLPROOF_SASL_PASSWORD, or the token. %s",
                error.str(),
            )
        elif error.code() == KafkaError._ALL_BROKERS_DOWN:
            self._is_failing = True
            warn("Callproof cannot reach Kafka at %s", self._settings.bootstrap_servers)
        elif error.code() == KafkaError._SSL:
            warn("Callproof is spooling events: TLS to Kafka failed: %s", error.str())
