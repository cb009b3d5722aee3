"""Watches an httpx response's body while the SDK, or the agent, reads it. Never reads ahead."""

import sys
import weakref
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing, contextmanager
from typing import Any

from callproof.integrations._api import never_raises
from callproof.integrations._exchange import Exchange, finish_after, finish_on_close
from callproof.providers._intercept import Method, intercept, release
from callproof_formats.providers.framing import AwsEventStream, Framing, Piece, ServerSentEvents
from callproof_schemas.records import Finish

_TAPPED = ("iter_bytes", "aiter_bytes", "close", "aclose")


@never_raises
def watch(response: Any, exchange: Exchange, *, is_streamed: bool) -> None:
    if not is_streamed and response.is_closed:
        exchange.read_body(response.content)
        return
    framing: Framing | None = None
    if is_streamed:
        is_aws = "vnd.amazon.eventstream" in response.headers.get("content-type", "")
        framing = AwsEventStream() if is_aws else ServerSentEvents()
    tap = _Tap(response, exchange, framing)
    for name in _TAPPED:
        intercept(response, name, getattr(tap, name))
    weakref.finalize(response, tap.stop, "abandoned").atexit = False


class _Tap:
    def __init__(self, response: object, exchange: Exchange, framing: Framing | None) -> None:
        self._response = weakref.ref(response)
        self._exchange: Exchange | None = exchange
        self._framing = framing
        self._body: list[bytes] = []
        self._is_waiting = False
        """A read is under way. httpx closes the response inside the one that ends or fails."""
        self._was_closed_calmly = False
        """If the read fails after that, another thread or task closed the response under it."""

    def iter_bytes(self, original: Method, chunk_size: int | None = None) -> Iterator[bytes]:
        with closing(original(chunk_size)) as chunks, self._reading():
            for chunk in chunks:
                yield from self._pass_on(chunk, chunk_size)

    async def aiter_bytes(
        self, original: Method, chunk_size: int | None = None
    ) -> AsyncIterator[bytes]:
        async with aclosing(original(chunk_size)) as chunks:
            with self._reading():
                async for chunk in chunks:
                    for piece in self._pass_on(chunk, chunk_size):
                        yield piece

    def close(self, original: Method) -> Any:
        if not self._is_waiting:
            self.stop(finish_on_close())
        elif sys.exception() is None:
            self._was_closed_calmly = True
        return original()

    aclose = close

    def stop(self, finish: Finish) -> None:
        exchange, self._exchange = self._exchange, None
        if exchange:
            exchange.stop(finish)
            # Or the response, and the request's body with it, would wait for the cycle collector.
            if (response := self._response()) is not None:
                for name in _TAPPED:
                    release(response, name)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        self._is_waiting = True
        try:
            yield
        except BaseException as error:
            self.stop("abandoned" if self._was_closed_calmly else finish_after(error))
            raise
        self._read_rest()
        self.stop("interrupted")

    def _pass_on(self, chunk: bytes, chunk_size: int | None) -> Iterator[bytes]:
        self._is_waiting = False
        for piece, data in self._split(chunk) or [(chunk, None)]:
            if data and self._exchange:
                self._exchange.read_event(data)
            if chunk_size is None:
                yield piece
        if chunk_size is not None:
            yield chunk
        self._is_waiting = True

    @never_raises
    def _split(self, chunk: bytes) -> list[Piece]:
        if self._framing:
            return self._framing.split(chunk)
        self._body.append(chunk)
        return []

    @never_raises
    def _read_rest(self) -> None:
        if self._exchange is None:
            return
        if self._framing is None:
            self._exchange.read_body(b"".join(self._body))
            self._body.clear()
        elif data := self._framing.rest():
            self._exchange.read_event(data)
