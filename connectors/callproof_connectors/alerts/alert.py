"""One alert, from when it fires until it ends, and how it reads."""

import hashlib
from collections import Counter
from typing import Literal

import msgspec

from callproof_connectors.alerts.labels import Labels
from callproof_connectors.alerts.threshold import Breach

Ending = Literal["resolved", "subsided", "silenced"]

_EXAMPLES = 3
_LISTED_VALUES = 5
_DESCRIBED_BY = ("reason", "tool", "agent", "topic")


class Alert(msgspec.Struct, kw_only=True, frozen=True):
    id: str
    labels: Labels
    started_ms: int
    count: int
    peak: int
    rate: str | None
    affected: dict[str, list[str]]
    """The commonest values of a few labels."""
    newest: str
    """The id of the signal that `summary` and `advice` come from."""
    summary: str
    advice: str
    conversations: list[str]
    ended_ms: int | None = None
    ending: Ending | None = None
    told: list[str] = []
    """The agents, tools and reasons that it or an update has reported."""
    told_ms: int = 0
    updates: int = 0
    update_of: str | None = None

    @property
    def title(self) -> str:
        rest = [
            f"{name}={value}"
            for name, value in self.labels.items()
            if name not in ("alertname", "severity")
        ]
        return " ".join([self.labels["alertname"], *rest])

    def without(self, conversation_id: str) -> "Alert":
        if conversation_id not in self.conversations:
            return self
        others = [each for each in self.conversations if each != conversation_id]
        summary = "(erased)" if self.conversations[0] == conversation_id else self.summary
        return msgspec.structs.replace(self, conversations=others, summary=summary)

    def ended(self, now_ms: int, ending: Ending) -> "Alert":
        return msgspec.structs.replace(self, ended_ms=now_ms, ending=ending)


def describe(labels: Labels, breaches: list[Breach], earlier: Alert | None, now_ms: int) -> Alert:
    """A new alert, or `earlier` brought up to date."""
    found = {signal.id: (signal, breach.rule) for breach in breaches for signal in breach.signals}
    signals = sorted((signal for signal, _ in found.values()), key=lambda each: -each.at_ms)
    newest, rule = found[signals[0].id]
    affected = {
        name: [value for value, _ in counts.most_common(_LISTED_VALUES)]
        for name in _DESCRIBED_BY
        if (counts := Counter(each.labels[name] for each in signals if name in each.labels))
    }
    conversations = dict.fromkeys(each.labels.get("conversation_id") for each in signals)
    started_ms = earlier.started_ms if earlier else now_ms
    return Alert(
        id=hashlib.sha256(msgspec.json.encode([labels, started_ms], order="sorted")).hexdigest()[
            :20
        ],
        labels=labels,
        started_ms=started_ms,
        count=len(signals),
        peak=max(len(signals), earlier.peak if earlier else 0),
        rate=max(breaches, key=lambda each: len(each.signals)).rate,
        affected=affected,
        newest=newest.id,
        summary=newest.summary,
        advice=rule.advice or newest.advice,
        conversations=list(filter(None, conversations))[:_EXAMPLES],
    )
