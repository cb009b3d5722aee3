"""Follows what people have marked, so that it ends its alert."""

import logging
import threading
import time
from contextlib import closing

from clickhouse_connect.driver.exceptions import ClickHouseError

from callproof_connectors.clickhouse import ClickHouseSettings, StorageError, connect
from callproof_connectors.clickhouse.triage import read_marks

log = logging.getLogger(__name__)

_EVERY_SECONDS = 3
_KEPT_SECONDS = 86_400


class Marks:
    """On a thread of its own, since a ClickHouse that hangs must not keep a page back."""

    def __init__(self, clickhouse: ClickHouseSettings, stop: threading.Event) -> None:
        self._severities: dict[str, str] = {}
        threading.Thread(target=self._follow, args=(clickhouse, stop), daemon=True).start()

    def __call__(self) -> dict[str, str]:
        """The severity that each marked anomaly had then, by its id."""
        return self._severities

    def _follow(self, clickhouse: ClickHouseSettings, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                with closing(connect(clickhouse)) as client:
                    while not stop.wait(_EVERY_SECONDS):
                        marked = read_marks(client, round((time.time() - _KEPT_SECONDS) * 1e6))
                        self._severities = {
                            each.anomaly_id: each.severity for each in marked if each.mark != "none"
                        }
            except (ClickHouseError, StorageError, OSError) as error:
                log.warning("Marks end no alert until ClickHouse answers: %s", error)
                stop.wait(10 * _EVERY_SECONDS)
