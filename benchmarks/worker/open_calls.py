"""100,000 calls that have started and not ended: their memory, and handing them over."""

from collections.abc import Iterator

from benchmarks import workload
from benchmarks.report import Figure
from benchmarks.worker import checks, contenders
from benchmarks.worker.bench import Bench
from benchmarks.worker.meter import drain
from benchmarks.worker.traffic import Traffic
from callproof_schemas import topics
from callproof_schemas.records import Event
from tests.support.topic_io import read_topic

_OPEN_CALLS = 100_000
_CONCURRENT = 1000
_ENDED_CONVERSATIONS = 100


def open_calls(bench: Bench) -> Iterator[Figure]:
    # A conversation costs more than a call, so one call in each is the worst case.
    for calls_each in (10, 1):
        count = bench.scaled(_OPEN_CALLS / calls_each)
        opened = (events[:-1] for events in _conversations(count, calls_each))
        kafka, traffic, first = bench.work(Traffic.of(opened, concurrent=_CONCURRENT))

        # Only a worker that has restored these calls can join their ends to them.
        last_events = (e[-1:] for e in _conversations(min(count, _ENDED_CONVERSATIONS), calls_each))
        ends = Traffic.of(last_events, concurrent=_CONCURRENT)
        ends.publish_live(kafka)
        second = drain(contenders.worker(kafka), len(traffic) + len(ends))
        calls = read_topic(kafka, topics.CALLS)
        joined = {c["call_id"] for c in calls if c["requested_at"] and c["ended_at"]}
        checks.same("calls ended after the takeover", joined, ends.call_ids)

        name = f"{len(traffic.call_ids):,} open calls, {calls_each} a conversation"
        yield Figure(
            f"{name}: peak MB", first.peak_megabytes, at_most=300 if calls_each == 1 else None
        )
        yield Figure(f"{name}: next owner's peak MB", second.peak_megabytes, at_most=300)
        yield Figure(f"{name}: seconds to take over", second.seconds, at_most=15)


def _conversations(count: int, calls_each: int) -> Iterator[list[Event]]:
    """One response with that many calls, which all start. The last event ends the first."""
    for events in workload.conversations(count, turns=1, fault_rate=0):
        request, output, start, end = [e for e in events if e.get("phase") != "opened"][:4]
        parallel = [
            *(_for_call(request, number) for number in range(calls_each)),
            output,
            *(_for_call(start, number) for number in range(calls_each)),
            _for_call(end, 0),
        ]
        yield [event | {"seq": seq} for seq, event in enumerate(parallel)]


def _for_call(event: Event, number: int) -> Event:
    ids = event.keys() & {"event_id", "call_id", "execution_id", "arguments_digest"}
    return event | {name: f"{event[name][:-1]}{number}" for name in ids}
