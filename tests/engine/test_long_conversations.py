"""Going on from a summary, and outliving the content's retention."""

from random import Random

import pytest

from callproof_streams.engine import Engine, latest
from callproof_streams.engine.session import Session
from tests.engine.helpers import CREATED, HOUR, faults, states, verdicts
from tests.support.durable import durable_engine
from tests.support.script import Script

DAY = 24 * HOUR
TOOLS = ("create_ticket", "get_ticket", "load_data", "send_email")
SAID = ("I created the ticket.", "I sent the email.", "I created ticket T-3.", "Anything else?")


class Live:
    """Follows a script as a worker does, with a checkpoint after every step."""

    def __init__(self, script):
        self.script, self.engine = script, durable_engine(turns=True)
        self.state, self.records, self.taken = {}, [], 0

    def wait(self, seconds):
        for event, at_ms in self.script.timed[self.taken :]:
            self.engine.add(event, at_ms)
        self.taken = len(self.script.timed)
        self.script.wait(seconds)
        while (at_ms := self.engine.next_wake_ms) is not None and at_ms <= self.script.now_ms:
            self.records += self.engine.advance(at_ms)
            self.state |= dict(self.engine.take_state())

    def holds(self, text):
        return any(text in value.lower() for value in self.state.values() if value)


@pytest.fixture
def replays(monkeypatch):
    """The number of pages that each read."""
    counts, replay = [], Session._replay

    def counted(session):
        counts.extend(filter(None, [session.pages.count]))
        return replay(session)

    monkeypatch.setattr(Session, "_replay", counted)
    return counts


def long_conversation():
    s = Script()
    for number in range(60):
        s.call(f"c{number}", "create_ticket", {"n": number}, {"id": f"T-{number}"})
        s.answer(f"I created ticket T-{number}.", asked="File it.", tools=TOOLS)
        s.next_turn()
    live = Live(s)
    live.wait(HOUR)
    assert live.engine.conversation_count == 0
    return s, live


def test_an_ordinary_turn_replays_nothing(replays):
    s, live = long_conversation()
    for number in range(3):
        live.records.clear()
        s.call("c1", "send_email", {"to": number}, "sent")
        s.answer("I sent the email.")
        s.next_turn()
        live.wait(HOUR)
        assert (states(live.records), verdicts(live.records)) == (
            ["succeeded"],
            [("supported", None)],
        )
    assert replays == []


def test_a_recap_of_the_oldest_call_is_supported():
    s, live = long_conversation()
    live.records.clear()
    s.answer("I created ticket T-1.")
    live.wait(HOUR)
    assert (verdicts(live.records), faults(live.records)) == ([("supported", None)], [])


def test_expiry_deletes_the_summary_too():
    _, live = long_conversation()
    assert live.state[b"c-1:c1"]
    live.wait(31 * DAY)
    assert not any(value for key, value in live.state.items() if key.startswith(b"c"))


def random_turn(s, random, ids):
    for _ in range(random.randrange(3)):
        call_id = random.choice(ids) if random.random() < 0.1 else f"r{len(ids)}"
        ids.append(call_id)
        s.request(call_id, random.choice(TOOLS), {"n": random.randrange(6)})
        step = random.random()
        if step < 0.06:
            s.phase(call_id, "approval_required")
        elif step < 0.97:
            start = s.start(call_id)
            outcome = random.choice([*["succeeded"] * 6, "failed", "unknown", "accepted"])
            job = {"operation_id": f"j{random.randrange(9)}"} if random.random() < 0.1 else None
            if step < 0.93:
                s.end(call_id, CREATED, outcome=outcome, detail=job)
            if random.random() < 0.01:
                s.lose(start)
    late = random.random()
    if late < 0.08:
        s.other_process().end(random.choice(ids), "ok")
    elif late < 0.16:
        s.verify(random.choice(ids), random.choice(["passed", "failed"]))
    elif late < 0.2:
        s.timed.append((random.choice(s.events), s.now_ms))
    if random.random() < 0.9:
        described = {"name": "load_data", "definition": {"read_only": random.random() < 0.5}}
        s.answer(random.choice(SAID), tools=[described] if random.random() < 0.1 else None)
    s.next_turn()


def final(records):
    return {
        each["id"]: {name: value for name, value in each.items() if name != "revision"}
        for each in latest(records)
        if each.get("status") != "resolved"
    }


@pytest.mark.parametrize("seed", range(12))
def test_summaries_change_no_verdict(seed):
    (s, live), random, ids = long_conversation(), Random(seed), ["c1", "c59"]
    for _ in range(12):
        random_turn(s, random, ids)
        live.wait(random.choice([5, 700, 700, HOUR, DAY]))
    live.wait(4 * DAY)
    engine, records = Engine(turns=True), []
    for event, at_ms in s.timed:
        records += engine.advance(at_ms)
        engine.add(event, at_ms)
    assert final(live.records) == final(records + engine.advance(s.now_ms))


def test_text_leaves_a_conversation_that_goes_on_and_its_verdicts_stand():
    s = Script()
    s.call("a", "refund_order", {"order": "W-4471", "why": "zebra"}, {"status": "refunded"})
    s.answer("I refunded order W-4471. I sent the zebra email.", asked="My zebra broke.")
    live = Live(s)
    live.wait(DAY)
    before, live.records = live.records, []
    assert len(faults(before)) == 1
    for _ in range(3):
        assert live.holds(b"zebra")
        s.next_turn()
        s.answer("Hello.")
        live.wait(10 * DAY)
    assert not live.holds(b"zebra")
    assert not live.holds(b"4471")
    s.next_turn()
    s.answer("I refunded order W-4471 last month.")
    live.wait(60)
    assert faults(live.records) == []
    assert not {each["id"] for each in before} & {each["id"] for each in live.records}
