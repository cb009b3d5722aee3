"""What one process holds: its settings, where events go, and the conversations it remembers."""

import dataclasses
import os
import threading
from collections import OrderedDict
from typing import TYPE_CHECKING, Protocol

from cachetools import FIFOCache

from callproof._core.config import Config
from callproof._core.raw import RawEvent
from callproof._core.safety import log
from callproof_formats.masking import Masker, Mode
from callproof_schemas.settings import KafkaSettings

if TYPE_CHECKING:
    from callproof._core.ledgers import Ledger
    from callproof._turn import Turn

_MAX_LINKS = 32_768

lock = threading.RLock()
"""Guards all bookkeeping. Held for microseconds, and never while the agent's own code runs."""


class Sink(Protocol):
    @property
    def dropped(self) -> int: ...

    def put(self, raw: RawEvent, size: int, ledger: "Ledger") -> None:
        """Called with `lock` held."""

    def flush(self, timeout: float) -> bool: ...

    def close(self) -> None: ...

    def for_child(self) -> "Sink":
        """What takes its place after a fork."""


class Runtime:
    def __init__(self, config: Config, sink: Sink) -> None:
        self.config = config
        self.sink = sink
        # The least recently used first.
        self.ledgers: OrderedDict[str, Ledger] = OrderedDict()
        self.links: FIFOCache[int, str] = FIFOCache(_MAX_LINKS)
        self.remembered_bytes = 0

    def implicit_turn(self, link: int) -> "Turn | None":
        ledger = self.ledgers.get(self.links.get(link, ""))
        return ledger.implicit_turn if ledger else None


_runtime: Runtime | None = None


def current() -> Runtime:
    return _runtime or _start_from_env()


def replace(runtime: Runtime | None) -> Runtime | None:
    """Returns the one that it replaces."""
    global _runtime
    with lock:
        former, _runtime = _runtime, runtime
    return former


def configure(
    *,
    agent: str | None = None,
    release: str | None = None,
    kafka: KafkaSettings | None = None,
    file: str | os.PathLike[str] | None = None,
    masking: Mode | None = None,
    digest_key: str | None = None,
    policy: str | os.PathLike[str] | None = None,
    sample_rate: float | None = None,
    spool_dir: str | os.PathLike[str] | None = None,
    spool_max_mb: float | None = None,
    exit_timeout: float | None = None,
) -> None:
    """Optional: whatever is left out comes from its `CALLPROOF_*` variable.

    Events go to `file`, as JSON Lines, if there is one, and otherwise to Kafka. Raises
    `ValueError` for a wrong setting.
    """
    from callproof._core.delivery import Pipeline

    config = Config.from_env(
        agent=agent,
        release=release,
        kafka=kafka,
        file=file,
        masking=masking,
        digest_key=digest_key,
        policy=policy,
        sample_rate=sample_rate,
        spool_dir=spool_dir,
        spool_max_mb=spool_max_mb,
        exit_timeout=exit_timeout,
    )
    if config.policy:
        from callproof_streams.engine.policy import load_policy

        load_policy(config.policy)
    if _runtime and not isinstance(_runtime.sink, Pipeline):
        # Under a test's recorder, the agent's own set-up must not send events away.
        kept = _runtime.config
        _runtime.config = dataclasses.replace(
            kept, agent=config.agent, release=config.release, policy=kept.policy or config.policy
        )
        return
    pipeline = Pipeline(config)
    pipeline.start()
    if former := replace(Runtime(config, pipeline)):
        former.sink.close()


def flush(timeout: float = 10) -> bool:
    """Waits for Kafka, or the file, to have every event so far. False if time ran out."""
    return _runtime is None or _runtime.sink.flush(timeout)


def dropped_events() -> int:
    """How many events this process has had to drop since it was configured."""
    return _runtime.sink.dropped if _runtime else 0


def _start_from_env() -> Runtime:
    from callproof._core.delivery import Pipeline

    global _runtime
    try:
        config = Config.from_env()
    except ValueError as error:
        log.error("Callproof sends nothing, because a CALLPROOF_* variable is wrong: %s", error)
        config = Config(masker=Masker(), kafka=KafkaSettings(), sample_rate=0)
    with lock:
        _runtime = _runtime or Runtime(config, Pipeline(config))
        return _runtime


def _after_fork_in_child() -> None:
    lock.release()
    if _runtime:
        replace(Runtime(_runtime.config, _runtime.sink.for_child()))


os.register_at_fork(
    before=lock.acquire, after_in_parent=lock.release, after_in_child=_after_fork_in_child
)
