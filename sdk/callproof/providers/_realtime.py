"""Hooks for OpenAI Realtime: the frames that the WebSocket beneath a connection sends and gets."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from callproof.integrations._api import never_raises
from callproof.integrations._exchange import finish_on_close
from callproof.providers._intercept import Method, intercept
from callproof.providers._session import Session


def hook(realtime: Any, *, is_async: bool) -> None:
    def connect(original: Method, *args: Any, **kwargs: Any) -> Any:
        manager = original(*args, **kwargs)
        _hook_manager(manager, kwargs.get("model"), is_async)
        return manager

    intercept(realtime, "connect", connect)


@never_raises
def _hook_manager(manager: Any, model: object, is_async: bool) -> None:
    # One session for all sockets: the SDK opens another when it reconnects.
    session = Session(model)

    def open_socket(original: Method, *args: Any, **kwargs: Any) -> Any:
        socket = original(*args, **kwargs)
        _hook_socket(socket, _Frames(session), is_async)
        return socket

    async def open_socket_async(original: Method, *args: Any, **kwargs: Any) -> Any:
        socket = await original(*args, **kwargs)
        _hook_socket(socket, _Frames(session), is_async)
        return socket

    intercept(manager, "_connect_ws", open_socket_async if is_async else open_socket)


@never_raises
def _hook_socket(socket: Any, frames: "_Frames", is_async: bool) -> None:
    intercept(socket, "send", frames.send)
    intercept(socket, "recv", frames.recv_async if is_async else frames.recv)
    intercept(socket, "close", frames.close)


class _Frames:
    def __init__(self, session: Session) -> None:
        self._session = session

    def send(self, original: Method, message: Any, *args: Any, **kwargs: Any) -> Any:
        # Noted first, or another thread could receive the answer before it.
        self._session.sent(message)
        return original(message, *args, **kwargs)

    def recv(self, original: Method, *args: Any, **kwargs: Any) -> Any:
        with self._noticing_loss():
            message = original(*args, **kwargs)
        self._session.received(message)
        return message

    async def recv_async(self, original: Method, *args: Any, **kwargs: Any) -> Any:
        with self._noticing_loss():
            message = await original(*args, **kwargs)
        self._session.received(message)
        return message

    def close(self, original: Method, *args: Any, **kwargs: Any) -> Any:
        self._session.stop(finish_on_close())
        return original(*args, **kwargs)

    @contextmanager
    def _noticing_loss(self) -> Iterator[None]:
        """A read that times out or is cancelled leaves the socket, and its responses, alive."""
        from websockets.exceptions import ConnectionClosed  # Only Realtime's users have it.

        try:
            yield
        except ConnectionClosed:
            self._session.stop("interrupted")
            raise
