"""Every anomaly's kind and reason, with the layer that broke, its owner, and what to check."""

from typing import NamedTuple


class Diagnosis(NamedTuple):
    layer: str
    owner: str
    advice: str


_CLAIM_ADVICE = {
    "no_call": "Check that the tool was offered, and tell the model to report only tool results.",
    "call_failed": "Check whether the model was shown the error, and how plainly.",
    "denied": "Check whether the model was told of the denial.",
    "not_finished": "Have the tool say that the work is only accepted, or wait for its end.",
    "outcome_unknown": "Read the record back to learn whether the call took effect.",
    "unverified": "Run the tool's read-back before the agent answers.",
    "verification_failed": "Show the failed read-back to the model before it answers.",
    "wrong_target": "Compare the id in the answer with the one in the tool's result.",
}

KINDS: dict[str, dict[str, Diagnosis]] = {
    "orphaned_call": {
        "turn_ended": Diagnosis(
            "execution",
            "runtime",
            "Check that the agent loop runs every call in a response, whatever its finish reason.",
        ),
        "deadline": Diagnosis(
            "execution", "runtime", "Check whether the agent's process died or is blocked."
        ),
        "never_picked_up": Diagnosis(
            "execution", "runtime", "Check the queue and the workers that execute this tool."
        ),
    },
    "stuck_stream": {
        "never_done": Diagnosis(
            "syntax",
            "runtime",
            "Check the output token limit, and proxies and timeouts on the model's stream.",
        ),
        "done_then_nothing": Diagnosis(
            "execution",
            "runtime",
            "Check whether the client waits for a stream event that this provider never sends.",
        ),
    },
    "unsupported_claim": {
        reason: Diagnosis("answer", "model", advice) for reason, advice in _CLAIM_ADVICE.items()
    },
    "call_as_text": {
        "written_in_text": Diagnosis(
            "syntax", "model", "Check the server's chat template and tool-call parser."
        ),
    },
    "wrong_tool": {
        "not_offered": Diagnosis(
            "selection", "model", "Check whether the prompt names a tool that was not offered."
        ),
        "no_handler": Diagnosis(
            "selection", "runtime", "Register a handler for the tool, or stop offering it."
        ),
        "not_allowed": Diagnosis(
            "selection", "model", "Offer only read tools in a read-only turn."
        ),
    },
    "invalid_arguments": {
        "syntax": Diagnosis("syntax", "model", "Turn on the provider's strict mode for tools."),
        "schema": Diagnosis(
            "schema", "model", "Compare the arguments with the schema version that was offered."
        ),
        "incomplete": Diagnosis(
            "syntax", "runtime", "Make the runtime discard calls whose arguments never finished."
        ),
        "changed": Diagnosis(
            "schema", "runtime", "Check the code that translates arguments for the executor."
        ),
    },
    "approval_abandoned": {
        "deadline": Diagnosis(
            "execution", "runtime", "Check that the approval request reached someone."
        ),
    },
    "unrequested_execution": {
        "no_request": Diagnosis(
            "execution", "runtime", "Find what ran the tool, and whether it passes the call id on."
        ),
        "after_denial": Diagnosis(
            "execution", "runtime", "Check that the executor honours approvals and permissions."
        ),
    },
    "hung_execution": {
        "never_ended": Diagnosis(
            "execution", "tool", "Check whether the executor died, and give the tool a timeout."
        ),
        "never_completed": Diagnosis(
            "execution", "tool", "Look the operation up, and check that its end is reported."
        ),
    },
    "masked_error": {
        "reported_success": Diagnosis(
            "result", "runtime", "Make the adapter pass the tool's error flag on."
        ),
        "shown_as_success": Diagnosis(
            "result", "runtime", "Check the code that turns a tool's failure into a message."
        ),
        "error_in_result": Diagnosis(
            "result", "tool", "Make the tool raise or set its error flag when it fails."
        ),
    },
    "invalid_result": {
        "schema_mismatch": Diagnosis(
            "result", "tool", "Compare the tool's structured result with its output schema."
        ),
        "text_mismatch": Diagnosis(
            "result", "tool", "Make the tool build its text from its structured result."
        ),
    },
    "result_not_delivered": {
        "missing": Diagnosis(
            "result", "runtime", "Check that every result is added to the next model request."
        ),
        "wrong_result": Diagnosis(
            "result", "runtime", "Match parallel results to their calls by id, not by order."
        ),
    },
    "duplicate_execution": {
        "same_call": Diagnosis(
            "state", "runtime", "Undo one effect, then find what dispatched the call twice."
        ),
        "same_business_key": Diagnosis(
            "state", "model", "Check that both were wanted, and give the tool an idempotency key."
        ),
    },
    "blind_retry": {
        "after_unknown": Diagnosis(
            "state", "runtime", "Check for a doubled effect; read back before any such retry."
        ),
    },
    "retry_loop": {
        "repeated": Diagnosis(
            "execution", "model", "Check that the error tells the model what to do differently."
        ),
        "not_retryable": Diagnosis(
            "execution", "model", "Say in the error that a retry cannot succeed."
        ),
    },
    "verification_failed": {
        "mismatch": Diagnosis(
            "state", "tool", "Compare the expected and observed values, starting with the target."
        ),
    },
    "verification_missing": {
        "deadline": Diagnosis(
            "state", "runtime", "Check that the tool's read-back is declared and can run."
        ),
    },
    "telemetry_gap": {
        "missing_events": Diagnosis(
            "telemetry", "pipeline", "Check the agent's log for dropped events, then dead letters."
        ),
        "retention": Diagnosis(
            "telemetry", "pipeline", "Keep the worker's lag below the input topics' retention."
        ),
    },
}
