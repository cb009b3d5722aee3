"""A registry behind a private authority, which asks for a client certificate."""

import socket
import ssl
import subprocess
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest

from callproof_schemas import topics
from callproof_schemas.errors import RegistryError
from callproof_schemas.registry import Registry
from callproof_schemas.settings import KafkaSettings
from callproof_streams.worker.group import _tls


class KnowsEverySchema(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = b'{"id": 7, "subject": "s", "version": 1, "schema": "{}"}'
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def settings(tmp_path):
    """Its authority names no key usage, as private ones often do not."""

    def certificate(name, *options):
        files = ("-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}")
        command = ("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *files, *options)
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return str(tmp_path / f"{name}.pem"), str(tmp_path / f"{name}.key")

    authority, key = certificate("authority")
    own = certificate(
        "own", "-CA", authority, "-CAkey", key, "-addext", "subjectAltName=IP:127.0.0.1"
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*own)
    context.load_verify_locations(authority)
    context.verify_mode = ssl.CERT_REQUIRED
    with HTTPServer(("127.0.0.1", 0), KnowsEverySchema) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield KafkaSettings(
            registry_url=f"https://127.0.0.1:{server.server_port}",
            ssl_ca_file=authority,
            ssl_cert_file=own[0],
            ssl_key_file=own[1],
        )
        server.shutdown()


def test_the_authority_and_the_certificate_reach_it(settings):
    assert Registry(settings).register(topics.CALLS) == 7


@pytest.mark.parametrize("missing", ["ssl_ca_file", "ssl_cert_file"])
def test_it_cannot_be_reached_without_either(settings, missing):
    with pytest.raises(RegistryError):
        Registry(replace(settings, **{missing: None})).register(topics.CALLS)


def test_the_workers_consumer_trusts_the_same_authority(settings):
    context = _tls(replace(settings, security_protocol="SSL"))
    with (
        socket.create_connection(("127.0.0.1", urlsplit(settings.registry_url).port)) as plain,
        context.wrap_socket(plain, server_hostname="127.0.0.1") as secured,
    ):
        assert secured.getpeercert()["issuer"] == ((("commonName", "authority"),),)
