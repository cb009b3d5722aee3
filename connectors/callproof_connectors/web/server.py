"""Serves the routes, with each query on a thread and every failure as a clear answer."""

import asyncio
import base64
import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.resources import files
from queue import SimpleQueue
from typing import TypeVar

import msgspec
from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError
from pydantic import ValidationError

from callproof_connectors import http
from callproof_connectors.web import api, pages
from callproof_connectors.web.models import Problem
from callproof_connectors.web.openapi import describe_api
from callproof_connectors.web.routing import Route, Store
from callproof_formats.masking import Masker
from callproof_streams.engine.policy import Policy, describe_problems
from callproof_streams.monitoring import Monitor

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 20
_PROBE_SECONDS = 5
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_T = TypeVar("_T")


def run_server(
    clients: Sequence[Client],
    listener: http.Listener,
    *,
    policy: Policy,
    masker: Masker,
    monitor: Monitor,
    stop: threading.Event,
    on_listening: Callable[[str], None],
) -> None:
    """Answers as many requests at a time as it has clients. Raises `OSError` if it cannot bind."""

    async def serve(server: _Server) -> None:
        async with http.serving(server.application(), listener, takes_forms=True) as url:
            on_listening(url)
            while not stop.is_set():
                monitor.ready = await server.clickhouse_answers()
                await asyncio.to_thread(stop.wait, _PROBE_SECONDS)
            monitor.ready = False

    with ThreadPoolExecutor(len(clients), "query") as threads:
        asyncio.run(
            serve(_Server([Store(each, policy, masker) for each in clients], threads, monitor))
        )


class _Server:
    def __init__(self, stores: list[Store], threads: ThreadPoolExecutor, monitor: Monitor) -> None:
        self._threads = threads
        self._idle = SimpleQueue[Store]()
        for store in stores:
            self._idle.put(store)
        self._responses = monitor.counter("serve_responses", "Requests answered.", ["status"])

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._finish, _token_from_browser])
        for route in (*api.ROUTES, *pages.ROUTES):
            # By default a part of the path may not hold braces.
            add = app.router.add_get if route.method == "GET" else app.router.add_post
            add(route.path.replace("}", ":[^/]+}"), partial(self._answer, route))
        app.router.add_get("/openapi.json", _openapi)
        app.router.add_static("/static", str(files(__package__) / "static"))
        return app

    async def clickhouse_answers(self) -> bool:
        try:
            await self._ask(lambda store: store.client.command("SELECT 1 FROM migrations LIMIT 1"))
        except web.HTTPServiceUnavailable:
            return False
        return True

    async def _answer(self, route: Route, request: web.Request) -> web.Response:
        try:
            asked = route.parameters.model_validate(
                {**request.query, **await _body(request), **request.match_info}
            )
        except ValidationError as error:
            raise web.HTTPBadRequest(text=describe_problems(error)) from error
        answer = await self._ask(lambda store: route.answer(store, asked))
        if isinstance(answer, str):
            return web.Response(text=answer, content_type="text/html")
        return web.json_response(text=answer.model_dump_json())

    async def _ask(self, question: Callable[[Store], _T]) -> _T:
        def with_a_store() -> _T:
            store = self._idle.get()
            try:
                return question(store)
            finally:
                self._idle.put(store)

        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return await asyncio.wrap_future(self._threads.submit(with_a_store))
        except (ClickHouseError, OSError) as error:
            log.warning("No answer from ClickHouse: %r", error)
            raise web.HTTPServiceUnavailable(
                text="ClickHouse does not answer; the server's log says why",
                headers={hdrs.RETRY_AFTER: str(_PROBE_SECONDS)},
            ) from error

    @web.middleware
    async def _finish(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            response = await handler(request)
        except web.HTTPSeeOther as moved:
            response = web.Response(
                status=moved.status, headers={hdrs.LOCATION: str(moved.location)}
            )
        except web.HTTPError as error:
            response = _explain(error, as_json=request.path.startswith(("/api/", "/openapi.json")))
        response.headers.update(_HEADERS)
        self._responses.labels(response.status).inc()
        return response


async def _body(request: web.Request) -> Mapping[str, object]:
    if request.method != hdrs.METH_POST or request.content_type == http.FORM:
        return await request.post()
    try:
        return msgspec.json.decode(await request.read(), type=dict[str, object])
    except (msgspec.DecodeError, RecursionError) as error:
        raise web.HTTPBadRequest(text=f"the body must be a JSON object: {error}") from error


async def _openapi(_request: web.Request) -> web.Response:
    return web.json_response(describe_api())


@web.middleware
async def _token_from_browser(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A link cannot carry a bearer token, but a browser can ask for it as a password."""
    scheme, _, login = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            token = base64.b64decode(login).decode().partition(":")[2]
            headers = request.headers.copy()
            headers[hdrs.AUTHORIZATION] = f"Bearer {token}"
            request = request.clone(headers=headers)
    return await handler(request)


def _explain(error: web.HTTPError, *, as_json: bool) -> web.Response:
    cause = (error.text or "").removeprefix(f"{error.status}: ")
    headers = error.headers.copy()
    del headers[hdrs.CONTENT_TYPE]
    if as_json:
        text, content_type = Problem(error=cause).model_dump_json(), http.JSON
    else:
        if isinstance(error, web.HTTPUnauthorized):
            headers[hdrs.WWW_AUTHENTICATE] = 'Basic realm="Callproof", charset="UTF-8"'
            cause = "reload this page, and give the token as the password, with any user name"
        text, content_type = pages.problem(error.status, error.reason, cause), "text/html"
    return web.Response(status=error.status, text=text, content_type=content_type, headers=headers)
