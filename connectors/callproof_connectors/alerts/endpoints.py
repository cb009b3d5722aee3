"""Where a receiver is, and posting to it. A URL may be a secret, so no message here holds one."""

import base64
import hmac
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import aiohttp
from pydantic import HttpUrl, ValidationError

from callproof_connectors.alerts import messages
from callproof_connectors.alerts.outbox import Notice
from callproof_connectors.alerts.rules import Receiver, Rules, RulesError

ALERTMANAGER_VARIABLE = "CALLPROOF_ALERTMANAGER_URL"

_FROM_VARIABLES = (
    Receiver(type="alertmanager", url_env=ALERTMANAGER_VARIABLE),
    Receiver(type="slack", url_env="CALLPROOF_SLACK_URL"),
    Receiver(
        type="webhook", url_env="CALLPROOF_WEBHOOK_URL", secret_env="CALLPROOF_WEBHOOK_SECRET"
    ),
)
_MIN_KEY_BYTES = 24
_TIMEOUT = aiohttp.ClientTimeout(total=10)


class Failure(NamedTuple):
    cause: str
    retry_after_seconds: int = 0


@dataclass(frozen=True)
class Endpoint:
    receiver: Receiver
    serve_url: str
    url: str = field(repr=False)
    key: bytes = field(repr=False)

    async def post(self, notices: list[Notice]) -> tuple[int, Failure | None]:
        """Posts them in turn until one fails. Returns how many were taken, and that failure."""
        async with aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True) as session:
            for taken, notice in enumerate(notices):
                if failure := await self._post_one(session, notice):
                    return taken, failure
        return len(notices), None

    async def _post_one(self, session: aiohttp.ClientSession, notice: Notice) -> Failure | None:
        body = json.dumps(self._message(notice)).encode()
        headers = {"Content-Type": "application/json"}
        if self.key:
            headers |= self._signature(notice.id, body)
        try:
            # A redirect would turn the POST into a GET, whose success means nothing.
            post = session.post(self.url, data=body, headers=headers, allow_redirects=False)
            async with post as response:
                if response.status // 100 == 2:
                    return None
                wait = response.headers.get("Retry-After", "")
                return Failure(f"HTTP {response.status}", int(wait) if wait.isdecimal() else 0)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return Failure(type(error).__name__)

    def _message(self, notice: Notice) -> Any:
        if self.receiver.type == "alertmanager":
            return messages.for_alertmanager(notice, self.serve_url, time.time_ns() // 1_000_000)
        if self.receiver.type == "slack":
            return messages.for_slack(notice, self.serve_url)
        return messages.for_webhook(notice, self.serve_url)

    def _signature(self, notice_id: str, body: bytes) -> dict[str, str]:
        """As Standard Webhooks lays down."""
        now = str(int(time.time()))
        digest = hmac.digest(self.key, f"{notice_id}.{now}.".encode() + body, "sha256")
        return {
            "webhook-id": notice_id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
        }


def endpoints_of(rules: Rules, serve_url: str, variables: Mapping[str, str]) -> dict[str, Endpoint]:
    """The file's receivers. If it has none, one for each well-known variable that is set."""
    # Alertmanager refuses an alert whose link is no URL.
    _check_url(serve_url, "--serve-url")
    receivers = rules.receivers or {
        each.type: each for each in _FROM_VARIABLES if variables.get(each.url_env or "")
    }
    endpoints = {}
    for name, receiver in receivers.items():
        try:
            url, key = _url(receiver, variables), _key(receiver, variables)
        except RulesError as error:
            raise RulesError(f"receiver {name}: {error}") from None
        endpoints[name] = Endpoint(receiver, serve_url, url, key)
    return endpoints


def _url(receiver: Receiver, variables: Mapping[str, str]) -> str:
    url = _variable(receiver.url_env, variables) if receiver.url_env else receiver.url or ""
    _check_url(url, receiver.url_env or "url")
    if receiver.type == "alertmanager":
        return url.rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts"
    return url


def _check_url(url: str, name: str) -> None:
    try:
        HttpUrl(url)
    except ValidationError:
        raise RulesError(f"{name} is not an http or https URL") from None


def _key(receiver: Receiver, variables: Mapping[str, str]) -> bytes:
    if not receiver.secret_env:
        return b""
    secret = _variable(receiver.secret_env, variables).removeprefix("whsec_")
    try:
        key = base64.b64decode(secret, validate=True)
    except ValueError:
        key = b""
    if len(key) < _MIN_KEY_BYTES:
        raise RulesError(
            f"{receiver.secret_env} must be {_MIN_KEY_BYTES} or more random bytes in base64, "
            "such as `openssl rand -base64 32` prints"
        )
    return key


def _variable(name: str, variables: Mapping[str, str]) -> str:
    if value := variables.get(name, "").strip():
        return value
    # Someone may have put the secret itself where its variable's name belongs.
    shown = name if name.isidentifier() and name.isupper() else "that it names"
    raise RulesError(f"the variable {shown} is not set")
