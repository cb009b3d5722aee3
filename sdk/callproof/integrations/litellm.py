"""LiteLLM's `completion` and `acompletion`, whichever model they call.

from callproof.integrations.litellm import instrument
instrument()

Its success callbacks run later, on another thread, when the agent may already have run the tool.
So the two functions are wrapped, and the stream that they return.
"""

import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import litellm

from callproof.integrations._api import never_raises
from callproof.integrations._exchange import Exchange, begin, finish_after, stopping_on_error
from callproof_formats.parts import Json
from callproof_formats.providers.chat import FORMAT

__all__ = ["instrument"]

# Retries, fallbacks and `acompletion` call `completion` again, for the same response.
_is_nested = ContextVar("callproof_in_litellm", default=False)


@functools.cache
def instrument() -> None:
    """Records every completion in this process from now on. Calling it again does nothing."""
    complete, complete_later = litellm.completion, litellm.acompletion

    @functools.wraps(complete)
    def completion(*args: Any, **options: Any) -> Any:
        with _asking(args, options) as exchange:
            return _answered(exchange, complete(*args, **options))

    @functools.wraps(complete_later)
    async def acompletion(*args: Any, **options: Any) -> Any:
        with _asking(args, options) as exchange:
            return _answered(exchange, await complete_later(*args, **options))

    _follow_streams(litellm.CustomStreamWrapper)
    # `from litellm import completion` has usually run already.
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        for original, recorded in ((complete, completion), (complete_later, acompletion)):
            if names.get(recorded.__name__) is original:
                names[recorded.__name__] = recorded


@contextmanager
def _asking(args: tuple[Any, ...], options: Json) -> Iterator[Exchange | None]:
    exchange = None if _is_nested.get() else _begin(args, options)
    token = _is_nested.set(True)
    try:
        with stopping_on_error(exchange):
            yield exchange
    finally:
        _is_nested.reset(token)


@never_raises
def _begin(args: tuple[Any, ...], options: Json) -> Exchange | None:
    body = {**dict(zip(("model", "messages"), args, strict=False)), **options}
    messages = [_plain(each) or {} for each in body.get("messages") or ()]
    for number, message in enumerate(messages):
        if calls := message.get("tool_calls"):
            messages[number] = {**message, "tool_calls": [_plain(call) for call in calls]}
    return begin(FORMAT, {**body, "messages": messages})


@never_raises
def _plain(value: Any) -> Any:
    return value.model_dump(warnings=False) if hasattr(value, "model_dump") else value


def _answered(exchange: Exchange | None, response: Any) -> Any:
    if exchange and isinstance(response, litellm.CustomStreamWrapper):
        response._callproof_exchange = exchange
    elif exchange:
        exchange.read_body(_plain(response) or {})
    return response


def _follow_streams(stream: Any) -> None:
    next_chunk, next_chunk_later = stream.__next__, stream.__anext__

    def following(self: Any) -> Any:
        try:
            return _read(self, next_chunk(self))
        except BaseException as error:
            _stop(self, error)
            raise

    async def following_later(self: Any) -> Any:
        try:
            return _read(self, await next_chunk_later(self))
        except BaseException as error:
            _stop(self, error)
            raise

    stream.__next__, stream.__anext__ = following, following_later


def _read(stream: Any, chunk: Any) -> Any:
    if exchange := vars(stream).get("_callproof_exchange"):
        exchange.read_event(_plain(chunk) or {})
    return chunk


def _stop(stream: Any, error: BaseException) -> None:
    if exchange := vars(stream).get("_callproof_exchange"):
        is_over = isinstance(error, StopIteration | StopAsyncIteration)
        exchange.stop("completed" if is_over else finish_after(error))
