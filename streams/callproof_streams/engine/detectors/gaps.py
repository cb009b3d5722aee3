"""Holes in a producer's `seq` that have outlasted any late topic, and digest keys that differ."""

from collections.abc import Iterator

from msgspec.structs import replace

from callproof_schemas.records import Result
from callproof_streams.engine.detectors.finding import Finding
from callproof_streams.engine.detectors.records import anomaly_record
from callproof_streams.engine.past import NeedsHistoryError
from callproof_streams.engine.questions import NEW_GAP, Questions
from callproof_streams.engine.sequence import Producer


def judge_sequence(ask: Questions, producer: Producer) -> Iterator[tuple[int, Result]]:
    known = ask.known
    if len(known.keys) > 1 and producer.latest and producer.id == min(known.producers):
        summary = f"Its events were made under the digest keys {', '.join(sorted(known.keys))}."
        due_ms = ask.after_grace(*known.keys.values())
        finding = Finding(
            "telemetry_gap", "keys_differ", "warning", summary, [*known.keys.values()], due_ms
        )
        anchor = replace(producer.latest, event_id="keys")
        yield due_ms, anomaly_record(known.conversation_id, finding, anchor)
    for hole in producer.holes:
        due_ms = hole.after.at_ms + known.policy.timing.gap
        if not hole.announced:
            if due_ms <= ask.moment.now_ms:
                if known.past:
                    raise NeedsHistoryError
                hole.announced = True
                known.wake(NEW_GAP)
            else:
                ask.recheck_at(due_ms)
        last = hole.after.seq - 1
        missing = f"Event {last} is" if last == hole.first else f"Events {hole.first}-{last} are"
        finding = Finding(
            "telemetry_gap",
            "missing_events",
            "warning",
            f"{missing} missing from producer {producer.id}.",
            [hole.before, hole.after] if hole.before else [hole.after],
            due_ms,
        )
        anchor, role = (hole.before, "") if hole.before else (hole.after, ":leading")
        yield due_ms, anomaly_record(known.conversation_id, finding, anchor, role=role)
