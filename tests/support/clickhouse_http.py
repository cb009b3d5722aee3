"""Enough of ClickHouse's HTTP interface, in front of chDB, to run the driver's server path."""

import base64
import re
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import chdb
import lz4.frame

USER, PASSWORD = "writer", "pass word"


class ClickHouseHttp:
    """While `down` is set, it drops each connection without an answer."""

    def __init__(self, folder):
        self._folder = folder
        self.down = False
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.front = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,)).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def execute(self, arguments, body):
        statement = f"{arguments.get('query', '')}\n".encode().lstrip() + body
        parameters = {k[6:]: v for k, v in arguments.items() if k.startswith("param_")}
        with chdb.connect(self._folder) as engine, tempfile.NamedTemporaryFile() as rows:
            engine.query(f"USE {arguments.get('database', 'default')}")
            if insert := re.fullmatch(rb"(INSERT .*?) FORMAT Native\n(.*)", statement, re.DOTALL):
                rows.write(insert[2])
                rows.flush()
                statement = insert[1] + f" FROM INFILE '{rows.name}' FORMAT Native".encode()
            return engine.query(statement.decode(), "TabSeparated", params=parameters).bytes()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self._body()
        if self.server.front.down:
            return None
        login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {login}":
            return self._answer(403, b"Code: 516. DB::Exception: Authentication failed")
        arguments = dict(parse_qsl(urlsplit(self.path).query))
        try:
            return self._answer(200, self.server.front.execute(arguments, body))
        except RuntimeError as error:
            return self._answer(500, str(error).encode())

    def _body(self):
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(lz4.frame.decompress(self.rfile.read(size + 2)[:-2]))
        self.rfile.readline()
        return b"".join(chunks)

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
