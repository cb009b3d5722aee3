"""What a long conversation needs to go on without a replay: little more than its latest calls.

It is only a short cut. Nothing in it is judged again, and whatever could change a verdict that
it stands for raises `NeedsHistoryError`, upon which the pages are replayed.
"""

from collections.abc import Iterator
from typing import cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from callproof_streams.engine import past
from callproof_streams.engine.calls.call import Execution, JoinedCall
from callproof_streams.engine.calls.index import TOOL_LOOKAHEAD
from callproof_streams.engine.detectors.evidence import MAX_TOOLS, calls_in_view, context_in_view
from callproof_streams.engine.facts import (
    Delivery,
    End,
    EventFact,
    Output,
    Request,
    Start,
    Verification,
)
from callproof_streams.engine.index import FactIndex
from callproof_streams.engine.past import Past
from callproof_streams.engine.sequence import Producer
from callproof_streams.engine.state.pages import FORMAT_VERSION, versioned_body
from callproof_streams.engine.toolbox import Definitions

_MAX_BYTES = 512 * 1024
_LATEST_PRODUCERS = 16
_First = Request | Start | End | Verification


class _Call(Struct, array_like=True, gc=False):
    id: str
    first: _First
    requests: list[Request]
    executions: list[tuple[Start | None, list[End]]]
    verifications: list[Verification]
    deliveries: list[Delivery]


class Summary(Struct, array_like=True, gc=False):
    pages: int
    """It holds only while the conversation has this many."""
    past: Past
    floors: dict[str, int]
    latest: list[EventFact]
    """Of each of the latest producers."""
    calls: list[_Call]
    context: list[Output]
    definitions: Definitions
    used_tools: list[str]


_decode = msgspec.msgpack.Decoder(Summary).decode


def read_summary(value: bytes) -> Summary:
    return _decode(versioned_body(value))


def summarise(known: FactIndex, pages: int, wake_ms: int | None) -> bytes | None:
    """Of a conversation that is wholly judged. None where only a replay would be right."""
    if known.with_holes or known.unmatched_deliveries or len(known.keys) > 1:
        return None
    if len(known.calls.by_tool) > MAX_TOOLS:
        return None
    facts = [cast(EventFact, each.latest) for each in known.producers.values() if each.latest]
    latest = sorted(facts, key=lambda fact: fact.at_ms)[-_LATEST_PRODUCERS:]
    kept = {fact.producer_id for fact in latest}
    calls = calls_in_view(known.calls, len(known.calls.calls))
    before = known.past or Past()
    marks = {past.mark(*each) for each in _to_mark(known, kept)}
    summary = Summary(
        pages,
        Past(
            before.marks + b"".join(sorted(each for each in marks if each not in before.marks)),
            max([before.until_us, *(fact.occurred_at for fact in known.facts.values())]),
            wake_ms,
            next(iter(known.keys), before.key_id),
            before.lacks_calls or len(calls) < len(known.calls.calls),
        ),
        dict(known.floors),
        [_bare(each) if isinstance(each, Output) else each for each in latest],
        [*map(_stored, calls)],
        [*map(_bare, context_in_view(known, kept))],
        *known.toolbox.contents(),
    )
    value = FORMAT_VERSION + msgspec.msgpack.encode(summary)
    return value if len(value) <= _MAX_BYTES else None


def restore(known: FactIndex, summary: Summary) -> None:
    known.toolbox.restore(summary.definitions, summary.used_tools)
    for fact in summary.latest:
        producer = known.producers[fact.producer_id] = Producer(fact.producer_id, fact.seq)
        producer.add(fact)
    for call in summary.calls:
        known.calls.add(_joined(call))
    for output in summary.context:
        known.add_context(output)
    known.past = replace(summary.past, next_seqs={f.producer_id: f.seq + 1 for f in summary.latest})


def _to_mark(known: FactIndex, kept: set[str]) -> Iterator[tuple[str, str]]:
    for fact in known.facts.values():
        yield past.TURN, fact.request_id
        if not isinstance(fact, Output):
            yield past.CALL, fact.call_id
        if isinstance(fact, End) and fact.operation_id:
            yield past.JOB, fact.operation_id
    for producer in known.producers.values():
        if producer.id not in kept or known.is_awaited((producer, producer.next_seq)):
            yield past.PRODUCER, producer.id
    for tool in known.awaited_tools():
        yield past.TOOL, tool
    for call in known.calls.calls:
        if call.is_unmet:
            again, of_tool = known.calls.watch_following(call)
            if call.operation and not any(each.has_worked for each in again):
                yield past.OPERATION, "".join(call.operation)
            if len(of_tool) < TOOL_LOOKAHEAD and not any(each.has_worked for each in of_tool):
                yield past.TOOL, call.tool


def _bare(output: Output) -> Output:
    return replace(output, claims=(), promise=None, deliveries=None, written_calls=())


def _stored(call: JoinedCall) -> _Call:
    executions = [(each.start, each.ends) for each in call.executions]
    first = cast(_First, call.first)
    return _Call(call.id, first, call.requests, executions, call.verifications, call.deliveries)


def _joined(stored: _Call) -> JoinedCall:
    call = JoinedCall(stored.first, stored.requests, [], stored.verifications, stored.deliveries)
    for start, ends in stored.executions:
        call.executions.append(execution := Execution(start or ends[0], start, []))
        execution.add_ends(ends)
    call.id = stored.id
    call.conclude()
    return call
