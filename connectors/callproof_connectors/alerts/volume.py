"""The denominator of a rate: distinct calls or claims, by group and slice of time.

A call is published again with each revision, and Kafka redelivers, so ids are counted. Each slice
keeps a bounded sample of them: the count is exact up to `SAMPLE_SIZE`, and an estimate beyond.
"""

import hashlib
import json
from collections import Counter

import msgspec

from callproof_connectors.alerts.labels import Labels, has_label
from callproof_connectors.alerts.rules import Rule
from callproof_schemas.records import CallRecord, ClaimRecord

SAMPLE_SIZE = 256
_SLICES_PER_WINDOW = 10


class Slice(msgspec.Struct):
    seen_ms: int = 0
    stride: int = 1
    """The sample holds the hashes that this divides."""
    sample: set[int] = set()

    def add(self, hashed: int) -> None:
        if hashed % self.stride == 0:
            self.sample.add(hashed)
        if len(self.sample) > SAMPLE_SIZE:
            self.stride *= 2
            self.sample = {each for each in self.sample if each % self.stride == 0}


class Tally(msgspec.Struct):
    since_ms: int
    """The watched time when counting began."""
    slices: dict[str, dict[int, Slice]] = {}
    """By group, then by the slice's number."""


class Volume:
    def __init__(self, rule: Rule, stored: dict[str, Tally], watched_ms: int) -> None:
        self.topic = rule.of
        self._selector = rule.limited_to(rule.of)
        self._names = [name for name in rule.counted_by if has_label(rule.of, name)]
        self._window_ms = rule.window
        self._slice_ms = rule.window // _SLICES_PER_WINDOW
        # What was counted stays good while a rule's thresholds are tuned.
        self.key = json.dumps([rule.of, self._selector.model_dump(), self._names, rule.window])
        self.tally = stored.setdefault(self.key, Tally(watched_ms))
        self._slices = self.tally.slices

    def add(self, record: CallRecord | ClaimRecord, labels: Labels, watched_ms: int) -> None:
        if not self._selector.selects(labels):
            return
        slices = self._slices.setdefault(self._group(labels), {})
        piece = slices.setdefault(record["received_at"] // 1000 // self._slice_ms, Slice())
        piece.seen_ms = watched_ms
        hashed = int.from_bytes(hashlib.blake2b(record["id"].encode(), digest_size=6).digest())
        if record.get("retracted") or record.get("verdict") == "not_checkable":
            piece.sample.discard(hashed)
        else:
            piece.add(hashed)

    def windows(self, labels: Labels, ends_ms: list[int]) -> list[int]:
        """The group's volume in the window before each time. Whole slices, so a rate errs low."""
        slices = self._slices.get(self._group(labels), {})
        sizes = Counter({n: len(each.sample) * each.stride for n, each in slices.items()})
        totals = {
            last: sum(sizes[last - back] for back in range(_SLICES_PER_WINDOW + 1))
            for last in {end // self._slice_ms for end in ends_ms}
        }
        return [totals[end // self._slice_ms] for end in ends_ms]

    def expire(self, watched_ms: int) -> None:
        # An anomaly counts for one window, and looks one window back.
        oldest = watched_ms - 2 * self._window_ms - self._slice_ms
        for group, slices in list(self._slices.items()):
            self._slices[group] = {n: each for n, each in slices.items() if each.seen_ms >= oldest}
            if not self._slices[group]:
                del self._slices[group]

    def _group(self, labels: Labels) -> str:
        return json.dumps([labels.get(name, "") for name in self._names])
