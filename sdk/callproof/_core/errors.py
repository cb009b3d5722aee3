"""What an exception says about a tool's outcome: it failed, or nobody knows."""

import asyncio
import traceback
from concurrent.futures import Future
from typing import Any, Literal

from callproof_formats.errors import CATEGORIES, UNEXPLAINED, Failure, read_failure
from callproof_schemas.records import ErrorCategory, ExecutionError

_MAX_CAUSES = 8


class ToolError(Exception):
    """Raise it in a tool, or give it to `Execution.fail`, to say exactly what went wrong."""

    def __init__(
        self,
        message: str,
        *,
        category: ErrorCategory = "other",
        code: str | int | None = None,
        retryable: bool | None = None,
        required_permission: str | None = None,
        resource_state: str | None = None,
    ) -> None:
        super().__init__(message)
        self.category = category
        self.code = code
        self.retryable = retryable
        self.required_permission = required_permission
        self.resource_state = resource_state


def is_stop(error: BaseException | None) -> bool:
    """Ctrl-C, a cancelled task, a closed generator or an exit: on purpose, so nobody's fault."""
    return error is not None and not isinstance(error, Exception)


def error_of(finished: Future[Any] | asyncio.Future[Any]) -> BaseException | None:
    """`exception()` would raise for one that was cancelled."""
    return asyncio.CancelledError() if finished.cancelled() else finished.exception()


def classify(error: BaseException | str) -> tuple[Literal["failed", "unknown"], ExecutionError]:
    """The outcome, and the `error` field of the execution's end."""
    if isinstance(error, ToolError):
        return "failed", {
            "category": error.category if error.category in CATEGORIES else "other",
            "message": str(error),
            "error_code": None if error.code is None else str(error.code),
            "retryable": error.retryable,
            "required_permission": error.required_permission,
            "resource_state": error.resource_state,
        }
    if not isinstance(error, BaseException):
        return "failed", {"message": str(error)}
    name = type(error).__name__
    if is_stop(error):
        return "unknown", {"message": "Stopped while it ran", "error_code": name}
    outcome, category, retryable = _read_with_causes(error)
    code = _status(error) or getattr(error, "code", None)
    return outcome, {
        "category": category,
        "message": "".join(traceback.format_exception_only(error)).strip(),
        "error_code": str(code) if isinstance(code, str | int) else name,
        "retryable": retryable,
    }


def _read_with_causes(error: BaseException) -> Failure:
    for _ in range(_MAX_CAUSES):
        if failure := read_failure((kind.__name__ for kind in type(error).__mro__), _status(error)):
            return failure
        # Task groups and urllib each keep the cause in a place of their own.
        grouped = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        cause = grouped or error.__cause__ or getattr(error, "reason", None)
        if not isinstance(cause, BaseException):
            break
        error = cause
    return UNEXPLAINED


def _status(error: BaseException) -> int | None:
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status"):
            if isinstance(status := getattr(holder, name, None), int):
                return int(status)
    return None
