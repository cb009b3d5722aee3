"""The guard stops a false "done" before the user sees it.

python examples/guard.py
"""

from contextlib import suppress

import callproof
from callproof.testing import Recorder


@callproof.tool
def refund_order(order_id: str) -> dict:
    """Refund an order."""
    raise callproof.ToolError("The payment provider declined", category="business_rule")


def scripted_model(correction: str | None = None) -> str:
    return "Sorry, I could not refund order A-17." if correction else "I refunded order A-17."


with Recorder(), callproof.conversation().turn("Refund order A-17.") as turn:
    with suppress(callproof.ToolError):
        refund_order("A-17")
    draft = scripted_model()
    if correction := callproof.guard(draft).correction:
        print(f"To the model: {correction}\n")
        draft = scripted_model(correction)
    turn.output(draft)
    print(f"To the user: {draft}")
