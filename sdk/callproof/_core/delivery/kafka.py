"""The thread that sends the spool to Kafka, one segment at a time."""

import ctypes
import hashlib
import logging
import threading
import time

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from callproof._core.config import Config
from callproof._core.delivery.spool import Segment, Spool
from callproof._core.safety import log, report_fault, warn
from callproof_schemas.codec import Codec
from callproof_schemas.errors import RegistryError
from callproof_schemas.records import Event

_IDLE_SECONDS = 2
_RETRY_SECONDS = 1
_POLL_SECONDS = 0.05

_NEVER_ACCEPTED = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.INVALID_RECORD)


class KafkaDestination:
    def __init__(self, config: Config) -> None:
        self.dropped = 0
        self._settings = settings = config.kafka
        # Agents that share a machine and not a cluster must not send each other's events.
        cluster = f"{settings.bootstrap_servers} {settings.topic_prefix}".encode()
        self._folder = config.spool_dir.expanduser() / hashlib.sha256(cluster).hexdigest()[:16]
        self._spool = Spool(self._folder, int(config.spool_max_mb * 1024 * 1024))
        self._codec = Codec(settings)
        try:
            self._producer = self._new_producer()
        except KafkaException as error:
            raise ValueError(f"the Kafka settings are wrong: {error.args[0].str()}") from error
        self._failure: KafkaError | None = None
        self._is_failing = False
        self._has_work = threading.Event()
        self._stopping = threading.Event()
        self._sender = threading.Thread(target=self._run, name="callproof-sender", daemon=True)
        self._sender.start()

    def check(self, event: Event) -> None:
        """The sender's Avro encoding is the check."""

    def write(self, lines: bytes, *, urgent: bool = False) -> bool:
        written = self._spool.append(lines, urgent=urgent)
        self._has_work.set()
        return written

    def flush(self, deadline: float, *, patient: bool = True) -> bool:
        while not self._spool.is_sent():
            if time.monotonic() >= deadline or (self._is_failing and not patient):
                return False
            time.sleep(0.01)
        return True

    def close(self, deadline: float) -> None:
        # While Kafka is known to be down, waiting would only hold up the exit.
        if not self.flush(deadline, patient=False):
            log.warning("Callproof left events in %s, for the next run to send", self._folder)
        self._stopping.set()
        self._has_work.set()
        self._sender.join(max(deadline - time.monotonic(), 4 * _POLL_SECONDS))

    def abandon(self) -> None:
        self._spool.abandon()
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

    def _run(self) -> None:
        segment = None
        while not self._stopping.is_set():
            self._has_work.clear()
            try:
                segment = segment or self._spool.take()
                if segment is None:
                    self._producer.poll(0)
                    self._has_work.wait(_IDLE_SECONDS)
                    continue
                if self._send(segment):
                    self._spool.remove(segment)
                    segment, self._is_failing = None, False
                    continue
            except RegistryError as error:
                warn("Callproof is spooling events: the schema registry failed: %s", error)
            except Exception as error:
                report_fault(error)
            self._is_failing = True
            self._stopping.wait(_RETRY_SECONDS)
        self._producer.purge()
        self._spool.let_go()

    def _send(self, segment: Segment) -> bool:
        """Sending a segment again is safe: readers drop duplicates by `event_id`."""
        self._failure = None
        messages = self._encode(segment)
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
        self._producer = self._new_producer()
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
                "Check CALLPROOF_SASL_USERNAME and CALLPROOF_SASL_PASSWORD. %s",
                error.str(),
            )
        elif error.code() == KafkaError._ALL_BROKERS_DOWN:
            self._is_failing = True
            warn("Callproof cannot reach Kafka at %s", self._settings.bootstrap_servers)
        elif error.code() == KafkaError._SSL:
            warn("Callproof is spooling events: TLS to Kafka failed: %s", error.str())
