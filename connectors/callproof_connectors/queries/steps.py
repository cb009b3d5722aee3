"""Puts one event of a call into words."""

import json
from dataclasses import dataclass
from datetime import datetime

from callproof_connectors.queries.reading import Row
from callproof_schemas import topics

EXPIRED = "(content expired)"


@dataclass(frozen=True)
class Step:
    at: datetime
    stage: str
    """request, execution or verification."""
    status: str
    content: str
    """Arguments, a result or an error, as they were recorded."""
    notes: list[str]


def step_of(event: Row) -> Step:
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
    else:
        stage = "verification"
        notes = [*map(_about_check, details.get("checks", [])), details.get("note")]
    if event["expired"]:
        notes.append(EXPIRED)
    return Step(event["occurred_at"], stage, status, content, [note for note in notes if note])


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
