"""Which notices one receiver is owed. No I/O and no clock.

An alert stays here until its resolve notice is taken. A receiver that was down therefore hears
that it fired, and then that it ended.
"""

from typing import Literal, NamedTuple

import msgspec

from callproof_connectors.alerts.alert import Alert
from callproof_connectors.alerts.rules import Receiver

MAX_ENTRIES = 10_000


class Entry(msgspec.Struct):
    alert: Alert
    announced_ms: int | None = None
    """Since when the receiver has known, without a failure in between, that it fired."""
    sent_ms: int = 0
    sent: int = 0
    tried_ms: int = 0


class Notice(NamedTuple):
    status: Literal["firing", "resolved"]
    alert: Alert
    id: str
    """The same on every attempt, so that a receiver can drop a repeat."""


class Outbox(msgspec.Struct):
    entries: dict[str, Entry] = {}
    """By alert id, oldest first."""

    def update(self, alerts: list[Alert], receiver: Receiver) -> int:
        """Returns how many ended alerts were dropped to stay within `MAX_ENTRIES`."""
        for alert in alerts:
            if entry := self.entries.get(alert.id):
                entry.alert = alert
            elif receiver.takes(alert.labels):
                self.entries[alert.id] = Entry(alert)
        ended = [key for key, entry in self.entries.items() if entry.alert.ending]
        dropped = ended[: max(0, len(self.entries) - MAX_ENTRIES)]
        for key in dropped:
            del self.entries[key]
        return len(dropped)

    def due(self, receiver: Receiver, now_ms: int) -> list[Notice]:
        """Least recently tried first, so that a notice that is always refused blocks no other."""
        # Receivers tell alerts apart by their labels, so one must end before its like fires.
        oldest = {frozenset(e.alert.labels.items()): e for e in reversed(self.entries.values())}
        entries = sorted(oldest.values(), key=lambda each: (each.tried_ms, each.alert.started_ms))
        return [notice for entry in entries if (notice := _owed(entry, receiver, now_ms))]

    def delivered(self, notice: Notice, now_ms: int) -> None:
        if notice.status == "resolved":
            self.entries.pop(notice.alert.id, None)
        elif entry := self.entries.get(notice.alert.id):
            entry.announced_ms = entry.announced_ms or now_ms
            entry.sent_ms = entry.tried_ms = now_ms
            entry.sent += 1

    def failed(self, notice: Notice, receiver: Receiver, now_ms: int) -> None:
        if entry := self.entries.get(notice.alert.id):
            entry.tried_ms = now_ms
        if receiver.type == "alertmanager":
            # It may have restarted, and forgotten alerts that it had told nobody of yet.
            for each in self.entries.values():
                each.announced_ms = None


def _owed(entry: Entry, receiver: Receiver, now_ms: int) -> Notice | None:
    alert = entry.alert
    if entry.announced_ms is not None:
        if alert.ending and now_ms - entry.announced_ms >= receiver.min_firing_ms:
            return Notice("resolved", alert, f"{alert.id}-resolved")
        if now_ms - entry.sent_ms < receiver.repeat_ms:
            return None
    return Notice("firing", alert, f"{alert.id}-{entry.sent}")
