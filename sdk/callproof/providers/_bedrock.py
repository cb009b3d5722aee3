"""boto3's `bedrock-runtime` client: `converse` and `converse_stream`."""

from collections.abc import Iterator
from typing import Any

from callproof.integrations._exchange import Exchange, begin, finish_on_close, stopping_on_error
from callproof.providers._intercept import Method, intercept
from callproof_formats.parts import Json
from callproof_formats.providers.bedrock import FORMAT


def hook(client: object) -> None:
    intercept(client, "converse", _converse)
    intercept(client, "converse_stream", _converse)


def _converse(original: Method, /, *args: Any, **body: Any) -> Any:
    exchange = begin(FORMAT, body)
    with stopping_on_error(exchange):
        response = original(*args, **body)
    if exchange and "stream" in response:
        response["stream"] = _Stream(response["stream"], exchange)
    elif exchange:
        exchange.read_body(response)
    return response


class _Stream:
    def __init__(self, events: Any, exchange: Exchange) -> None:
        self._events = events
        self._exchange = exchange

    def __getattr__(self, name: str) -> Any:
        return getattr(self._events, name)

    def __iter__(self) -> Iterator[Json]:
        with stopping_on_error(self._exchange):
            for event in self._events:
                self._exchange.read_event(event)
                yield event
        self._exchange.stop("error")

    def close(self) -> None:
        self._exchange.stop(finish_on_close())
        self._events.close()
