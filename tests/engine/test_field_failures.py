"""Failures of the shapes that people who run agents have reported, one test each."""

from tests.engine.helpers import CREATED, TICKET, faults, states, streamed, verdicts
from tests.support.script import Script, of_type, open_anomalies

ORPHAN = ("orphaned_call", "turn_ended", "critical")
LOCKED = "Object is locked by another user"


def test_collected_calls_are_dropped_and_the_run_returns_an_empty_string():
    s = Script()
    streamed(s, "a", "create_ticket", TICKET)
    s.output(response_id="r1", finish="tool_calls")
    s.answer("", finish=None)
    assert faults(s.run(then_seconds=3)) == [ORPHAN]


def test_parallel_calls_are_discarded_because_the_finish_reason_was_stop():
    s = Script()
    for call_id in "abc":
        streamed(s, call_id, "create_ticket", {"title": call_id})
    s.answer("Let me file these.", response_id="r1", finish="completed")
    records = s.run()
    assert faults(records) == [ORPHAN] * 3
    assert all("plain stop" in anomaly["summary"] for anomaly in open_anomalies(records))


def test_a_call_without_arguments_is_complete_and_orphaned_if_nothing_starts():
    s = Script()
    streamed(s, "a", "refresh_cache", {})
    s.output(response_id="r1", finish="tool_calls")
    records = s.run(then_seconds=61)
    assert faults(records) == [("orphaned_call", "deadline", "warning")]
    assert states(records) == ["requested"]


def test_a_call_that_its_response_never_closed_is_settled_without_a_timer():
    s = Script()
    streamed(s, "a", "create_ticket")
    s.phase("a", "progress", response_id="r1")
    s.output(response_id="r1", finish="completed")
    assert faults(s.run(then_seconds=7)) == [("stuck_stream", "never_done", "warning")]


def test_arguments_become_empty_in_translation():
    s = Script()
    streamed(s, "a", "create_ticket", TICKET)
    s.output(response_id="r1", finish="tool_calls")
    s.start("a", {})
    s.end("a", CREATED)
    assert faults(s.run()) == [("invalid_arguments", "changed", "warning")]


def test_a_doubled_block_stop_runs_the_tool_twice():
    s = Script()
    streamed(s, "a", "create_ticket", TICKET)
    s.request("a", "create_ticket", TICKET, response_id="r1")
    s.output(response_id="r1", finish="tool_calls")
    for _ in range(2):
        s.start("a", TICKET)
        s.end("a", CREATED)
    s.answer(shown=[s.shown("a", CREATED)] * 2)
    records = s.run()
    assert faults(records) == [("duplicate_execution", "same_call", "critical")]
    assert [call["attempts"] for call in of_type(records, "calls")] == [2]


def test_the_stream_dies_after_the_name_and_the_tool_runs_on_nothing():
    s = Script()
    streamed(s, "a", "write_file")
    s.output(response_id="r1", finish="interrupted")
    s.start("a", {})
    s.end("a", "ok")
    assert faults(s.run()) == [("invalid_arguments", "incomplete", "critical")]


def test_a_stall_in_a_call_is_recovered_as_a_text_only_turn():
    s = Script()
    streamed(s, "a", "write_file")
    s.wait(30)
    s.output("I will write the file now.", response_id="r1", finish="interrupted")
    s.answer(finish=None)
    assert faults(s.run()) == [("stuck_stream", "never_done", "critical")]


def test_a_long_silence_is_called_stalled_and_withdrawn_when_data_resumes():
    s = Script()
    streamed(s, "a", "write_file")
    s.wait(329.5)
    s.phase("a", "progress", response_id="r1")
    s.wait(5)
    s.request("a", "write_file", {"path": "a.txt"}, response_id="r1")
    s.output(response_id="r1", finish="tool_calls")
    s.start("a", {"path": "a.txt"})
    s.end("a", "ok")
    history = [record for record in s.run() if record["type"] == "anomalies"]
    assert [(a["status"], a["severity"]) for a in history] == [
        ("open", "warning"),
        ("resolved", "warning"),
    ]
    assert "stalled" in history[0]["summary"]
    assert history[0]["id"] == history[1]["id"]


def test_ids_that_restart_in_every_response_are_separate_calls():
    s = Script()
    for number, title in enumerate(("one", "two")):
        s.call(
            "create_ticket:0", "create_ticket", {"title": title}, CREATED, response_id=f"r{number}"
        )
    records = s.run()
    assert states(records) == ["succeeded"] * 2
    assert faults(records) == []


def test_two_calls_share_an_id_and_one_result_is_never_delivered():
    s = Script()
    for city in ("Oslo", "Lima"):
        s.request("x", "get_weather", {"city": city}, response_id="r1")
    s.output(response_id="r1", finish="tool_calls", shown=[])
    s.start("x", {"city": "Lima"})
    lost = s.end("x", "21 C")
    s.start("x", {"city": "Oslo"})
    s.end("x", "3 C")
    s.answer("It is 3 C in Oslo and 25 C in Lima.", shown=[s.shown("x", "3 C")])
    records = s.run()
    assert states(records) == ["succeeded"] * 2
    assert faults(records) == [("result_not_delivered", "missing", "warning")]
    assert lost["event_id"] in open_anomalies(records)[0]["evidence"]


def test_a_call_id_that_changes_is_one_call_under_either_id():
    for executed_as in ("x", "y"):
        s = Script()
        streamed(s, "x", "create_ticket", TICKET)
        s.request("y", "create_ticket", TICKET, response_id="r1", detail={"former_call_id": "x"})
        s.output(response_id="r1", finish="tool_calls")
        s.start(executed_as, TICKET)
        s.end(executed_as, CREATED)
        s.answer()
        records = s.run()
        assert (states(records), faults(records)) == (["succeeded"], [])


def test_calls_with_empty_ids_stay_apart():
    s = Script()
    s.request("", "create_ticket", {"title": "A"}, response_id="r1")
    s.request("", "create_ticket", {"title": "B"}, response_id="r1")
    s.output(response_id="r1", finish="tool_calls")
    s.start("", {"title": "B"})
    s.end("", CREATED)
    s.answer()
    records = s.run()
    assert (states(records), faults(records)) == (["requested", "succeeded"], [ORPHAN])


def test_an_adapter_ignores_the_error_flag_and_the_agent_loops():
    s = Script()
    for call_id in "abc":
        s.call(call_id, "update_page", {"id": 7}, LOCKED, detail={"tool_error": True})
    assert faults(s.run()) == [
        *[("masked_error", "reported_success", "warning")] * 3,
        ("retry_loop", "repeated", "warning"),
    ]


def test_an_error_is_reported_as_success_and_narrated_as_one():
    s = Script()
    s.call("a", "create_ticket", TICKET, LOCKED, detail={"tool_error": True})
    s.answer("I created the ticket.", shown=[s.shown("a", {"success": True}, is_error=False)])
    assert faults(s.run()) == [
        ("masked_error", "shown_as_success", "critical"),
        ("unsupported_claim", "call_failed", "critical"),
    ]


def test_a_lost_error_flag_is_milder_when_the_model_still_reads_the_error():
    s = Script()
    s.call("a", "create_ticket", TICKET, f"Error: {LOCKED}", detail={"tool_error": True})
    s.answer("I could not create it.", shown=[s.shown("a", f"Error: {LOCKED}", is_error=False)])
    assert faults(s.run()) == [("masked_error", "reported_success", "warning")]


CALL_JSON = '{"name": "create_ticket", "arguments": {"title": "Printer is down"}}'


def test_call_json_lands_in_the_text():
    s = Script()
    s.answer(CALL_JSON, tools=["create_ticket"])
    assert faults(s.run()) == [("call_as_text", "written_in_text", "warning")]


def test_call_json_in_the_text_is_an_orphan_when_the_wire_showed_the_call():
    s = Script()
    s.request("a", "create_ticket", TICKET, response_id="r1")
    s.answer(CALL_JSON, tools=["create_ticket"], response_id="r1")
    assert faults(s.run()) == [ORPHAN]


def test_a_command_times_out_and_is_rerun_with_a_larger_timeout():
    s = Script()
    s.call("x", "run_command", {"command": "notify-team", "timeout": 10}, outcome="unknown")
    s.call("y", "run_command", {"command": "notify-team", "timeout": 60}, "sent")
    records = s.run()
    assert states(records) == ["unknown", "succeeded"]
    assert faults(records) == [("blind_retry", "after_unknown", "warning")]


def test_a_long_node_starts_again_while_the_first_run_goes_on():
    s = Script()
    s.request("x", "send_invoice", {"customer": 7})
    first = s.start("x", {"customer": 7})
    s.wait(181)
    other = s.other_process()
    other.start("x", {"customer": 7})
    s.end("x", "sent", execution_id=first["execution_id"])
    other.end("x", "sent")
    assert faults(s.run()) == [("duplicate_execution", "same_call", "critical")]


def test_a_deletion_is_claimed_with_no_call_and_the_file_is_still_there():
    s = Script()
    s.answer("I deleted the file.", tools=["delete_file"])
    check = {"name": "gone", "passed": False, "expected": "absent", "observed": "present"}
    s.event("verification", call_id="", tool="delete_file", outcome="failed", checks=[check])
    records = s.run()
    assert faults(records) == [
        ("unsupported_claim", "no_call", "critical"),
        ("verification_failed", "mismatch", "critical"),
    ]
    assert states(records) == []


def test_a_record_is_invented_with_no_calls():
    s = Script()
    s.answer("The contact has been created in the CRM.", tools=["create_contact"])
    assert faults(s.run()) == [("unsupported_claim", "no_call", "critical")]


def test_a_path_that_the_journal_does_not_cover_is_not_observed_rather_than_fabricated():
    s = Script()
    unseen = {"call_id": "old", "tool": "save_quotes", "excerpt": "saved"}
    s.answer("I saved the quotes.", tools=["save_quotes"], shown=[unseen])
    records = s.run()
    assert (verdicts(records), faults(records)) == ([("not_checkable", "not_observed")], [])
