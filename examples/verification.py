"""A tool times out after its work was done. The read-back finds the ticket, so nobody retries.

python examples/verification.py
"""

import callproof
from callproof.testing import Recorder

tickets = {}


def ticket_exists(arguments, result):
    ticket = tickets.get(callproof.current_execution().idempotency_key, {})
    return [
        callproof.Check(name=field, expected=arguments[field], observed=ticket.get(field))
        for field in ("project", "title")
    ]


@callproof.tool(idempotency_key=("project", "title"), verify=ticket_exists, settle=2)
def create_ticket(project: str, title: str) -> dict:
    """Create a ticket."""
    key = callproof.current_execution().idempotency_key
    tickets.setdefault(key, {"project": project, "title": title})
    raise TimeoutError("The tracker did not answer")


with Recorder() as evidence, callproof.conversation().turn("File a bug.") as turn:
    call = turn.request("create_ticket", {"project": "web", "title": "Login fails"})
    try:
        create_ticket("web", "Login fails")
    except TimeoutError:
        turn.output("I created the ticket." if call.verified else "I am not sure that it worked.")

print(f"call: {evidence.calls[0]['state']}, claim: {evidence.claims[0]['verdict']}")
