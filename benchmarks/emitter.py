"""What recording costs an agent, beside OpenTelemetry spans with the same attributes.

Callproof masks, spools, encodes and sends to real Apache Kafka. The spans are batched and encoded
for OTLP, and go nowhere.
"""

import itertools
import json
import statistics
import tempfile
import time

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

import callproof
from benchmarks.report import Figure, report
from callproof.testing import Recorder
from tests.support.servers import Kafka

ROUNDS = 7
CONVERSATIONS = 150
CALLS_PER_TURN = 8

_numbers = itertools.count(10_000)


def order(order_id):
    return {
        "order_id": order_id,
        "status": "confirmed",
        "customer": {"id": f"u_{order_id}", "email": f"customer{order_id}@example.com"},
        "items": [
            {"sku": f"SKU-{n}041", "name": "Stainless steel bottle, 750 ml", "price": 24.5 + n}
            for n in range(4)
        ],
        "created_at": "2026-05-15T15:04:05Z",
        "delivery": {"carrier": "DHL", "window": "Tuesday, 9:00 to 13:00", "insured": False},
    }


@callproof.tool(ignore="result")
def place_order(order_id, skus, note, result):
    return result


def next_call():
    number = next(_numbers)
    arguments = {
        "order_id": number,
        "skus": ["SKU-0041", "SKU-1041", "SKU-2041", "SKU-3041"],
        "note": "Leave it with the neighbour if nobody is at home.",
    }
    return arguments, order(number)


def conversations(count):
    """Returns the nanoseconds that each call spent in this thread."""
    times = []
    for _ in range(count):
        chat = callproof.conversation(agent="shop", tenant="acme", release="2026.5")
        with chat, chat.turn("Order the bottles."):
            times += [timed(with_callproof, *next_call()) for _ in range(CALLS_PER_TURN)]
    return times


def timed(function, *arguments):
    start = time.perf_counter_ns()
    function(*arguments)
    return time.perf_counter_ns() - start


def with_callproof(arguments, result):
    place_order(**arguments, result=result)


def attributes_of_events():
    """The fields of a call's events, as Callproof publishes them, without the empty ones."""
    with Recorder() as recorder:
        conversations(1)
    events = recorder.events[3:6]
    return [
        {
            name: value
            for name, value in (event | event["labels"]).items()
            if isinstance(value, str | int)
        }
        for event in events
    ]


class EncodingExporter(SpanExporter):
    def export(self, spans):
        encode_spans(spans).SerializeToString()
        return SpanExportResult.SUCCESS


def measure(run, flush):
    """Microseconds per call: the median in the caller's thread, and the whole process's CPU."""
    start = time.process_time()
    times = run()
    assert flush(60_000)
    return statistics.median(times) / 1000, (time.process_time() - start) / len(times) * 1e6


def span_contender(attribute_sets):
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(EncodingExporter(), max_queue_size=100_000))
    tracer = provider.get_tracer("benchmark")

    def record_call(arguments, result):
        for attributes in attribute_sets:
            with tracer.start_as_current_span("execute_tool", attributes=attributes) as span:
                if "arguments" in attributes:
                    span.set_attribute("arguments", json.dumps(arguments))
                if "result" in attributes:
                    span.set_attribute("result", json.dumps(result))

    def run():
        return [timed(record_call, *next_call()) for _ in range(CONVERSATIONS * CALLS_PER_TURN)]

    return run, provider.force_flush


def main() -> int:
    request, start, end = attributes_of_events()
    contenders = {
        "Callproof, 3 events": (lambda: conversations(CONVERSATIONS), callproof.flush),
        "3 spans, one for each event": span_contender([request, start, end]),
        "1 span for the whole call": span_contender([request | start | end]),
    }
    with Kafka() as cluster, tempfile.TemporaryDirectory() as spool:
        callproof.configure(kafka=cluster.fresh_topics(), spool_dir=spool, digest_key="benchmark")
        # Interleaved, so that a busy moment on the machine hits all alike. The first warms up.
        rounds = [[measure(*each) for each in contenders.values()] for _ in range(ROUNDS + 1)][1:]
    figures = [Figure("Events dropped", callproof.dropped_events(), at_most=0)]
    targets = {"Caller's thread": (0.25, 0.5), "Total CPU": (0.5, None)}
    for column, (cost, (target, whole_target)) in enumerate(targets.items()):
        ours, same, single = (
            statistics.median(row[index][column] for row in rounds) for index in range(3)
        )
        figures += [
            *(
                Figure(f"{cost}, µs per call: {name}", value)
                for name, value in zip(contenders, (ours, same, single), strict=True)
            ),
            Figure(f"{cost}: an event to a span", ours / same, at_most=target),
            Figure(f"{cost}: a whole call to one span", ours / single, at_most=whole_target),
        ]
    return report("Emitter", figures)


if __name__ == "__main__":
    raise SystemExit(main())
