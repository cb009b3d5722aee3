"""What a set of rules would have done with a file, on the file's own clock."""

from collections import deque
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import cast

from pydantic import ValidationError

from callproof_connectors.alerts.alert import Alert
from callproof_connectors.alerts.evaluator import MAX_STEP_MS, Evaluator
from callproof_connectors.alerts.rules import Rules
from callproof_connectors.files.judging import judge
from callproof_connectors.files.reading import LoggedEvent
from callproof_formats.errors import InputError
from callproof_formats.json_values import BadValue, read_values
from callproof_formats.logs.format import Transcript
from callproof_formats.masking import Masker
from callproof_schemas import topics
from callproof_schemas.models import model_of
from callproof_schemas.records import AnomalyRecord, Event, Result
from callproof_streams.engine import Engine
from callproof_streams.engine.policy import Policy, describe_problems

Published = tuple[int, Result]
"""An output record, after the time in milliseconds when the worker would have published it."""


def rehearse(rules: Rules, records: Iterable[Published]) -> list[Alert]:
    """Each alert as it was at its peak, with its end, in the order they fired."""
    waiting = deque(sorted(records, key=itemgetter(0)))
    evaluator = Evaluator(rules)
    alerts: dict[str, Alert] = {}
    now_ms = 0
    while waiting or not evaluator.idle:
        now_ms += MAX_STEP_MS
        if evaluator.idle:
            now_ms = max(now_ms, waiting[0][0])
        while waiting and waiting[0][0] <= now_ms:
            published_ms, record = waiting.popleft()
            evaluator.add(record, published_ms)
        for alert in evaluator.advance(now_ms):
            if alert.ending:
                alerts[alert.id] = alerts[alert.id].ended(now_ms, alert.ending)
            elif alert.count == alert.peak:
                alerts[alert.id] = alert
        evaluator.shed()
    return list(alerts.values())


def read_audit(path: Path) -> list[Published]:
    """The anomalies that `audit --format json` wrote, or none if the file is something else."""
    anomalies: list[Published] = []
    model = model_of(topics.ANOMALIES)
    with path.open("rb") as file:
        for found in read_values(file):
            value = None if isinstance(found, BadValue) else found.value
            if not (isinstance(value, dict) and value.get("type") == topics.ANOMALIES):
                if anomalies:
                    raise InputError(f"{path}:{found.line}: expected an anomaly")
                break
            fields = {name: value[name] for name in value.keys() & model.model_fields}
            try:
                record = cast(AnomalyRecord, model.model_validate(fields).model_dump())
            except ValidationError as error:
                raise InputError(f"{path}:{found.line}: {describe_problems(error)}") from None
            # Its other times say only when the audit ran.
            at = record["occurred_at"]
            anomalies.append((at // 1000, record | {"received_at": at, "due_at": at}))
    return anomalies


def judge_in_time(
    entries: Iterable[Transcript | LoggedEvent], *, masker: Masker, policy: Policy
) -> Iterator[Published]:
    """Events pass at their own times, deadlines and all. Transcripts all come at once."""
    events: list[Event] = []

    def transcripts() -> Iterator[Transcript]:
        for entry in entries:
            if isinstance(entry, Transcript):
                yield entry
            else:
                events.append(masker.mask(entry.event))

    for judged in judge(transcripts(), masker=masker, policy=policy):
        yield from ((record["received_at"] // 1000, record) for record in judged.records)
    engine = Engine(policy)
    now_ms = 0
    for event in sorted(events, key=itemgetter("occurred_at")):
        now_ms = event["occurred_at"] // 1000
        while (wake_ms := engine.next_wake_ms) is not None and wake_ms < now_ms:
            yield from ((wake_ms, record) for record in engine.advance(wake_ms))
        engine.add(event, now_ms)
    yield from ((engine.clock_ms, record) for record in engine.settle(now_ms))
