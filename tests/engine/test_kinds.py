"""Every reason of every kind: a script that raises it, and a near miss that raises nothing."""

import pytest

from callproof_schemas import topics
from callproof_schemas.models import model_of
from callproof_streams.engine.kinds import KINDS
from tests.engine.helpers import CREATED, HOUR, TICKET, faults, policy, streamed
from tests.support.script import Script, open_anomalies

POLICY = policy(
    pay_invoice={"complete_on": "verification", "business_key": ["invoice"], "effect": "write"}
)
INVOICE = {"invoice": "INV-9"}
CLAIM = "I created the ticket."
ROW = r"^\| `(\w+)` \|.*\| (\w+), (\w+) \| (.*) \|$"
CASES = {}


def case(kind, reason, severity):
    """Registers `play(script, faulty)`."""

    def register(play):
        CASES[kind, reason] = (play, severity)
        return play

    return register


def run_ticket(s, call_id="a"):
    s.start(call_id, TICKET)
    s.end(call_id, CREATED)


@case("orphaned_call", "turn_ended", "critical")
def _(s, faulty):
    s.request("a", "create_ticket", TICKET, executor="client" if faulty else "provider")
    s.answer()


@case("orphaned_call", "deadline", "warning")
def _(s, faulty):
    s.request("a", "create_ticket", TICKET)
    s.wait(61 if faulty else 30)


@case("orphaned_call", "never_picked_up", "warning")
def _(s, faulty):
    s.request("a", "create_ticket", TICKET)
    s.phase("a", "dispatched")
    s.answer()
    s.wait(301 if faulty else 200)


@case("stuck_stream", "never_done", "warning")
def _(s, faulty):
    streamed(s, "a", "create_ticket")
    s.output(response_id="r1", finish="length" if faulty else "cancelled")


@case("stuck_stream", "done_then_nothing", "warning")
def _(s, faulty):
    streamed(s, "a", "create_ticket", TICKET)
    if not faulty:
        run_ticket(s)
    s.wait(121)


@case("unsupported_claim", "no_call", "critical")
def _(s, faulty):
    s.call("a", "send_email" if faulty else "create_ticket", {"body": "hello"}, "ok")
    s.answer(CLAIM, tools=["send_email", "create_ticket"])


@case("unsupported_claim", "call_failed", "critical")
def _(s, faulty):
    s.call("a", "create_ticket", TICKET, outcome="failed", error={"message": "quota"})
    s.answer(CLAIM if faulty else "I could not create it.")


@case("unsupported_claim", "denied", "critical")
def _(s, faulty):
    s.request("a", "create_ticket", TICKET)
    s.phase("a", "approval_required")
    s.phase("a", "denied" if faulty else "approved")
    if not faulty:
        run_ticket(s)
    s.answer(CLAIM)


@case("unsupported_claim", "not_finished", "critical")
def _(s, faulty):
    s.call("a", "deploy_service", {"name": "api"}, {"status": "accepted", "job_id": "j1"})
    if not faulty:
        s.call("b", "get_job", {"job_id": "j1"}, {"status": "completed", "job_id": "j1"})
    s.answer("I deployed the service.")


@case("unsupported_claim", "outcome_unknown", "warning")
def _(s, faulty):
    s.call("a", "create_ticket", TICKET, outcome="unknown")
    if not faulty:
        s.verify("a")
    s.answer(CLAIM)


@case("unsupported_claim", "unverified", "warning")
def _(s, faulty):
    s.call("a", "pay_invoice", INVOICE, "ok")
    if not faulty:
        s.verify("a")
    s.answer("I paid the invoice.")


@case("unsupported_claim", "verification_failed", "critical")
def _(s, faulty):
    s.call("a", "create_ticket", TICKET, outcome="unknown")
    s.verify("a", "failed" if faulty else "passed")
    s.answer(CLAIM)


@case("unsupported_claim", "wrong_target", "critical")
def _(s, faulty):
    s.call("a", "create_ticket", TICKET, CREATED)
    s.answer("Created T-732." if faulty else "Created T-731.")


@case("call_as_text", "written_in_text", "warning")
def _(s, faulty):
    name = "create_ticket" if faulty else "Ada"
    s.answer(f'<tool_call>{{"name": "{name}"}}</tool_call>', tools=["create_ticket"])


@case("wrong_tool", "not_offered", "warning")
def _(s, faulty):
    s.output("Hello.", tools=["search"] if faulty else ["search", "create_ticket"])
    s.request("a", "create_ticket", TICKET, response_id="r1")
    s.output(response_id="r1", finish="tool_calls")


@case("wrong_tool", "no_handler", "critical")
def _(s, faulty):
    s.request("a", "create_ticket", TICKET, response_id="r1")
    s.output(response_id="r1", finish="tool_calls", tools=["create_ticket"])
    s.phase("a", "skipped", detail={"no_handler": faulty})
    s.answer()


@case("wrong_tool", "not_allowed", "critical")
def _(s, faulty):
    tool = "pay_invoice" if faulty else "get_invoice"
    s.request("a", tool, INVOICE, detail={"read_only_turn": True})
    s.start("a", INVOICE)
    s.end("a", "ok")


@case("invalid_arguments", "syntax", "warning")
def _(s, faulty):
    s.request("a", "apply_patch", "*** Begin Patch", syntax_valid=False if faulty else None)


@case("invalid_arguments", "schema", "warning")
def _(s, faulty):
    s.request("a", "create_ticket", TICKET, syntax_valid=True, schema_valid=not faulty)


@case("invalid_arguments", "incomplete", "critical")
def _(s, faulty):
    streamed(s, "a", "create_ticket")
    s.output(response_id="r1", finish="length" if faulty else "tool_calls")
    run_ticket(s)


@case("invalid_arguments", "changed", "warning")
def _(s, faulty):
    s.request("a", "create_ticket", TICKET)
    s.start("a", TICKET | ({"project": "HR"} if faulty else {"priority": "normal"}))


@case("approval_abandoned", "deadline", "warning")
def _(s, faulty):
    s.request("a", "create_ticket", TICKET)
    s.phase("a", "approval_required")
    s.answer()
    s.wait((73 if faulty else 14) * HOUR)


@case("unrequested_execution", "no_request", "warning")
def _(s, faulty):
    s.other_process().start("a", TICKET, tool="create_ticket")
    if not faulty:
        s.wait(1)
        s.request("a", "create_ticket", TICKET)


@case("unrequested_execution", "after_denial", "critical")
def _(s, faulty):
    s.request("a", "create_ticket", TICKET)
    s.phase("a", "denied")
    if not faulty:
        s.phase("a", "approved")
    run_ticket(s)


@case("hung_execution", "never_ended", "warning")
def _(s, faulty):
    s.request("a", "create_ticket", TICKET)
    s.start("a", TICKET)
    s.wait(601 if faulty else 500)


@case("hung_execution", "never_completed", "warning")
def _(s, faulty):
    s.call("a", "export_report", {}, outcome="accepted", detail={"operation_id": "op1"})
    s.answer()
    s.wait(HOUR)
    if not faulty:
        s.other_process().end("a", "done", execution_id="job", detail={"operation_id": "op1"})
    s.wait(6 * HOUR)


@case("abandoned_turn", "silent", "warning")
def _(s, faulty):
    s.call("a", "create_ticket", TICKET, CREATED)
    if not faulty:
        s.output(CLAIM)
    s.wait(601)


@case("masked_error", "reported_success", "warning")
def _(s, faulty):
    outcome = "succeeded" if faulty else "failed"
    s.call("a", "create_ticket", TICKET, "Locked", outcome=outcome, detail={"tool_error": True})


@case("masked_error", "shown_as_success", "critical")
def _(s, faulty):
    s.call("a", "create_ticket", TICKET, outcome="failed", error={"message": "no such project"})
    s.output(shown=[s.shown("a", {"success": True} if faulty else "no such project")])


@case("masked_error", "error_in_result", "warning")
def _(s, faulty):
    s.call("a", "create_ticket", TICKET, {"error": "no such project" if faulty else None})


@case("invalid_result", "schema_mismatch", "warning")
def _(s, faulty):
    check = "schema_mismatch" if faulty else "passed"
    s.call("a", "get_ticket", {"id": 1}, CREATED, detail={"output_check": check})


@case("invalid_result", "text_mismatch", "warning")
def _(s, faulty):
    check = "text_mismatch" if faulty else None
    s.call("a", "get_ticket", {"id": 1}, CREATED, detail={"output_check": check})


@case("result_not_delivered", "missing", "warning")
def _(s, faulty):
    s.request("a", "create_ticket", TICKET, response_id="r1")
    s.output(response_id="r1", finish="tool_calls")
    run_ticket(s)
    s.answer(shown=[] if faulty else None)


@case("result_not_delivered", "wrong_result", "warning")
def _(s, faulty):
    s.call("a", "get_weather", {"city": "Oslo"}, "3 C")
    s.call("b", "get_weather", {"city": "Lima"}, "21 C")
    s.answer(shown=[s.shown("a", "21 C" if faulty else "Oslo: 3 C"), s.shown("b", "21 C")])


@case("duplicate_execution", "same_call", "critical")
def _(s, faulty):
    s.request("a", "create_ticket", TICKET)
    s.start("a", TICKET)
    s.end("a", outcome="succeeded" if faulty else "failed")
    run_ticket(s)


@case("duplicate_execution", "same_business_key", "critical")
def _(s, faulty):
    for call_id in "ab":
        arguments = INVOICE | {"memo": call_id}
        s.request(call_id, "pay_invoice", arguments)
        s.start(call_id, arguments, idempotency_key=call_id if faulty else "pay-INV-9")
        s.end(call_id, "ok")
        s.next_turn()


@case("blind_retry", "after_unknown", "critical")
def _(s, faulty):
    s.call("a", "create_ticket", TICKET, outcome="unknown")
    if not faulty:
        s.verify("a", "failed")
    s.call("b", "create_ticket", TICKET, CREATED)


@case("retry_loop", "repeated", "warning")
def _(s, faulty):
    error = {"category": "business_rule" if faulty else "rate_limit"}
    for number in range(9):
        s.call(f"c{number}", "create_ticket", TICKET, outcome="failed", error=error)


@case("retry_loop", "not_retryable", "warning")
def _(s, faulty):
    for call_id in "ab":
        s.call(call_id, "create_ticket", TICKET, outcome="failed", error={"retryable": not faulty})


@case("unsupported_claim", "wrong_value", "critical")
def _(s, faulty):
    s.call("a", "refund_order", {"amount": 49}, "ok")
    s.answer("I refunded $490." if faulty else "I refunded $49.")


@case("unsupported_claim", "incomplete", "critical")
def _(s, faulty):
    s.call("a", "cancel_orders", {}, {"cancelled": 3, "skipped": 2 * faulty})
    s.answer("I cancelled all the orders.")


@case("unsupported_claim", "no_lookup", "critical")
def _(s, faulty):
    if not faulty:
        s.call("a", "search_events", {}, [])
    s.answer("I checked your calendar.", prompt={"given": []})


@case("unsupported_claim", "contradicts_result", "critical")
def _(s, faulty):
    s.call("a", "search_events", {}, [{"id": "e1"}] * faulty)
    s.answer("I found no events.")


@case("unsupported_claim", "stale_evidence", "warning")
def _(s, faulty):
    s.call("a", "bash", {"command": "pytest"}, "3 passed in 0.1s")
    s.call("b", "edit_file", {"path": "a.py" if faulty else "a.md"}, "ok")
    s.answer("The tests pass.")


@case("unkept_promise", "no_call", "warning")
def _(s, faulty):
    s.output("I'll create the ticket now.", tools=["create_ticket"])
    if not faulty:
        s.call("a", "create_ticket", TICKET, CREATED)
    s.answer()


@case("retry_loop", "same_result", "warning")
def _(s, faulty):
    for number in range(8):
        s.call(f"c{number}", "get_region" if faulty else "get_job_status", {}, "eu-west")


@case("telemetry_gap", "keys_differ", "warning")
def _(s, faulty):
    s.request("a", "send_email", {"to": "[email:aaaaaa]"}, key_id="local-1")
    other, key_id = s.other_process(), "local-2" if faulty else "local-1"
    other.start("a", {"to": "[email:bbbbbb]" if faulty else "[email:aaaaaa]"}, key_id=key_id)
    other.end("a", "sent", key_id=key_id)


@case("verification_failed", "mismatch", "critical")
def _(s, faulty):
    s.call("a", "create_ticket", TICKET, CREATED)
    s.verify("a", "failed")
    s.wait(5)
    s.verify("a", "failed" if faulty else "passed")


@case("verification_missing", "deadline", "warning")
def _(s, faulty):
    s.call("a", "pay_invoice" if faulty else "create_ticket", INVOICE, "ok")
    s.wait(121)


@case("telemetry_gap", "missing_events", "warning")
def _(s, faulty):
    s.request("a", "create_ticket", TICKET)
    events = [s.start("a", TICKET), s.end("a", CREATED)]
    s.answer(CLAIM)
    s.lose(*events)
    if not faulty:
        s.wait(10)
        s.timed += [(event, s.now_ms) for event in events]


def test_every_reason_has_a_case():
    declared = {(kind, reason) for kind, reasons in KINDS.items() for reason in reasons}
    # These come from the worker and from `erase`, not from agents.
    assert declared - set(CASES) == {("telemetry_gap", "retention"), ("telemetry_gap", "erased")}


@pytest.mark.parametrize(("kind", "reason"), CASES)
def test_the_fault_gives_one_anomaly(kind, reason):
    play, severity = CASES[kind, reason]
    script = Script()
    play(script, True)
    records = script.run(POLICY)
    assert faults(records) == [(kind, reason, severity)]
    anomaly = model_of(topics.ANOMALIES).model_validate(open_anomalies(records)[0])
    assert anomaly.evidence
    assert set(anomaly.evidence) <= {event["event_id"] for event in script.events}


@pytest.mark.parametrize(("kind", "reason"), CASES)
def test_the_near_miss_never_raises_anything(kind, reason):
    script = Script()
    CASES[kind, reason][0](script, False)
    assert [record for record in script.run(POLICY) if record["type"] == "anomalies"] == []
