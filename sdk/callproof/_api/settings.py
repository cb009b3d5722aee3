"""Setting a process up, and waiting for its events."""

import dataclasses
import os

from callproof._core import process
from callproof._core.config import Config
from callproof._core.delivery import Pipeline
from callproof._core.state import Runtime
from callproof_formats.masking import Mode
from callproof_schemas.settings import KafkaSettings


def configure(
    *,
    agent: str | None = None,
    release: str | None = None,
    kafka: KafkaSettings | None = None,
    url: str | None = None,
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

    Events go to `file`, as JSON Lines, or else to the `url` of `callproof up` or a gateway, or
    else to Kafka. Raises `ValueError` for a wrong setting.
    """
    config = Config.from_env(
        agent=agent,
        release=release,
        kafka=kafka,
        url=url,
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
    runtime = process.started()
    if runtime and not isinstance(runtime.sink, Pipeline):
        # Under a test's recorder, the agent's own set-up must not send events away.
        kept = runtime.config
        runtime.config = dataclasses.replace(
            kept, agent=config.agent, release=config.release, policy=kept.policy or config.policy
        )
        return
    pipeline = Pipeline(config)
    pipeline.start()
    if former := process.replace(Runtime(config, pipeline)):
        former.sink.close()


def flush(timeout: float = 10) -> bool:
    """Waits for Kafka, or the file, to have every event so far.

    False if time ran out, or if any event was dropped since the last flush.
    """
    runtime = process.started()
    return runtime is None or runtime.sink.flush(timeout)


def dropped_events() -> int:
    """How many events this process has had to drop since it was configured."""
    runtime = process.started()
    return runtime.sink.dropped if runtime else 0
