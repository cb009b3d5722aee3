"""Proves, again and again, that an agent's events become verdicts in ClickHouse.

A probe is one faultless turn, sent through the SDK as an agent sends it. It passes once its call
is verified in ClickHouse, which takes Kafka, the worker that owns its partition, and the sink.
"""

import logging
import threading
import time
import uuid

from aiokafka.partitioner import murmur2
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError

import callproof
from callproof_connectors.alerts.signals import CANARY_AGENT
from callproof_streams.monitoring import Monitor

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_ARRIVED = """
    SELECT conversation_id FROM calls
    WHERE conversation_id IN {ids:Array(String)} AND state = 'verified'
      AND requested_at IS NOT NULL AND started_at IS NOT NULL
"""


class Canary:
    """Sends through the process's own emitter, which the caller has configured."""

    def __init__(self, client: Client, *, partitions: int, monitor: Monitor) -> None:
        self._client = client
        self._partitions = partitions
        self._monitor = monitor
        self._probes = monitor.counter("canary_probes", "Probes that ended.", ["outcome"])
        self._seconds = monitor.gauge(
            "canary_latency_seconds", "How long the last good probe took.", ["partition"]
        )
        self._last_success = monitor.gauge(
            "canary_last_success_timestamp_seconds", "0 until a probe passes.", ["partition"]
        )
        for partition in range(partitions):
            self._last_success.labels(partition)

    def probe(self, stop: threading.Event, *, timeout: float) -> list[int]:
        """Probes every partition, and returns those whose probe did not arrive."""
        waiting = {_conversation_on(n, self._partitions): n for n in range(self._partitions)}
        started = time.monotonic()
        for conversation_id in waiting:
            _play_turn(conversation_id)
        problem = ""
        while waiting and time.monotonic() - started < timeout and not stop.wait(_POLL_SECONDS):
            self._monitor.beat()
            try:
                rows = self._client.query(_ARRIVED, {"ids": list(waiting)}).result_rows
            except (ClickHouseError, OSError) as error:
                problem = f"ClickHouse: {error}"
                continue
            for conversation_id in {row[0] for row in rows}:
                partition = waiting.pop(conversation_id)
                self._last_success.labels(partition).set_to_current_time()
                self._seconds.labels(partition).set(time.monotonic() - started)
                self._probes.labels("passed").inc()
        if waiting and not stop.is_set():
            self._probes.labels("failed").inc(len(waiting))
            log.error("No verdict from partitions %s: %s", [*waiting.values()], problem or _hint())
        return list(waiting.values())

    def run(self, stop: threading.Event, *, interval: float, timeout: float) -> None:
        self._monitor.ready = True
        while not stop.is_set():
            next_round = time.monotonic() + interval
            self.probe(stop, timeout=timeout)
            while time.monotonic() < next_round and not stop.wait(_POLL_SECONDS):
                self._monitor.beat()


def _hint() -> str:
    if callproof.flush(1):
        return "Kafka has the events, so check the worker and the sink"
    return "Kafka has not taken the events"


def _conversation_on(partition: int, partitions: int) -> str:
    while True:
        candidate = f"canary-{partition}-{uuid.uuid4().hex}"
        if (murmur2(candidate.encode()) & 0x7FFFFFFF) % partitions == partition:
            return candidate


def _play_turn(conversation_id: str) -> None:
    with callproof.conversation(conversation_id, agent=CANARY_AGENT).turn("Save a probe.") as turn:
        call = turn.request("save_probe", {})
        with call.execute() as execution:
            execution.succeed({"saved": True})
        call.verify(True)
        turn.output("I saved the probe.")
