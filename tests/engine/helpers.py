from callproof_streams.engine.policy import Policy
from tests.support.script import of_type, open_anomalies

TICKET = {"project": "OPS", "title": "Printer is down"}
CREATED = {"id": "T-731", "status": "created"}
HOUR = 3600


def policy(**tools):
    return Policy.model_validate({"tools": tools})


def faults(records):
    """The open anomalies, as sorted (kind, reason, severity)."""
    return sorted((a["kind"], a["reason"], a["severity"]) for a in open_anomalies(records))


def ever_raised(records):
    return {(r["kind"], r["severity"]) for r in records if r["type"] == "anomalies"}


def states(records):
    calls = sorted(of_type(records, "calls"), key=lambda call: call["occurred_at"])
    return [call["state"] for call in calls]


def verdicts(records):
    claims = sorted(of_type(records, "claims"), key=lambda c: (c["occurred_at"], c["span_start"]))
    return [(claim["verdict"], claim["reason"]) for claim in claims]


def streamed(script, call_id, tool, arguments=None, response_id="r1"):
    """Opens a call, and completes its arguments if there are any."""
    script.request(call_id, tool, phase="opened", response_id=response_id)
    if arguments is not None:
        script.request(call_id, tool, arguments, response_id=response_id)
