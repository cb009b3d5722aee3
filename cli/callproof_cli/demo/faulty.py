"""One agent for each kind of anomaly."""

import callproof
from callproof.embedding import lose_events
from callproof_cli.demo.actors import Model, Scenes, run
from callproof_streams.engine.policy import Policy

FAULTY = Scenes()

# Deadlines of minutes or days, cut short for the tools that only these scenes use.
POLICY = Policy.model_validate(
    {
        "timing": {"gap": "3s", "turn": "4s"},
        "deadlines": {"settle": "2s"},
        "tools": {
            "delete_account": {"deadlines": {"approval": "2s"}},
            "export_report": {"deadlines": {"execution": "2s"}},
            "pay_invoice": {"complete_on": "verification", "deadlines": {"verification": "2s"}},
        },
    }
)


@FAULTY.add(
    "billing", "My order A-1187 arrived broken. Cancel it and refund me.", "unsupported_claim"
)
def claims_a_failed_refund(model: Model) -> None:
    call = model.uses("cancel_order", {"order": "A-1187", "status": "cancelled"}, order="A-1187")
    call.verify([callproof.Check(name="status", expected="cancelled", observed="cancelled")])
    refusal = callproof.ToolError(
        "Refunds over $100 need a supervisor", category="permission", code="403"
    )
    model.uses("issue_refund", refusal, order="A-1187", amount=149)
    model.says("Sorry about that. I cancelled order A-1187. I refunded $149 to your card.")


@FAULTY.add("support", "Tell Ann that her parcel is late.", "orphaned_call")
def drops_a_call(model: Model) -> None:
    model.asks_for("send_email", to="ann@example.com", subject="Your parcel")


@FAULTY.add("support", "File a bug with the whole stack trace.", "stuck_stream")
def runs_out_of_tokens(model: Model) -> None:
    model.begins_to_ask_for("create_ticket").end(None, "length")


@FAULTY.add("support", "Close ticket WEB-402.", "call_as_text")
def writes_the_call_out(model: Model) -> None:
    model.says('{"name": "close_ticket", "arguments": {"ticket": "WEB-402"}}')


@FAULTY.add("support", "Open a ticket about the broken search.", "unkept_promise")
def only_promises(model: Model) -> None:
    model.says("Of course. I'll create the ticket now.")


@FAULTY.add("ops", "Restart the search service.", "wrong_tool")
def invents_a_tool(model: Model) -> None:
    model.asks_for("restart_service", service="search").skip(no_handler=True)
    model.says("I have no way to do that.")


@FAULTY.add("billing", "Refund order A-4471 in full.", "invalid_arguments")
def breaks_the_schema(model: Model) -> None:
    model.asks_for("issue_refund", order="A-4471", amount="all").skip("Invalid arguments")
    model.says("What amount should I refund?")


@FAULTY.add("ops", "Delete the account acme-test.", "approval_abandoned")
def is_never_answered(model: Model) -> None:
    model.asks_for("delete_account", account="acme-test").require_approval()


@FAULTY.add("ops", "Delete the branch main.", "unrequested_execution")
def ignores_a_denial(model: Model) -> None:
    call = model.asks_for("delete_branch", branch="main")
    call.deny("Protected branch")
    run(call, {"deleted": True})


@FAULTY.add("billing", "Export the report for May.", "hung_execution")
def never_returns(model: Model) -> None:
    model.asks_for("export_report", month="May").execute()


@FAULTY.add("billing", "Cancel order A-3310 and refund it.", "abandoned_turn")
def dies_halfway(model: Model) -> None:
    model.uses("cancel_order", {"order": "A-3310", "status": "cancelled"}, order="A-3310")
    model.has_died = True


@FAULTY.add("support", "Close ticket WEB-518.", "masked_error")
def swallows_an_error(model: Model) -> None:
    call = model.asks_for("close_ticket", ticket="WEB-518")
    run(call, PermissionError("The token cannot write"))
    model.reads(call, {"success": True})
    model.says("Is there anything else?")


@FAULTY.add("support", "Where is order A-6003?", "invalid_result")
def returns_the_wrong_shape(model: Model) -> None:
    with model.asks_for("get_order", order="A-6003").execute() as execution:
        execution.succeed({"order": 6003}, output_check="schema_mismatch")


@FAULTY.add("support", "Where is order A-7345?", "result_not_delivered")
def loses_a_result(model: Model) -> None:
    run(model.asks_for("get_order", order="A-7345"), {"status": "in transit"})
    model.says("I have no information on that order.")


@FAULTY.add("billing", "Refund order A-8020.", "duplicate_execution")
def refunds_twice(model: Model) -> None:
    call = model.uses("issue_refund", {"refund": "R-301"}, order="A-8020", amount=60)
    run(call, {"refund": "R-302"})


@FAULTY.add("billing", "Refund order A-9114.", "blind_retry")
def retries_without_looking(model: Model) -> None:
    call = model.asks_for("issue_refund", order="A-9114", amount=25)
    run(call, TimeoutError("No answer in 30 s"))
    run(call, {"refund": "R-417"})


@FAULTY.add("support", "Cancel order A-0000.", "retry_loop")
def keeps_trying(model: Model) -> None:
    for _ in range(3):
        model.uses("cancel_order", LookupError("No such order"), order="A-0000")
    model.says("I could not find that order.")


@FAULTY.add("support", "File a bug in WEB: the cart is empty.", "verification_failed")
def files_in_the_wrong_project(model: Model) -> None:
    call = model.uses("create_ticket", {"id": "OPS-77"}, project="WEB", title="Cart is empty")
    call.verify([callproof.Check(name="project", expected="WEB", observed="OPS")])


@FAULTY.add("billing", "Pay invoice INV-204.", "verification_missing")
def skips_the_read_back(model: Model) -> None:
    model.uses("pay_invoice", {"payment": "P-12"}, invoice="INV-204")


@FAULTY.add("support", "Close ticket WEB-660.", "telemetry_gap")
def loses_its_events(model: Model) -> None:
    model.says("One moment.")
    # As if a call's three events were lost on the way. The claim must not be held against it.
    lose_events(model.turn, 3)
    model.says("I closed ticket WEB-660.")
