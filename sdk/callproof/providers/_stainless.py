"""Hooks for the OpenAI and Anthropic clients, which Stainless generates from one template.

Every resource and helper (`create`, `parse`, `stream`, raw responses, tool runners) goes through
three methods of the client:

- `request` spans all attempts, and has the API's path before Azure, Bedrock or Vertex rewrite it.
- `_build_request` has the body as plain JSON values. Before that it may hold one-shot iterators.
- `_process_response` has the response before anything reads or parses it.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from callproof.integrations import _exchange
from callproof.integrations._api import never_raises
from callproof.integrations._exchange import Exchange
from callproof.providers import _http
from callproof.providers._intercept import Method, intercept
from callproof_formats.parts import mapping
from callproof_formats.providers.format import ProviderFormat
from callproof_formats.registry import provider_at


@dataclass(slots=True)
class _Sending:
    api: ProviderFormat | None = None
    exchange: Exchange | None = None


_sending: ContextVar[_Sending | None] = ContextVar("callproof_sending", default=None)


def hook(client: Any, hook_copy: Callable[[Any], None]) -> None:
    def request(original: Method, cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        with _send(options):
            return original(cast_to, options, *args, **kwargs)

    async def request_async(
        original: Method, cast_to: Any, options: Any, *args: Any, **kwargs: Any
    ) -> Any:
        with _send(options):
            return await original(cast_to, options, *args, **kwargs)

    def copy(original: Method, *args: Any, **kwargs: Any) -> Any:
        twin = original(*args, **kwargs)
        never_raises(hook_copy)(twin)
        return twin

    intercept(client, "_build_request", _build_request)
    intercept(client, "_process_response", _process_response)
    intercept(client, "request", request_async if is_async(client) else request)
    intercept(client, "copy", copy)
    intercept(client, "with_options", copy)


def is_async(client: Any) -> bool:
    return inspect.iscoroutinefunction(type(client).close)


@contextmanager
def _send(options: Any) -> Iterator[None]:
    sending = _recognize(options)
    token = _sending.set(sending)
    try:
        yield
    except BaseException as error:
        if sending and sending.exchange:
            sending.exchange.stop(_exchange.finish_after(error))
        raise
    finally:
        _sending.reset(token)


@never_raises
def _recognize(options: Any) -> _Sending:
    path = str(options.url).partition("?")[0]
    if options.method.lower() == "post" and (found := provider_at(path)):
        return _Sending(api=found[0])
    return _Sending(exchange=_exchange.resume(options.method, path))


def _build_request(original: Method, options: Any, *args: Any, **kwargs: Any) -> Any:
    request = original(options, *args, **kwargs)
    _begin(options)
    return request


@never_raises
def _begin(options: Any) -> None:
    if (sending := _sending.get()) and (api := sending.api):
        sending.api = None  # A retry is the same request.
        body = {**mapping(options.json_data), **(options.extra_json or {})}
        sending.exchange = _exchange.begin(api, body)


def _process_response(original: Method, *args: Any, **kwargs: Any) -> Any:
    _watch(kwargs)
    return original(*args, **kwargs)


@never_raises
def _watch(arguments: Mapping[str, Any]) -> None:
    response = arguments["response"]
    if (sending := _sending.get()) and sending.exchange and response.is_success:
        _http.watch(response, sending.exchange, is_streamed=arguments["stream"])
