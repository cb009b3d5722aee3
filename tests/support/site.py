"""The API and the pages, served in this process over scripted conversations."""

import json
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from callproof_cli.demo.pipeline import in_background
from callproof_connectors.http import Listener
from callproof_connectors.web.server import run_server
from callproof_formats.masking import Masker
from callproof_streams.engine.policy import Policy
from callproof_streams.monitoring import Monitor
from tests.support.script import Script
from tests.support.storage import NOW, store
from tests.support.waiting import wait_for

HOSTILE = "<img src=x onerror=alert(1)>\"' OR 1=1 -- {{7*7}} {p:String} a/../b?c#d %2F+ 한\\"


def script(conversation_id, *, minutes_ago=20, **options):
    return Script(conversation_id, start_ms=NOW // 1000 - minutes_ago * 60_000, **options)


def judge_and_store(client, *scripts, policy=None, then_seconds=None):
    records = [
        record
        for each in scripts
        for record in (*each.events, *each.run(policy, then_seconds=then_seconds, turns=True))
    ]
    store(client, records)


def false_claim(conversation_id, *, tool="send_email", text="Done.", **options):
    """One claim that holds and one that does not. `text` goes wherever a user's text can."""
    played = script(conversation_id, **options)
    played.call("1", "create_ticket", {"title": text}, {"id": "T-1"})
    played.call("2", tool, {"to": text}, outcome="failed", error={"message": text})
    played.answer(f"😀 {text}\n\nI created the ticket. I sent the email.", asked=text)
    return played


def escaped(name):
    return quote(name, safe="")


class Answer(NamedTuple):
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)


def get(url, headers=None, method="GET", body=None):
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=90)
    try:
        connection.request(method, f"{parts.path or '/'}?{parts.query}", body, headers or {})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read().decode())
    finally:
        connection.close()


@contextmanager
def serving(client, *, token=None):
    """Yields the URL."""
    urls, stop = [], threading.Event()
    options = {"policy": Policy(), "monitor": Monitor("serve"), "on_listening": urls.append}
    with in_background(
        stop,
        lambda: run_server([client], Listener(token=token), masker=Masker(), stop=stop, **options),
    ):
        yield wait_for(lambda: urls, "the server")[0]
