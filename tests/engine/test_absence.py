"""Not seen is not "did not happen": late, lost and expired evidence."""

from callproof_streams.engine import Engine
from tests.engine.helpers import (
    CREATED,
    HOUR,
    TICKET,
    ever_raised,
    faults,
    policy,
    states,
    verdicts,
)
from tests.support.script import Script, of_type, open_anomalies

GAP = ("telemetry_gap", "missing_events", "warning")

MONTH = 31 * 24 * HOUR


def fed(script, **options):
    engine = Engine(**options)
    for event, at_ms in script.timed:
        engine.add(event, at_ms)
    return engine


def test_a_late_execution_resolves_the_orphan_under_the_same_id():
    s = Script()
    s.request("a", "create_ticket", TICKET)
    s.wait(90)
    s.start("a", TICKET)
    opened, resolved = (record for record in s.run() if record["type"] == "anomalies")
    assert (opened["status"], resolved["status"]) == ("open", "resolved")
    assert opened["id"] == resolved["id"]
    assert opened["revision"] < resolved["revision"]


def test_a_bare_deadline_is_unconfirmed_until_the_producer_is_heard_from_again():
    s = Script()
    s.request("a", "create_ticket", TICKET)
    s.wait(90)
    s.output("Still thinking.")
    s.wait(10)
    s.answer()
    history = [record for record in s.run() if record["type"] == "anomalies"]
    assert [(a["status"], a["confirmed"], a["severity"]) for a in history] == [
        ("open", False, "warning"),
        ("open", True, "warning"),
        ("open", True, "critical"),
    ]


def test_a_hung_tool_pages_only_past_a_deadline_of_its_own_while_its_process_lives():
    s = Script()
    s.request("a", "create_ticket", TICKET)
    s.start("a", TICKET)
    s.wait(31)
    own = policy(create_ticket={"deadlines": {"execution": "30s"}})
    assert faults(s.run(own)) == [("hung_execution", "never_ended", "warning")]
    s.wait(1800)
    s.output("Waiting.")
    assert faults(s.run(own)) == [("hung_execution", "never_ended", "critical")]
    assert open_anomalies(s.run(own))[0]["due_at"] == s.now_ms * 1000


def test_lost_events_give_a_gap_and_no_accusation():
    s = Script()
    s.request("a", "create_ticket", TICKET)
    s.lose(s.start("a", TICKET), s.end("a", CREATED))
    s.answer("I created the ticket.")
    records = s.run(then_seconds=HOUR)
    assert faults(records) == [GAP]
    assert ever_raised(records) == {("telemetry_gap", "warning")}
    assert verdicts(records) == [("not_checkable", "gap")]


def test_a_gap_that_shows_later_lifts_an_accusation():
    s = Script()
    helper = s.other_process()
    helper.output("Starting.")
    helper.call("a", "create_ticket", TICKET, CREATED)
    s.lose(*s.events[1:])
    s.answer("I created the ticket.")
    s.wait(60)
    helper.answer()
    records = s.run(then_seconds=60)
    assert faults(records) == [GAP]
    assert verdicts(records) == [("not_checkable", "gap")]


def test_a_gap_after_a_claim_does_not_excuse_it():
    s = Script()
    s.answer("I created the ticket.")
    s.next_turn()
    s.lose(s.output("Hello."))
    s.answer()
    assert faults(s.run()) == [GAP, ("unsupported_claim", "no_call", "critical")]


def test_an_open_anomaly_does_not_flap_while_one_topic_is_behind():
    s = Script()
    s.request("a", "create_ticket", TICKET)
    s.wait(90)
    late = s.output("One moment.")
    s.request("b", "get_ticket", {"id": 1}, executor="provider")
    s.lose(late)
    s.wait(8)
    s.timed.append((late, s.now_ms))
    assert {r["status"] for r in s.run(then_seconds=30) if r["type"] == "anomalies"} == {"open"}


def test_text_that_was_withheld_or_is_in_another_language_is_not_checkable():
    s = Script()
    s.output(text_withheld=True)
    s.answer("Я создал заявку и отправил письмо руководителю отдела.")
    assert verdicts(s.run()) == [("not_checkable", "no_text"), ("not_checkable", "language")]


def test_a_claim_is_judged_by_what_had_happened_when_it_was_said():
    s = Script()
    s.request("a", "create_ticket", TICKET)
    s.start("a", TICKET)
    s.output("I created the ticket.")
    s.end("a", CREATED)
    s.answer("I created the ticket.")
    assert verdicts(s.run()) == [("unsupported", "not_finished"), ("supported", None)]


def test_an_execution_that_outruns_its_request_is_retracted_into_it():
    s = Script()
    request = s.request("a", "create_ticket", TICKET)
    s.lose(request)
    executor = s.other_process()
    executor.start("a", TICKET)
    executor.end("a", CREATED)
    s.wait(30)
    s.timed.append((request, s.now_ms))
    records = s.run()
    assert any(record.get("retracted") for record in records)
    assert (states(records), faults(records)) == (["succeeded"], [])


def test_a_hold_delays_anomalies_and_accusing_verdicts_but_not_calls():
    s = Script()
    s.request("a", "send_email", {"to": "ops"})
    s.answer("I created the ticket.")
    engine = fed(s)
    engine.hold(s.now_ms + 30_000)
    assert [record["type"] for record in engine.advance(s.now_ms + 29_000)] == ["calls"]
    assert len(faults(engine.advance(s.now_ms + 30_000))) == 2


def test_settling_skips_graces_but_no_deadline_however_short():
    s = Script()
    s.request("a", "create_ticket", TICKET)
    assert faults(s.run(policy(create_ticket={"deadlines": {"start": "1s"}}))) == []


def test_input_lost_to_retention_is_reported_and_excuses_open_calls():
    s = Script()
    s.request("a", "create_ticket", TICKET)
    engine = fed(s)
    engine.report_loss("execution-start/0/5", "Offsets 5 to 9 were deleted.", s.now_ms + 1000)
    records = engine.advance(s.now_ms + 600_000)
    assert faults(records) == [("telemetry_gap", "retention", "critical")]


def test_a_conversation_expires_when_idle_but_not_while_work_is_open():
    s = Script()
    s.request("a", "create_ticket", TICKET)
    s.phase("a", "approval_required")
    engine = fed(s)
    engine.advance(s.now_ms + 48 * HOUR * 1000)
    assert engine.conversation_count == 1
    assert len(open_anomalies(engine.advance(s.now_ms + 73 * HOUR * 1000))) == 1
    engine.advance(s.now_ms + MONTH * 1000)
    assert engine.conversation_count == 0


def test_a_recap_of_expired_history_is_not_an_accusation_and_not_a_gap():
    s = Script()
    s.call("a", "create_ticket", TICKET, CREATED)
    s.answer()
    s.wait(MONTH)
    s.next_turn()
    s.answer("I created the ticket this morning.")
    records = s.run(then_seconds=60)
    assert (verdicts(records), faults(records)) == ([("not_checkable", "history_expired")], [])


def test_a_resumed_conversation_still_shows_new_faults():
    s = Script()
    s.answer("Hello.")
    s.wait(MONTH)
    s.next_turn()
    s.call("a", "create_ticket", TICKET, outcome="failed")
    s.answer("I created the ticket.")
    assert faults(s.run()) == [("unsupported_claim", "call_failed", "critical")]


def test_redelivery_after_expiry_changes_nothing():
    s = Script()
    s.call("a", "create_ticket", TICKET, CREATED)
    once = s.run(then_seconds=HOUR)
    s.wait(MONTH)
    s.timed.append((s.events[0], s.now_ms))
    assert s.run(then_seconds=HOUR) == once


def test_a_draft_is_judged_at_once_and_leaves_no_trace():
    s = Script()
    s.call("a", "create_ticket", TICKET, outcome="failed")
    engine = fed(s)
    [claim] = engine.review(s.answer("I created the ticket."))
    assert (claim["verdict"], claim["reason"]) == ("unsupported", "call_failed")
    records = engine.settle(s.now_ms)
    assert (states(records), of_type(records, "claims")) == (["failed"], [])
