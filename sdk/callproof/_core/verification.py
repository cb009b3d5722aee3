"""Read-backs: does the world look as it should, now that the tool has run?"""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Any

from callproof._core.raw import as_field
from callproof_formats.masking.copying import snapshot
from callproof_schemas import records

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 1


@dataclass(frozen=True, kw_only=True)
class Check:
    """Passes if `observed` equals `expected`, unless `passed` says otherwise."""

    name: str
    expected: object = None
    observed: object = None
    passed: bool | None = None

    def __bool__(self) -> bool:
        return bool(self.expected == self.observed if self.passed is None else self.passed)


Findings = Iterable[Check] | Check | bool | None
ReadBack = Callable[[Mapping[str, Any], Any], Findings | Awaitable[Findings]]
"""Takes the call's arguments and its result, which is None after an unknown outcome."""

_Reading = tuple[list[Check] | None, str | None]


def summarize(findings: Findings) -> tuple[records.VerificationOutcome, list[records.Check]]:
    checks = _as_checks(findings)
    if not checks:
        return "inconclusive", []
    # Failed checks first, since a long list is cut.
    return "passed" if all(checks) else "failed", [
        {
            "name": str(check.name),
            "passed": bool(check),
            "expected": as_field(snapshot(check.expected)),
            "observed": as_field(snapshot(check.observed)),
        }
        for check in sorted(checks, key=bool)
    ]


def read_back(
    verify: ReadBack, arguments: Mapping[str, Any], result: object, settle: float
) -> _Reading:
    """Asks until the checks pass or `settle` seconds are over. Only the last answer counts."""
    for pause in _pauses(settle):
        time.sleep(pause)
        try:
            findings = verify(arguments, result)
            reading = _read(_wait_for(findings) if inspect.isawaitable(findings) else findings)
        except Exception as error:
            reading = _unreadable(error)
        if reading[0] and all(reading[0]):
            break
    return reading


async def read_back_async(
    verify: ReadBack, arguments: Mapping[str, Any], result: object, settle: float
) -> _Reading:
    if not inspect.iscoroutinefunction(verify):
        return await asyncio.to_thread(read_back, verify, arguments, result, settle)
    for pause in _pauses(settle):
        await asyncio.sleep(pause)
        try:
            reading = _read(await verify(arguments, result))
        except Exception as error:
            reading = _unreadable(error)
        if reading[0] and all(reading[0]):
            break
    return reading


def _wait_for(findings: Awaitable[Findings]) -> Findings:
    async def wait() -> Findings:
        return await findings

    # On a thread of its own, since this one may be running a loop.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(copy_context().run, asyncio.run, wait()).result()


def _pauses(settle: float) -> Iterator[float]:
    deadline = time.monotonic() + settle
    yield 0
    pause = _FIRST_PAUSE_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        yield min(pause, left)
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)


def _read(findings: Findings) -> _Reading:
    checks = _as_checks(findings)
    # A comparison that raises is the read-back's error, and must surface while that is caught.
    return checks and [replace(check, passed=bool(check)) for check in checks], None


def _unreadable(error: Exception) -> _Reading:
    return None, f"The read-back raised {type(error).__name__}: {error}"


def _as_checks(findings: Findings) -> list[Check] | None:
    if isinstance(findings, bool):
        return [Check(name="read-back", passed=findings)]
    if isinstance(findings, Check):
        return [findings]
    return None if findings is None else list(findings)
