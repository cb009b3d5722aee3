"""Puts one event of a call into words."""

import json
from dataclasses import dataclass
from datetime import datetime

from callproof_connectors.queries.reading import Row
from callproof_schemas import topics

EXPIRED = "(content expired)"


@dataclass(frozen=True)
class Step:
    event_id: str
    at: datetime
    stage: str
    """request, execution or verification."""
    status: str
    content: str
    """Arguments, a result or an error, as they were recorded."""
    notes: list[str]


def step_of(event: Row, call: Row | None) -> Step:
    """`call` is the worker's record, once there is one."""
    details = json.loads(event["details"] or "{}")
    stage, status, content = "execution", event["status"], event["arguments"]
    notes: list[str | None]
    if event["type"] == topics.TOOL_REQUEST:
        stage, notes = "request", [details.get("detail", {}).get("note")]
        status = "requested" if status == "arguments_done" else status
    elif event["type"] == topics.EXECUTION_START:
        status, notes = "started", _about_start(details)
    elif event["type"] == topics.EXECUTION_END:
        content, notes = event["error_message"] or event["result"], _about_end(event, details)
        if (outcome := _outcome(status, details, call)) != status:
            if not details.get("detail", {}).get("inferred"):
                notes.append(f"reported as {status}")
            status = outcome
    else:
        stage = "verification"
        notes = [*map(_about_check, details.get("checks", [])), details.get("note")]
    if event["expired"]:
        notes.append(EXPIRED)
    said = [note for note in notes if note]
    return Step(event["event_id"], event["occurred_at"], stage, status, content, said)


def _outcome(reported: str, details: Row, call: Row | None) -> str:
    """The worker also reads the result, which may belie an executor that saw no exception."""
    if reported not in ("succeeded", "accepted"):
        return reported
    if details.get("detail", {}).get("tool_error"):
        return "failed"
    if call is None or reported == "accepted":
        return reported
    if call["state"] in ("accepted", "unknown"):
        return str(call["state"])
    # An end that really succeeded would have decided the call, and left it no error.
    return "failed" if call["error_category"] else reported


def _about_start(details: Row) -> list[str | None]:
    attempt, permission = details.get("attempt", 1), details.get("permission")
    return [
        f"attempt {attempt}" if attempt > 1 else None,
        "permission refused" if permission and not permission["granted"] else None,
    ]


def _about_end(event: Row, details: Row) -> list[str | None]:
    error, detail = details.get("error", {}), details.get("detail", {})
    category = event["error_category"].replace("_", " ")
    return [
        category and f"{category} error {event['error_code']}".strip(),
        "not retryable" if error.get("retryable") is False else None,
        error.get("required_permission") and f"needs {error['required_permission']}",
        error.get("resource_state") and f"resource is {error['resource_state']}",
        detail.get("operation_id") and f"operation {detail['operation_id']}",
        "seen only in the conversation" if detail.get("inferred") else None,
    ]


def _about_check(check: Row) -> str:
    if check["passed"] or check["expected"] is None:
        return f"{check['name']}: {'ok' if check['passed'] else 'failed'}"
    return f"{check['name']}: expected {check['expected']}, observed {check['observed']}"
