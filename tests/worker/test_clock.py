from hypothesis import given, settings
from hypothesis import strategies as st

from callproof_streams.worker.clock import (
    ALLOWANCE_MS,
    MAX_WAITING_BYTES,
    BrokerClock,
    Input,
    Inputs,
    Stamp,
)
from tests.worker.messages import Message


def receive(source, *timestamps, value=b"value"):
    first = source.fetch_offset
    messages = [Message(first + n, at, value=value) for n, at in enumerate(timestamps)]
    source.receive(messages, first + len(messages))


def take(inputs):
    due = inputs.due()
    inputs.release()
    return [(at_ms, name) for at_ms, name, _ in due]


def test_the_partition_waits_for_its_slowest_input():
    inputs = Inputs({"fast": 0, "slow": 0}, 0)
    receive(inputs["fast"], 10, 30, 9000)
    assert (inputs.clock_ms, take(inputs)) == (0, [])
    receive(inputs["slow"], 20, 40)
    assert take(inputs) == [(10, "fast"), (20, "slow"), (30, "fast"), (40, "slow")]
    assert (inputs["fast"].next_offset, inputs["slow"].next_offset) == (2, 2)


def test_a_timestamp_that_goes_back_takes_the_running_maximum():
    inputs = Inputs({"only": 0}, 50)
    receive(inputs["only"], 10, 70, 60)
    assert [at_ms for at_ms, _ in take(inputs)] == [50, 70, 70]


def test_a_probe_counts_only_once_the_input_is_read_up_to_it():
    source = Input("only", 0, 0)
    source.probed(end_offset=2, asked_ms=9000)
    receive(source, 10)
    assert (source.clock_ms, source.lag) == (10, 2)
    receive(source, 20)
    assert source.clock_ms == 9000 - ALLOWANCE_MS
    assert [at_ms for at_ms, _, _ in source.until(9000)] == [10, 20]


def test_transaction_markers_at_the_end_do_not_stop_the_clock():
    source = Input("only", 0, 0)
    source.probed(end_offset=2, asked_ms=9000)
    source.receive([Message(0, 10)], fetch_offset=2)
    assert source.clock_ms == 9000 - ALLOWANCE_MS


def test_an_input_far_ahead_is_held_back_until_the_others_catch_up():
    inputs = Inputs({"fast": 0, "slow": 0}, 0)
    receive(inputs["fast"], 100, 200, value=bytes(MAX_WAITING_BYTES // 2))
    assert (inputs["fast"].has_room, inputs["slow"].has_room) == (False, True)
    receive(inputs["slow"], 150)
    take(inputs)
    assert inputs["fast"].has_room


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(1, 50)).map(sorted), min_size=3, max_size=3), st.randoms())
def test_any_order_of_fetches_gives_one_stream_in_time_order(logs, chance):
    inputs = Inputs(dict.fromkeys("abc", 0), 0)
    unread = {name: list(log) for name, log in zip("abc", logs, strict=True)}
    for name, log in unread.items():
        inputs[name].probed(len(log), asked_ms=1000)
    stream = []
    while behind := [name for name, log in unread.items() if log]:
        name = chance.choice(behind)
        receive(inputs[name], unread[name].pop(0))
        stream += take(inputs)
        assert all(inputs.clock_ms <= log[0] for log in unread.values() if log)
    assert [at_ms for at_ms, _ in stream] == sorted(at_ms for log in logs for at_ms in log)


def test_the_brokers_time_is_never_overestimated_at_first():
    clock = BrokerClock(Stamp(broker_ms=5000, sent_local_ms=100, acked_local_ms=400))
    assert clock.at(400) == 5000


def test_a_slow_commit_does_not_set_the_brokers_time_back():
    clock = BrokerClock(Stamp(5000, 100, 110))
    clock.observe(Stamp(6000, 1100, 9000))
    assert clock.at(9000) == 13_890


def test_the_brokers_time_follows_a_drift_either_way():
    clock = BrokerClock(Stamp(5000, 100, 110))
    clock.observe(Stamp(9000, 1100, 1110))
    assert clock.at(1110) == 9000
    clock.observe(Stamp(7000, 2100, 2110))
    assert clock.at(2100) == 7000
