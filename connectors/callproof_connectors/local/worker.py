"""Runs the engine on the log. Its results, its state and its offset commit together."""

import logging
import threading
from contextlib import closing
from pathlib import Path
from typing import cast

from callproof_connectors.local.log import Log
from callproof_schemas import topics
from callproof_schemas.records import Event
from callproof_streams.engine import Engine
from callproof_streams.engine.claims import ClaimExtractor
from callproof_streams.engine.policy import Policy
from callproof_streams.engine.state.store import StoreError
from callproof_streams.sqlite_store import SqliteStore
from callproof_streams.worker.partition import HOLD_MS

logger = logging.getLogger(__name__)

# Intake waits while a batch is judged.
_BATCH = 1000
_STEP_SECONDS = 0.25


def run_engine(
    path: Path, policy: Policy, extractor: ClaimExtractor | None, stop: threading.Event
) -> None:
    with closing(Log(path)) as log:
        with log.writing() as now_ms:
            store = SqliteStore(log.connection, policy.timing)
        engine = Engine(policy, extractor=extractor, turns=True, store=store, on_error=_report)
        if offset := log.offset_of("engine"):
            engine.hold(now_ms + HOLD_MS)
        while not stop.wait(0 if log.behind(offset) >= _BATCH else _STEP_SECONDS):
            offset = _step(log, engine, offset)


def _step(log: Log, engine: Engine, offset: int) -> int:
    with log.writing() as now_ms:
        consumed, reached = log.read(offset, topics.INPUTS, _BATCH)
        for each in consumed:
            event = cast(Event, each.record)
            try:
                engine.add(event, each.timestamp_ms)
            except StoreError:
                raise
            except Exception as error:  # A bug of ours. A restart would only meet it again.
                _report(event["conversation_id"], error)
        # No deadline passes while the event that meets it may still be unread.
        if not log.behind(reached):
            log.append(engine.advance(now_ms), now_ms)
        elif consumed:
            log.append(engine.advance(consumed[-1].timestamp_ms), now_ms)
        engine.take_state()
        if reached != offset:
            log.commit("engine", reached)
    return reached


def _report(conversation_id: str, error: Exception) -> None:
    logger.error("The engine failed on %r", conversation_id, exc_info=error)
