"""Faust: group membership, co-partitioned assignment, and an agent that gets whole fetches.

Every private call into faust-streaming 0.15.3 and aiokafka 0.14.0 is in this module. Faust's own
path costs four asyncio tasks a record and commits offsets that no state stands behind, so the
fetcher hands each fetch straight to the agent, and nothing is acked.

Each fetch names the offsets it starts at, and the consumer seeks if it is elsewhere. So a fetch
that a rebalance drops or repeats does no harm, and the consumer's position is never trusted.
"""

import asyncio
import logging
import ssl
from collections.abc import Collection, Coroutine, Mapping
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, NoReturn, Protocol, TypeVar

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError, KafkaError, OffsetOutOfRangeError
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver

from callproof_schemas import topics
from callproof_schemas.settings import KafkaSettings
from callproof_streams.worker.changelog import group_id, local_ms
from callproof_streams.worker.clock import Place, Probe
from callproof_streams.worker.partition import Fetch

log = logging.getLogger(__name__)
# Faust would log our subclasses' every step as ours.
_faust_log = logging.getLogger("faust")

_PROBE_SECONDS = 0.2
# Probes share a connection with fetches and wait behind them, as does an input just let go.
_FETCH_WAIT_MS = 100
# Under light load, fewer and fuller fetches cost far less CPU than prompt ones.
_FETCH_MIN_BYTES = 64 * 1024
# The agent works through a fetch without yielding, and must not keep a rebalance waiting.
_FETCH_MAX_RECORDS = 2000
# Of each input, compressed. A larger batch still comes whole.
_FETCH_MAX_BYTES = 128 * 1024
_REQUEST_SECONDS = 5
# To aiokafka, no partitions means all of them.
_NOTHING = TopicPartition("", -1)

_T = TypeVar("_T")


class UnansweredError(Exception):
    """Kafka refused a request, or did not answer in time. Try again."""


class Member(Protocol):
    """What the group drives. Called on the event loop."""

    def assigned(self, partitions: set[int]) -> None: ...
    def wanted(self) -> dict[Place, int]: ...
    def process(self, fetches: Mapping[Place, Fetch]) -> None: ...


class _Delivery(NamedTuple):
    fetches: dict[Place, Fetch]
    processed: asyncio.Event


class Group:
    def __init__(self, settings: KafkaSettings, member: Member, session_timeout: float) -> None:
        self.probe = Probe({})
        self._settings = settings
        self._member = member
        self._session_timeout = session_timeout
        self._app: Any = None
        self._agent_queue: asyncio.Queue[_Delivery] | None = None

    async def run(self) -> NoReturn:
        """Stays in the group until it is cancelled, or raises what made Faust crash."""
        # Faust makes folders for tables, though there are none.
        with TemporaryDirectory(prefix="callproof-worker-") as folder:
            self._app = self._new_app(folder)
            try:
                await self._app.start()
                await self._app.wait_until_stopped()
            finally:
                await self._app.stop()
        raise self._app.crash_reason or RuntimeError("Faust stopped")

    async def start_offsets(self, partition: int) -> dict[str, int]:
        starts = await self._ask(self._consumer.beginning_offsets(self._inputs(partition)))
        return {self._place(tp)[0]: offset for tp, offset in starts.items()}

    async def commit(self, partition: int, offsets: Mapping[str, int]) -> None:
        """For lag tools only. Where to go on is read from the checkpoint."""
        await self._ask(self._commit({self._tp((n, partition)): o for n, o in offsets.items()}))

    async def prove_membership(self, partition: int) -> None:
        """Commits an offset over itself, which only a member of this generation may do."""
        tp = self._inputs(partition)[0]
        await self._ask(self._commit({tp: await self._ask(self._consumer.committed(tp)) or 0}))

    def _new_app(self, folder: str) -> Any:
        app: Any = _App(
            group_id(self._settings),
            broker="kafka://",  # Picks the driver. `_new_consumer` sets the addresses.
            datadir=folder,
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            table_standby_replicas=0,
            stream_wait_empty=False,
            stream_recovery_delay=0,
        )
        app.group = self
        names = [self._settings.topic(name) for name in topics.INPUTS]
        app.agent(app.topic(*names, acks=False, value_serializer="raw"), name="join")(self._agent)
        app.on_partitions_assigned.connect(self._on_assigned)
        return app

    def _new_consumer(self) -> AIOKafkaConsumer:
        settings = self._settings
        session_timeout_ms = round(self._session_timeout * 1000)
        return AIOKafkaConsumer(
            bootstrap_servers=[each.strip() for each in settings.bootstrap_servers.split(",")],
            client_id="callproof-worker",
            group_id=group_id(settings),
            partition_assignment_strategy=[self._app.assignor],
            session_timeout_ms=session_timeout_ms,
            heartbeat_interval_ms=min(1000, session_timeout_ms // 4),
            rebalance_timeout_ms=30_000,
            enable_auto_commit=False,
            auto_offset_reset="none",  # Skipping ahead quietly would hide lost input.
            isolation_level="read_committed",
            fetch_max_wait_ms=_FETCH_WAIT_MS,
            fetch_min_bytes=_FETCH_MIN_BYTES,
            max_partition_fetch_bytes=_FETCH_MAX_BYTES,
            max_poll_records=_FETCH_MAX_RECORDS,
            security_protocol=settings.security_protocol,
            ssl_context=_tls(settings),
            sasl_mechanism=settings.sasl_mechanism,
            sasl_plain_username=settings.sasl_username,
            sasl_plain_password=settings.sasl_password,
            sasl_oauth_token_provider=_Tokens(settings),
        )

    @property
    def _consumer(self) -> AIOKafkaConsumer:
        return self._app.consumer._thread._consumer

    async def _on_assigned(self, _app: Any, assigned: Collection[Any], **_: Any) -> None:
        # Nothing happens on revocation: every rebalance revokes all, and most come straight back.
        self._member.assigned({tp.partition for tp in assigned})

    async def _agent(self, stream: Any) -> None:
        self._agent_queue = stream.channel.queue
        async for fetches, processed in stream:
            try:
                self._member.process(fetches)
            except Exception as error:  # Faust would restart the agent and carry on.
                await self._app.crash(error)
                return
            processed.set()

    async def _fetch_and_deliver(self) -> None:
        wanted = {self._tp(place): offset for place, offset in self._member.wanted().items()}
        try:
            fetched = await self._ask(self._fetch(wanted))
        except UnansweredError as error:
            log.warning("Cannot fetch: %s", error)
            await asyncio.sleep(1)
            fetched = {}
        fetches = {self._place(tp): fetch for tp, fetch in fetched.items()}
        assert self._agent_queue, "Faust starts agents before the fetcher"
        self._agent_queue.put_nowait(delivery := _Delivery(fetches, asyncio.Event()))
        with suppress(TimeoutError):  # A rebalance empties the agent's queue.
            async with asyncio.timeout(1):
                await delivery.processed.wait()

    async def _ask(self, request: Coroutine[Any, Any, _T]) -> _T:
        """Runs the request on the consumer's thread, which also sends the heartbeats."""
        loop = self._app.consumer._thread.thread_loop
        limited = asyncio.wait_for(request, _REQUEST_SECONDS)
        try:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(limited, loop))
        except TimeoutError as error:
            raise UnansweredError(f"no answer from Kafka in {_REQUEST_SECONDS} s") from error
        except KafkaError as error:
            raise UnansweredError(repr(error)) from error

    async def _fetch(self, wanted: dict[TopicPartition, int]) -> dict[TopicPartition, Fetch]:
        consumer = self._consumer
        # By default an input that is held back delays the next fetch of all the others.
        consumer._fetcher._prefetch_backoff = 0
        assignment = consumer._subscription.subscription.assignment
        states = {tp: assignment.state_value(tp) for tp in wanted if tp in assignment.tps}
        for tp, state in states.items():
            if not state.has_valid_position or state.position != wanted[tp]:
                consumer.seek(tp, wanted[tp])
        try:
            messages = await consumer.getmany(*states or [_NOTHING], timeout_ms=_FETCH_WAIT_MS)
        except OffsetOutOfRangeError as error:
            return {tp: await self._lost(tp, offset) for tp, offset in error.args[0].items()}
        except KafkaError:
            if assignment.active:
                raise
            return {}
        if not assignment.active:
            return {}  # A rebalance has reset the positions.
        return {
            tp: Fetch(wanted[tp], state.position, messages.get(tp, ()))
            for tp, state in states.items()
            if state.position != wanted[tp]
        }

    async def _keep_probing(self, consumer: AIOKafkaConsumer) -> NoReturn:
        """On the consumer's thread, so that a busy engine does not pass for an outage."""
        while True:
            await asyncio.sleep(_PROBE_SECONDS)
            asked_ms = local_ms()
            try:
                # The consumer's own high-water marks are as old as its last fetch.
                async with asyncio.timeout(_REQUEST_SECONDS):
                    ends = await consumer.end_offsets(list(consumer.assignment()))
            except (KafkaError, TimeoutError) as error:
                log.warning("Kafka does not answer, so the clock stands still: %r", error)
                continue
            end_offsets = {self._place(tp): offset for tp, offset in ends.items()}
            self.probe = self.probe.then(end_offsets, asked_ms, local_ms())

    async def _lost(self, tp: TopicPartition, offset: int) -> Fetch:
        oldest = (await self._consumer.offsets_for_times({tp: 0}))[tp]
        start = (await self._consumer.beginning_offsets([tp]))[tp]
        return Fetch(offset, start, lost=True, oldest_ms=oldest and oldest.timestamp)

    async def _commit(self, offsets: Mapping[TopicPartition, int]) -> None:
        # A commit of the old generation would make aiokafka drop its member id and join afresh.
        if self._consumer._subscription.reassignment_in_progress:
            raise UnansweredError("the group is rebalancing")
        await self._consumer.commit(offsets)

    def _tp(self, place: Place) -> TopicPartition:
        return TopicPartition(self._settings.topic(place[0]), place[1])

    def _inputs(self, partition: int) -> list[TopicPartition]:
        return [self._tp((name, partition)) for name in topics.INPUTS]

    def _place(self, tp: TopicPartition) -> Place:
        return tp.topic.removeprefix(self._settings.topic_prefix), tp.partition


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings

    async def token(self) -> str:
        try:
            return (await asyncio.to_thread(self._settings.new_token))[0]
        except Exception as error:  # aiokafka tries again after this kind alone.
            raise KafkaConnectionError(f"no token: {error!r}") from error


def _tls(settings: KafkaSettings) -> ssl.SSLContext | None:
    if not settings.security_protocol.endswith("SSL"):
        return None
    context = ssl.create_default_context(cafile=settings.ssl_ca_file)
    # Python 3.13 would refuse a private authority that librdkafka, in the same process, accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if settings.ssl_cert_file:
        context.load_cert_chain(settings.ssl_cert_file, settings.ssl_key_file)
    return context


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    logger = _faust_log

    def _create_consumer(self, loop: asyncio.AbstractEventLoop) -> AIOKafkaConsumer:
        return _group_of(self.app)._new_consumer()

    async def on_thread_started(self) -> None:
        await super().on_thread_started()
        self.add_future(_group_of(self.app)._keep_probing(self._consumer))

    async def stop(self) -> None:
        # Faust would pass over a thread that has yet to run, and the process could never exit.
        while self._thread and self._thread.is_alive() and not self.started:
            await asyncio.sleep(0.01)
        await super().stop()


class _Consumer(driver.Consumer):
    logger = _faust_log

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def _wait_next_records(self, timeout: float) -> tuple[None, None]:
        # With no partitions too: aiokafka leaves the group if it is not polled.
        if not self.flow_active:
            await self.wait(self.can_resume_flow, timeout=timeout)  # type: ignore[arg-type]
        await _group_of(self.app)._fetch_and_deliver()
        return None, None

    async def perform_seek(self) -> None:
        """Each fetch seeks for itself."""

    async def verify_all_partitions_active(self) -> None:
        """Faust would take an input that is held back for one that is stuck."""


class _Transport(driver.Transport):
    Consumer = _Consumer


class _BootStrategy(BootStrategy):
    enable_kafka_producer = False


class _App(faust.App):
    logger = _faust_log
    BootStrategy = _BootStrategy
    group: Group

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)


def _group_of(app: Any) -> Group:
    group: Group = app.group
    return group
