"""The running alerter.

Each step evaluates, saves the state, and only then commits offsets and sends. After a kill, what
was read since is read again and changes nothing, and at worst a notice is sent twice.
"""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import cast

from callproof_connectors.alerts import state as state_file
from callproof_connectors.alerts.alert import Alert
from callproof_connectors.alerts.delivery import Courier
from callproof_connectors.alerts.endpoints import endpoints_of
from callproof_connectors.alerts.evaluator import Evaluator
from callproof_connectors.alerts.rules import Rules, RulesError, load_rules
from callproof_connectors.kafka.consuming import Batch, Consume, RecordConsumer, Records
from callproof_schemas.records import DeadLetter, Result
from callproof_schemas.settings import KafkaSettings
from callproof_streams.engine.engine import ERASER_AGENT
from callproof_streams.monitoring import Monitor

log = logging.getLogger(__name__)

_STEP_SECONDS = 1.0
_POLL_SECONDS = 0.25
_BATCH = 5000


def _now_ms() -> int:
    return time.time_ns() // 1_000_000


class Configuration:
    """The rules file as it last was when it was valid. Raises `RulesError` if it is not now."""

    def __init__(self, path: Path | None, *, serve_url: str, variables: Mapping[str, str]) -> None:
        self._path = path
        self._serve_url = serve_url
        self._variables = variables
        self.problem: str | None = None
        self._take(load_rules(path))
        self._last_read = self.rules

    def reload(self) -> bool:
        """Whether it changed. An edit must be read twice: a half-written file can be valid too."""
        try:
            rules, previous = load_rules(self._path), self._last_read
            self._last_read = rules
            if changed := rules == previous and rules != self.rules:
                self._take(rules)
                log.info("Reloaded %s", self._path)
        except RulesError as error:
            if str(error) != self.problem:
                log.error("Keeping the previous rules: %s", error)
            self.problem = str(error)
            return False
        self.problem = None
        return changed

    def _take(self, rules: Rules) -> None:
        self.endpoints = endpoints_of(rules, self._serve_url, self._variables)
        self.rules = rules
        if not self.endpoints:
            log.warning("No receiver is set up, so alerts go only to this log")


def run_alerter(
    kafka: KafkaSettings,
    configuration: Configuration,
    *,
    state_path: Path,
    monitor: Monitor,
    stop: threading.Event,
    group: str | None = None,
    consume: Consume | None = None,
    marks: Callable[[], Mapping[str, str]] = dict,
) -> None:
    """Until `stop` is set. Raises `StateError`."""
    consume = consume or partial(RecordConsumer, kafka, group=group or kafka.topic("alerts"))
    with state_file.opened(state_path, _now_ms()) as state:
        courier = Courier(state.outboxes, monitor)
        alerter = _Alerter(configuration, state_path, state, courier, monitor)
        with closing(courier):
            while not stop.is_set():
                topics = configuration.rules.topics
                with consume(topics) as consumer:
                    while not stop.is_set() and topics == configuration.rules.topics:
                        alerter.step(consumer, marks())
        courier.collect(_now_ms())
        alerter.save()


class _Alerter:
    def __init__(
        self,
        configuration: Configuration,
        state_path: Path,
        state: state_file.State,
        courier: Courier,
        monitor: Monitor,
    ) -> None:
        self._configuration = configuration
        self._state_path = state_path
        self._state = state
        self._courier = courier
        self._monitor = monitor
        self._evaluator = Evaluator(configuration.rules, state.memory)
        self._caught_up = False
        self._problem: str | None = None
        courier.use(configuration.endpoints)
        self._firing = monitor.gauge("alerts_firing", "Alerts that are firing.")
        self._unrouted = monitor.gauge("alerts_unrouted", "Critical alerts with no receiver.")
        self._rules_valid = monitor.gauge("alert_rules_valid", "0 while the rules file is refused.")
        self._too_old = monitor.counter("alert_records_too_old", "Matches past the age cut-off.")
        self._shed = monitor.counter("alert_records_shed", "Matches forgotten in a flood.")
        self._rules_valid.set(1)

    def step(self, consumer: Records, marks: Mapping[str, str]) -> None:
        received = 0
        until = time.monotonic() + _STEP_SECONDS
        while time.monotonic() < until:
            received += self._take(consumer.poll(timeout=_POLL_SECONDS, max_records=_BATCH))
        if self._configuration.reload():
            self._evaluator.use(self._configuration.rules)
            self._courier.use(self._configuration.endpoints)
        self._rules_valid.set(self._configuration.problem is None)
        self._courier.collect(_now_ms())
        self._evaluator.dismiss(marks)
        self._evaluate()
        saved = self.save()
        # A full disk must not keep a page back. The offsets wait for the next good save.
        self._courier.send(_now_ms())
        if saved and not consumer.problem:
            consumer.commit()
        self._measure_lag(consumer, received)
        self._monitor.beat()

    def save(self) -> bool:
        try:
            state_file.save(self._state_path, self._state)
        except OSError as error:
            log.error("Cannot save the state: %s", error)
            self._monitor.checkpoints.labels("failed").inc()
            return False
        self._monitor.checkpoints.labels("committed").inc()
        return True

    def _take(self, batch: Batch) -> int:
        read_to, max_age = self._state.read_to_ms, self._configuration.rules.max_age
        now_ms = _now_ms()
        for each in batch.records:
            if each.record["type"] == "anomalies" and each.record["agent"] == ERASER_AGENT:
                self._state.erase(each.record["conversation_id"])
            place = f"{each.topic}/{each.partition}"
            newest = read_to.get(place, self._state.created_ms)
            # From before our first start, or read before the group's offsets were reset.
            if each.timestamp_ms < newest - max_age:
                continue
            read_to[place] = max(newest, min(each.timestamp_ms, now_ms))
            signal = self._evaluator.add(cast(Result | DeadLetter, each.record), each.timestamp_ms)
            if signal and signal.late:
                self._too_old.inc()
        for bad in batch.unreadable:
            log.error("Skipped %s/%d at %d: %s", bad.topic, bad.partition, bad.offset, bad.error)
            self._monitor.dropped.labels("unreadable").inc()
        return len(batch.records) + len(batch.unreadable)

    def _evaluate(self) -> None:
        memory = self._state.memory
        known = {alert.id for alert in memory.firing}
        alerts = self._evaluator.advance(_now_ms(), caught_up=self._caught_up)
        self._shed.inc(self._evaluator.shed())
        self._courier.queue(alerts)
        for alert in alerts:
            if alert.ending:
                log.info("Ended (%s): %r", alert.ending, alert.title)
            elif alert.id not in known:
                log.warning("Firing (%s): %r", alert.labels["severity"], alert.title)
        self._firing.set(len(memory.firing))
        self._unrouted.set(sum(map(self._pages_nobody, memory.firing)))

    def _pages_nobody(self, alert: Alert) -> bool:
        return alert.labels["severity"] == "critical" and not self._courier.takes(alert)

    def _measure_lag(self, consumer: Records, received: int) -> None:
        lag = consumer.lag() or {}
        if consumer.problem and not self._problem:
            log.warning("No new alerts until records can be read: %s", consumer.problem)
        self._problem = consumer.problem
        self._monitor.ready = bool(lag) and not consumer.problem
        # Under steady traffic the lag is never quite zero.
        self._caught_up = self._monitor.ready and sum(lag.values()) <= (_BATCH if received else 0)
        self._monitor.lag.clear()
        for (topic, partition), records in lag.items():
            self._monitor.lag.labels(topic, partition).set(records)
