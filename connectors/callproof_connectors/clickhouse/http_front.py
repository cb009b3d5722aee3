"""Enough of ClickHouse's HTTP interface for its driver, so that other processes can use chDB."""

import base64
import hmac
import re
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self, cast
from urllib.parse import parse_qsl, urlsplit

import chdb
import lz4.frame


class HttpFront(ThreadingHTTPServer):
    """On loopback, for one login."""

    def __init__(self, folder: str, user: str, password: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._folder = folder
        self.login = b"Basic " + base64.b64encode(f"{user}:{password}".encode())
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self.shutdown()
        self.server_close()

    def execute(self, arguments: dict[str, str], body: bytes) -> bytes:
        statement = f"{arguments.get('query', '')}\n".encode().lstrip() + body
        parameters = {k[6:]: v for k, v in arguments.items() if k.startswith("param_")}
        with chdb.connect(self._folder) as engine, tempfile.NamedTemporaryFile() as rows:
            engine.query(f"USE {arguments.get('database', 'default')}")
            if insert := re.fullmatch(rb"(INSERT .*?) FORMAT Native\n(.*)", statement, re.DOTALL):
                rows.write(insert[2])
                rows.flush()
                statement = insert[1] + f" FROM INFILE '{rows.name}' FORMAT Native".encode()
            return bytes(
                engine.query(statement.decode(), "TabSeparated", params=parameters).bytes()
            )


class _Handler(BaseHTTPRequestHandler):
    timeout = 60

    def do_POST(self) -> None:
        front = cast(HttpFront, self.server)
        if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), front.login):
            return self._answer(403, b"Code: 516. DB::Exception: Authentication failed")
        arguments = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        try:
            return self._answer(200, front.execute(arguments, self._body()))
        except RuntimeError as error:
            return self._answer(500, str(error).encode())

    def _body(self) -> bytes:
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(lz4.frame.decompress(self.rfile.read(size + 2)[:-2]))
        self.rfile.readline()
        return b"".join(chunks)

    def _answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """A query names conversations."""
