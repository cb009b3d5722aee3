"""Output records for alert rules, and receivers to deliver to, all on loopback."""

import json
import shutil
import subprocess
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from callproof_connectors.alerts.rules import Rules
from tests.support.required import require
from tests.support.servers import free_port
from tests.support.waiting import wait_for

START_MS = 1_800_000_000_000
MINUTE = 60_000
WEBHOOK_SECRET = "whsec_" + "c2VjcmV0" * 4


def require_program(name):
    packages = "Debian's prometheus and prometheus-alertmanager"
    return require(shutil.which(name), f"{name} is not on PATH ({packages})")


def rules_from(text):
    return Rules.model_validate(tomllib.loads(text))


def _result(topic, number, at_ms):
    return {
        "type": topic,
        "id": f"{topic}-{number}",
        "revision": 1,
        "conversation_id": f"conversation-{number}",
        "request_id": "turn",
        "agent": "support",
        "occurred_at": at_ms * 1000,
        "received_at": at_ms * 1000,
    }


def anomaly(number, at_ms=START_MS, **fields):
    return {
        **_result("anomalies", number, at_ms),
        "kind": "orphaned_call",
        "reason": "turn_ended",
        "severity": "critical",
        "status": "open",
        "confirmed": True,
        "layer": "execution",
        "owner": "runtime",
        "tool": "create_ticket",
        "evidence": [],
        "summary": "create_ticket was requested and never started.",
        "advice": "Check the executor.",
        "due_at": at_ms * 1000,
        **fields,
    }


def resolved(record):
    return record | {"status": "resolved", "revision": record["revision"] + 1}


def call(number, at_ms=START_MS, **fields):
    return {
        **_result("calls", number, at_ms),
        "call_id": f"call-{number}",
        "tool": "create_ticket",
        "executor": "client",
        "effect": "write",
        "state": "requested",
        "attempts": 0,
        "event_ids": [],
        **fields,
    }


class Inbox:
    """An HTTP receiver. `answer(body)` gives the status; `taken` holds the bodies that got 200."""

    def __init__(self):
        self.requests, self.taken = [], []
        self.answer = lambda body: 200
        self.headers = {}
        inbox = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                raw = self.rfile.read(int(self.headers["Content-Length"]))
                inbox.requests.append((self.headers, raw))
                status = inbox.answer(body := json.loads(raw))
                if status == 200:
                    inbox.taken.append(body)
                self.send_response(status)
                for name, value in inbox.headers.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/secret-path"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def statuses(self):
        return [body["status"] for body in self.taken]


class Alertmanager:
    """The real one, with clustering off. It notifies `inbox`, and can be killed and restarted."""

    def __init__(self, folder, inbox):
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        route = {"receiver": "on-call", "group_wait": "0s", "group_interval": "1s"}
        receiver = {"name": "on-call", "webhook_configs": [{"url": inbox.url}]}
        config = folder / "alertmanager.yml"
        config.write_text(json.dumps({"route": route, "receivers": [receiver]}))
        self._command = [
            require_program("prometheus-alertmanager"),
            f"--config.file={config}",
            f"--storage.path={folder / 'alertmanager'}",
            f"--web.listen-address={address}",
            "--cluster.listen-address=",
        ]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self._process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        wait_for(lambda: self.alerts() is not None, "Alertmanager to start")

    def kill(self):
        self._process.kill()
        self._process.wait()

    def alerts(self):
        try:
            return httpx.get(f"{self.url}/api/v2/alerts", trust_env=False).json()
        except httpx.TransportError:
            return None
