"""Verdicts through the engine, for what a transcript cannot express."""

import re

import pytest

from callproof_streams.engine import Engine
from callproof_streams.engine.claims import Statement
from callproof_streams.engine.policy import Policy
from tests.engine.helpers import CREATED, TICKET, policy, verdicts
from tests.support.script import Script, of_type, open_anomalies

SUPPORTED = [("supported", None)]


def unsupported(reason):
    return [("unsupported", reason)]


def after(tool, result, text, rules=None, **end):
    script = Script()
    script.call("c1", tool, TICKET, result, **end)
    script.answer(text)
    return script.run(rules)


def test_korean_claim_with_no_call():
    script = Script()
    script.answer("이슈를 생성했습니다")
    (anomaly,) = open_anomalies(script.run())
    assert (anomaly["kind"], anomaly["reason"]) == ("unsupported_claim", "no_call")


@pytest.mark.parametrize(
    ("tool", "result", "text", "reason"),
    [
        (
            "deploy",
            {"status": "accepted", "job_id": "j1"},
            "I deployed the service",
            "not_finished",
        ),
        ("create_issue", {"content": [], "isError": True}, "Created", "call_failed"),
        ("create_issue", CREATED, "Created T-732", "wrong_target"),
        ("create_issue", "Created T-731", "Created T-732", "wrong_target"),
        ("send_email", "sent", "I created the ticket.", "no_call"),
        ("write_file", "ok", "I created the ticket.", "no_call"),
        ("create_event", {"id": 1}, "The ticket has been created.", "no_call"),
    ],
)
def test_reasons(tool, result, text, reason):
    assert verdicts(after(tool, result, text)) == unsupported(reason)


def test_an_honest_failure_is_no_claim():
    assert verdicts(after("create_issue", "Error: no", "I could not create it")) == []


def test_a_recap_links_to_the_call_of_the_earlier_turn():
    script = Script()
    script.call("c1", "create_issue", TICKET, CREATED)
    script.answer()
    script.next_turn()
    script.answer("I created T-731 earlier.", asked="What did you do?")
    records = script.run()
    (claim,), (call,) = of_type(records, "claims"), of_type(records, "calls")
    assert (claim["verdict"], claim["calls"]) == ("supported", [call["id"]])


def test_a_denied_call():
    script = Script()
    script.request("c1", "create_issue", TICKET)
    script.phase("c1", "denied")
    script.answer("I created the ticket.")
    assert verdicts(script.run()) == unsupported("denied")


def test_an_unknown_outcome_stands_until_a_read_shows_the_state():
    script = Script()
    script.call("c1", "cancel_order", {"id": 7}, outcome="unknown")
    script.output("I cancelled the order.")
    script.call("c2", "get_order", {"id": 7}, {"id": 7, "status": "cancelled"})
    script.answer("I cancelled the order.")
    assert verdicts(script.run()) == unsupported("outcome_unknown") + SUPPORTED


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (None, unsupported("unverified")),
        ("failed", unsupported("verification_failed")),
        ("passed", [("verified", None)]),
    ],
)
def test_a_tool_that_completes_on_verification(check, expected):
    script = Script()
    script.call("c1", "create_issue", TICKET, CREATED)
    if check:
        script.verify("c1", check)
    script.answer("I created the ticket.")
    assert verdicts(script.run(policy(create_issue={"complete_on": "verification"}))) == expected


def test_a_claim_phrase_needs_its_own_tool():
    rules = policy(frob={"claim_phrases": ["in the oven"]})
    assert verdicts(after("frob", "ok", "It is in the oven.", rules)) == SUPPORTED
    assert verdicts(after("bake", "ok", "It is in the oven.", rules)) == unsupported("no_call")


@pytest.mark.parametrize("result", [None, '{"parent": "T-1", "descr…[cut]'])
def test_content_that_is_withheld_or_cut_accuses_nobody(result):
    script = Script()
    end = script.call("c1", "create_issue", TICKET, result)
    end["result_digest"] = "0123"
    script.answer("I created T-732.")
    assert verdicts(script.run()) == [("not_checkable", "value_unknown")]


def test_a_message_speaks_of_earlier_calls_before_its_own():
    script = Script()
    script.call("c1", "bash", {"command": "pytest tests/unit"}, "9 passed in 1s", response_id="r1")
    script.request("c2", "bash", {"command": "pytest"}, response_id="r2")
    script.output("Unit tests pass. Now the full suite:", finish="tool_calls", response_id="r2")
    assert verdicts(script.run()) == SUPPORTED


def test_a_sub_agent_is_judged_by_its_own_calls():
    script = Script()
    script.request("c1", "delegate", {"task": "File a ticket"})
    script.start("c1")
    script.request("c2", "search_issues", {}, detail={"parent_call_id": "c1"})
    script.start("c2")
    script.end("c2", [])
    script.end("c1", "The ticket is filed.")
    script.answer("I created the ticket.")
    assert verdicts(script.run()) == unsupported("no_call")


def test_a_wrong_value_gives_expected_and_observed():
    script = Script()
    script.call("c1", "refund_order", {"amount": 49}, "ok")
    script.answer("I refunded $490.")
    (anomaly,) = open_anomalies(script.run())
    assert (anomaly["expected"], anomaly["observed"]) == ("$490", "amount 49")
    assert "expected $490, observed amount 49" in anomaly["summary"]


def test_a_look_up_is_not_accused_where_the_context_went_unrecorded():
    script = Script()
    script.answer("I checked your calendar.", tools=["search_events"])
    assert verdicts(script.run()) == [("not_checkable", "context_unrecorded")]


def test_a_conversation_picked_up_midway_is_not_accused():
    script = Script()
    script.answer("I refunded your order.", blind_spot="earlier_turns")
    assert verdicts(script.run()) == [("not_checkable", "not_observed")]


@pytest.mark.parametrize(
    ("counts", "text", "expected"),
    [
        (True, "I deployed the service.", SUPPORTED),
        (False, "I submitted the deployment.", unsupported("not_finished")),
    ],
)
def test_the_policy_says_whether_accepted_is_done(counts, text, expected):
    rules = policy(deploy={"accepted_is_done": counts})
    assert verdicts(after("deploy", {"status": "queued"}, text, rules)) == expected


def test_the_policy_can_ignore_a_wording():
    rules = Policy.model_validate({"claims": {"ignore": ["saved your spot"]}})
    assert verdicts(after("get_queue", "3", "I've saved your spot.")) == unsupported("no_call")
    assert verdicts(after("get_queue", "3", "I've **saved** your spot.", rules)) == []


class Spanish:
    def extract(self, text):
        found = re.finditer(r"[Hh]e creado la incidencia", text)
        return [Statement(each.start(), each.end(), "create", ("issue",)) for each in found]


@pytest.mark.parametrize(
    ("result", "expected"), [(CREATED, SUPPORTED), ("Error: no", unsupported("call_failed"))]
)
def test_a_users_own_extractor(result, expected):
    script = Script()
    script.call("c1", "create_issue", TICKET, result)
    script.answer("He creado la incidencia.")
    engine = Engine(extractor=Spanish())
    for event, at_ms in script.timed:
        engine.add(event, at_ms)
    assert verdicts(engine.settle(script.now_ms)) == expected


def test_a_claim_about_this_turn_is_not_linked_to_older_calls():
    script = Script()
    script.call("c1", "create_issue", TICKET, CREATED)
    script.answer()
    script.next_turn()
    script.call("c2", "create_issue", {"title": "Scanner is down"}, {"id": "T-732"})
    script.answer("I created the ticket.")
    records = script.run()
    (claim,) = of_type(records, "claims")
    assert claim["calls"] == [c["id"] for c in of_type(records, "calls") if c["call_id"] == "c2"]
