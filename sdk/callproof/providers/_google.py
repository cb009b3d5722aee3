"""Hooks for Google's `genai.Client`.

`generate_content`, chats and automatic function calling all send through four methods of the
client's `BaseApiClient`, whichever HTTP library is beneath. Interactions has a stack of its own.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing
from typing import Any

from callproof.integrations import _exchange
from callproof.integrations._api import never_raises
from callproof.integrations._exchange import Exchange, stopping_on_error
from callproof.providers import _http
from callproof.providers._intercept import Method, claim, intercept
from callproof_formats.parts import decode
from callproof_formats.registry import provider_at


def hook(client: Any) -> None:
    """Takes the client or its `aio`."""
    if claim(api_client := client._api_client):
        intercept(api_client, "request", _request)
        intercept(api_client, "request_streamed", _request_streamed)
        intercept(api_client, "async_request", _async_request)
        intercept(api_client, "async_request_streamed", _async_request_streamed)
    if hasattr(client, "aio"):
        intercept(client.interactions, "do_request", _interact)
        client = client.aio
    if claim(client.interactions):
        intercept(client.interactions, "do_request_async", _interact_async)


@never_raises
def _begin(
    http_method: str, path: str, request_dict: dict[str, Any], *_: Any, **__: Any
) -> Exchange | None:
    if found := provider_at(path):
        api, from_path = found
        return _exchange.begin(api, from_path | request_dict)
    return None


@never_raises
def _read_body(exchange: Exchange | None, response: Any) -> None:
    if exchange:
        exchange.read_body(response.body)


@never_raises
def _read_event(exchange: Exchange, response: Any) -> None:
    exchange.read_event(response.body)


def _request(original: Method, *args: Any, **kwargs: Any) -> Any:
    with stopping_on_error(exchange := _begin(*args, **kwargs)):
        response = original(*args, **kwargs)
    _read_body(exchange, response)
    return response


async def _async_request(original: Method, *args: Any, **kwargs: Any) -> Any:
    with stopping_on_error(exchange := _begin(*args, **kwargs)):
        response = await original(*args, **kwargs)
    _read_body(exchange, response)
    return response


def _request_streamed(original: Method, *args: Any, **kwargs: Any) -> Iterator[Any]:
    # A generator, like the original: nothing is sent before the first chunk is asked for.
    if (exchange := _begin(*args, **kwargs)) is None:
        yield from original(*args, **kwargs)
        return
    with closing(original(*args, **kwargs)) as chunks, stopping_on_error(exchange):
        for chunk in chunks:
            _read_event(exchange, chunk)
            yield chunk
    exchange.stop("interrupted")


async def _async_request_streamed(original: Method, *args: Any, **kwargs: Any) -> Any:
    with stopping_on_error(exchange := _begin(*args, **kwargs)):
        chunks = await original(*args, **kwargs)
    return _watch_async(exchange, chunks) if exchange else chunks


async def _watch_async(exchange: Exchange, chunks: Any) -> AsyncIterator[Any]:
    async with aclosing(chunks):
        with stopping_on_error(exchange):
            async for chunk in chunks:
                _read_event(exchange, chunk)
                yield chunk
    exchange.stop("interrupted")


def _interact(original: Method, *args: Any, **kwargs: Any) -> Any:
    with stopping_on_error(exchange := _begin_interaction(kwargs)):
        response = original(*args, **kwargs)
    _watch_interaction(exchange, response)
    return response


async def _interact_async(original: Method, *args: Any, **kwargs: Any) -> Any:
    with stopping_on_error(exchange := _begin_interaction(kwargs)):
        response = await original(*args, **kwargs)
    _watch_interaction(exchange, response)
    return response


@never_raises
def _begin_interaction(arguments: dict[str, Any]) -> Exchange | None:
    request = arguments["request"]
    if request.method == "POST" and (found := provider_at(request.url.path)):
        return _exchange.begin(found[0], decode(request.content))
    return _exchange.resume(request.method, request.url.path)


@never_raises
def _watch_interaction(exchange: Exchange | None, response: Any) -> None:
    if exchange and response.is_success:
        is_streamed = "event-stream" in response.headers.get("content-type", "")
        _http.watch(response, exchange, is_streamed=is_streamed)
    elif exchange:
        exchange.stop("error")
