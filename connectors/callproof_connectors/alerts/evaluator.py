"""Rules over signals, with no I/O and no clock of its own.

Three times are in play. A signal's own time places it in a window. The caller's time starts and
ends alerts, holds and silences. Watched time passes only while the caller has read all there is,
and signals expire by it: no outage, however long, ends an alert or ages out a page not yet sent.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping

import msgspec

from callproof_connectors.alerts.alert import Alert, Ending, describe
from callproof_connectors.alerts.labels import Labels, labels_of
from callproof_connectors.alerts.rules import Rule, Rules
from callproof_connectors.alerts.signals import CANARY_AGENT, Signal, signal_of
from callproof_connectors.alerts.threshold import Breach, find_breach
from callproof_connectors.alerts.updates import with_updates
from callproof_connectors.alerts.volume import Tally, Volume
from callproof_schemas import SEVERITIES, topics
from callproof_schemas.records import DeadLetter, Result

MAX_SIGNALS = 20_000
MAX_ALERTS_PER_NAME = 50
MAX_STEP_MS = 10_000
"""A longer pause between two evaluations was not watched."""

_Key = frozenset[tuple[str, str]]
"""An alert's labels. Rules that give the same ones share the alert."""


class Memory(msgspec.Struct):
    """What must outlive the process."""

    watched_ms: int = 0
    signals: dict[str, Signal] = {}
    volumes: dict[str, Tally] = {}
    firing: list[Alert] = []


class Evaluator:
    def __init__(self, rules: Rules, memory: Memory | None = None) -> None:
        self.memory = memory or Memory()
        self._last_ms: int | None = None
        self.use(rules)

    def use(self, rules: Rules) -> None:
        self._rules = rules
        self._pending_since: dict[tuple[int, _Key], int] = {}
        self._volumes = {
            number: Volume(rule, self.memory.volumes, self.memory.watched_ms)
            for number, rule in enumerate(rules.rules)
            if rule.rate
        }
        self.memory.volumes = {each.key: each.tally for each in self._volumes.values()}
        # Until the age cut-off takes over, only memory can tell a repeat from news.
        self._keep_ms = max([rules.max_age, *(rule.window for rule in rules.rules)])

    @property
    def idle(self) -> bool:
        return not (self.memory.signals or self.memory.firing)

    def add(self, record: Result | DeadLetter, published_ms: int) -> Signal | None:
        """Takes any output record, again too. Returns the signal if it is new and wanted."""
        if record.get("agent") == CANARY_AGENT or record["type"] == topics.TURNS:
            return None
        if record["type"] == topics.CALLS or record["type"] == topics.CLAIMS:
            labels = labels_of(record)
            for volume in self._volumes.values():
                if volume.topic == record["type"]:
                    volume.add(record, labels, self.memory.watched_ms)
            return None
        signal = signal_of(record, published_ms, self._rules.max_age)
        known = self.memory.signals.get(signal.id)
        if known and signal.revision <= known.revision:
            return None
        if known and not _got_worse(known, signal):
            signal.at_ms, signal.late, signal.seen_ms = known.at_ms, known.late, known.seen_ms
            self.memory.signals[signal.id] = signal
            return None
        if not (known or (signal.open and any(_wants(rule, signal) for rule in self._rules.rules))):
            return None
        # The event that confirms a fault seen live may come long after its deadline.
        if known and not known.late:
            signal.late = False
        self.memory.signals[signal.id] = signal
        return signal

    def advance(self, now_ms: int, *, caught_up: bool = True) -> list[Alert]:
        """Returns every alert that is firing, and those that ended just now.

        Until the caller has caught up, no alert ends and no rate is trusted to start one.
        """
        self._pass_time(now_ms, caught_up)
        before = {frozenset(alert.labels.items()): alert for alert in self.memory.firing}
        firing = {}
        for key, breaches in self._due(now_ms, before, caught_up).items():
            alert = describe(dict(sorted(key)), breaches, before.get(key), now_ms)
            told = with_updates(alert, breaches, before.get(key), self.memory.firing, now_ms)
            for each in [alert] if "late" in alert.labels else told:
                firing[frozenset(each.labels.items())] = each
        over = [alert for key, alert in before.items() if key not in firing]
        self.memory.firing = list(firing.values())
        if not caught_up:
            self.memory.firing += over
            return list(self.memory.firing)
        ended = [alert.ended(now_ms, self._ending(alert, now_ms)) for alert in over]
        return ended + self.memory.firing

    def dismiss(self, marks: Mapping[str, str]) -> None:
        """Closes anomalies that were marked at these severities, unless they have got worse."""
        for id_, severity in marks.items():
            signal = self.memory.signals.get(id_)
            if signal and _rank(signal.labels.get("severity")) <= _rank(severity):
                signal.open = False

    def shed(self) -> int:
        """Forgets signals past `MAX_SIGNALS`, and returns how many of them were open.

        A flood gives up its oldest, so that it cannot push out a rare anomaly beside it.
        """
        signals = self.memory.signals
        if (excess := len(signals) - MAX_SIGNALS) <= 0:
            return 0
        newer_alike: Counter[object] = Counter()
        rank = {}
        for signal in reversed(signals.values()):
            alike = (signal.late, *map(signal.labels.get, ("kind", "severity", "tool")))
            newer_alike[alike] += 1
            rank[signal.id] = (not signal.open, newer_alike[alike])
        surplus = sorted(rank, key=rank.__getitem__)[-excess:]
        return sum(signals.pop(each).open for each in surplus)

    def _pass_time(self, now_ms: int, caught_up: bool) -> None:
        memory = self.memory
        if caught_up and self._last_ms is not None:
            memory.watched_ms += max(0, min(now_ms - self._last_ms, MAX_STEP_MS))
        self._last_ms = now_ms
        for signal in list(memory.signals.values()):
            if signal.seen_ms is None:
                signal.seen_ms = memory.watched_ms
            elif memory.watched_ms - signal.seen_ms > self._keep_ms:
                del memory.signals[signal.id]
        for volume in self._volumes.values():
            volume.expire(memory.watched_ms)

    def _due(
        self, now_ms: int, before: dict[_Key, Alert], caught_up: bool
    ) -> dict[_Key, list[Breach]]:
        due: dict[_Key, list[Breach]] = defaultdict(list)
        pending, self._pending_since = self._pending_since, {}
        alerts = Counter(
            alert.labels["alertname"] for alert in before.values() if not alert.update_of
        )
        for number, rule in enumerate(self._rules.rules):
            if rule.rate and not caught_up:
                self._pending_since |= {at: pending[at] for at in pending if at[0] == number}
                continue
            volume = self._volumes.get(number)
            for key, signals in self._groups(rule, volume, now_ms):
                breach = find_breach(rule, signals, volume, firing=key in before)
                if not breach:
                    continue
                since = self._pending_since[number, key] = pending.get((number, key), now_ms)
                # Only a backlog spans more than a window. It has served its hold already.
                held = now_ms - since >= rule.hold or breach.lasted_ms >= max(
                    rule.hold, rule.window
                )
                if key in before or key in due:
                    due[key].append(breach)
                elif held and alerts[rule.name] < MAX_ALERTS_PER_NAME:
                    alerts[rule.name] += 1
                    due[key].append(breach)
                elif held:
                    due[_alert_key(rule, signals[0], overflow=True)].append(breach)
        return due

    def _groups(
        self, rule: Rule, volume: Volume | None, now_ms: int
    ) -> Iterator[tuple[_Key, list[Signal]]]:
        # A rate that was just added or edited has no denominator for older signals.
        oldest = max(
            self.memory.watched_ms - rule.window + 1, volume.tally.since_ms if volume else 0
        )
        silenced = self._silencer(rule.name, now_ms)
        groups = defaultdict(list)
        for signal in self.memory.signals.values():
            counts = signal.open and (signal.seen_ms or 0) >= oldest and _wants(rule, signal)
            if counts and not silenced(signal.labels):
                groups[signal.late, *map(signal.labels.get, rule.counted_by)].append(signal)
        return ((_alert_key(rule, signals[0]), signals) for signals in groups.values())

    def _silencer(self, name: str, now_ms: int) -> Callable[[Labels], bool]:
        active = [each for each in self._rules.silences if now_ms < each.until.timestamp() * 1000]
        return lambda labels: any(each.selects(labels | {"alertname": name}) for each in active)

    def _ending(self, alert: Alert, now_ms: int) -> Ending:
        newest = self.memory.signals.get(alert.newest)
        if newest and not newest.open:
            return "resolved"
        if newest and self._silencer(alert.labels["alertname"], now_ms)(newest.labels):
            return "silenced"
        return "subsided"


def _wants(rule: Rule, signal: Signal) -> bool:
    return rule.source == signal.source and rule.selects(signal.labels)


def _rank(severity: str | None) -> int:
    return SEVERITIES.index(severity) if severity in SEVERITIES else -1


def _got_worse(known: Signal, revised: Signal) -> bool:
    before, after = (
        each.labels.get("severity") if each.open else None for each in (known, revised)
    )
    return _rank(after) > _rank(before)


def _alert_key(rule: Rule, signal: Signal, *, overflow: bool = False) -> _Key:
    names = ("owner",) if overflow else ("owner", *rule.group_by)
    labels = {name: signal.labels[name] for name in names if name in signal.labels}
    labels |= {"alertname": rule.name, "severity": rule.severity}
    if overflow:
        labels["overflow"] = "true"
    if signal.late:
        labels |= {"severity": "info", "late": "true"}
    return frozenset(labels.items())
