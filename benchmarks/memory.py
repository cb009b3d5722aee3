"""What remembering costs: memory with ten times the conversations, and waking a long one."""

import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.report import Figure, report
from callproof_streams.engine import Engine
from callproof_streams.engine.policy import Policy
from callproof_streams.worker.cache import Cache
from tests.support.durable import durable_engine
from tests.support.script import START_MS, Script

FEW, MANY = 100_000, 1_000_000
BATCH = 1000
HOUR_MS = 3_600_000


def remembered(folder: Path) -> dict[int, float]:
    """Resident megabytes, by the number of conversations. Each has one short exchange."""
    cache = Cache(folder, 0, Policy().timing, on_disk=True)
    cache.open()
    engine, megabytes = Engine(store=cache.pages), {}
    event = Script().answer("Hello.", asked="Hi.")
    for start in range(0, MANY, BATCH):
        now_ms = START_MS + start
        for number in range(start, start + BATCH):
            engine.add(event | {"conversation_id": f"conversation-{number}"}, now_ms)
        engine.advance(now_ms)
        engine.take_state()
        cache.commit("", 0)
        if start + BATCH in (FEW, MANY):
            megabytes[start + BATCH] = psutil.Process().memory_info().rss / 1e6
    cache.close(keep=False)
    return megabytes


def waking_seconds(events: int) -> float:
    script, engine = Script(), durable_engine()
    while len(script.events) < events:
        script.call(str(len(script.events)), "get_ticket", {"id": len(script.events)}, "ok")
        script.answer("It is open.")
        script.next_turn()
    for event in script.events:
        engine.add(event, START_MS)
    state = {}
    for minutes in (1, 20, 21):
        engine.advance(START_MS + minutes * 60_000)
        state |= dict(engine.take_state())
    assert engine.conversation_count == 0
    engine = durable_engine(state)
    script.wait(3600)
    began = time.process_time()
    script.call("new", "create_ticket", {"title": "Printer"}, {"id": "T-1"})
    script.answer("I created the ticket.")
    for event in script.events[-4:]:
        engine.add(event, START_MS + HOUR_MS)
    engine.settle(START_MS + HOUR_MS)
    return time.process_time() - began


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        megabytes = remembered(Path(folder))
    short, long = (min(waking_seconds(events) for _ in range(3)) for events in (100, 10_000))
    figures = [
        Figure("1,000,000 conversations, MB", megabytes[MANY], at_most=500),
        Figure("Against 100,000", megabytes[MANY] / megabytes[FEW], at_most=1.2),
        Figure("Waking 10,000 events, ms", long * 1000),
        Figure("Against 100", long / short, at_most=3),
    ]
    return report("Memory", figures)


if __name__ == "__main__":
    sys.exit(main())
