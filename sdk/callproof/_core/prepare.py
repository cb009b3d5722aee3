"""The slow half of recording an event, done off the agent's thread: checks, digests and masks."""

from callproof._core.raw import RawEvent
from callproof_formats.arguments import check_arguments
from callproof_formats.masking import Masker
from callproof_formats.masking.content import Content
from callproof_schemas.records import Event, ExecutionStart


def prepare(raw: RawEvent, masker: Masker) -> Event:
    """Leaves `raw` as it is."""
    event = raw.event.copy()
    event["event_id"] = f"{event['producer_id']}-{event['seq']}"
    if event["type"] == "execution-start":
        _drop_arguments_if_as_requested(event, raw.requested, masker)
        # One that is the same on every host was made with no secret, and could be guessed.
        if (key := event.get("idempotency_key")) and masker.key.is_generated:
            event["idempotency_key"] = masker.digest(key)
    elif event["type"] == "tool-request" and raw.has_json_arguments:
        check_arguments(event, raw.schema)
    return (masker.withholding if raw.withheld else masker).mask(event)


def _drop_arguments_if_as_requested(
    event: ExecutionStart, requested: Content | None, masker: Masker
) -> None:
    used = event["arguments"]
    if used is not None and requested is not None:
        digest = event["arguments_digest"] = masker.digest(used)
        if used is requested or digest == masker.digest(requested):
            event["arguments"] = None
