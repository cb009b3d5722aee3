"""What Callproof's HTTP servers share: where they listen, and whom they answer."""

import hmac
import ipaddress
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

JSON = "application/json"
JSON_LINES = "application/x-ndjson"
FORM = "application/x-www-form-urlencoded"
PROTOBUF = "application/x-protobuf"


@dataclass(frozen=True, kw_only=True)
class Listener:
    """Raises `ValueError` for an address that others can reach without a token."""

    host: str = "127.0.0.1"
    port: int = 0
    token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not self.token and not _is_loopback(self.host):
            raise ValueError(f"listening on {self.host!r}, which is not loopback, needs a token")


@asynccontextmanager
async def serving(
    app: web.Application, listener: Listener, *, takes_forms: bool = False
) -> AsyncIterator[str]:
    """Serves `app` behind the access checks, and yields its URL. Leaving finishes open requests.

    Bodies arrive as they were sent: a handler that takes gzip sets its own limit on the result.
    """

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        _check_access(request, listener.token)
        if request.method == hdrs.METH_POST:
            _check_post(request, takes_forms)
        return await handler(request)

    app.middlewares.append(guard)
    runner = web.AppRunner(app, access_log=None, auto_decompress=False)
    await runner.setup()
    try:
        await web.TCPSite(runner, listener.host, listener.port).start()
        host, port = runner.addresses[0][:2]
        yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    finally:
        await runner.cleanup()


def _check_access(request: web.Request, token: str | None) -> None:
    if token:
        scheme, _, offered = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(_raw(offered), _raw(token)):
            raise web.HTTPUnauthorized(
                text="send the token as `Authorization: Bearer TOKEN`",
                headers={hdrs.WWW_AUTHENTICATE: "Bearer"},
            )
    # A web page can point its own name at 127.0.0.1, but it cannot choose the Host header.
    elif not _is_loopback(_without_port(request.host)):
        raise web.HTTPForbidden(text="without a token, the Host header must name loopback")


def _check_post(request: web.Request, takes_forms: bool) -> None:
    if takes_forms and request.content_type == FORM:
        # No page can set either header. Behind a proxy, Host may not be what the browser named.
        origin = request.headers.get(hdrs.ORIGIN, "").partition("://")[2]
        site = request.headers.get("Sec-Fetch-Site")
        if site != "same-origin" and (site or origin != request.host):
            raise web.HTTPForbidden(text="a form must be sent from Callproof's own pages")
    # A page may post a form or plain text anywhere. These types need a preflight, which fails.
    elif request.content_type not in _BODY_TYPES:
        raise web.HTTPUnsupportedMediaType(text=f"Content-Type must be {' or '.join(_BODY_TYPES)}")


_BODY_TYPES = (JSON, JSON_LINES, PROTOBUF)


def _raw(text: str) -> bytes:
    return text.strip().encode(errors="surrogateescape")


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
