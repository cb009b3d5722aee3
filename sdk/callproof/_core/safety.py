"""A fault in Callproof is logged, and never reaches the agent."""

import functools
import logging
import time
import traceback
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_REPEAT_SECONDS = 60

log = logging.getLogger("callproof")
_last_logged: dict[str, float] = {}


def warn(message: str, *values: object) -> None:
    """Logs each `message` at most once a minute."""
    now = time.monotonic()
    if now - _last_logged.get(message, -_REPEAT_SECONDS) >= _REPEAT_SECONDS:
        _last_logged[message] = now
        log.warning(message, *values)


def report_fault(error: Exception) -> None:
    # Without the error's message, which may quote content that has not been masked.
    place = traceback.extract_tb(error.__traceback__)[-1]
    warn(f"Callproof skipped a record: {type(error).__name__} at %s:{place.lineno}", place.filename)


def never_raises(function: Callable[P, R]) -> Callable[P, R | None]:
    """For recording code only: the agent's own exceptions must not pass through it."""

    @functools.wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            report_fault(error)
            return None

    return guarded
