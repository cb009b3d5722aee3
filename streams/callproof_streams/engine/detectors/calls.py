"""Runs every detector on one call."""

from collections.abc import Iterator

from callproof_schemas.records import CallRecord, Result
from callproof_streams.engine.calls.call import JoinedCall
from callproof_streams.engine.detectors.effects import is_in_doubt
from callproof_streams.engine.detectors.outcomes import bad_result, hung, not_delivered, unverified
from callproof_streams.engine.detectors.records import anomaly_record, call_record
from callproof_streams.engine.detectors.repeats import repeated
from callproof_streams.engine.detectors.requests import bad_request
from callproof_streams.engine.detectors.unstarted import never_started, stopped_by_user
from callproof_streams.engine.facts import CallFact
from callproof_streams.engine.questions import Questions


def judge_call(ask: Questions, call: JoinedCall) -> Iterator[tuple[int, Result]]:
    """Yields each record with the time from which it may be published."""
    conversation_id = ask.known.conversation_id
    tool = ask.known.toolbox.profile(call.tool)
    response = ask.response(call)
    model = call.requests[0].model if call.requests else None
    if model is None and response:
        model = response.model
    state = "cancelled" if stopped_by_user(ask, call, response) else call.state_as(tool.effect)

    request_fault = bad_request(ask, call, tool, response)
    if state in ("streaming", "requested", "waiting_for_approval"):
        # A runtime is right not to run a bad request.
        findings = [request_fault or never_started(ask, call, response)]
    else:
        findings = [
            request_fault,
            hung(ask, call),
            bad_result(ask, call, tool),
            not_delivered(ask, call, response),
            repeated(ask, call, tool),
            unverified(ask, call, tool),
        ]

    if call.requests or call.executions:
        # An execution that outran its request would be published, and then retracted.
        due_ms = 0 if call.requests else ask.after_grace(call.first)
        in_doubt = is_in_doubt(ask, call, tool)
        yield due_ms, call_record(conversation_id, call, state, tool, model, in_doubt=in_doubt)
    for finding in findings:
        if finding:
            record = anomaly_record(conversation_id, finding, call.first, model=model, call=call)
            yield finding.due_ms, record


def retracted_call(ask: Questions, first: CallFact, id_: str) -> CallRecord:
    call, tool = JoinedCall(first, [], [], [], [], id=id_), ask.known.toolbox.profile(first.tool)
    record = call_record(ask.known.conversation_id, call, call.state, tool, None)
    return record | {"retracted": True}
