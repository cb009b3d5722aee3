"""Traffic, workers and a sink on one set of topics, each process ready to be broken."""

import itertools
import signal
import sys
import threading
import time
import urllib.request
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from random import Random

from confluent_kafka import IsolationLevel, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import workload
from callproof_connectors.clickhouse import ClickHouseSettings, connect, migrate
from callproof_schemas import admin, topics
from callproof_streams.engine.policy import load_policy
from tests.faults.outcome import compare
from tests.support import commands
from tests.support.servers import free_port
from tests.support.topic_io import Publisher, wait_until_judged
from tests.support.waiting import wait_for

SESSION_SECONDS = 3
DEADLINE_SECONDS = 10
"""Shorter than the outages, so that an outage taken for silence would show."""

_POLICY = "[deadlines]\n" + "".join(
    f'{name} = "{DEADLINE_SECONDS}s"\n' for name in ("stream", "start", "execution")
)
_HOUR_MICROS = 3_600_000_000


class Monitored(commands.Service):
    """A worker or a sink, watched through its metrics."""

    def __init__(self, *arguments, kafka, work):
        """`work` is the counter that grows while it works."""
        port = free_port()
        self._url, self._work = f"http://127.0.0.1:{port}/metrics", work
        super().__init__(*arguments, "--metrics-port", port, kafka=kafka)

    def metric(self, name, **labels):
        """The values of its samples: none while the service is starting."""
        assert self.running, f"it has exited:\n{self.output[-4000:]}"
        try:
            with urllib.request.urlopen(self._url, timeout=30) as page:
                families = text_string_to_metric_families(page.read().decode())
        except OSError:
            return []
        return [
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"callproof_{name}" and labels.items() <= sample.labels.items()
        ]

    def wait_for_more(self, name, **labels):
        before = sum(self.metric(name, **labels))
        wait_for(lambda: sum(self.metric(name, **labels)) > before, f"{name} to grow")

    def wait_for_progress(self):
        self.wait_for_more(self._work)
        self.wait_for_more("checkpoints_total", outcome="committed")


class Pipeline:
    """Inside its `with` block, seeded traffic flows until `finish`."""

    def __init__(self, kafka, folder, *, seed, rate=200):
        self.kafka = kafka
        self.random = Random(seed)
        self.partition_count = admin.check_topics(kafka)
        self.clickhouse = ClickHouseSettings(clickhouse_folder=str(folder / "clickhouse"))
        self.caches = folder / "caches"
        self.events = []
        self.unjudged_events = []
        self.dead_letter_causes = []
        self._seed, self._rate = seed, rate
        self._policy_file = folder / "policy.toml"
        self._policy_file.write_text(_POLICY)
        self._admin = AdminClient(kafka.client_config() | {"log_level": 0})
        self.sink_command = ("sink", "--clickhouse-folder", folder / "clickhouse")
        self._services, self._logs = [], []
        self._ending = threading.Event()
        self._stack = ExitStack()

    def __enter__(self):
        with connect(self.clickhouse) as client:
            migrate(client)
        threads = self._stack.enter_context(ThreadPoolExecutor(1))
        self._stack.callback(self._ending.set)
        conversations = workload.conversations(10**9, seed=self._seed, fault_rate=0.05)
        conversations = itertools.takewhile(lambda _: not self._ending.is_set(), conversations)
        traffic = workload.interleaved(map(_with_a_wrong_clock, conversations), concurrent=20)
        self._traffic = threads.submit(self.publish, traffic, self._rate)
        self._traffic.add_done_callback(Future.result)  # Logs its failure, which stalls the rest.
        return self

    def __exit__(self, *error):
        self._stack.__exit__(*error)

    def start_worker(self):
        options = ("--policy", self._policy_file, "--session-timeout", SESSION_SECONDS)
        options += ("--cache-dir", self.caches)
        return self._start(Monitored("worker", *options, kafka=self.kafka, work="records_total"))

    def start_sink(self):
        return self._start(Monitored(*self.sink_command, kafka=self.kafka, work="sink_rows_total"))

    def retire(self, service):
        self._services.remove(service)
        assert service.stop() == 0, service.output[-4000:]
        self._logs.append(service.output)

    def publish(self, events, rate):
        """Sends that many a second, as an emitter does: it keeps what Kafka cannot take yet."""
        publisher = Publisher(self.kafka, **{"linger.ms": 50})
        began = time.monotonic()
        for count, event in enumerate(events):
            if count % 20 == 0:
                time.sleep(max(0, began + count / rate - time.monotonic()))
            publisher.send(event, timestamp=event["occurred_at"] // 1000)
            self.events.append(event)
        publisher.flush()

    def wait_until_shared(self, *workers):
        def shared():
            counts = [len(worker.metric("clock_delay_seconds")) for worker in workers]
            ready = all(any(worker.metric("ready")) for worker in workers)
            return ready and all(counts) and sum(counts) == self.partition_count

        wait_for(shared, f"{len(workers)} workers to share the partitions")

    def freeze_in_a_checkpoint(self, worker):
        """Returns with the worker stopped, and a transaction of its own open on the broker."""
        deadline = time.monotonic() + 90
        while time.monotonic() < deadline:
            if opened := self._open_transactions():
                worker.process.send_signal(signal.SIGSTOP)
                # A commit that was on its way ends meanwhile, as does any of another worker.
                time.sleep(0.3)
                if opened & self._open_transactions():
                    return
                worker.process.send_signal(signal.SIGCONT)
        raise AssertionError("never caught the worker inside a checkpoint")

    def finish(self):
        """Ends the traffic, lets the services catch up, and returns the `Outcome`."""
        self._ending.set()
        self._traffic.result()
        self.events += wait_until_judged(self.kafka)
        while self._services:
            self.retire(self._services[0])
        commands.run(*self.sink_command, "--drain", "--metrics-port", 0, kafka=self.kafka)
        with connect(self.clickhouse) as client:
            outcome = compare(self, client, load_policy(self._policy_file))
        if outcome.misses:
            print(*self._logs, sep="\n", file=sys.stderr)
        return outcome

    def _start(self, service):
        self._services.append(self._stack.enter_context(service))
        return service

    def _open_transactions(self):
        """The partition and first offset of each, on the state topic."""
        state = self.kafka.topic(topics.STATE)
        ends = {TopicPartition(state, n): OffsetSpec.latest() for n in range(self.partition_count)}
        written, stable = (
            {
                tp.partition: answer.result().offset
                for tp, answer in self._admin.list_offsets(ends, isolation_level=level).items()
            }
            for level in (IsolationLevel.READ_UNCOMMITTED, IsolationLevel.READ_COMMITTED)
        )
        return {(number, stable[number]) for number in stable if stable[number] < written[number]}


def _with_a_wrong_clock(events):
    """Every agent's clock is off, by up to nine hours either way."""
    skew = Random(events[0]["conversation_id"]).randint(-9, 9) * _HOUR_MICROS
    return [event | {"occurred_at": event["occurred_at"] + skew} for event in events]
