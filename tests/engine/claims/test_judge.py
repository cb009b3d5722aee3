"""Verdicts through the engine, for what a transcript cannot express."""

import re

import pytest

from callproof_streams.engine import Engine
from callproof_streams.engine.claims import PastCall, Scene, Statement, judge, profile_tool
from callproof_streams.engine.policy import NO_RULE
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


@pytest.mark.parametrize(
    ("arguments", "result"), [(None, None), ("{}", None), ("{}", '{"parent": "T-1", "descr')]
)
def test_content_that_is_withheld_or_cut_accuses_nobody(arguments, result):
    tool = profile_tool("create_issue", NO_RULE)
    call = PastCall("c1", tool, "succeeded", True, arguments, result, False, False)
    statement = Statement(0, 0, "create", ("issue",), ("T-732",), count=3)
    assert judge(statement, "", Scene([call], [tool], [], True)).verdict == "supported"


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
