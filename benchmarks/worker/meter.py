"""Measures a contender from outside, by its processes and by what it has committed to Kafka."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import psutil
from confluent_kafka import (
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec

from benchmarks.worker.contenders import Contender
from callproof_schemas import topics

PARTITIONS = 4

_SAMPLE_SECONDS = 0.1
_JOIN_SAMPLE_SECONDS = 0.02
_STALL_SECONDS = 120


class Sample(NamedTuple):
    seconds: float
    cpu_seconds: float
    """User and system time, of every thread."""
    megabytes: float
    """Resident."""
    events: int
    """Input records that the group has committed."""
    progress: int
    """Grows with every commit of offsets or of output."""


@dataclass(frozen=True)
class Run:
    samples: Sequence[Sample]

    @property
    def events(self) -> int:
        return self.samples[-1].events - self.samples[0].events

    @property
    def seconds(self) -> float:
        return self.samples[-1].seconds - self.samples[0].seconds

    @property
    def cpu_seconds(self) -> float:
        return self.samples[-1].cpu_seconds - self.samples[0].cpu_seconds

    @property
    def per_cpu_second(self) -> float:
        return self.events / self.cpu_seconds

    @property
    def per_second(self) -> float:
        return self.events / self.seconds

    @property
    def peak_megabytes(self) -> float:
        return max(sample.megabytes for sample in self.samples)

    def part(self, start: float, end: float = 1) -> "Run":
        """From the commit that reaches one share of the events, to the last within another."""
        low, high = (self.samples[0].events + share * self.events for share in (start, end))
        return Run([sample for sample in self.samples if low <= sample.events <= high])


class Meter:
    def __init__(self, contender: Contender, processes: Sequence[psutil.Process]) -> None:
        kafka = contender.kafka
        self._contender = contender
        self._processes = processes
        self._admin = AdminClient(kafka.client_config() | {"log_level": 0})
        self._group = kafka.topic(contender.group)
        self._inputs = {kafka.topic(name) for name in topics.INPUTS}
        self._outputs = {
            TopicPartition(kafka.topic(name), number): OffsetSpec.latest()
            for name in contender.outputs
            for number in range(PARTITIONS)
        }

    def wait_for_assignment(self) -> None:
        deadline = time.monotonic() + _STALL_SECONDS
        while time.monotonic() < deadline:
            [group] = self._admin.describe_consumer_groups([self._group]).values()
            if not group.exception() and group.result().state == ConsumerGroupState.STABLE:
                return
            self._require_alive()
            time.sleep(_JOIN_SAMPLE_SECONDS)
        raise RuntimeError(f"{self._contender.group} got no partitions")

    def until_done(self, events: int) -> Run:
        """From now to the last commit, once the group has committed that many events in all."""
        samples = [self.sample()]
        last_change = 0
        while True:
            time.sleep(_SAMPLE_SECONDS)
            samples.append(now := self.sample())
            if now.progress != samples[last_change].progress:
                last_change = len(samples) - 1
            quiet_seconds = now.seconds - samples[last_change].seconds
            if now.events == events and quiet_seconds > self._contender.quiet_seconds:
                return Run(samples[: last_change + 1])
            if quiet_seconds > _STALL_SECONDS:
                raise RuntimeError(f"{self._contender.group} stalled at {now.events} of {events}")

    def sample(self) -> Sample:
        self._require_alive()
        group = ConsumerGroupTopicPartitions(self._group)
        [answer] = self._admin.list_consumer_group_offsets([group]).values()
        committed = [each for each in answer.result().topic_partitions if each.offset > 0]
        return Sample(
            seconds=time.monotonic(),
            cpu_seconds=sum(sum(process.cpu_times()[:2]) for process in self._processes),
            megabytes=sum(process.memory_info().rss for process in self._processes) / 1e6,
            events=sum(each.offset for each in committed if each.topic in self._inputs),
            progress=sum(each.offset for each in committed) + self._written(),
        )

    def _written(self) -> int:
        if not self._outputs:
            return 0
        ends = self._admin.list_offsets(
            self._outputs, isolation_level=IsolationLevel.READ_COMMITTED
        )
        return sum(end.result().offset for end in ends.values())

    def _require_alive(self) -> None:
        if any(process.status() == psutil.STATUS_ZOMBIE for process in self._processes):
            raise RuntimeError(f"{self._contender.group} has exited")


def drain(contender: Contender, events: int, *, copies: int = 1) -> Run:
    """Starts it on a backlog, and measures from when its group first has its partitions."""
    with ExitStack() as stack:
        meter = Meter(contender, [stack.enter_context(contender.running()) for _ in range(copies)])
        meter.wait_for_assignment()
        return meter.until_done(events)
