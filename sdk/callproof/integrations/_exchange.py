"""One request to a model and its response, as the hooks in an SDK see them. Nothing here raises."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from cachetools import FIFOCache

from callproof.integrations._api import is_stop, lock, never_raises
from callproof.integrations._recording import Recording
from callproof_formats.parts import Json, decode
from callproof_formats.providers.format import ProviderFormat
from callproof_schemas.records import Finish

_MAX_IN_BACKGROUND = 1024


class Exchange:
    def __init__(self, api: ProviderFormat, body: Json) -> None:
        request = api.read_request(body)
        self._reader = api.reader(Recording(request))
        self._in_background = request.in_background

    @never_raises
    def read_event(self, data: bytes | str | Json) -> None:
        if data == b"[DONE]":
            self._reader.end("completed")
        else:
            self._reader.read_event(data if isinstance(data, dict) else decode(data))

    @never_raises
    def read_body(self, data: bytes | str | Json) -> None:
        if body := data if isinstance(data, dict) else decode(data):
            self._reader.read_body(body)
        self.stop("error")

    @never_raises
    def stop(self, finish: Finish) -> None:
        """Nothing more will be read. `finish` counts if the provider has not ended the response."""
        if sys.is_finalizing():
            return  # A forgotten stream is being collected. Emitting now would hang the exit.
        reader = self._reader
        if self._in_background and reader.response_id:
            with lock:
                _in_background[reader.response_id] = self
        else:
            reader.end(finish)


_in_background: FIFOCache[str, Exchange] = FIFOCache(_MAX_IN_BACKGROUND)


@never_raises
def begin(api: ProviderFormat, body: Json) -> Exchange:
    return Exchange(api, body)


def resume(method: str, path: str) -> Exchange | None:
    """The unfinished background response that this request fetches or cancels."""
    if method.lower() != "get" and not path.endswith("/cancel"):
        return None
    with lock:
        return _in_background.pop(path.removesuffix("/cancel").rpartition("/")[2], None)


@contextmanager
def stopping_on_error(exchange: Exchange | None) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if exchange:
            exchange.stop(finish_after(error))
        raise


def finish_after(error: BaseException) -> Finish:
    """How a response ends when this exception passes through its reading."""
    if isinstance(error, GeneratorExit):
        return "abandoned"
    return "cancelled" if is_stop(error) else "error"


def finish_on_close() -> Finish:
    """How a response ends when the agent closes it, perhaps on its way out of a `with` block."""
    error = sys.exception()
    return "cancelled" if error and finish_after(error) == "cancelled" else "abandoned"
