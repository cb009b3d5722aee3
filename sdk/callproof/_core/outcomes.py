"""What a tool's return value says: that it failed, or that the work is still to come."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Coroutine, Generator, Mapping
from concurrent.futures import Future
from typing import Any

from callproof._core.declarations import declared
from callproof._core.errors import ToolError, error_of
from callproof_formats.errors import UNEXPLAINED, read_failure
from callproof_schemas.records import Outcome

FUTURES = (Future, asyncio.Future)

_PLAIN = frozenset((dict, str, list, int, float, tuple, type(None)))
_ITEMS_LOOKED_AT = 4
_UNFINISHED = "It returned work whose end was not seen"


def failure_in(tool: str, result: Any) -> tuple[Outcome | None, BaseException] | None:
    """The outcome, unless the error decides it, and the error."""
    if type(result) is tuple and len(result) == 2:
        first, second = result
        if first is None and isinstance(second, BaseException):
            return None, second
        if first is False:
            return failure_in(tool, False)
    if type(result) in (list, tuple) and any(map(_is_unfinished, result[:_ITEMS_LOOKED_AT])):
        return "unknown", ToolError(_UNFINISHED)
    if type(result) in _PLAIN or isinstance(result, Mapping):
        return None
    if _is_unfinished(result):
        return "unknown", ToolError(_UNFINISHED)
    if isinstance(result, FUTURES):
        return failure_in(tool, error_of(result) or result.result())
    if isinstance(result, BaseException):
        return None, result
    return _reported_failure(tool, result)


def _reported_failure(tool: str, result: object) -> tuple[Outcome | None, ToolError] | None:
    if result is False:
        return (None, ToolError("It returned False")) if _writes(tool) else None
    if type(code := _exit_code(result)) is int and code:
        return None, ToolError(f"The process exited with code {code}", code=code)
    status = getattr(result, "status_code", None) or getattr(result, "status", None)
    if isinstance(status, int) and 400 <= status < 600 and hasattr(result, "headers"):
        outcome, category, retryable = read_failure((), status) or UNEXPLAINED
        message = f"HTTP {int(status)}"
        return outcome, ToolError(message, category=category, code=int(status), retryable=retryable)
    if any(getattr(result, flag, None) is False for flag in ("ok", "success")) and _writes(tool):
        return None, ToolError("Its result says that it did not succeed")
    return None


def operation_in(result: Any) -> str | None:
    """A name for unfinished work, if it is known to have begun."""
    if isinstance(result, list | tuple):
        return next(filter(None, map(operation_in, result[:_ITEMS_LOOKED_AT])), None)
    if isinstance(result, threading.Thread):
        return f"thread-{result.ident}" if result.ident else None
    return f"process-{pid}" if (pid := getattr(result, "pid", None)) else None


def _is_unfinished(result: Any) -> bool:
    if type(result) in _PLAIN:
        return False
    if isinstance(result, FUTURES):
        return not result.done()
    if isinstance(result, threading.Thread):
        return result.is_alive() or not result.ident
    if isinstance(result, Coroutine | Generator | AsyncGenerator):
        return True
    return hasattr(result, "pid") and _exit_code(result, 0) is None


def _exit_code(process: object, default: int | None = None) -> object:
    """`subprocess` and `asyncio` have one name for it, and `multiprocessing` another."""
    return getattr(process, "returncode", getattr(process, "exitcode", default))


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
