"""Runs every detector on one call."""

from collections.abc import Iterator

from callproof_schemas import Record
from callproof_streams.engine.calls.call import Call
from callproof_streams.engine.detectors.outcomes import bad_result, hung, not_delivered, unverified
from callproof_streams.engine.detectors.records import anomaly_record, call_record
from callproof_streams.engine.detectors.repeats import repeated
from callproof_streams.engine.detectors.requests import bad_request
from callproof_streams.engine.detectors.unstarted import never_started, stopped_by_user
from callproof_streams.engine.questions import Inquiry


def judge_call(inquiry: Inquiry, call: Call) -> Iterator[tuple[int, Record]]:
    """Yields each record with the time from which it may be published."""
    conversation_id = inquiry.ledger.conversation_id
    tool = inquiry.ledger.toolbox.profile(call.tool)
    response = inquiry.response(call)
    model = call.requests[0].model if call.requests else None
    if model is None and response:
        model = response.model
    state = "cancelled" if stopped_by_user(inquiry, call, response) else call.state_as(tool.effect)

    request_fault = bad_request(inquiry, call, tool, response)
    if state in ("streaming", "requested", "waiting_for_approval"):
        # A runtime is right not to run a bad request.
        findings = [request_fault or never_started(inquiry, call, response)]
    else:
        findings = [
            request_fault,
            hung(inquiry, call),
            bad_result(inquiry, call, tool),
            not_delivered(inquiry, call, response),
            repeated(inquiry, call, tool),
            unverified(inquiry, call, tool),
        ]

    if call.requests or call.executions:
        # An execution that outran its request would be published, and then retracted.
        due_ms = 0 if call.requests else inquiry.after_grace(call.first)
        yield due_ms, call_record(conversation_id, call, state, tool, model)
    for finding in findings:
        if finding:
            record = anomaly_record(conversation_id, finding, call.first, model=model, call=call)
            yield finding.due_ms, record
