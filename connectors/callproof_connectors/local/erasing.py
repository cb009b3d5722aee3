"""Takes erased conversations out of the log's files, where the engine's state is too."""

import time
from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path

from callproof_connectors.kafka.erasing import erasure_events
from callproof_connectors.kafka.publishing import PublishError
from callproof_connectors.local.log import READERS, Log
from callproof_streams.sqlite_store import delete_conversation

_PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.1


def erase_from_running(path: Path, conversations: Collection[str]) -> None:
    """Has the log's readers forget them, and waits for that. Raises `PublishError`."""
    with closing(Log(path)) as log:
        with log.writing() as now_ms:
            log.append(erasure_events(conversations), now_ms)
        _wait_until_read(log, ["engine"])
        # The engine has appended its last results on them, and its notice to the alerter.
        _wait_until_read(log, READERS)
        _wait(log.drop_old_pages, "another process is reading the log")


def erase_from_stopped(path: Path, conversations: Collection[str]) -> None:
    with closing(Log(path)) as log:
        with log.writing():
            log.delete(conversations)
            for name in conversations:
                delete_conversation(log.connection, name)
        _wait(log.drop_old_pages, "another process is reading the log")


def _wait_until_read(log: Log, readers: Collection[str]) -> None:
    end = log.behind(0)
    _wait(lambda: log.offset_of_slowest(readers) >= end, "`callproof up` has not caught up")


def _wait(is_done: Callable[[], bool], otherwise: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            raise PublishError(otherwise)
        time.sleep(_POLL_SECONDS)
