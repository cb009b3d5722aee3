"""Publishes transcripts and logged events to Kafka, marked as a replay."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from callproof_connectors.files.reading import LoggedEvent
from callproof_connectors.kafka.publishing import Publisher
from callproof_formats.logs.conversion import transcript_events
from callproof_formats.logs.format import Transcript
from callproof_formats.masking import Masker
from callproof_schemas.records import Event
from callproof_schemas.settings import KafkaSettings

_DELIVERY_TIMEOUT_SECONDS = 60


def replay(
    entries: Iterable[Transcript | LoggedEvent], kafka: KafkaSettings, *, masker: Masker
) -> int:
    """Returns the number of events once Kafka has them all, or raises `PublishError`."""
    publisher = Publisher(kafka, masker, timeout_seconds=_DELIVERY_TIMEOUT_SECONDS)
    return publisher.publish(map(_marked, events_of(entries)))


def events_of(entries: Iterable[Transcript | LoggedEvent]) -> Iterator[Event]:
    first_with_id: dict[str, str] = {}
    for entry in entries:
        if isinstance(entry, LoggedEvent):
            yield entry.event
            continue
        # In one conversation, the calls of one transcript would back the claims of the other.
        if first_with_id.setdefault(entry.id, entry.fingerprint) != entry.fingerprint:
            entry = replace(entry, id=f"{entry.id}#{entry.fingerprint[:8]}")
        yield from transcript_events(entry, now_us=time.time_ns() // 1000)


def _marked(event: Event) -> Event:
    labels = event.get("labels") or {}
    # First, since the last attributes are the ones dropped where there are too many.
    attributes = {"replay": "true", **labels.get("attributes", {})}
    marked = event.copy()
    marked["labels"] = {**labels, "attributes": attributes}
    return marked
