"""What the measures share: one broker, and the worker's runs that several compare with."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from benchmarks import workload
from benchmarks.worker import checks, contenders
from benchmarks.worker.meter import PARTITIONS, Run, drain
from benchmarks.worker.traffic import Traffic
from callproof_schemas.records import Event
from callproof_schemas.settings import KafkaSettings
from tests.support.servers import Kafka

CONVERSATIONS = 1000
CONCURRENT = 100


class Worked(NamedTuple):
    """A backlog that the worker has been through."""

    kafka: KafkaSettings
    traffic: Traffic
    run: Run


@dataclass
class Bench:
    cluster: Kafka
    folder: Path
    scale: float

    def scaled(self, size: float) -> int:
        return max(1, round(size * self.scale))

    def conversations(self, times: int = 1, *, turns: int = 4) -> Iterator[list[Event]]:
        count = self.scaled(CONVERSATIONS * times)
        return workload.conversations(count, turns=turns)

    def policy(self, text: str) -> tuple[str, Path]:
        """The worker's options for that policy."""
        (file := self.folder / "policy.toml").write_text(text)
        return "--policy", file

    def backlog(self, traffic: Traffic) -> KafkaSettings:
        kafka: KafkaSettings = self.cluster.fresh_topics(PARTITIONS)
        traffic.publish_backlog(kafka)
        return kafka

    def work(self, traffic: Traffic, *options: str | Path, workers: int = 1) -> Worked:
        kafka = self.backlog(traffic)
        run = drain(contenders.worker(kafka, *options), len(traffic), copies=workers)
        checks.every_call_published(kafka, traffic.call_ids)
        return Worked(kafka, traffic, run)

    @cached_property
    def small(self) -> Worked:
        return self.work(Traffic.of(self.conversations(), concurrent=CONCURRENT))

    @cached_property
    def large(self) -> Worked:
        """Ten times the conversations, and ten times as many of them at once."""
        return self.work(Traffic.of(self.conversations(10), concurrent=10 * CONCURRENT))
