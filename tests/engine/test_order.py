"""The final verdicts depend on the events alone: not on order, redelivery or restarts."""

from random import Random

import pytest

from benchmarks.workload import conversations
from callproof_streams.engine import latest
from tests.engine.helpers import CREATED
from tests.support.durable import durable_engine
from tests.support.script import START_MS, Script

DAY_MS = 86_400_000
TOOLS = ("create_ticket", "get_ticket", "send_email")
TEXTS = (
    "I created the ticket.",
    "Created T-731 and sent the email.",
    "I could not do that.",
    '{"name": "send_email", "arguments": {}}',
    None,
)
RESULTS = (CREATED, "Error: locked", {"status": "accepted", "job_id": "j1"}, "ok")
PHASES = ("opened", "approval_required", "approved", "denied", "dispatched", "cancelled")


def tangled_conversation(random):
    """Few ids, tools and arguments, used carelessly, so that every tie-break comes into play."""
    agent = Script()
    agent.producer_id = "agent"
    executor = agent.other_process(skew_ms=random.choice((0, -3_600_000, 3_600_000)))
    executor.producer_id = "executor"
    for _ in range(random.randint(3, 14)):
        _tangled_step(random, agent, random.choice((agent, agent, executor)))
        if random.random() < 0.25:
            agent.answer(random.choice(TEXTS), finish=random.choice(("completed", "cancelled")))
            agent.next_turn()
            executor.request_id = agent.request_id
    if random.random() < 0.3:
        agent.lose(random.choice(agent.events))
    return agent.events


def _tangled_step(random, agent, executor):
    def maybe(chance):
        return random.random() < chance

    call_id, tool = random.choice(("a", "a", "b", "c", "")), random.choice(TOOLS)
    arguments, response_id = {"n": random.randint(1, 2)}, random.choice((None, "r1", "r2"))
    agent._tools[call_id] = tool
    if maybe(0.3):
        agent.phase(call_id, random.choice(PHASES), response_id=response_id)
    if maybe(0.8):
        renamed = {"former_call_id": random.choice("abc")} if maybe(0.1) else None
        agent.request(call_id, tool, arguments, response_id=response_id, detail=renamed)
    if maybe(0.6):
        described = {"name": tool, "definition": {"read_only": maybe(0.5)}}
        agent.output(
            random.choice(TEXTS),
            response_id=response_id,
            finish=random.choice(("tool_calls", "length")),
            tools=[described, random.choice(TOOLS)] if maybe(0.4) else None,
            asked="Close T-731" if maybe(0.2) else None,
            shown=[agent.shown(call_id, random.choice(RESULTS))] if maybe(0.5) else [],
        )
    if maybe(0.7):
        executor.start(call_id, arguments)
    if maybe(0.7):
        executor.end(
            call_id,
            random.choice(RESULTS),
            outcome=random.choice(("succeeded", "succeeded", "failed", "unknown", "accepted")),
            detail={"operation_id": random.choice((None, "j1")), "inferred": maybe(0.1)},
        )
    if maybe(0.2):
        executor.verify(call_id, random.choice(("passed", "failed")))


def final_verdicts(events, random=None):
    """With `random`, the engine is also advanced, and restarted from its state, along the way."""
    engine, state, records = durable_engine(turns=True), {}, []
    now_ms = START_MS
    for event in events:
        now_ms += random.choice((0, 10, 100)) if random else 0
        engine.add(event, now_ms)
        if random and random.random() < 0.3:
            records += engine.settle(now_ms) if random.random() < 0.5 else engine.advance(now_ms)
        if random and random.random() < 0.05:
            state |= dict(engine.take_state())
            engine = durable_engine(state, turns=True)
    records += engine.settle(now_ms) + engine.advance(START_MS + 10 * DAY_MS)
    # When an event arrived is not a verdict.
    timing = ("revision", "received_at", "due_at")
    return {
        record["id"]: {name: value for name, value in record.items() if name not in timing}
        for record in latest(records)
        if record.get("status") != "resolved"
    }


def redelivered_and_shuffled(events, random):
    delivered = events + random.choices(events, k=len(events) // 3) if events else []
    random.shuffle(delivered)
    return delivered


@pytest.mark.parametrize("block", range(4))
def test_any_interleaving_of_a_tangled_conversation(block):
    for seed in range(block * 100, block * 100 + 100):
        random = Random(seed)
        events = tangled_conversation(random)
        expected = final_verdicts(events)
        assert final_verdicts(redelivered_and_shuffled(events, random), random) == expected, seed


def test_any_interleaving_of_realistic_conversations():
    kinds = set()
    for seed, events in enumerate(conversations(40, fault_rate=0.3, start_micros=START_MS * 1000)):
        random = Random(seed)
        expected = final_verdicts(events)
        assert final_verdicts(redelivered_and_shuffled(events, random), random) == expected, seed
        kinds |= {record.get("kind") for record in expected.values()}
    assert {"orphaned_call", "stuck_stream", "unsupported_claim", "masked_error"} <= kinds
