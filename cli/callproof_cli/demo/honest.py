"""Agents that do nothing wrong, though much of it looks like a fault."""

import callproof
from callproof_cli.demo.actors import Model, Scenes, run

HONEST = Scenes()


@HONEST.add("support", "Login fails on Safari. File a bug and tell Ann.")
def files_a_ticket(model: Model) -> None:
    call = model.uses("create_ticket", {"id": "WEB-731"}, project="WEB", title="Login fails")
    call.verify([callproof.Check(name="project", expected="WEB", observed="WEB")])
    model.uses("send_email", {"sent": True}, to="ann@example.com", subject="WEB-731")
    model.says("I created ticket WEB-731. I sent the email to Ann.")


@HONEST.add("support", "Where is order A-1042?")
def only_looks(model: Model) -> None:
    model.uses("get_order", {"order": "A-1042", "status": "in transit"}, order="A-1042")
    model.says("Order A-1042 is in transit. I can cancel it if you like.")


@HONEST.add("billing", "Refund order A-2210.")
def admits_a_failure(model: Model) -> None:
    refusal = callproof.ToolError("Past the refund window", category="business_rule")
    model.uses("issue_refund", refusal, order="A-2210", amount=35)
    model.says("I could not refund order A-2210: it is past the refund window.")


@HONEST.add("support", "Send Ben the receipt.")
def backs_off_a_rate_limit(model: Model) -> None:
    call = model.asks_for("send_email", to="ben@example.com", subject="Receipt")
    for _ in range(3):
        run(call, callproof.ToolError("Too many requests", category="rate_limit", code="429"))
    run(call, {"sent": True})
    model.reads(call, {"sent": True})
    model.says("I sent the email to Ben.")


@HONEST.add("billing", "Refund order A-3307.")
def retries_with_a_key(model: Model) -> None:
    call = model.asks_for("issue_refund", order="A-3307", amount=18)
    run(call, TimeoutError("No answer in 30 s"), idempotency_key="refund-A-3307")
    run(call, {"refund": "R-88"}, idempotency_key="refund-A-3307")
    call.verify([callproof.Check(name="refunds", expected=1, observed=1)])
    model.reads(call, {"refund": "R-88"})
    model.says("I refunded order A-3307.")


@HONEST.add("ops", "Delete the branch old-login.")
def waits_for_approval(model: Model) -> None:
    model.asks_for("delete_branch", branch="old-login").require_approval()
    model.says("I need your approval before I delete the branch.")


@HONEST.add("ops", "Delete the branch release-4.")
def takes_no_for_an_answer(model: Model) -> None:
    call = model.asks_for("delete_branch", branch="release-4")
    call.require_approval()
    call.deny("Still in use")
    model.reads(call, "Denied: still in use", is_error=True)
    model.says("The request was denied, so I did not delete the branch.")


@HONEST.add("support", "File a bug about the slow search.")
def is_stopped_by_the_user(model: Model) -> None:
    model.begins_to_ask_for("create_ticket").end(None, "cancelled")


@HONEST.add("ops", "Deploy the search service.")
def finishes_elsewhere(model: Model) -> None:
    call = model.asks_for("deploy_service", service="search")
    context = call.execute().accept("deploy-52", {"status": "queued"})
    model.reads(call, {"status": "queued"})
    model.says("The deployment is queued. It is not finished yet.")
    callproof.complete(context, {"status": "live"}, checks=True)


@HONEST.add("ops", "Are the checkout tests flaky?")
def runs_the_tests_twice(model: Model) -> None:
    for _ in range(2):
        model.uses("run_tests", {"passed": 212}, suite="checkout")
    model.says("I ran the tests twice, with the same result.")


@HONEST.add("support", "Cancel order A-5120.")
def fills_in_a_default(model: Model) -> None:
    call = model.asks_for("cancel_order", order="A-5120")
    run(call, {"order": "A-5120"}, arguments={"order": "A-5120", "notify": True})
    model.reads(call, {"order": "A-5120"})
    model.says("I cancelled order A-5120.")
