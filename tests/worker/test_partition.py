"""A partition driven by hand: no Kafka, and the broker's time equals the local one."""

import itertools
from contextlib import suppress
from pathlib import Path

import pytest

from callproof_schemas import topics
from callproof_schemas.admin import SetupError
from callproof_schemas.codec import Codec
from callproof_schemas.errors import RegistryError
from callproof_schemas.limits import MAX_EVENT_BYTES
from callproof_streams.engine import Engine, publisher
from callproof_streams.worker import partition as partition_module
from callproof_streams.worker.checkpoint import Checkpoint
from callproof_streams.worker.clock import Probe, Stamp
from callproof_streams.worker.partition import HOLD_MS, Fetch, Layout, Partition
from tests.support.durable import durable_engine
from tests.support.script import START_MS, Script, of_type, open_anomalies
from tests.worker.messages import Message

FORMATS = Path(__file__).parents[1] / "stored"
NOTHING_READ = Checkpoint(offsets=dict.fromkeys(topics.INPUTS, 0))


class Driver:
    """Plays Kafka and the store for one partition."""

    def __init__(self, *, codec=None, partition_count=1):
        self.now_ms = START_MS - 60_000
        self.logs = {name: [] for name in topics.INPUTS}
        self.outputs, self.state, self.checkpoint = [], {}, NOTHING_READ
        self.dropped, self.probe = [], Probe({})
        self.layout = Layout(
            codec=codec or Codec(), topic_prefix="test.", partition_count=partition_count
        )
        self.restart()
        self.run_until(START_MS)

    def restart(self):
        engine = durable_engine(self.state, on_error=lambda *_: self.dropped.append(1))
        barrier = Stamp(self.now_ms, self.now_ms, self.now_ms)
        self.partition = Partition(0, self.layout, engine, self.checkpoint, barrier)

    def append(self, *events):
        for event in events:
            self.append_bytes(event["type"], event["conversation_id"], Codec().encode(event))

    def append_bytes(self, name, key, value):
        log = self.logs[name]
        log.append(Message(len(log), self.now_ms, key and key.encode(), value))

    def turn(self, *, stalled=(), probe=True):
        for name, offset in self.partition.wanted().items():
            if name not in stalled:
                fetch = Fetch(offset, len(self.logs[name]), self.logs[name][offset:])
                self.partition.receive(name, fetch, self.now_ms)
        if probe:
            ends = {(name, 0): len(log) for name, log in self.logs.items()}
            self.probe = self.probe.then(ends, self.now_ms, self.now_ms)
        self.partition.step(self.probe, self.now_ms)

    def commit(self):
        outputs, state, self.checkpoint = self.partition.take_changes()
        self.outputs += outputs
        self.state |= state

    def run_until(self, until_ms, **options):
        while self.now_ms < until_ms:
            self.now_ms += 1000
            self.turn(**options)
            self.commit()

    def run(self, seconds, **options):
        self.run_until(self.now_ms + seconds * 1000, **options)

    def of(self, type_):
        return [output for output in self.outputs if output["type"] == type_]


def honest(conversation_id="c1"):
    script = Script(conversation_id)
    script.call("call-1", "create_ticket", {"title": "Printer"}, {"id": "T-1"})
    script.answer("I created the ticket.")
    return script.events


def test_a_deadline_passes_on_a_silent_partition():
    driver = Driver()
    driver.append(honest()[0])
    driver.run(59)
    assert not driver.of("anomalies")
    driver.run(5)
    assert [each["kind"] for each in open_anomalies(driver.outputs)] == ["orphaned_call"]


def test_an_input_that_lags_for_an_hour_accuses_nobody():
    driver = Driver()
    driver.append(*honest())
    driver.run(3600, stalled=[topics.EXECUTION_START])
    assert driver.partition.delay_ms(driver.now_ms) >= 3_600_000
    driver.run(5)
    assert not driver.of("anomalies")
    assert [each["verdict"] for each in driver.of("claims")] == ["supported"]


@pytest.mark.parametrize("restart", [False, True], ids=["outage", "restart"])
@pytest.mark.parametrize(("late_ms", "accused"), [(HOLD_MS - 2000, False), (HOLD_MS + 3000, True)])
def test_emitters_get_time_to_reconnect(restart, late_ms, accused):
    driver = Driver()
    request, *rest = honest()
    driver.append(request)
    driver.run(5)
    driver.now_ms += 600_000
    if restart:
        driver.probe = Probe({}, asked_local_ms=driver.now_ms)
        driver.restart()
    driver.run(late_ms / 1000)
    driver.append(*rest)
    driver.run(30)
    assert bool(driver.of("anomalies")) == accused
    assert not open_anomalies(driver.outputs)


def test_records_that_come_before_the_first_probe_after_an_outage_accuse_nobody():
    driver = Driver()
    driver.append(honest()[0])
    driver.run(5)
    driver.now_ms += 600_000
    for name in topics.INPUTS:
        driver.append_bytes(name, "other", b"garbage")
    driver.run(1, probe=False)
    assert driver.partition.delay_ms(driver.now_ms) == 1000
    assert not driver.of("anomalies")


def test_a_restart_at_any_point_gives_the_same_results():
    def results(restart_at):
        driver = Driver()
        for position, event in enumerate(events):
            driver.append(event)
            driver.run(1)
            if position == restart_at:
                driver.now_ms += 1000
                driver.turn()
                driver.restart()
        driver.run(30)
        return [
            (each["id"], each.get("state") or each.get("verdict") or each["status"])
            for type_ in ("calls", "claims", "anomalies")
            for each in of_type(driver.outputs, type_)
        ]

    liar = Script("c2")
    liar.call("call-1", "create_ticket", {}, "Error: refused", outcome="failed")
    liar.answer("I created the ticket.")
    events = honest() + liar.events
    undisturbed = results(None)
    assert len(undisturbed) == 5
    for position in range(len(events)):
        assert results(position) == undisturbed


def test_records_that_wait_for_the_clock_are_not_checkpointed_as_read():
    driver = Driver()
    driver.append(*honest())
    driver.run(5, stalled=[topics.EXECUTION_END])
    assert driver.partition.inputs[topics.TOOL_REQUEST].fetch_offset == 1
    assert driver.checkpoint.offsets == NOTHING_READ.offsets


def test_a_fetch_that_is_delivered_twice_counts_once():
    driver = Driver()
    driver.append_bytes(topics.VERIFICATION, "c1", b"garbage")
    for _ in range(2):
        fetch = Fetch(0, 1, driver.logs[topics.VERIFICATION])
        driver.partition.receive(topics.VERIFICATION, fetch, driver.now_ms)
    driver.run(1)
    assert len(driver.of("dead-letters")) == 1


def test_fetching_stops_while_a_commit_is_stuck(monkeypatch):
    monkeypatch.setattr(partition_module, "MAX_UNCOMMITTED_RECORDS", 4)
    driver = Driver()
    driver.append(*honest())
    driver.now_ms += 1000
    driver.turn()
    assert driver.partition.wanted() == {}
    driver.commit()
    assert len(driver.partition.wanted()) == 5


GOOD = Codec().encode(honest()[0])


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("c1", b"{}", "not_avro"),
        ("c1", None, "not_avro"),
        ("c1", GOOD[:40], "malformed"),
        ("c1", GOOD + bytes(MAX_EVENT_BYTES), "oversized"),
        ("c1", GOOD[:2] + bytes(8) + GOOD[10:], "unknown_schema"),
        (None, GOOD, "wrong_key"),
        ("c2" * 5000, GOOD, "wrong_key"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_bad_record_becomes_a_dead_letter_and_work_goes_on(key, value, cause):
    driver = Driver()
    driver.append_bytes(topics.TOOL_REQUEST, key, value)
    driver.append(*honest("good"))
    driver.run(5)
    [letter] = driver.of("dead-letters")
    assert (letter["cause"], letter["topic"], letter["offset"]) == (cause, "test.tool-request", 0)
    assert letter["size"] == len(value or b"")
    assert len(Codec().encode(letter)) < 8000
    assert [each["conversation_id"] for each in driver.of("calls")] == ["good"]


def test_a_record_on_another_keys_partition_becomes_a_dead_letter():
    driver = Driver(partition_count=4)
    # Kafka's own test vectors: murmur2("21") is -973932308, and murmur2("foobar") is -790332482.
    driver.append(*honest("21"), honest("foobar")[0])
    driver.run(5)
    [letter] = driver.of("dead-letters")
    assert (letter["key"], letter["cause"]) == (b"foobar", "wrong_partition")
    assert letter["detail"].endswith("partition 2")


def test_records_wait_for_a_registry_that_is_down():
    class Flaky(Codec):
        calls = itertools.count()

        def decode(self, topic, payload):
            if next(self.calls) == 3:
                raise RegistryError("down")
            return super().decode(topic, payload)

    driver = Driver(codec=Flaky())
    driver.append_bytes("model-output", "c1", b"garbage")
    driver.append(*honest())
    with pytest.raises(RegistryError):
        driver.run(1)
    driver.commit()
    assert driver.checkpoint.offsets == NOTHING_READ.offsets
    driver.run(5)
    assert [each["cause"] for each in driver.of("dead-letters")] == ["not_avro"]
    assert [each["state"] for each in driver.of("calls")] == ["succeeded"]
    assert not driver.of("anomalies")


def test_an_event_that_breaks_the_engine_becomes_a_dead_letter(monkeypatch):
    def add(engine, event, at_ms):
        if event["conversation_id"] == "poison":
            raise KeyError("a bug")
        real(engine, event, at_ms)

    real = Engine.add
    monkeypatch.setattr(Engine, "add", add)
    driver = Driver()
    driver.append(honest("poison")[0], *honest())
    driver.run(5)
    assert [(e["cause"], e["key"]) for e in driver.of("dead-letters")] == [
        ("engine_error", b"poison")
    ]
    assert len(driver.of("calls")) == 1


def test_a_conversation_that_breaks_a_detector_is_dropped_alone(monkeypatch):
    def judge_call(ask, call):
        if call.first.event_id == poison[0]["event_id"]:
            raise KeyError("a bug")
        return real(ask, call)

    poison, real = honest("poison"), publisher.judge_call
    monkeypatch.setattr(publisher, "judge_call", judge_call)
    driver = Driver()
    driver.append(*honest("before"), *poison, *honest("later"))
    driver.run(5)
    driver.restart()
    driver.run(30)
    assert [each["conversation_id"] for each in driver.of("calls")] == ["before", "later"]
    assert driver.dropped == [1]


def test_lost_input_is_reported_once_and_accuses_nobody():
    driver = Driver()
    agent = Script()
    agent.answer("I created the ticket.", tools=["create_ticket"])
    # Another process made the call, and Kafka has deleted what it sent.
    driver.append(*agent.events)
    driver.logs[topics.EXECUTION_END] += [None, None]
    lost = Fetch(0, 2, lost=True, oldest_ms=driver.now_ms + 40_000)
    for _ in range(2):
        driver.restart()
        driver.partition.receive(topics.EXECUTION_END, lost, driver.now_ms)
        driver.run(15)
    driver.run(30)
    paging = [each for each in driver.of("anomalies") if each["severity"] == "critical"]
    assert [(each["kind"], each["reason"]) for each in paging] == [("telemetry_gap", "retention")]
    assert [each["verdict"] for each in driver.of("claims")] == ["not_checkable"]
    assert "2 unread records from test.execution-end[0]@0" in paging[0]["summary"]
    assert driver.checkpoint.offsets[topics.EXECUTION_END] == 2


@pytest.mark.parametrize("outages", [0, 1])
def test_a_loss_excuses_no_later_conversation_though_the_registry_is_down(outages):
    errors = [RegistryError("down")] * outages

    class Flaky(Codec):
        def decode(self, topic, payload):
            if errors and payload == b"garbage":
                raise errors.pop()
            return super().decode(topic, payload)

    driver = Driver(codec=Flaky())
    driver.logs[topics.EXECUTION_END] += [None, None]
    lost = Fetch(0, 2, lost=True, oldest_ms=driver.now_ms)
    driver.partition.receive(topics.EXECUTION_END, lost, driver.now_ms)
    driver.now_ms += 1000
    driver.append(honest()[0])
    driver.now_ms += 1000
    driver.append_bytes("model-output", "c2", b"garbage")
    with suppress(RegistryError):
        driver.run(1)
    driver.run(70)
    assert not errors
    kinds = {each["kind"] for each in open_anomalies(driver.of("anomalies"))}
    assert kinds == {"telemetry_gap", "orphaned_call"}


def test_the_first_checkpoint_format_opens():
    stored = Checkpoint.from_bytes((FORMATS / "worker-checkpoint-v1.json").read_bytes())
    assert stored.clock_ms == 1_800_000_000_000
    assert [stored.offsets[name] for name in topics.INPUTS] == [12, 7, 6, 6, 0]
    assert Checkpoint.from_bytes(stored.to_bytes()) == stored


@pytest.mark.parametrize(
    ("stored", "problem"), [(b'{"version":2,"offsets":[]}', "Upgrade"), (b"\x01", "unreadable")]
)
def test_a_checkpoint_that_cannot_be_read_stops_the_worker(stored, problem):
    with pytest.raises(SetupError, match=problem):
        Checkpoint.from_bytes(stored)
