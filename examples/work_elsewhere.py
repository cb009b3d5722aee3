"""A call is queued, accepted by a worker, and completed later. Only text passes between them.

python examples/work_elsewhere.py
"""

import callproof
from callproof.testing import Recorder


def agent() -> dict:
    with callproof.conversation().turn("Export May's orders.") as turn:
        call = turn.request("export_orders", {"month": "May"})
        turn.output("The export is queued.")
        return {"month": "May", "context": call.dispatch()}


def worker(job: dict) -> str:
    with (
        callproof.resume(job["context"]),
        callproof.execute("export_orders", {"month": job["month"]}) as execution,
    ):
        return execution.accept("job-9")


def webhook(context: str) -> None:
    callproof.complete(context, {"rows": 1204})


with Recorder() as evidence:
    job = agent()
    print("queued:", evidence.calls[0]["state"])
    context = worker(job)
    print("taken:", evidence.calls[0]["state"])
    webhook(context)
    print("finished:", evidence.calls[0]["state"])
