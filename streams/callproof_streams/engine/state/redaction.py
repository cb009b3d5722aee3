"""Takes the text out of old facts, in a conversation that outlives the content's retention.

What was called, when, and how it ended stays. Values become unknown, which accuses nobody.
"""

from collections.abc import Iterator

from msgspec.msgpack import encode
from msgspec.structs import replace

from callproof_streams.engine.claims.model import WITHHELD, Observation
from callproof_streams.engine.facts import End, EventFact, Output, Request, Start, Verification
from callproof_streams.engine.state.pages import Head, page_of, value_of
from callproof_streams.engine.state.traces import anomaly_in


def redact(values: list[bytes], head: Head, until_ms: int) -> Iterator[tuple[int, bytes]]:
    """Yields the pages that change, with their numbers, and brings `head` up to date."""
    pages, before_ms = [page_of(value) for value in values], head.redacted_ms
    times = [fact.at_ms for page in pages for fact in page.facts]
    head.redacted_ms = until_ms
    head.text_since_ms = min((at_ms for at_ms in times if at_ms > until_ms), default=None)
    for number, page in enumerate(pages):
        for fact in page.facts:
            if before_ms < fact.at_ms <= until_ms:
                _blank(fact)
        page.changes = [
            (scope, id_, trace and _blank_trace(trace, until_ms))
            for scope, id_, trace in page.changes
        ]
        if (value := value_of(page)) != values[number]:
            yield number, value


def _blank(fact: EventFact) -> None:
    if isinstance(fact, Request | Start) and fact.arguments:
        fact.arguments.observed = _outline(fact.arguments.observed)
    if isinstance(fact, Request):
        fact.note = None
    elif isinstance(fact, End):
        fact.result = _outline(fact.result)
    elif isinstance(fact, Verification):
        fact.disagreement = None
    elif isinstance(fact, Output):
        fact.intent = fact.promise = None
        fact.claims = fact.written_calls = ()
        fact.given = fact.given and WITHHELD


def _outline(observed: Observation) -> Observation:
    strict = "neutral" if observed.echo else observed.strict
    return replace(
        WITHHELD,
        status=observed.status,
        strict=strict,
        command=observed.command,
        reports=observed.reports,
    )


def _blank_trace(trace: bytes, until_ms: int) -> bytes:
    anomaly = anomaly_in(trace)
    if anomaly is None or anomaly["received_at"] > until_ms * 1000:
        return trace
    return encode(anomaly | {"summary": "", "expected": None, "observed": None})
