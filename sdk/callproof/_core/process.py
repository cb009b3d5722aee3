"""The runtime of this process: made on first use, and made anew in a forked child."""

import os

from callproof._core.config import Config
from callproof._core.safety import log
from callproof._core.state import Runtime, lock
from callproof_formats.masking import Masker
from callproof_schemas.settings import KafkaSettings

_runtime: Runtime | None = None


def started() -> Runtime | None:
    return _runtime


def current() -> Runtime:
    return _runtime or _start_from_env()


def replace(runtime: Runtime | None) -> Runtime | None:
    """Returns the one that it replaces."""
    global _runtime
    with lock:
        former, _runtime = _runtime, runtime
    return former


def _start_from_env() -> Runtime:
    # Not up top: a process that only imports its tools should not pay for the schema checks.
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
