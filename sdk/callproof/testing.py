"""Evidence for tests: what an agent did, judged in memory by the engine that runs in production."""

from dataclasses import replace
from os import PathLike
from typing import Self

from callproof._core import process
from callproof._core.config import Config
from callproof._core.prepare import prepare
from callproof._core.raw import RawEvent
from callproof._core.state import Ledger, Runtime
from callproof_formats.masking import Mode
from callproof_schemas import SEVERITIES
from callproof_schemas.models import parse_event
from callproof_schemas.records import AnomalyRecord, CallRecord, ClaimRecord, Event, Result
from callproof_schemas.settings import KafkaSettings
from callproof_streams.engine.policy import load_policy

__all__ = ["Recorder"]


class _Memory:
    dropped = 0

    def __init__(self) -> None:
        self.raw: list[RawEvent] = []

    def put(self, raw: RawEvent, size: int, ledger: Ledger) -> None:
        self.raw.append(raw)

    def secure(self) -> None:
        pass

    def flush(self, timeout: float) -> bool:
        return True

    def close(self) -> None:
        pass

    def for_child(self) -> Self:
        return self


class Recorder:
    """Inside its block, this process's events come here and go nowhere else.

    Records are dicts, laid out as their Avro schemas.
    """

    def __init__(
        self, *, policy: str | PathLike[str] | None = None, masking: Mode = "masked"
    ) -> None:
        config = Config.from_env(kafka=KafkaSettings(), masking=masking, policy=policy)
        self._memory = _Memory()
        self._runtime = Runtime(replace(config, sample_rate=1), self._memory)
        self._waited_ms = 0

    def __enter__(self) -> Self:
        self._former = process.replace(self._runtime)
        return self

    def __exit__(self, *_: object) -> None:
        process.replace(self._former)

    def advance(self, seconds: float) -> None:
        """Judges as if this much more time had passed since the last event, so deadlines fire."""
        self._waited_ms += round(seconds * 1000)

    @property
    def events(self) -> list[Event]:
        """As they would have been published."""
        masker = self._runtime.config.masker
        return [parse_event(prepare(event, masker)) for event in list(self._memory.raw)]

    @property
    def calls(self) -> list[CallRecord]:
        return [each for each in self._results() if each["type"] == "calls"]

    @property
    def claims(self) -> list[ClaimRecord]:
        return [each for each in self._results() if each["type"] == "claims"]

    @property
    def anomalies(self) -> list[AnomalyRecord]:
        """The open ones."""
        return [
            each
            for each in self._results()
            if each["type"] == "anomalies" and each["status"] == "open"
        ]

    def assert_clean(self, *, severity: str = "warning") -> None:
        """No anomaly of this severity or above. Recording nothing at all is a failure too."""
        __tracebackhide__ = True
        serious = SEVERITIES[SEVERITIES.index(severity) :]
        self._require(bool(self._memory.raw), "some events")
        found = [each for each in self.anomalies if each["severity"] in serious]
        self._require(not found, "no anomaly")

    def assert_anomaly(self, kind: str, *, reason: str | None = None) -> AnomalyRecord:
        """Returns the first that matches."""
        __tracebackhide__ = True
        found = [
            each
            for each in self.anomalies
            if each["kind"] == kind and reason in (None, each["reason"])
        ]
        self._require(bool(found), f"{kind}/{reason}" if reason else kind)
        return found[0]

    def assert_called(
        self, tool: str, *, state: str | None = None, times: int | None = None
    ) -> None:
        """At least once, or exactly `times`, counting only calls in `state` if it is given."""
        __tracebackhide__ = True
        count = sum(each["tool"] == tool and state in (None, each["state"]) for each in self.calls)
        expected = f"{'a' if times is None else times} {state or 'recorded'} call(s) of {tool}"
        self._require(count > 0 if times is None else count == times, expected)

    def _require(self, holds: bool, expected: str) -> None:
        __tracebackhide__ = True
        if holds:
            return
        lines = [
            f"Expected {expected}. The evidence:",
            *(
                f"  call     {each['tool']} ({each['call_id']}): {each['state']}"
                for each in self.calls
            ),
            *(f"  claim    {each['text']!r}: {each['verdict']}" for each in self.claims),
            *(
                "  anomaly  {kind}/{reason} ({severity}): {summary}".format_map(each)
                for each in self.anomalies
            ),
        ]
        raise AssertionError("\n".join(lines))

    def _results(self) -> list[Result]:
        from callproof_streams.engine import Engine, latest

        path = self._runtime.config.policy
        engine = Engine(load_policy(path) if path else None)
        now_ms = 0
        for event in self.events:
            now_ms = max(now_ms, event["occurred_at"] // 1000)
            engine.add(event, now_ms)
        records = engine.settle(now_ms)
        if self._waited_ms:
            records += engine.advance(engine.clock_ms + self._waited_ms)
        return sorted(
            latest(records), key=lambda each: (each["occurred_at"], each.get("span_start", 0))
        )
