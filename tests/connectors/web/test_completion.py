"""What "done" means, from events through the engine and ClickHouse."""

import time

import pytest

from callproof_connectors.queries.states import Scope
from callproof_streams.engine.completion import REASONS
from callproof_streams.engine.policy import Policy
from tests.support.script import Script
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
    runs = [(s.events, s.run(POLICY, then_seconds=later)) for s, _, later in CASES.values()]
    store(database, [record for events, results in runs for record in (*events, *results)])
    return database


@pytest.mark.parametrize("name", CASES)
def test_a_request_is_done_only_on_evidence(cases, name):
    assert reason(cases, name, "turn-1") == CASES[name][1]


def test_small_talk_does_not_finish_a_turn_that_died(database):
    s = script("died", minutes_ago=5)
    s.call("1", "create_ticket", PRINTER, "ok")
    s.next_turn()
    s.answer("You are welcome.")
    judge_and_store(database, s)
    assert reason(database, "died") == "stopped"


@pytest.mark.parametrize(("minutes", "expected"), [(2, "turn_open"), (11, "stopped")])
def test_a_turn_that_falls_silent_does_not_wait_for_ever(database, minutes, expected):
    s = Script(f"silent {minutes}", start_ms=round(time.time() - 60 * minutes) * 1000)
    s.call("1", "create_ticket", PRINTER, "ok")
    judge_and_store(database, s)
    assert reason(database, s.conversation_id) == expected


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("I created the ticket and sent the email.", "not_judged"),
        ("I've written a summary below.", "succeeded"),
        ("Anything else?", "succeeded"),
    ],
)
def test_done_waits_for_the_claims_of_a_worker_that_is_far_behind(database, said, expected):
    s = script(said)
    s.call("1", "create_ticket", PRINTER, "ok")
    s.answer(said)
    store(database, [*s.events, *(each for each in s.run() if each["type"] == "calls")])
    assert reason(database, said) == expected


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


@pytest.mark.parametrize("late", ["claims", "verification"])
def test_done_waits_for_what_is_still_on_its_way(database, late):
    # Ahead of the clock, so that the events are still fresh on a slow machine.
    s = Script(f"late {late}", start_ms=round(time.time() + 300) * 1000)
    s.call("1", "create_ticket", PRINTER, "ok")
    s.verify("1", "inconclusive")
    s.answer("I created the ticket.")
    records = [*s.events, *s.run()]
    store(database, [each for each in records if each["type"] != late])
    assert reason(database, s.conversation_id) == "not_judged"
    store(database, records)
    assert reason(database, s.conversation_id) == "succeeded"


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
