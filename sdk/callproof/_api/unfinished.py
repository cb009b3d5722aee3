"""A tool that returns a future or a generator has not finished. This records its real end."""

import asyncio
import inspect
import itertools
import sys
import threading
from collections.abc import AsyncGenerator, Generator, Sequence
from concurrent.futures import Future
from typing import Any

from callproof._api.handles import Execution
from callproof._core.errors import error_of
from callproof._core.outcomes import FUTURES
from callproof._core.safety import never_raises

_KEPT_ITEMS = 1000


@never_raises
def follow(execution: Execution, result: object) -> object:
    """What the tool's caller should get, or None if `result` is a finished one."""
    if isinstance(result, list | tuple):
        if not result or not all(isinstance(each, FUTURES) for each in result):
            return None
        _end_with_all(execution, tuple(result))
        return result
    if isinstance(result, FUTURES):
        result.add_done_callback(lambda future: _end_with(execution, future))
        return result
    if (pools := sys.modules.get("multiprocessing.pool")) and isinstance(result, pools.AsyncResult):
        # It takes no callback once it is made.
        threading.Thread(target=_wait_for, args=(execution, result), daemon=True).start()
        return result
    if isinstance(result, map):
        return _items(execution, (item for item in result))
    if inspect.isgenerator(result):
        return _items(execution, result)
    return _async_items(execution, result) if inspect.isasyncgen(result) else None


@never_raises
def _end_with(execution: Execution, future: "Future[Any] | asyncio.Future[Any]") -> None:
    error = error_of(future)
    if error is None and isinstance(future.result(), FUTURES):
        follow(execution, future.result())
        return
    if error is None:
        execution.succeed(future.result())
    execution.__exit__(None, error, None)


def _end_with_all(execution: Execution, futures: Sequence[Any]) -> None:
    """An item that failed is in the result as its error, so that the others still count."""
    ended = itertools.count(1)

    @never_raises
    def on_end(_: object) -> None:
        if next(ended) < len(futures):
            return
        results = [error_of(each) or each.result() for each in futures]
        has_failed = all(isinstance(each, BaseException) for each in results)
        execution.succeed(results[0] if has_failed else results)
        execution.__exit__(None, None, None)

    for future in futures:
        future.add_done_callback(on_end)


def _wait_for(execution: Execution, pending: Any) -> None:
    future: Future[Any] = Future()
    try:
        future.set_result(pending.get())
    except Exception as error:
        future.set_exception(error)
    _end_with(execution, future)


def _items(execution: Execution, items: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    kept: list[object] = []
    with execution:
        sent = None
        try:
            while True:
                item = items.send(sent)
                kept += [item] * (len(kept) < _KEPT_ITEMS)
                sent = yield item
        except StopIteration as end:
            execution.succeed(kept if end.value is None else end.value)
            return end.value
        finally:
            items.close()


async def _async_items(
    execution: Execution, items: AsyncGenerator[Any, Any]
) -> AsyncGenerator[Any, Any]:
    kept: list[object] = []
    async with execution:
        try:
            async for item in items:
                kept += [item] * (len(kept) < _KEPT_ITEMS)
                yield item
        finally:
            await items.aclose()
        execution.succeed(kept)
