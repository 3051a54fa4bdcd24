"""The hosted APIs are reached over TLS, often through a proxy's tunnel."""

import select
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from support.api_server import ApiServer
from support.helpers import KEY

from neurarch_bench.common.chat import Message
from neurarch_bench.providers import base, transport
from neurarch_bench.providers.factory import make_provider


def call(timeout=10):
    provider = make_provider("claude", base.Settings(), timeout, None)
    return provider.complete([Message("user", "hi")], ())


@pytest.fixture
def secure(monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    server = ApiServer()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.base_url("claude").replace("http:", "https:"))
    transport._tls.cache_clear()
    with server:
        yield server
    transport._tls.cache_clear()


def test_a_call_and_its_deadline(secure):
    assert call().text == '{"actions": []}'
    secure.fault = lambda request: "endless"
    with pytest.raises(base.DeadlinePassed):
        call(timeout=1)


def test_an_untrusted_certificate_gets_no_key(secure):
    trustme.CA().cert_pem.write_to_path("ca.pem")
    with pytest.raises(base.Fatal, match="SSL_CERT_FILE"):
        call()
    assert secure.requests == []


def test_a_tunnel_through_a_proxy(secure, monkeypatch):
    seen = []

    class Tunnel(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            seen.append(f"{self.path} {self.headers}")
            with socket.create_connection(secure.server_address) as upstream:
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
                other = {upstream: self.connection, self.connection: upstream}
                while ready := select.select(list(other), [], [], 10)[0]:
                    if not (data := ready[0].recv(65536)):
                        break
                    other[ready[0]].sendall(data)

    with ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.server_port}")
        assert call().stop == "done"
    assert seen[0].startswith(f"127.0.0.1:{secure.server_port}") and KEY not in seen[0]
