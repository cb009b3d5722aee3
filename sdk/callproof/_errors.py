"""What an exception says about a tool's outcome: it failed, or nobody knows."""

import traceback
from typing import Literal

from callproof_schemas import Record

Category = Literal[
    "authentication",
    "permission",
    "resource_state",
    "network",
    "rate_limit",
    "business_rule",
    "protocol",
    "other",
]
_Reading = tuple[Literal["failed", "unknown"], Category, bool | None]

_NEVER_SENT: _Reading = ("failed", "network", True)
_MAYBE_DONE: _Reading = ("unknown", "network", None)
_WRONG_STATE: _Reading = ("failed", "resource_state", None)
_FORBIDDEN: _Reading = ("failed", "permission", False)

# By name, so that no HTTP library needs importing. The most derived class decides.
_BY_CLASS: dict[str, _Reading] = {
    **dict.fromkeys(("ConnectionRefusedError", "gaierror", "NewConnectionError"), _NEVER_SENT),
    **dict.fromkeys(("ConnectError", "ClientConnectorError"), _NEVER_SENT),
    **dict.fromkeys(("ConnectTimeout", "ConnectTimeoutError", "PoolTimeout"), _NEVER_SENT),
    **dict.fromkeys(("ConnectionError", "APIConnectionError", "ConnectionClosed"), _MAYBE_DONE),
    **dict.fromkeys(("NetworkError", "RemoteProtocolError", "ChunkedEncodingError"), _MAYBE_DONE),
    **dict.fromkeys(("ClientConnectionError", "IncompleteRead", "DeadlineExceeded"), _MAYBE_DONE),
    **dict.fromkeys(("FileNotFoundError", "FileExistsError"), _WRONG_STATE),
    "PermissionError": _FORBIDDEN,
}
_BY_STATUS: dict[int, _Reading] = {
    **dict.fromkeys((400, 402, 422), ("failed", "business_rule", None)),
    **dict.fromkeys((404, 409, 410, 412, 423), _WRONG_STATE),
    # A gateway that gave up says nothing of what the server behind it did.
    **dict.fromkeys((502, 504), _MAYBE_DONE),
    401: ("failed", "authentication", None),
    403: _FORBIDDEN,
    408: _NEVER_SENT,
    429: ("failed", "rate_limit", True),
    503: _NEVER_SENT,
}
_MAX_CAUSES = 8


class ToolError(Exception):
    """Raise it in a tool, or give it to `Execution.fail`, to say exactly what went wrong."""

    def __init__(
        self,
        message: str,
        *,
        category: Category = "other",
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


def classify(error: BaseException | str) -> tuple[Literal["failed", "unknown"], Record]:
    """The outcome, and the `error` field of the execution's end."""
    if isinstance(error, ToolError):
        return "failed", {
            "category": error.category,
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


def _read_with_causes(error: BaseException) -> _Reading:
    for _ in range(_MAX_CAUSES):
        if reading := _BY_STATUS.get(_status(error) or 0):
            return reading
        for kind in type(error).__mro__:
            if reading := _BY_CLASS.get(kind.__name__):
                return reading
            if "Timeout" in kind.__name__:
                return _MAYBE_DONE
        # Task groups and urllib each keep the cause in a place of their own.
        grouped = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        cause = grouped or error.__cause__ or getattr(error, "reason", None)
        if not isinstance(cause, BaseException):
            break
        error = cause
    return "failed", "other", None


def _status(error: BaseException) -> int | None:
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status"):
            if isinstance(status := getattr(holder, name, None), int):
                return int(status)
    return None
