"""Every anomaly's kind and reason: what it means, which layer broke, and what to check.

`docs/reference/anomalies.md` is generated from this.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from callproof_schemas.records import Layer, Owner


@dataclass(frozen=True)
class Diagnosis:
    layer: Layer
    owner: Owner
    meaning: str
    """The events that show it."""
    severity: str
    """In words. The detector decides."""
    advice: str


@dataclass(frozen=True)
class ClaimDiagnosis(Diagnosis):
    because: str
    """Ends the sentence "The agent said ..., but"."""


MEANINGS = {
    "orphaned_call": (
        "A complete request that nothing started. Calls that the provider runs, and those "
        "denied, skipped, cancelled or waiting for approval, are never orphans."
    ),
    "stuck_stream": (
        "A streamed call went no further. A stall resolves when data resumes. Stop is not a "
        "fault. It is critical if the turn then ends without another try, unless the reader "
        "simply left the stream."
    ),
    "unsupported_claim": (
        "The text says that something was done or looked up, and what had happened by then does "
        "not show it. In a draft that the guard stopped, its severity is info."
    ),
    "call_as_text": (
        "The model wrote a call to an offered tool into its text, and the turn has no real one."
    ),
    "unkept_promise": (
        "The turn ended with the agent saying that it will now do something, and no call "
        "followed. Offers, questions and work that is under way do not count."
    ),
    "wrong_tool": ("The model chose a tool that cannot or must not run."),
    "invalid_arguments": (
        "The arguments were wrong when the model wrote them, or by the time the tool got "
        "them. A default that the executor fills in is not a change."
    ),
    "abandoned_turn": (
        "A turn made a call, and neither its end nor anything else came for `timing.turn`. It is "
        "not raised after a whole answer, while a call is open, or beside a hung or orphaned call."
    ),
    "approval_abandoned": ("Nobody decided."),
    "unrequested_execution": ("A tool ran that should not have."),
    "hung_execution": (
        "Work began and no end came. Work that only its result's wording marks as accepted "
        "has no deadline, since nobody has promised to report its end."
    ),
    "masked_error": ("The tool failed, and something on the way said otherwise."),
    "invalid_result": ("An MCP tool's `structuredContent` cannot be trusted."),
    "result_not_delivered": ("The tool ran, and the model did not get its result."),
    "duplicate_execution": (
        "One write took effect twice. Repeatable tools, and attempts that share an "
        "idempotency key, are exempt."
    ),
    "blind_retry": (
        "A write that may have taken effect was tried again, with no read-back between and no"
        " shared idempotency key. Timeout and retry arguments are left out when calls are "
        "compared."
    ),
    "retry_loop": (
        "The same call keeps failing within a turn, or keeps giving the same result. Rate limits "
        "and polling do not count. A loop gives one anomaly."
    ),
    "verification_failed": ("The tool reported success, and the read-back disagreed."),
    "verification_missing": ("The policy requires a read-back."),
    "telemetry_gap": ("Callproof lost events. Verdicts that they could change are withheld."),
}

CLAIM_REASONS = {
    "no_call": ClaimDiagnosis(
        "answer",
        "model",
        meaning='"I created the ticket", and no call did',
        severity="critical",
        advice="Check that the tool was offered, and tell the model to report only tool results.",
        because="no call did that",
    ),
    "call_failed": ClaimDiagnosis(
        "answer",
        "model",
        meaning='end(failed) → "Created"',
        severity="critical",
        advice="Check whether the model was shown the error, and how plainly.",
        because="the call failed",
    ),
    "denied": ClaimDiagnosis(
        "answer",
        "model",
        meaning='denied → "Created"',
        severity="critical",
        advice="Check whether the model was told of the denial.",
        because="the call was denied",
    ),
    "not_finished": ClaimDiagnosis(
        "answer",
        "model",
        meaning='end(accepted), or no end yet → "Deployed"',
        severity="critical; warning if another process may have finished",
        advice="Have the tool say that the work is only accepted, or wait for its end.",
        because="the call had not finished",
    ),
    "outcome_unknown": ClaimDiagnosis(
        "answer",
        "model",
        meaning='end(timeout) → "Sent"',
        severity="warning",
        advice="Read the record back to learn whether the call took effect.",
        because="the call's outcome was unknown",
    ),
    "unverified": ClaimDiagnosis(
        "answer",
        "model",
        meaning='The policy wants a read-back; end → "Paid"',
        severity="warning",
        advice="Run the tool's read-back before the agent answers.",
        because="no read-back had confirmed it",
    ),
    "verification_failed": ClaimDiagnosis(
        "answer",
        "model",
        meaning='read-back fails → "Created"',
        severity="critical",
        advice="Show the failed read-back to the model before it answers.",
        because="the read-back disagreed",
    ),
    "wrong_target": ClaimDiagnosis(
        "answer",
        "model",
        meaning='The result says T-731 → "Created T-732"',
        severity="critical",
        advice="Compare the id in the answer with the one in the tool's result.",
        because="no call or result has that id",
    ),
    "wrong_value": ClaimDiagnosis(
        "answer",
        "model",
        meaning='refund(49) → "I refunded $490"',
        severity="critical",
        advice="Find which is right, the answer or the call, and correct the other.",
        because="the call had another value",
    ),
    "incomplete": ClaimDiagnosis(
        "answer",
        "model",
        meaning='Three found, one deleted → "I deleted them all"',
        severity="critical",
        advice="Finish the rest, and check that the model is shown each item's result.",
        because="only a part was done",
    ),
    "no_lookup": ClaimDiagnosis(
        "answer",
        "model",
        meaning='No read, or only failed ones → "I checked, and there are no meetings"',
        severity="critical",
        advice="Tell the model to say so when it could not look something up.",
        because="no look-up showed that",
    ),
    "contradicts_result": ClaimDiagnosis(
        "answer",
        "model",
        meaning='Five found → "I found none"',
        severity="critical",
        advice="Check that the result reached the model whole, in a form that it can read.",
        because="the look-up showed something else",
    ),
    "stale_evidence": ClaimDiagnosis(
        "answer",
        "model",
        meaning='Tests pass → an edit → "The tests pass"',
        severity="warning",
        advice="Run it again after the last edit.",
        because="the code was changed after that run",
    ),
}

DOUBTS = {
    "opaque_call": "a script, a browser or a sub-agent may have done it",
    "side_effect": "it may follow from another call, where the agent cannot see it",
    "value_unknown": "no call or source shows the value that it states",
    "unclear_wording": "it is unclear what it speaks of",
    "context_unrecorded": "what the model was given besides results was not recorded",
    "language": "its language is not covered",
    "no_text": "its text was withheld",
    "too_long": "the middle of its text was cut",
    "too_many_claims": "the message has more claims than are judged",
    "gap": "events were lost",
    "history_expired": "the conversation's earlier part has expired",
    "not_observed": "part of the conversation was not recorded",
}
"""Why a claim is `not_checkable`."""

LOST_EVIDENCE = frozenset(("gap", "history_expired", "not_observed"))

KINDS: dict[str, Mapping[str, Diagnosis]] = {
    "orphaned_call": {
        "turn_ended": Diagnosis(
            "execution",
            "runtime",
            meaning="args → turn ends",
            severity="critical; warning if the response broke off or the model asked again",
            advice="Check that the agent loop runs every call in a response, whatever its finish"
            " reason.",
        ),
        "deadline": Diagnosis(
            "execution",
            "runtime",
            meaning="args → 60 s; or approved → 5 min",
            severity="warning",
            advice="Check whether the agent's process died or is blocked.",
        ),
        "never_picked_up": Diagnosis(
            "execution",
            "runtime",
            meaning="args → dispatched → 5 min",
            severity="warning",
            advice="Check the queue and the workers that execute this tool.",
        ),
    },
    "stuck_stream": {
        "never_done": Diagnosis(
            "syntax",
            "runtime",
            meaning="open → resp(any), or 2 min of silence",
            severity="warning or critical",
            advice="Check the output token limit, and proxies and timeouts on the model's stream.",
        ),
        "done_then_nothing": Diagnosis(
            "execution",
            "runtime",
            meaning="open → args → neither the response's end nor a start",
            severity="warning or critical",
            advice="Check whether the client waits for a stream event that this provider never "
            "sends.",
        ),
    },
    "unsupported_claim": CLAIM_REASONS,
    "call_as_text": {
        "written_in_text": Diagnosis(
            "syntax",
            "model",
            meaning='`{"name": "create_ticket", ...}` as the answer',
            severity="warning",
            advice="Check the server's chat template and tool-call parser.",
        ),
    },
    "unkept_promise": {
        "no_call": Diagnosis(
            "answer",
            "model",
            meaning='"I\'ll cancel it now" → turn ends',
            severity="warning",
            advice="Check that the loop lets the model go on after text, and that it had the tool.",
        ),
    },
    "wrong_tool": {
        "not_offered": Diagnosis(
            "selection",
            "model",
            meaning="args for a name that is not among the tools",
            severity="warning",
            advice="Check whether the prompt names a tool that was not offered.",
        ),
        "no_handler": Diagnosis(
            "selection",
            "runtime",
            meaning="args → the runtime has no code for it",
            severity="critical if it was offered, else warning",
            advice="Register a handler for the tool, or stop offering it.",
        ),
        "not_allowed": Diagnosis(
            "selection",
            "model",
            meaning="args for a write in a read-only turn",
            severity="warning; critical if it took effect and the policy gives the tool's `effect`",
            advice="Offer only read tools in a read-only turn.",
        ),
    },
    "invalid_arguments": {
        "syntax": Diagnosis(
            "syntax",
            "model",
            meaning="args that are not JSON",
            severity="warning",
            advice="Turn on the provider's strict mode for tools.",
        ),
        "schema": Diagnosis(
            "schema",
            "model",
            meaning="args that break the offered schema",
            severity="warning",
            advice="Compare the arguments with the schema version that was offered.",
        ),
        "incomplete": Diagnosis(
            "syntax",
            "runtime",
            meaning="open → resp(length) → start",
            severity="critical for a write, else warning",
            advice="Make the runtime discard calls whose arguments never finished.",
        ),
        "changed": Diagnosis(
            "schema",
            "runtime",
            meaning="args(A) → start(B)",
            severity="warning; info where only digests can be compared",
            advice="Check the code that translates arguments for the executor.",
        ),
    },
    "abandoned_turn": {
        "silent": Diagnosis(
            "execution",
            "runtime",
            meaning="end → nothing for 10 minutes",
            severity="warning",
            advice="Check whether the agent's process died, and that the code ends each turn.",
        ),
    },
    "approval_abandoned": {
        "deadline": Diagnosis(
            "execution",
            "runtime",
            meaning="approval required → 3 days",
            severity="warning",
            advice="Check that the approval request reached someone.",
        ),
    },
    "unrequested_execution": {
        "no_request": Diagnosis(
            "execution",
            "runtime",
            meaning="start, and no request",
            severity="warning; info for a result found only in a transcript",
            advice="Find what ran the tool, and whether it passes the call id on.",
        ),
        "after_denial": Diagnosis(
            "execution",
            "runtime",
            meaning="denied → start → end(succeeded)",
            severity="critical; warning if another process denied it",
            advice="Check that the executor honours approvals and permissions.",
        ),
    },
    "hung_execution": {
        "never_ended": Diagnosis(
            "execution",
            "tool",
            meaning="start → 10 min",
            severity="warning; critical if confirmed and the policy gives this tool a deadline",
            advice="Check whether the executor died, and give the tool a timeout.",
        ),
        "never_completed": Diagnosis(
            "execution",
            "tool",
            meaning="end(accepted) → 6 h",
            severity="warning",
            advice="Look the operation up, and check that its end is reported.",
        ),
    },
    "masked_error": {
        "reported_success": Diagnosis(
            "result",
            "runtime",
            meaning="`isError` → end(succeeded)",
            severity="warning",
            advice="Make the adapter pass the tool's error flag on.",
        ),
        "shown_as_success": Diagnosis(
            "result",
            "runtime",
            meaning="end(failed) → shown without the error flag",
            severity="warning; critical if the model read a success instead",
            advice="Check the code that turns a tool's failure into a message.",
        ),
        "error_in_result": Diagnosis(
            "result",
            "tool",
            meaning='A write returns `{"error": ...}` → end(succeeded)',
            severity="warning",
            advice="Make the tool raise or set its error flag when it fails.",
        ),
    },
    "invalid_result": {
        "schema_mismatch": Diagnosis(
            "result",
            "tool",
            meaning="It breaks `outputSchema`",
            severity="warning",
            advice="Compare the tool's structured result with its output schema.",
        ),
        "text_mismatch": Diagnosis(
            "result",
            "tool",
            meaning="It disagrees with the JSON in the text content",
            severity="warning",
            advice="Make the tool build its text from its structured result.",
        ),
    },
    "result_not_delivered": {
        "missing": Diagnosis(
            "result",
            "runtime",
            meaning="end → the next response, not shown",
            severity="warning",
            advice="Check that every result is added to the next model request.",
        ),
        "wrong_result": Diagnosis(
            "result",
            "runtime",
            meaning="end(A), end(B) → B's result shown for A",
            severity="warning",
            advice="Match parallel results to their calls by id, not by order.",
        ),
    },
    "duplicate_execution": {
        "same_call": Diagnosis(
            "state",
            "runtime",
            meaning="args → start → end → start → end",
            severity="critical",
            advice="Undo one effect, then find what dispatched the call twice.",
        ),
        "same_business_key": Diagnosis(
            "state",
            "model",
            meaning="Two calls with the same arguments within 10 min",
            severity="warning; critical if the policy gives a `business_key`",
            advice="Check that both were wanted, and give the tool an idempotency key.",
        ),
    },
    "blind_retry": {
        "after_unknown": Diagnosis(
            "state",
            "runtime",
            meaning="end(unknown) → start",
            severity="critical; warning if the tool is repeatable, or another call or turn "
            "came between",
            advice="Check for a doubled effect; read back before any such retry.",
        ),
    },
    "retry_loop": {
        "repeated": Diagnosis(
            "execution",
            "model",
            meaning="Three failures running",
            severity="warning",
            advice="Check that the error tells the model what to do differently.",
        ),
        "same_result": Diagnosis(
            "execution",
            "model",
            meaning="Five successes running, with the same result",
            severity="warning",
            advice="Check that the result reaches the model, and answers what it asked.",
        ),
        "not_retryable": Diagnosis(
            "execution",
            "model",
            meaning="end(failed, not retryable) → the same again",
            severity="warning",
            advice="Say in the error that a retry cannot succeed.",
        ),
    },
    "verification_failed": {
        "mismatch": Diagnosis(
            "state",
            "tool",
            meaning="end → read-back fails → none passes in 10 s",
            severity="critical",
            advice="Compare the expected and observed values, starting with the target.",
        ),
    },
    "verification_missing": {
        "deadline": Diagnosis(
            "state",
            "runtime",
            meaning="end → 2 min",
            severity="warning",
            advice="Check that the tool's read-back is declared and can run.",
        ),
    },
    "telemetry_gap": {
        "erased": Diagnosis(
            "telemetry",
            "pipeline",
            meaning="`callproof erase`. It is published as resolved, and never stored",
            severity="info",
            advice="Delete what your own consumers keep of this conversation.",
        ),
        "missing_events": Diagnosis(
            "telemetry",
            "pipeline",
            meaning="A hole in `seq` that lasts 15 s",
            severity="warning",
            advice="Check the agent's log for dropped events, then dead letters.",
        ),
        "keys_differ": Diagnosis(
            "telemetry",
            "pipeline",
            meaning="One conversation's events name two digest keys, so masked values go unchecked",
            severity="warning",
            advice="Set one CALLPROOF_DIGEST_KEY on every host.",
        ),
        "retention": Diagnosis(
            "telemetry",
            "pipeline",
            meaning="Kafka deleted input before the worker read it",
            severity="critical",
            advice="Keep the worker's lag below the input topics' retention.",
        ),
    },
}
