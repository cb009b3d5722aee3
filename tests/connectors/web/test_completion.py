"""What "done" means, from events through the engine and ClickHouse."""

import pytest

from callproof_connectors.queries.states import Scope
from callproof_streams.engine import Engine
from callproof_streams.engine.completion import REASONS
from callproof_streams.engine.policy import Policy
from tests.support.site import judge_and_store, script
from tests.support.storage import store

POLICY = Policy.model_validate({"tools": {"pay_invoice": {"complete_on": "verification"}}})
PRINTER, OTHER = {"title": "Printer"}, {"title": "Other"}
CASES = {}


def case(reason, *, then_seconds=None, ends=True):
    def register(play):
        played = script(play.__name__, minutes_ago=20 if then_seconds else 1)
        play(played)
        if ends:
            played.answer()
        CASES[play.__name__] = played, reason, then_seconds

    return register


@case("succeeded")
def a_failed_read_does_not_count(s):
    s.call("1", "get_ticket", PRINTER, outcome="failed")
    s.call("2", "create_ticket", PRINTER, "ok")


@case("may_have_written")
def a_failed_call_that_only_sounds_like_a_read(s):
    s.call("1", "load_data", PRINTER, outcome="failed")
    s.call("2", "create_ticket", PRINTER, "ok")


@case("may_have_written")
def a_failed_post_is_not_made_good_by_a_get(s):
    s.call("1", "fetch", {"url": "/orders", "method": "POST"}, outcome="failed")
    s.call("2", "fetch", {"url": "/orders"}, "[]")
    s.call("3", "create_ticket", PRINTER, "ok")


@case("may_have_written")
def a_failed_write_whose_name_starts_like_a_read(s):
    s.call("1", "search_replace", PRINTER, outcome="failed")
    s.call("2", "create_ticket", PRINTER, "ok")


@case("may_have_written")
def a_failed_read_that_was_given_a_write(s):
    s.call("1", "read_query", {"query": "DELETE FROM orders"}, outcome="failed")
    s.call("2", "create_ticket", PRINTER, "ok")


@case("failed")
def a_select_that_only_calls_a_stored_function(s):
    s.call("1", "run_sql", {"query": "SELECT billing.close_account(7)"}, outcome="failed")
    s.call("2", "create_ticket", PRINTER, "ok")


@case("succeeded")
def a_select_of_a_function_over_a_table(s):
    s.call("1", "run_sql", {"query": "SELECT to_char(at)\nFROM orders"}, outcome="failed")
    s.call("2", "create_ticket", PRINTER, "ok")


@case("failed")
def a_command_that_writes_by_redirection(s):
    s.call("1", "bash", {"command": 'cat a > "my notes"'}, outcome="failed")


@case("outcome_unknown")
def a_charge_that_was_declined(s):
    s.call("1", "charge_card", {}, {"id": "ch_1", "amount": 5, "status": "declined"})


@case("outcome_unknown")
def an_update_that_changed_no_row(s):
    s.call("1", "update_order", {}, {"rows_affected": 0})


@case("outcome_unknown")
def a_batch_that_was_partly_done(s):
    s.call("1", "send_emails", {"to": ["a", "b"]}, {"sent": 1, "failed": 1})


@case("succeeded")
def a_status_that_the_call_asked_for(s):
    s.call("1", "update_order", {"status": "declined"}, {"order_id": 1, "status": "declined"})


@case("succeeded")
def a_declined_charge_that_then_went_through(s):
    s.call("1", "charge_card", {"amount": 5}, {"id": "ch_1", "amount": 5, "status": "declined"})
    s.call("2", "charge_card", {"amount": 5}, {"id": "ch_2", "amount": 5, "status": "paid"})


@case("stopped", ends=False)
def the_last_response_failed_and_the_agent_caught_it(s):
    s.call("1", "create_ticket", PRINTER, "ok")
    s.output(finish="error")
    s.answer(finish=None)


@case("succeeded")
def a_response_failed_and_the_next_did_not(s):
    s.output(finish="error")
    s.call("1", "create_ticket", PRINTER, "ok")


@case("stopped", ends=False)
def a_promise_was_not_kept(s):
    s.call("1", "create_ticket", PRINTER, "ok")
    s.answer("I'll send the email now.", tools=["create_ticket", "send_email"])


@case("events_lost")
def a_call_that_may_be_this_turn_s_went_unplaced(s):
    s.call("1", "create_ticket", PRINTER, "ok")
    s.output(blind_spot="unplaced_call")


@case("failed")
def a_query_that_was_to_update(s):
    s.call("1", "query", {"sql": "UPDATE orders SET paid = true"}, outcome="failed")


@case("no_action")
def a_query_that_only_selects(s):
    s.call("1", "query", {"sql": "SELECT 1"}, "1")


@case("no_action")
def a_select_of_several_lines_that_failed(s):
    s.call("1", "query", {"sql": "SELECT id,\n  updated_at\nFROM orders"}, outcome="failed")


@case("failed")
def a_select_and_then_a_delete(s):
    s.call("1", "query", {"sql": "SELECT 1\nDELETE FROM orders"}, outcome="failed")


@case("no_action")
def the_agent_s_own_list_and_answer(s):
    s.call("1", "TodoWrite", {"todos": []}, outcome="failed")
    s.call("2", "final_answer", {"answer": "42"}, "42")


@case("no_action")
def only_reads(s):
    s.call("1", "get_ticket", PRINTER, "ok")


@case("verified")
def read_back(s):
    s.call("1", "pay_invoice", {}, "ok")
    s.verify("1")


@case("awaiting_verification")
def read_back_still_to_come(s):
    s.call("1", "pay_invoice", {}, "ok")


@case("verification_missing", then_seconds=200)
def read_back_overdue(s):
    s.call("1", "pay_invoice", {}, "ok")


@case("succeeded")
def retried_with_the_same_arguments(s):
    s.call("1", "create_ticket", PRINTER, outcome="failed")
    s.call("2", "create_ticket", PRINTER, "ok")


@case("retried_differently")
def another_ticket_is_no_retry(s):
    s.call("1", "create_ticket", PRINTER, outcome="failed")
    s.call("2", "create_ticket", OTHER, "ok")


@case("failed")
def an_earlier_success_is_no_retry(s):
    s.call("1", "create_ticket", OTHER, "ok")
    s.call("2", "create_ticket", PRINTER, outcome="failed")


@case("succeeded")
def asked_again_after_a_broken_stream(s):
    s.request("1", "create_ticket", phase="opened", response_id="r1")
    s.output(finish="length", response_id="r1")
    s.call("2", "create_ticket", PRINTER, "ok", response_id="r2")


@case("turn_open", ends=False)
def only_a_subagent_has_ended(s):
    s.call("1", "create_ticket", PRINTER, "ok")
    s.other_process(agent="researcher").answer()


@case("stopped", ends=False)
def stopped_halfway(s):
    s.call("1", "create_ticket", PRINTER, "ok")
    s.answer(finish="cancelled")


@case("outcome_unknown")
def timed_out(s):
    s.call("1", "create_ticket", PRINTER, outcome="unknown")


@case("accepted")
def work_goes_on(s):
    s.call("1", "deploy_service", {}, outcome="accepted")


@case("succeeded", ends=False)
def an_early_claim_has_come_true(s):
    s.call("1", "deploy_service", {}, outcome="accepted")
    s.answer("I deployed the service.")
    s.wait(5)
    s.other_process().end("1", "ok")


@case("in_progress")
def queued(s):
    s.request("1", "create_ticket", PRINTER)
    s.phase("1", "dispatched")


@case("waiting_for_approval")
def asks_a_person(s):
    s.request("1", "create_ticket", PRINTER, phase="approval_required")


@case("called_off")
def denied(s):
    s.request("1", "create_ticket", PRINTER)
    s.phase("1", "denied")


@case("never_started", then_seconds=100, ends=False)
def died_before_the_call(s):
    s.request("1", "create_ticket", PRINTER)


@case("hung", then_seconds=700, ends=False)
def died_in_the_call(s):
    s.request("1", "create_ticket", PRINTER)
    s.start("1")


@case("call_missing")
def claims_more_than_it_did(s):
    s.call("1", "create_ticket", PRINTER, "ok")
    s.output("I created the ticket. I sent the email.")


@case("anomaly")
def ran_twice(s):
    s.call("1", "create_ticket", PRINTER, "ok")
    s.start("1")
    s.end("1", "ok")


@case("events_lost")
def the_read_back_was_lost(s):
    s.call("1", "create_ticket", PRINTER, "ok")
    s.lose(s.verify("1", "failed"))


@case("succeeded")
def has_events_that_its_record_does_not_list(s):
    s.call("1", "create_ticket", PRINTER, "ok")
    s.end("1", "ok", execution_id="seen", detail={"inferred": True})
    s.request("2", "send_email", {})
    for outcome in [*["failed"] * 20, "succeeded"]:
        s.start("2")
        s.end("2", outcome=outcome)


def reason(client, *ids):
    return Scope(client, POLICY, *ids).summary().reason


@pytest.fixture(scope="module")
def cases(database):
    runs = [
        (s.events, s.run(POLICY, then_seconds=later, turns=True)) for s, _, later in CASES.values()
    ]
    store(database, [record for events, results in runs for record in (*events, *results)])
    return database


@pytest.mark.parametrize("name", CASES)
def test_a_request_is_done_only_on_evidence(cases, name):
    assert reason(cases, name, "turn-1") == CASES[name][1]


def test_a_call_whose_result_is_in_doubt_is_not_done_by_itself(cases):
    [call] = Scope(cases, POLICY, "a_charge_that_was_declined").calls(limit=1)
    assert (call["state"], call["reason"]) == ("succeeded", "outcome_unknown")


def test_small_talk_does_not_finish_a_turn_that_died(database):
    s = script("died", minutes_ago=5)
    s.call("1", "create_ticket", PRINTER, "ok")
    s.next_turn()
    s.answer("You are welcome.")
    judge_and_store(database, s, then_seconds=700)
    assert reason(database, "died") == "stopped"
    s.next_turn()
    s.call("2", "create_ticket", OTHER, "ok")
    s.answer()
    judge_and_store(database, s, then_seconds=800)
    assert (reason(database, "died", "turn-1"), reason(database, "died")) == (
        "stopped",
        "succeeded",
    )


@pytest.mark.parametrize(
    ("minutes", "expected", "warnings"),
    [(2, "turn_open", {}), (11, "stopped", {"abandoned_turn": 1})],
)
def test_a_turn_that_falls_silent_does_not_wait_for_ever(database, minutes, expected, warnings):
    s = script(f"silent {minutes}")
    s.call("1", "create_ticket", PRINTER, "ok")
    judge_and_store(database, s, then_seconds=60 * minutes)
    summary = Scope(database, POLICY, s.conversation_id).summary()
    assert (summary.reason, summary.anomalies) == (expected, warnings)


def test_done_waits_for_a_worker_that_is_far_behind(database):
    s = script("behind")
    s.call("1", "create_ticket", PRINTER, "ok")
    judge_and_store(database, s)
    store(database, [s.answer("I created the ticket and sent the email.")])
    assert reason(database, "behind") == "not_judged"


def test_a_retry_in_a_later_turn_makes_the_conversation_good(database):
    s = script("retried later")
    for number, outcome in enumerate([*["failed"] * 8, "succeeded"]):
        s.call(str(number), "create_ticket", PRINTER, outcome=outcome)
        s.answer()
        s.next_turn()
    judge_and_store(database, s)
    assert reason(database, "retried later", "turn-1") == "failed"
    assert reason(database, "retried later") == "succeeded"


def test_a_claim_whose_evidence_expired_is_not_done(database):
    s, engine = script("expired"), Engine(turns=True)
    engine.add(s.answer("Hello."), s.now_ms - 40 * 86_400_000)
    records = engine.advance(s.now_ms)
    s.next_turn()
    s.call("1", "create_ticket", PRINTER, "ok")
    s.answer("I created the ticket, and I refunded your order earlier.")
    for event in s.events[1:]:
        engine.add(event, s.now_ms)
    store(database, [*s.events, *records, *engine.settle(s.now_ms)])
    assert reason(database, "expired") == "events_lost"


@pytest.mark.parametrize(("outcome", "expected"), [("succeeded",) * 2, ("failed",) * 2])
def test_what_a_worker_of_the_first_format_judged_is_still_answered(database, outcome, expected):
    s = script(f"older {outcome}")
    s.call("1", "create_ticket", PRINTER, outcome=outcome)
    s.answer()
    s.next_turn()
    s.answer("You are welcome.")
    store(database, [*s.events, *s.run()])
    assert reason(database, s.conversation_id) == expected


def test_the_cases_show_every_reason():
    assert {expected for _, expected, _ in CASES.values()} | {"not_judged"} == set(REASONS)


def test_a_stored_event_holds_done_back_until_it_is_judged(database):
    s = script("lagging")
    s.call("1", "create_ticket", PRINTER, "ok")
    s.answer()
    judge_and_store(database, s)
    s.wait(10)
    store(database, [s.verify("1", "failed")])
    [call] = Scope(database, POLICY, "lagging").calls(limit=9)
    assert (call["state"], call["reason"]) == ("succeeded", "not_judged")
    assert reason(database, "lagging") == "not_judged"
    judge_and_store(database, s, then_seconds=60)
    assert reason(database, "lagging") == "failed"


def test_done_waits_for_what_is_still_on_its_way(database):
    s = script("late")
    s.call("1", "create_ticket", PRINTER, "ok")
    late = s.verify("1", "inconclusive")
    s.answer("I created the ticket.")
    s.lose(late)
    judge_and_store(database, s, then_seconds=5)
    assert reason(database, "late") == "not_judged"
    s.timed.append((late, s.now_ms))
    judge_and_store(database, s)
    assert reason(database, "late") == "succeeded"


def test_each_request_answers_for_its_own_calls_and_gaps(database):
    s = script("three turns")
    s.request("1", "delete_branch", {})
    s.phase("1", "approval_required")
    s.answer()
    s.next_turn()
    s.phase("1", "approved")
    s.start("1")
    s.end("1", "ok")
    s.answer()
    s.next_turn()
    s.lose(s.request("2", "send_email", {}))
    s.answer()
    judge_and_store(database, s)
    reasons = [reason(database, "three turns", f"turn-{n}") for n in (1, 2, 3)]
    assert reasons == ["succeeded", "succeeded", "events_lost"]
    assert reason(database, "three turns") == "events_lost"
