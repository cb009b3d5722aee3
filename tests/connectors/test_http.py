import asyncio

import aiohttp
import pytest
from aiohttp import web

from callproof_connectors.http import Listener, serving


def status(method, headers, token=None):
    async def ok(_request):
        return web.Response()

    async def ask():
        app = web.Application()
        app.add_routes([web.get("/", ok), web.post("/", ok)])
        async with (
            serving(app, Listener(token=token)) as url,
            aiohttp.request(method, url, headers=headers) as response,
        ):
            return response.status

    return asyncio.run(ask())


@pytest.mark.parametrize(
    ("offered", "expected"),
    [
        ("Bearer s3", 200),
        ("bearer s3", 200),
        ("Bearer s", 401),
        ("Basic s3", 401),
        ("Bearer é", 401),
    ],
)
def test_the_token(offered, expected):
    assert status("GET", {"Authorization": offered, "Host": "gateway.test"}, "s3") == expected


def test_no_header_is_no_token():
    assert status("GET", {}, "s3") == 401


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("localhost:4318", 200),
        ("127.0.0.1", 200),
        ("[::1]:4318", 200),
        ("page.test:4318", 403),
        ("127.0.0.1.page.test", 403),
    ],
)
def test_without_a_token_the_host_must_be_loopback(host, expected):
    assert status("GET", {"Host": host}) == expected


@pytest.mark.parametrize(
    ("content_type", "expected"),
    [
        ("application/json; charset=utf-8", 200),
        ("text/plain; application/json", 415),
        ("application/x-www-form-urlencoded", 415),
    ],
)
def test_a_body_that_any_page_could_post_is_refused(content_type, expected):
    assert status("POST", {"Content-Type": content_type}) == expected


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "gateway.test"])
def test_other_addresses_need_a_token(host):
    with pytest.raises(ValueError, match="needs a token"):
        Listener(host=host, token="")
    assert "s3" not in repr(Listener(host=host, token="s3"))
