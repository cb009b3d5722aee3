"""Sends the spool to `callproof up`, or to a gateway."""

import os
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from callproof._core.config import Config
from callproof._core.delivery.sending import SpooledDestination
from callproof._core.delivery.spool import Segment
from callproof._core.safety import warn

_TIMEOUT_SECONDS = 15
_BAD_EVENTS = (400, 413, 422)


class HttpDestination(SpooledDestination):
    def __init__(self, config: Config, url: str) -> None:
        self._address = urlsplit(url.rstrip("/"))
        super().__init__(config, self._address.geturl())
        self._headers = {"Content-Type": "application/json"}
        if token := os.environ.get("CALLPROOF_GATEWAY_TOKEN"):
            self._headers["Authorization"] = f"Bearer {token}"
        self._sender.start()

    def _send(self, segment: Segment) -> bool:
        try:
            return self._send_lines(segment.lines)
        except (OSError, HTTPException) as error:
            warn("Callproof is spooling events: cannot reach %s: %s", self._address.hostname, error)
            return False

    def _send_lines(self, lines: list[bytes]) -> bool:
        status = self._post(lines) if lines else 200
        if status in _BAD_EVENTS and len(lines) > 1:
            # One bad event must not hold up all the others for ever.
            half = len(lines) // 2
            return self._send_lines(lines[:half]) and self._send_lines(lines[half:])
        if status in _BAD_EVENTS:
            self.dropped += 1
            warn("Callproof dropped an event that the receiver refuses: HTTP %d", status)
        elif status >= 300:
            warn("Callproof is spooling events: the receiver answered HTTP %d", status)
        return status < 300 or status in _BAD_EVENTS

    def _post(self, lines: list[bytes]) -> int:
        address = self._address
        kind = HTTPSConnection if address.scheme == "https" else HTTPConnection
        connection = kind(address.hostname or "", address.port, timeout=_TIMEOUT_SECONDS)
        try:
            body = b"[" + b",".join(lines) + b"]"
            connection.request("POST", f"{address.path}/v1/events", body, self._headers)
            return connection.getresponse().status
        finally:
            connection.close()
