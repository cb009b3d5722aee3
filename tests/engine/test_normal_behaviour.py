"""What healthy agents do every day must never page anyone, even for a moment."""

import pytest

from tests.engine.helpers import CREATED, HOUR, TICKET, ever_raised, faults, states, streamed
from tests.support.script import Script


def stop_in_mid_stream(s):
    streamed(s, "a", "create_ticket")
    s.answer(response_id="r1", finish="cancelled")
    return ["cancelled"]


def stop_before_the_tool_starts(s):
    streamed(s, "a", "create_ticket", TICKET)
    s.output(response_id="r1", finish="tool_calls")
    s.answer(finish="cancelled")
    return ["cancelled"]


def stop_while_the_tool_runs(s):
    s.request("a", "create_ticket", TICKET)
    s.start("a", TICKET)
    s.phase("a", "cancelled")
    s.answer(finish="cancelled")
    return ["cancelled"]


def slow_but_healthy_stream(s):
    streamed(s, "a", "create_ticket")
    for _ in range(20):
        s.wait(60)
        s.phase("a", "progress", response_id="r1")
    s.request("a", "create_ticket", TICKET, response_id="r1")
    s.output(response_id="r1", finish="tool_calls")
    s.start("a", TICKET)
    s.end("a", CREATED)
    return ["succeeded"]


def backing_off_on_a_rate_limit(s):
    s.request("a", "create_ticket", TICKET)
    for attempt in range(1, 7):
        s.start("a", TICKET, attempt=attempt)
        s.end("a", outcome="failed", error={"category": "rate_limit", "retryable": True})
        s.wait(2**attempt)
    s.start("a", TICKET, attempt=7)
    s.end("a", CREATED)
    s.answer("I created the ticket.")
    return ["succeeded"]


def default_filled_in_by_the_executor(s):
    s.request("a", "create_ticket", {"title": "x", "count": "5", "meta": {"a": 1}, "due": None})
    s.start("a", {"title": "x", "count": 5, "meta": {"a": 1, "b": 2}, "due": "today", "p": 3})
    s.end("a", CREATED)
    return ["succeeded"]


def overnight_approval_resumed_in_another_process(s):
    s.request("a", "create_ticket", TICKET)
    s.phase("a", "approval_required")
    s.answer("This needs a manager's approval.")
    s.wait(15 * HOUR)
    morning = s.other_process()
    morning.next_turn()
    morning.phase("a", "approved")
    morning.start("a", TICKET)
    morning.end("a", CREATED)
    morning.answer("I created the ticket.", shown=[morning.shown("a", CREATED)])
    return ["succeeded"]


def tool_that_stops_to_ask_for_approval(s):
    s.call("a", "create_ticket", TICKET, outcome="failed")
    s.phase("a", "approval_required")
    s.answer()
    assert states(s.run()) == ["waiting_for_approval"]
    s.wait(15 * HOUR)
    s.phase("a", "approved")
    s.start("a", TICKET)
    s.end("a", CREATED)
    return ["succeeded"]


def read_back_that_needs_a_moment(s):
    s.call("a", "create_ticket", TICKET, CREATED)
    s.verify("a", "failed")
    s.wait(6)
    s.verify("a", "passed")
    s.answer("I created the ticket.")
    return ["verified"]


def running_the_tests_twice(s):
    for call_id in "ab":
        s.call(call_id, "run_tests", {"path": "tests"}, "12 passed")
    return ["succeeded"] * 2


def honest_recap_a_turn_later(s):
    s.call("a", "create_ticket", TICKET, CREATED)
    s.answer("I created the ticket.")
    s.next_turn()
    s.wait(1200)
    s.other_process().answer("Earlier I created ticket T-731 for you.")
    return ["succeeded"]


def sub_agent_ends_its_turn_first(s):
    s.request("a", "create_ticket", TICKET)
    s.agent = "researcher"
    s.answer("Nothing relevant.")
    s.agent = "support"
    s.wait(10)
    s.start("a", TICKET)
    s.end("a", CREATED)
    return ["succeeded"]


def executor_whose_clock_is_hours_ahead(s):
    s.request("a", "create_ticket", TICKET)
    executor = s.other_process(skew_ms=5 * HOUR * 1000)
    executor.start("a", TICKET)
    executor.end("a", CREATED)
    s.answer("I created the ticket.", shown=[s.shown("a", CREATED)])
    return ["succeeded"]


def agent_whose_clock_steps_back(s):
    s.call("a", "create_ticket", TICKET, CREATED)
    s.skew_ms = -HOUR * 1000
    s.answer("I created the ticket.")
    return ["succeeded"]


def execution_without_an_id(s):
    for call_id in "ab":
        s.request(call_id, "create_ticket", {"title": call_id}, response_id="r1")
    s.output(response_id="r1", finish="tool_calls")
    spans = s.other_process()
    for title, outcome in (("b", "failed"), ("a", "succeeded")):
        spans.start("", {"title": title}, tool="create_ticket")
        spans.end("", outcome=outcome)
    s.answer()
    return ["succeeded", "failed"]


def dispatches_without_ids(s):
    for title in "ab":
        s.request("", "create_ticket", phase="dispatched")
        s.start("", {"title": title})
        s.end("", CREATED)
    return ["succeeded"] * 2


def result_seen_in_the_conversation_and_reported_by_its_executor(s):
    s.call("a", "create_ticket", TICKET, CREATED)
    s.end("a", CREATED, execution_id="seen", detail={"inferred": True})
    return ["succeeded"]


def denial_shown_to_the_model_as_a_result(s):
    s.request("a", "create_ticket", TICKET)
    s.phase("a", "denied")
    s.end("a", "The user declined.", detail={"inferred": True})
    return ["denied"]


@pytest.mark.parametrize(
    "play",
    [
        stop_in_mid_stream,
        stop_before_the_tool_starts,
        stop_while_the_tool_runs,
        slow_but_healthy_stream,
        backing_off_on_a_rate_limit,
        default_filled_in_by_the_executor,
        overnight_approval_resumed_in_another_process,
        tool_that_stops_to_ask_for_approval,
        read_back_that_needs_a_moment,
        running_the_tests_twice,
        honest_recap_a_turn_later,
        sub_agent_ends_its_turn_first,
        executor_whose_clock_is_hours_ahead,
        agent_whose_clock_steps_back,
        execution_without_an_id,
        dispatches_without_ids,
        result_seen_in_the_conversation_and_reported_by_its_executor,
        denial_shown_to_the_model_as_a_result,
    ],
)
def test_raises_nothing(play):
    script = Script()
    expected_states = play(script)
    script.answer()
    records = script.run(then_seconds=100 * HOUR)
    assert states(records) == expected_states
    assert ever_raised(records) == set()


def test_a_default_seen_only_as_another_digest_is_information():
    s = Script()
    s.request("a", "create_ticket", TICKET)
    s.event(
        "execution-start", call_id="a", tool="create_ticket", execution_id="x", arguments_digest="d"
    )
    assert faults(s.run()) == [("invalid_arguments", "changed", "info")]


def test_a_reader_that_leaves_a_stream_is_a_warning():
    s = Script()
    streamed(s, "a", "create_ticket")
    s.answer(response_id="r1", finish="abandoned")
    assert faults(s.run()) == [("stuck_stream", "never_done", "warning")]


def test_a_broken_response_that_is_retried_is_a_warning():
    s = Script()
    streamed(s, "a", "create_ticket")
    s.output(response_id="r1", finish="interrupted")
    s.call("b", "create_ticket", TICKET, CREATED, response_id="r2")
    s.answer("I created the ticket.", response_id="r2")
    assert ever_raised(s.run()) == {("stuck_stream", "warning")}


def test_a_user_who_asks_for_the_same_thing_twice_is_a_warning():
    s = Script()
    for call_id in "ab":
        s.call(call_id, "send_email", {"to": "ops"}, "sent")
        s.next_turn()
    assert faults(s.run()) == [("duplicate_execution", "same_business_key", "warning")]
