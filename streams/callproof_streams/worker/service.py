"""The worker: one task for each partition that it owns, and the turn that feeds them all."""

import asyncio
import gc
import logging
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

import msgspec
from confluent_kafka import KafkaException, Producer

from callproof_schemas import admin, topics
from callproof_schemas.codec import Codec
from callproof_schemas.errors import RegistryError
from callproof_schemas.settings import KafkaSettings
from callproof_streams.engine import Engine
from callproof_streams.engine.claims import ClaimExtractor
from callproof_streams.engine.policy import Policy
from callproof_streams.engine.state.pages import StateError
from callproof_streams.engine.state.store import StoreError
from callproof_streams.monitoring import Monitor
from callproof_streams.worker.cache import Caches
from callproof_streams.worker.changelog import Receipt, Store, local_ms
from callproof_streams.worker.checkpoint import Checkpoint
from callproof_streams.worker.clock import Place
from callproof_streams.worker.group import Group, UnansweredError
from callproof_streams.worker.metrics import Metrics
from callproof_streams.worker.partition import HOLD_MS, Changes, Fetch, Layout, Partition

log = logging.getLogger(__name__)

DEFAULT_SESSION_TIMEOUT_SECONDS = 10

_MEASURE_SECONDS = 0.5
_CHECKPOINT_SECONDS = 0.5
# An idle owner still commits: to learn if it is fenced, and to read the broker's clock again.
_IDLE_CHECKPOINT_MS = 30_000
_RETRY_SECONDS = 1.0
_LAST_CHECKPOINT_SECONDS = 5


def run_worker(
    kafka: KafkaSettings,
    stop: threading.Event,
    *,
    policy: Policy | None = None,
    extractor: ClaimExtractor | None = None,
    monitor: Monitor | None = None,
    session_timeout: float = DEFAULT_SESSION_TIMEOUT_SECONDS,
    cache_dir: Path | None = None,
    embedded: bool = False,
) -> None:
    """Works until `stop` is set. Raises `SetupError` where Kafka cannot be used as it stands.

    `embedded` is for librdkafka's built-in broker, which has no topic administration and no real
    transactions. The worker then checks no topics, and restores no state.
    """
    layout = Layout(
        codec=Codec(kafka),
        topic_prefix=kafka.topic_prefix,
        partition_count=_create_by_use(kafka) if embedded else admin.check_topics(kafka),
        hold_ms=0 if embedded else HOLD_MS,
    )
    # The default collects every 700 allocations, and walks millions of live facts far too often.
    gc.set_threshold(50_000, 10, 100)
    metrics = Metrics(monitor or Monitor("worker"), kafka)

    def on_error(conversation_id: str, error: Exception) -> None:
        log.error("The engine failed on %r, and drops it", conversation_id, exc_info=error)
        metrics.dropped()

    new_engine = partial(Engine, policy, extractor=extractor, turns=True, on_error=on_error)
    cluster = uuid.uuid5(uuid.NAMESPACE_URL, f"{kafka.bootstrap_servers}/{kafka.topic_prefix}").hex
    folder = cache_dir / cluster if cache_dir and not embedded else None
    caches = Caches(folder, (policy or Policy()).timing)
    worker = _Worker(kafka, layout, new_engine, caches, metrics, session_timeout, embedded)
    asyncio.run(worker.run(stop))


def _create_by_use(kafka: KafkaSettings) -> int:
    admin.check_connection(kafka)
    client = Producer(kafka.client_config())
    names = [kafka.topic(name) for name in (*topics.INPUTS, *topics.OUTPUTS)]
    return max(len(client.list_topics(name, 30).topics[name].partitions) for name in names)


class _Worker:
    def __init__(
        self,
        kafka: KafkaSettings,
        layout: Layout,
        new_engine: Callable[..., Engine],
        caches: Caches,
        metrics: Metrics,
        session_timeout: float,
        embedded: bool,
    ) -> None:
        self._kafka = kafka
        self._layout = layout
        self._new_engine = new_engine
        self._caches = caches
        self._broken: dict[int, StoreError] = {}
        self._metrics = metrics
        self._embedded = embedded
        self._group = Group(kafka, self, session_timeout)
        self._tasks = asyncio.TaskGroup()
        self._owners: dict[int, asyncio.Task[None]] = {}
        self._partitions: dict[int, Partition] = {}
        self._has_joined = False
        self._stopping = False
        self._registry_retry_local_ms = 0
        self._waiting_for_registry: set[int] = set()

    async def run(self, stop: threading.Event) -> None:
        try:
            async with self._tasks:
                helpers = [
                    self._tasks.create_task(job) for job in (self._group.run(), self._measure())
                ]
                while not stop.is_set():
                    await asyncio.sleep(0.1)
                self._stopping = True
                if owners := list(self._owners.values()):
                    await asyncio.wait(owners, timeout=_LAST_CHECKPOINT_SECONDS)
                for task in (*owners, *helpers):
                    task.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    def assigned(self, partitions: set[int]) -> None:
        if self._stopping:
            return
        if any(number >= self._layout.partition_count for number in partitions):
            raise admin.SetupError(
                "partitions were added to the topics, which splits conversations"
            )
        log.info("Assigned partitions %s", sorted(partitions))
        self._has_joined = True
        for number in self._owners.keys() - partitions:
            self._owners.pop(number).cancel()
        for number in partitions - self._owners.keys():
            self._owners[number] = self._tasks.create_task(self._own(number))

    def wanted(self) -> dict[Place, int]:
        return {
            (name, number): offset
            for number, partition in self._partitions.items()
            for name, offset in partition.wanted().items()
            if number not in self._waiting_for_registry and not self._stopping
        }

    def process(self, fetches: Mapping[Place, Fetch]) -> None:
        for (name, number), fetch in fetches.items():
            if partition := self._partitions.get(number):
                partition.receive(name, fetch, local_ms())
        if local_ms() >= self._registry_retry_local_ms:
            self._waiting_for_registry.clear()
        records = 0
        for number in self._partitions.keys() - self._waiting_for_registry:
            try:
                records += self._partitions[number].step(self._group.probe, local_ms())
            except RegistryError as error:
                self._wait_for_registry(number, error)
            except StoreError as error:
                del self._partitions[number]
                self._broken[number] = error
        working = self._partitions.keys() - self._waiting_for_registry == self._owners.keys()
        ready = working and self._has_joined and self._group.probe.is_recent(local_ms())
        self._metrics.turn(records, ready=ready)

    def _wait_for_registry(self, number: int, error: RegistryError) -> None:
        log.warning("Partition %d waits for the schema registry: %s", number, error)
        self._waiting_for_registry.add(number)
        self._registry_retry_local_ms = local_ms() + round(2 * _RETRY_SECONDS * 1000)

    async def _measure(self) -> NoReturn:
        while True:
            await asyncio.sleep(_MEASURE_SECONDS)
            self._metrics.measure(self._partitions, local_ms())
            if self._has_joined:
                self._caches.sweep(self._owners)

    async def _own(self, number: int) -> None:
        while not self._stopping:
            try:
                # Without this, a worker that slept through a rebalance would fence the new owner.
                await self._group.prove_membership(number)
                cache = self._caches.of(number)
                with Store(self._kafka, self._layout.codec, number, cache, self._embedded) as store:
                    self._partitions[number] = await self._take(number, store)
                    await self._checkpoint_until_stopped(number, store)
            except (KafkaException, UnansweredError, StoreError) as error:
                if isinstance(error, StoreError):
                    self._caches.failed(number)
                log.warning("Partition %d must be taken again: %s", number, error)
                self._metrics.failed()
            finally:
                self._partitions.pop(number, None)
                self._broken.pop(number, None)
                self._metrics.forget(number)
            if not self._stopping:
                await asyncio.sleep(_RETRY_SECONDS)

    async def _take(self, number: int, store: Store) -> Partition:
        began = time.monotonic()
        barrier = await store.fence()
        try:
            start = await store.restore(barrier)
            engine = self._new_engine(store=store.cache.pages)
        except StateError as error:
            raise admin.SetupError(f"cannot restore partition {number}: {error}") from error
        start = start or Checkpoint(offsets=await self._group.start_offsets(number))
        start = msgspec.structs.replace(start, lineage=start.lineage or uuid.uuid4().hex)
        log.info("Took partition %d in %.1f s", number, time.monotonic() - began)
        return Partition(number, self._layout, engine, start, barrier.stamp)

    async def _checkpoint_until_stopped(self, number: int, store: Store) -> None:
        partition = self._partitions[number]
        stored_offsets = group_offsets = None
        committed_local_ms = 0
        is_last = False
        while not is_last:
            pause = asyncio.create_task(asyncio.sleep(_CHECKPOINT_SECONDS))
            is_last = self._stopping
            self._raise_if_broken(number)
            changes = partition.take_changes()
            offsets = changes.checkpoint.offsets
            has_news = changes.outputs or changes.state or offsets != stored_offsets
            if has_news or local_ms() - committed_local_ms > _IDLE_CHECKPOINT_MS:
                receipt = await self._commit(number, store, changes)
                partition.broker_clock.observe(receipt.stamp)
                self._metrics.committed(changes)
                self._raise_if_broken(number)
                store.cache.commit(changes.checkpoint.lineage, receipt.offset)
                stored_offsets, committed_local_ms = offsets, local_ms()
            if offsets != group_offsets:
                with suppress(UnansweredError):
                    await self._group.commit(number, offsets)
                    group_offsets = offsets
            await pause

    def _raise_if_broken(self, number: int) -> None:
        if error := self._broken.get(number):
            raise error

    async def _commit(self, number: int, store: Store, changes: Changes) -> Receipt:
        while True:
            try:
                return await store.commit(changes)
            except RegistryError as error:
                self._wait_for_registry(number, error)
                await asyncio.sleep(_RETRY_SECONDS)
