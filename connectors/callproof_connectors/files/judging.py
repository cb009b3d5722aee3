"""Runs transcripts and events through the engine, with no servers."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from callproof_connectors.files.reading import LoggedEvent
from callproof_formats.logs.conversion import placed_events
from callproof_formats.logs.format import Transcript
from callproof_formats.masking import Masker
from callproof_schemas.records import Event, Result
from callproof_streams.engine import Engine, latest
from callproof_streams.engine.claims.model import ClaimExtractor
from callproof_streams.engine.policy import Policy


@dataclass(frozen=True)
class Judged:
    """One conversation."""

    conversation_id: str
    """As the file has it. In the records it may be masked."""
    format: str
    sources: dict[str, str]
    """`file:line` of each event, by its id."""
    events: list[Event]
    """Masked."""
    records: list[Result]
    """Its calls, claims and turns, and the anomalies that stay open."""


def judge(
    entries: Iterable[Transcript | LoggedEvent],
    *,
    masker: Masker,
    policy: Policy | None = None,
    extractor: ClaimExtractor | None = None,
) -> Iterator[Judged]:
    """Judges each transcript as it is read, and events once all are, since they interleave."""

    def judge_one(name: str, format_name: str, placed: Sequence[tuple[Event, str]]) -> Judged:
        engine = Engine(policy, extractor=extractor, turns=True)
        masked = [masker.mask(event) for event, _ in placed]
        for event in masked:
            engine.add(event, now_ms)
        records = [r for r in latest(engine.settle(now_ms)) if r.get("status") != "resolved"]
        sources = {event["event_id"]: source for event, source in placed}
        return Judged(name, format_name, sources, masked, records)

    now_ms = time.time_ns() // 1_000_000
    conversations: dict[str, list[LoggedEvent]] = defaultdict(list)
    for entry in entries:
        if isinstance(entry, Transcript):
            placed = list(placed_events(entry, now_us=now_ms * 1000))
            for event, _ in placed:
                # No other host holds a part of it, whichever key digests its id.
                event["key_id"] = "whole"
            yield judge_one(entry.id, entry.format, [(e, message.source) for e, message in placed])
        else:
            conversations[entry.event["conversation_id"]].append(entry)
    for name, logged in conversations.items():
        yield judge_one(name, logged[0].format, [(each.event, each.source) for each in logged])
