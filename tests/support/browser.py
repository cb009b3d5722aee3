"""Headless Chromium, driven through its DevTools protocol."""

import itertools
import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.support.required import require
from tests.support.waiting import wait_for

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--remote-debugging-port=0"),
)


@contextmanager
def chromium(profile):
    """`profile` is a new folder."""
    program = require(shutil.which("chromium"), "needs chromium on PATH")
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
    command = [program, *_FLAGS, *sandbox, f"--user-data-dir={profile}", "about:blank"]
    address = profile / "DevToolsActivePort"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            wait_for(lambda: address.exists() and "/devtools/" in address.read_text(), "Chromium")
            port, path = address.read_text().split()
            url = f"ws://127.0.0.1:{port}{path}"
            with connect(url, proxy=None, max_size=None, open_timeout=90) as socket:
                yield Tab(socket)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


class Tab:
    """`complaints` holds what the browser logged as an error, such as a breach of the CSP."""

    def __init__(self, socket):
        self.complaints = []
        self._socket = socket
        self._ids = itertools.count(1)
        self._loads = 0
        self._session = {}
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        self.send("Page.enable")
        self.send("Log.enable")

    def send(self, method, **params):
        number = next(self._ids)
        self._socket.send(
            json.dumps({"id": number, "method": method, "params": params, **self._session})
        )
        while (message := self._receive()).get("id") != number:
            pass
        assert "error" not in message, message
        return message["result"]

    def evaluate(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)"
        )

    def open(self, url):
        with self._loading():
            self.send("Page.navigate", url=url)

    def click(self, selector):
        """On something that leads to another page."""
        with self._loading():
            self.evaluate(f"document.querySelector({selector!r}).click()")

    def emulate(self, *, width, height=800, scheme="light"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.send("Emulation.setEmulatedMedia", features=features)

    @contextmanager
    def _loading(self):
        loads = self._loads
        yield
        while self._loads == loads:
            self._receive()

    def _receive(self):
        message = json.loads(self._socket.recv(90))
        self._loads += message.get("method") == "Page.loadEventFired"
        if (entry := message.get("params", {}).get("entry")) and entry["level"] == "error":
            self.complaints.append(entry["text"])
        return message
