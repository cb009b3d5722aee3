"""An OTLP request's spans or log records, as events."""

from collections.abc import Iterable
from typing import NamedTuple

from callproof_formats.registry import SPANS
from callproof_formats.spans import otlp
from callproof_formats.spans.conversion import step_events
from callproof_formats.spans.placing import Placer
from callproof_formats.spans.steps import Signal, Step
from callproof_schemas.limits import YEAR_2100_MICROS
from callproof_schemas.records import Event

REJECTION = "a model or tool record needs a trace id, a span id and a time from 1970 to 2099"


class Batch(NamedTuple):
    events: list[Event]
    rejected: int = 0


class Translator:
    """Safe to share between threads. Both methods raise `InputError`."""

    def __init__(self) -> None:
        self._placer = Placer()

    def traces(self, body: bytes, is_json: bool) -> Batch:
        spans = otlp.read_spans(body, is_json=is_json)
        # Logfire also exports a copy of each span when it starts.
        ended = [span for span in spans if span.text("logfire.span_type") != "pending_span"]
        return self._batch(spans, filter(None, map(_read_span, ended)))

    def logs(self, body: bytes, is_json: bool) -> Batch:
        logs = otlp.read_logs(body, is_json=is_json)
        return self._batch(logs, (step for each in SPANS for step in each.read_logs(logs)))

    def _batch(self, signals: list[Signal], found: Iterable[Step]) -> Batch:
        steps = list(found)
        usable = [step for step in steps if _is_usable(step.signal)]
        placed = self._placer.place(signals, usable)
        events = [event for step, place in placed for event in step_events(step, place)]
        return Batch(events, len(steps) - len(usable))


def _read_span(span: Signal) -> Step | None:
    return next(filter(None, (each.read_span(span) for each in SPANS)), None)


def _is_usable(signal: Signal) -> bool:
    has_ids = (len(signal.trace_id), len(signal.span_id)) == (32, 16)
    return has_ids and 0 < signal.end_us < YEAR_2100_MICROS
