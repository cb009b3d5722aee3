"""What a durable engine stores, and that its cost per event stays flat."""

import json
import sys
from base64 import b64decode
from pathlib import Path

import pytest

from benchmarks.workload import conversations
from callproof_connectors.kafka.erasing import erasure_events
from callproof_schemas.codec import Codec
from callproof_streams.engine import Engine
from callproof_streams.engine.state.pages import PAGE_BYTES, StateError
from callproof_streams.engine.state.store import StoreError
from tests.engine.helpers import CREATED, HOUR, TICKET, faults, states
from tests.support.durable import durable_engine
from tests.support.script import START_MS, Script

DAY = 24 * HOUR


def save(engine, state):
    for key, value in engine.take_state():
        if value is None:
            del state[key]
        else:
            state[key] = value
    return state


def fed(events, at_ms=START_MS):
    engine = durable_engine()
    for event in events:
        engine.add(event, at_ms)
    return engine


def test_a_restored_engine_keeps_its_deadlines_and_repeats_nothing():
    s = Script()
    s.call("a", "get_ticket", {"id": 1}, CREATED)
    s.request("b", "create_ticket", TICKET)
    engine = fed(s.events)
    before = engine.advance(START_MS + 10_000)
    after = durable_engine(save(engine, {})).advance(START_MS + 61_000)
    assert [record["kind"] for record in after] == ["orphaned_call"]
    assert after[0]["revision"] > before[0]["revision"]


def test_a_sleeping_conversation_wakes_with_all_it_knew():
    s = Script()
    s.request("a", "create_ticket", TICKET)
    engine, state = fed(s.events), {}
    records = []
    for minutes in (2, 6, 7):
        records += engine.advance(START_MS + minutes * 60_000)
        save(engine, state)
    assert engine.conversation_count == 0
    s.wait(8 * 60)
    for event in (s.events[0], s.start("a", TICKET), s.end("a", CREATED)):
        engine.add(event, s.now_ms)
    records += engine.settle(s.now_ms)
    assert (states(records), faults(records)) == (["succeeded"], [])


@pytest.mark.parametrize(("count", "awake"), [(100, 100), (1000, 400)])
def test_quiet_conversations_sleep_early_only_in_a_crowd(count, awake):
    engine = fed(Script(f"c{n}").request("a", "create_ticket", TICKET) for n in range(count))
    for seconds in (10, 11):
        engine.advance(START_MS + seconds * 1000)
        engine.take_state()
    assert engine.conversation_count == awake
    assert len(faults(engine.advance(START_MS + 61_000))) == count


def test_expiry_deletes_every_page_and_is_remembered_across_a_restart():
    s = Script()
    s.call("a", "create_ticket", TICKET, CREATED)
    engine = fed(s.events)
    state = save(engine, {})
    engine.advance(START_MS + 31 * DAY * 1000)
    save(engine, state)
    assert not any(b"printer" in value.lower() for value in state.values())
    engine = durable_engine(state)
    s.wait(32 * DAY)
    engine.add(s.answer("I created the ticket."), s.now_ms)
    assert [record["reason"] for record in engine.settle(s.now_ms)] == ["history_expired"]


def asleep_for(seconds, script):
    """An engine that has judged the script, and then had nothing in memory for that long."""
    engine, state, records = fed(script.events), {}, []
    for waited in (10, 400, seconds):
        records += engine.advance(script.now_ms + waited * 1000)
        save(engine, state)
    script.wait(seconds)
    return durable_engine(state), records


@pytest.mark.parametrize("seconds", [3660, 29 * DAY])
def test_a_false_claim_after_a_pause_is_caught(seconds):
    s = Script()
    s.answer("Hi.")
    engine, _ = asleep_for(seconds, s)
    s.next_turn()
    engine.add(s.answer("I refunded your order."), s.now_ms)
    assert faults(engine.settle(s.now_ms)) == [("unsupported_claim", "no_call", "critical")]


@pytest.mark.parametrize("seconds", [65 * 60, 8 * HOUR, 4 * DAY])
def test_work_that_ends_late_resolves_its_anomaly(seconds):
    s = Script()
    s.request("a", "create_ticket", TICKET)
    s.start("a", TICKET)
    engine, records = asleep_for(seconds, s)
    assert len(faults(records)) == 1
    engine.add(s.end("a", CREATED), s.now_ms)
    records += engine.settle(s.now_ms)
    assert (states(records), faults(records)) == (["succeeded"], [])


def test_a_loss_of_input_reaches_conversations_that_sleep():
    s = Script()
    s.answer("Hi.")
    engine, _ = asleep_for(HOUR, s)
    engine.report_loss("execution-end/0/5", "Offsets were deleted.", s.now_ms)
    engine.advance(s.now_ms)
    engine.add(s.answer("I refunded your order."), s.now_ms + 1)
    assert [record["reason"] for record in engine.settle(s.now_ms + 1)] == ["gap"]


def test_an_erasure_deletes_every_page_and_leaves_doubt():
    s = Script()
    s.call("a", "create_ticket", TICKET, CREATED)
    state = save(fed(s.events), {})
    engine = durable_engine(state)
    engine.add(*erasure_events([s.events[0]["conversation_id"]]), s.now_ms)
    engine.add(s.answer("I created the ticket."), s.now_ms)
    assert [record["reason"] for record in engine.settle(s.now_ms)] == ["erased", "history_expired"]
    assert not any(b"printer" in value.lower() for value in save(engine, state).values())


def test_a_huge_conversation_is_stored_in_capped_pages():
    [events] = conversations(1, turns=300)
    engine = fed(events)
    assert engine.settle(START_MS)
    state = save(engine, {})
    assert len(state) > 4
    assert max(map(len, state.values())) <= PAGE_BYTES + 1
    assert durable_engine(state).settle(START_MS) == []


def test_huge_content_gives_small_state_and_outputs_that_encode():
    s = Script()
    big = "x" * 400_000
    s.request(
        "a", "create_ticket", {"title": big}, model=big, detail={"note": big}, schema_valid=False
    )
    s.start("a", {"title": big})
    s.end("a", big, outcome="failed", error={"error_code": big, "message": big})
    s.answer(f"I created the ticket {big}.", asked=big, model=big)
    engine = fed(s.events)
    assert max(len(Codec().encode(record)) for record in engine.settle(START_MS)) < 4000
    assert sum(map(len, save(engine, {}).values())) < 16_000


def test_a_damaged_page_asks_for_a_rebuild_and_drops_no_conversation():
    s, dropped = Script(), []
    engine = fed([s.request("a", "create_ticket", TICKET)])
    state = save(engine, {})
    engine.add(s.start("a", TICKET), START_MS)
    engine = durable_engine(save(engine, state), on_error=lambda *error: dropped.append(error))
    engine._store.run("UPDATE pages SET crc = 0 WHERE page = 0")
    with pytest.raises(StoreError):
        engine.advance(START_MS + 10_000)
    assert dropped == []


def test_state_of_a_newer_release_or_with_missing_pages_is_refused():
    s = Script()
    s.request("a", "create_ticket", TICKET)
    [(key, page)] = fed(s.events).take_state()
    with pytest.raises(StateError, match="newer release"):
        durable_engine({key: b"\x03" + page[1:]})
    with pytest.raises(StateError, match="missing"):
        durable_engine({key.replace(b"c0:", b"c1:"): page})


def function_calls_per_event(events):
    engine, count = Engine(), 0

    def tally(*_):
        nonlocal count
        count += 1

    sys.setprofile(tally)
    try:
        for number, event in enumerate(events):
            engine.add(event, START_MS + number * 1000)
            engine.advance(START_MS + number * 1000)
    finally:
        sys.setprofile(None)
    return count / len(events)


def many_turns(size):
    return next(conversations(1, turns=size // 2, fault_rate=0.1))


def one_turn_with_one_id(size):
    s = Script()
    for number in range(size):
        s.call("call_0", "create_ticket", {"n": number}, CREATED, response_id=f"r{number}")
    return s.events


def one_id_in_every_turn(size):
    s = Script()
    for number in range(size):
        s.call("call_0", "create_ticket", {"n": number}, CREATED)
        s.answer()
        s.next_turn()
    return s.events


@pytest.mark.parametrize("make", [many_turns, one_turn_with_one_id, one_id_in_every_turn])
def test_an_events_work_does_not_grow_with_its_conversation(make):
    function_calls_per_event(make(60))  # Fills the caches.
    assert function_calls_per_event(make(400)) < 1.3 * function_calls_per_event(make(100))


def test_the_first_state_format_opens_whole():
    sample = json.loads((Path(__file__).parents[1] / "stored/engine-state-v1.json").read_text())
    engine = durable_engine({key.encode(): b64decode(value) for key, value in sample.items()})
    recap = Script("expired", start_ms=START_MS + 30_000)
    engine.add(recap.answer("I created the ticket."), recap.now_ms)
    # Only records that have gained fields come again, and its open call still has its deadline.
    records = engine.advance(START_MS + 61_000)
    found = [(r["conversation_id"], r["type"], r.get("reason") or r["state"]) for r in records]
    assert sorted(found) == [
        ("conversation-1", "anomalies", "deadline"),
        ("conversation-1", "anomalies", "verification_failed"),
        ("conversation-1", "calls", "failed"),
        ("conversation-1", "calls", "requested"),
        ("conversation-1", "claims", "verification_failed"),
        ("expired", "claims", "history_expired"),
    ]


def test_the_second_state_format_opens_whole():
    sample = json.loads((Path(__file__).parents[1] / "stored/engine-state-v2.json").read_text())
    engine = durable_engine({key.encode(): b64decode(value) for key, value in sample.items()})
    s = Script("sample", start_ms=START_MS + 30_000)
    engine.add(s.answer("I refunded $490."), s.now_ms)
    records = engine.advance(START_MS + 70_000)
    assert {each["reason"] for each in records if each["type"] == "anomalies"} == {
        "deadline",
        "wrong_value",
    }
