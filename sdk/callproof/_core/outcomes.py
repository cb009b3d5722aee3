"""What a tool's return value says: that it failed, or that the work is still to come."""

from collections.abc import Mapping

from callproof._core.declarations import declared
from callproof._core.errors import ToolError
from callproof_formats.errors import UNEXPLAINED, read_failure
from callproof_schemas.records import Outcome

_PLAIN = frozenset((dict, str, list, int, float, tuple, type(None)))


def failure_in(tool: str, result: object) -> tuple[Outcome | None, BaseException] | None:
    """The outcome, unless the error decides it, and the error."""
    if type(result) is tuple and len(result) == 2:
        first, second = result
        if first is None and isinstance(second, BaseException):
            return None, second
        return failure_in(tool, False) if first is False else None
    if type(result) in _PLAIN or isinstance(result, Mapping):
        return None
    if isinstance(result, BaseException):
        return None, result
    if result is False:
        return (None, ToolError("It returned False")) if _writes(tool) else None
    if type(code := getattr(result, "returncode", None)) is int and code:
        return None, ToolError(f"The process exited with code {code}", code=code)
    status = getattr(result, "status_code", None) or getattr(result, "status", None)
    if isinstance(status, int) and 400 <= status < 600 and hasattr(result, "headers"):
        outcome, category, retryable = read_failure((), status) or UNEXPLAINED
        message = f"HTTP {int(status)}"
        return outcome, ToolError(message, category=category, code=int(status), retryable=retryable)
    if any(getattr(result, flag, None) is False for flag in ("ok", "success")) and _writes(tool):
        return None, ToolError("Its result says that it did not succeed")
    return None


def _writes(tool: str) -> bool:
    """From a look-up, False is an answer."""
    from callproof_streams.engine.claims.observe.tools import profile_tool
    from callproof_streams.engine.policy import NO_RULE

    known = declared[tool].definition if tool in declared else {}
    profile = profile_tool(
        tool,
        NO_RULE,
        description=known.get("description"),
        read_only=known.get("read_only"),
        destructive=known.get("destructive"),
    )
    return profile.effect != "read"
