"""Input that cannot be used, and what an error's name or status says about a tool's outcome."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from callproof_schemas.records import ErrorCategory

CATEGORIES = tuple(each for each in get_args(ErrorCategory) if each != "unrecognized")
"""Those that a producer may give."""


class InputError(ValueError):
    """The input cannot be used. The message names the cause and quotes no content."""


class Failure(NamedTuple):
    outcome: Literal["failed", "unknown"]
    category: ErrorCategory
    retryable: bool | None


UNEXPLAINED = Failure("failed", "other", None)
_NEVER_SENT = Failure("failed", "network", True)
_MAYBE_DONE = Failure("unknown", "network", None)
_WRONG_STATE = Failure("failed", "resource_state", None)
_FORBIDDEN = Failure("failed", "permission", False)

# By name, so that no HTTP library needs importing. The most derived class decides.
_BY_CLASS: dict[str, Failure] = {
    **dict.fromkeys(("ConnectionRefusedError", "gaierror", "NewConnectionError"), _NEVER_SENT),
    **dict.fromkeys(("ConnectError", "ClientConnectorError"), _NEVER_SENT),
    **dict.fromkeys(("ConnectTimeout", "ConnectTimeoutError", "PoolTimeout"), _NEVER_SENT),
    **dict.fromkeys(("ConnectionError", "APIConnectionError", "ConnectionClosed"), _MAYBE_DONE),
    **dict.fromkeys(("NetworkError", "RemoteProtocolError", "ChunkedEncodingError"), _MAYBE_DONE),
    **dict.fromkeys(("ClientConnectionError", "IncompleteRead", "DeadlineExceeded"), _MAYBE_DONE),
    **dict.fromkeys(("FileNotFoundError", "FileExistsError"), _WRONG_STATE),
    "PermissionError": _FORBIDDEN,
}
_BY_STATUS: dict[int, Failure] = {
    **dict.fromkeys((400, 402, 422), Failure("failed", "business_rule", None)),
    **dict.fromkeys((404, 409, 410, 412, 423), _WRONG_STATE),
    # A gateway that gave up says nothing of what the server behind it did.
    **dict.fromkeys((502, 504), _MAYBE_DONE),
    401: Failure("failed", "authentication", None),
    403: _FORBIDDEN,
    408: _NEVER_SENT,
    429: Failure("failed", "rate_limit", True),
    503: _NEVER_SENT,
}


def read_failure(class_names: Iterable[str], status: int | None = None) -> Failure | None:
    """By an HTTP status, or else by an exception's classes, the most derived first."""
    if failure := _BY_STATUS.get(status or 0):
        return failure
    for name in class_names:
        if failure := _BY_CLASS.get(name):
            return failure
        if "Timeout" in name:
            return _MAYBE_DONE
    return None


def read_error_type(error_type: str) -> Failure:
    """OpenTelemetry's `error.type`: a class's full name, an HTTP status, or a word."""
    name = error_type.rpartition(".")[2]
    if not name.isidentifier():
        status = int(name) if name.isdecimal() and len(name) == 3 else None
        failure = read_failure((), status)
    else:
        failure = read_failure([name])
    return failure or (_MAYBE_DONE if "timeout" in name and name.islower() else UNEXPLAINED)
