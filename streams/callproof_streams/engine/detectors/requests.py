"""What can go wrong between the model's request and its execution. One finding at most."""

from callproof_schemas.records import Severity
from callproof_streams.engine.calls.call import TOOK_EFFECT, JoinedCall
from callproof_streams.engine.claims.model import ToolProfile
from callproof_streams.engine.detectors.finding import Finding
from callproof_streams.engine.facts import Arguments, Fact, Output
from callproof_streams.engine.questions import Questions

CUT_SHORT = frozenset({"length", "filtered", "error", "abandoned", "interrupted", "cancelled"})


def bad_request(
    ask: Questions, call: JoinedCall, tool: ToolProfile, response: Output | None
) -> Finding | None:
    if not call.requests:
        return _no_request(ask, call)
    if call.run_by_provider:
        return None
    return (
        _after_denial(ask, call)
        or _wrong_tool(ask, call, tool, response)
        or _incomplete(ask, call, tool, response)
        or _malformed(ask, call, response)
        or _changed(ask, call)
    )


def _no_request(ask: Questions, call: JoinedCall) -> Finding | None:
    if not call.executions:
        return None
    if ask.resumed or ask.lost_ms or ask.hidden_before(call.first):
        return None
    return Finding(
        "unrequested_execution",
        "no_request",
        "info" if call.executions[0].inferred else "warning",
        f"{call.tool} ran, and no request for it was seen.",
        [call.first],
        ask.after_grace(call.first),
        confirmed=False,
    )


def _after_denial(ask: Questions, call: JoinedCall) -> Finding | None:
    """Only an effect counts: a runtime may start a denied call just to fail it."""
    attempt, phase = call.attempt, call.phase
    if attempt is None or attempt.state not in TOOK_EFFECT:
        return None
    ran = attempt.first
    evidence: list[Fact]
    if attempt.start and attempt.start.refused:
        evidence, confirmed = [ran, *attempt.ends], True
    elif phase and phase.phase == "denied" and not ask.hidden_before(ran):
        # From another process, an approval that overrules the denial may still be on its way.
        evidence, confirmed = [phase, ran, *attempt.ends], ask.unbroken(phase, ran)
    else:
        return None
    return Finding(
        "unrequested_execution",
        "after_denial",
        "critical" if confirmed else "warning",
        f"{call.tool} ran although it was denied.",
        evidence,
        ask.after_grace(*evidence),
        confirmed,
    )


def _wrong_tool(
    ask: Questions, call: JoinedCall, tool: ToolProfile, response: Output | None
) -> Finding | None:
    request = call.done or call.requests[0]
    # A call that no model was seen to make is not the model's choice.
    offer = ask.offer(response) if response and request.response_id else None
    if response and offer and tool.name and tool.name not in (offer.offered or ()):
        summary = f"The model called {tool.name}, which it was not offered."
        due_ms = ask.after_grace(request, response)
        return Finding("wrong_tool", "not_offered", "warning", summary, [request, offer], due_ms)
    for each in call.requests:
        if each.no_handler:
            summary = f"The runtime has no handler for {tool.name}."
            severity: Severity = "critical" if offer else "warning"
            due_ms = ask.after_grace(each)
            return Finding("wrong_tool", "no_handler", severity, summary, [each], due_ms)
        if each.read_only_turn and tool.effect != "read":
            summary = f"{tool.name} changes things, and the turn was declared read-only."
            # An effect guessed from a name is not enough to wake anyone.
            took_effect = call.attempt is not None and call.attempt.state in TOOK_EFFECT
            severity = "critical" if took_effect and tool.rule.effect else "warning"
            due_ms = ask.after_grace(each)
            return Finding("wrong_tool", "not_allowed", severity, summary, [each], due_ms)
    return None


def _incomplete(
    ask: Questions, call: JoinedCall, tool: ToolProfile, response: Output | None
) -> Finding | None:
    start = call.executions[0].start if call.executions else None
    opened = call.requests[0]
    if start is None or (call.done and call.done.syntax_valid is not False):
        return None
    if response:
        cut_off = response.finish in CUT_SHORT
    else:
        cut_off = not call.done and opened.phase == "opened" and ask.unbroken(opened, start)
    if not cut_off:
        return None
    evidence = [opened, start, *filter(None, [response])]
    return Finding(
        "invalid_arguments",
        "incomplete",
        "critical" if response and tool.effect != "read" else "warning",
        f"{tool.name} ran on arguments that were cut off.",
        evidence,
        ask.after_grace(*evidence),
    )


def _malformed(ask: Questions, call: JoinedCall, response: Output | None) -> Finding | None:
    done = call.done
    if done is None or (done.syntax_valid is not False and done.schema_valid is not False):
        return None
    if done.syntax_valid is False:
        if response and response.finish in CUT_SHORT:
            return None  # The stream is at fault, or the user stopped it.
        reason, summary = "syntax", f"The arguments for {call.tool} are not valid JSON"
    else:
        reason, summary = "schema", f"The arguments for {call.tool} break its schema"
    summary += f": {done.note}" if done.note else "."
    return Finding("invalid_arguments", reason, "warning", summary, [done], ask.after_grace(done))


def _changed(ask: Questions, call: JoinedCall) -> Finding | None:
    done = call.done
    if done is None or done.arguments is None or done.arguments.digest is None:
        return None
    for execution in call.executions:
        start = execution.start
        used = start.arguments if start else None
        if not start or not used or used.digest in (None, done.arguments.digest):
            continue
        names = _changed_names(done.arguments, used, start.key_id == done.key_id)
        if names == []:
            continue
        detail = f"changed {', '.join(names)}" if names else "perhaps only by a default"
        return Finding(
            "invalid_arguments",
            "changed",
            "warning" if names else "info",
            f"{call.tool} ran on other arguments than requested ({detail}).",
            [done, start],
            ask.after_grace(done, start),
        )
    return None


def _changed_names(requested: Arguments, used: Arguments, same_key: bool) -> list[str] | None:
    """Requested values that the executor lost or altered. None where that cannot be told.

    Filling in a default or converting "5" to 5 keeps a value.
    """
    before, after = requested.observed, used.observed
    if not (before.complete and after.complete and (before.fields or not before.terms.strip())):
        return None if same_key else []
    kept = dict(after.fields)
    changed = [
        path.partition(".")[0]
        for path, value in before.fields
        if kept.get(path) != value
        and (same_key or (not value.startswith("~") and "[" not in value))
    ]
    return list(dict.fromkeys(changed))
