"""An OTLP request's spans or log records, as events."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from callproof_formats.errors import InputError
from callproof_formats.json_values import parse_json
from callproof_formats.parts import OUTPUT_TOOL, Call, Json
from callproof_formats.registry import SPANS
from callproof_formats.spans import otlp_json
from callproof_formats.spans.conversion import blind_spot, step_events, turn_end
from callproof_formats.spans.placing import Placer
from callproof_formats.spans.steps import ModelStep, Signal, Step
from callproof_schemas.limits import YEAR_2100_MICROS
from callproof_schemas.records import Event

REJECTION = "a model or tool record needs a trace id, a span id and a time from 1970 to 2099"


_ABOUT_A_CALL = re.compile(r"tool[._]?call|function[._]call|(?:^|\.)tool[._]name", re.IGNORECASE)


class Batch(NamedTuple):
    events: list[Event]
    rejected: int = 0
    unread: Sequence[Signal] = ()
    """Spans that tell of a call, in no known convention."""


class Translator:
    """Safe to share between threads. `traces` and `logs` raise `InputError`."""

    def __init__(self) -> None:
        self._placer = Placer()

    def traces(self, body: bytes, is_json: bool) -> Batch:
        if is_json:
            return self.of_spans(otlp_json.read_spans(_request(body)))
        from callproof_formats.spans import otlp  # Only the `server` extra has protobuf.

        return self.of_spans(otlp.read_spans(body))

    def logs(self, body: bytes, is_json: bool) -> Batch:
        if is_json:
            return self.of_logs(otlp_json.read_logs(_request(body)))
        from callproof_formats.spans import otlp

        return self.of_logs(otlp.read_logs(body))

    def of_spans(
        self, spans: list[Signal], read: Sequence[Step] = (), *, is_whole: bool = False
    ) -> Batch:
        """`read` has further steps. In a whole trace, the last span stands for a missing root."""
        # Logfire also exports a copy of each span when it starts.
        ended = [span for span in spans if span.text("logfire.span_type") != "pending_span"]
        steps = [(span, _read_span(span)) for span in ended] + [
            (each.signal, each) for each in read
        ]
        signals = [signal for signal, _ in steps]
        batch = self._batch(signals, _without_wrappers([step for _, step in steps if step]))
        unread = [span for span, step in steps if not step and _tells_of_a_call(span)]
        last = {
            span.trace_id: (span, step) for span, step in sorted(steps, key=lambda s: s[0].end_us)
        }
        roots = last.values() if is_whole else [each for each in steps if not each[0].parent_id]
        for span, step in [*[(span, None) for span in unread], *roots]:
            if (place := self._placer.place_of(span.trace_id)) and _is_usable(span) and _ends(step):
                batch.events.append(
                    blind_spot(span, place) if span in unread else turn_end(span, place)
                )
        return batch._replace(unread=unread)

    def of_logs(self, logs: list[Signal]) -> Batch:
        return self._batch(logs, (step for each in SPANS for step in each.read_logs(logs)))

    def _batch(self, signals: list[Signal], found: Iterable[Step]) -> Batch:
        steps = list(found)
        usable = [step for step in steps if _is_usable(step.signal)]
        placed = self._placer.place(signals, usable)
        events = [event for step, place in placed for event in step_events(step, place)]
        return Batch(events, len(steps) - len(usable))


def _request(body: bytes) -> Json:
    problem = "not an OTLP request in JSON"
    try:
        request = parse_json(body.decode("utf-8-sig"))
    except InputError:
        raise
    except ValueError:
        raise InputError(problem) from None
    groups = (
        [request[key] for key in otlp_json.GROUPS if key in request]
        if isinstance(request, dict)
        else [None]
    )
    if not all(isinstance(group, list) for group in groups):
        raise InputError(problem)
    return dict(request)


def _read_span(span: Signal) -> Step | None:
    return next(filter(None, (each.read_span(span) for each in SPANS)), None)


def _without_wrappers(steps: list[Step]) -> list[Step]:
    """Of a model's span and the one around it, the outer says no more. One with content is kept."""
    models = {(s.signal.trace_id, s.signal.span_id): s for s in steps if isinstance(s, ModelStep)}
    repeats = set()
    for key, inner in models.items():
        parent = (key[0], inner.signal.parent_id)
        if outer := models.get(parent):
            repeats.add(key if inner.output is None and outer.output is not None else parent)
    for key, inner in models.items():
        middle = models.get((key[0], inner.signal.parent_id))
        if middle and middle.output is None and inner.output is not None:
            repeats.add((key[0], middle.signal.parent_id))
    return [
        step
        for step in steps
        if not isinstance(step, ModelStep)
        or (step.signal.trace_id, step.signal.span_id) not in repeats
    ]


def _tells_of_a_call(span: Signal) -> bool:
    is_wrapper = span.text("ai.operationId", "gen_ai.operation.name", "openinference.span.kind")
    return not is_wrapper and any(map(_ABOUT_A_CALL.search, span.attributes))


def _ends(step: Step | None) -> bool:
    """Where each request to a model is a trace of its own, only the final answer ends the turn."""
    if not isinstance(step, ModelStep):
        return step is None
    return not any(
        part.executor == "client" and not part.tool.startswith(OUTPUT_TOOL)
        for part in step.output or ()
        if isinstance(part, Call)
    )


def _is_usable(signal: Signal) -> bool:
    has_ids = (len(signal.trace_id), len(signal.span_id)) == (32, 16)
    return has_ids and 0 < signal.end_us < YEAR_2100_MICROS
