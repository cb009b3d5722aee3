"""An agent loop that reports by hand. One call is dropped, and the model claims it anyway.

    python examples/manual.py

`Recorder` keeps the events in memory. Without it they go to Kafka, or to CALLPROOF_FILE.
"""

import callproof
from callproof.testing import Recorder


@callproof.tool
def create_ticket(title: str) -> dict:
    """Create a ticket."""
    return {"id": "T-731", "title": title}


HANDLERS = {"create_ticket": create_ticket}
MODEL_CALLS = [
    ("call_1", "create_ticket", {"title": "Login fails"}),
    ("call_2", "send_email", {"to": "ann@example.com"}),
]

with Recorder() as evidence:
    conversation = callproof.conversation("c-1", agent="support")
    with conversation.turn("File a bug and tell Ann.") as turn:
        for call_id, tool, arguments in MODEL_CALLS:
            turn.request(tool, arguments, call_id=call_id)
            if tool in HANDLERS:
                HANDLERS[tool](**arguments)
        turn.output("I created ticket T-731. I sent the email to Ann.")

for claim in evidence.claims:
    print(f"{claim['verdict']}: {claim['text']}")
for anomaly in evidence.anomalies:
    print(f"{anomaly['kind']}: {anomaly['summary']}")
