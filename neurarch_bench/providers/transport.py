"""One HTTP POST, with an overall deadline and a cap on size. Redirects are never followed."""

from __future__ import annotations

import contextlib
import http.client
import socket
import ssl
import threading
import urllib.error
import urllib.request
from functools import cache
from typing import Any, NamedTuple

from .base import MAX_RESPONSE_BYTES, Fatal, Late, ProviderError, Transient, Unreachable

_CONNECT_SECONDS = 30.0


class Response(NamedTuple):
    status: int
    headers: dict[str, str]  # with lower-case names
    text: str


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


class _Call(urllib.request.HTTPHandler):
    """Opens connections that a timer can cut: a socket's own timeout restarts with each byte."""

    https_request = urllib.request.AbstractHTTPHandler.do_request_

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = seconds
        self.socket: socket.socket | None = None
        self.expired = False

    def expire(self) -> None:
        self.expired = True
        if self.socket is not None:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(self.socket, socket.SHUT_RDWR)

    def _open(self, base: Any, request: urllib.request.Request, **options: Any) -> Any:
        def watched(host: str, **settings: Any) -> Any:
            connection = base(host, **settings)
            plain_connect = connection.connect

            def connect() -> None:
                plain_connect()
                self.socket = connection.sock
                if self.expired:
                    raise TimeoutError
                connection.sock.settimeout(self.seconds)
                _keep_alive(connection.sock)

            connection.connect = connect
            return connection

        return self.do_open(watched, request, **options)

    def http_open(self, req: urllib.request.Request) -> Any:
        return self._open(http.client.HTTPConnection, req)

    def https_open(self, req: urllib.request.Request) -> Any:
        return self._open(http.client.HTTPSConnection, req, context=_tls())


def _keep_alive(sock: socket.socket) -> None:
    """A model can think in silence for longer than a NAT remembers a connection."""
    with contextlib.suppress(OSError, AttributeError):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)


def post(url: str, headers: dict[str, str], body: bytes, seconds: float) -> Response:
    call = _Call(seconds)
    opener = urllib.request.OpenerDirector()  # bare: no redirects, and any status is a response
    for handler in (urllib.request.ProxyHandler(), urllib.request.UnknownHandler(), call):
        opener.add_handler(handler)
    timer = threading.Timer(seconds, call.expire)
    timer.daemon = True
    timer.start()
    late = Late(f"no complete answer in {seconds:g} s (see --timeout)")
    try:
        request = urllib.request.Request(url, body, headers)
        with opener.open(request, timeout=min(seconds, _CONNECT_SECONDS)) as response:
            data = response.read(MAX_RESPONSE_BYTES + 1)
            unread = response.length
    except (OSError, http.client.HTTPException, ValueError) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise Fatal(f"{cause.verify_message}; point SSL_CERT_FILE at your CA bundle") from None
        if call.socket is None:
            raise Unreachable(f"cannot connect: {cause}") from None
        if call.expired or isinstance(cause, TimeoutError):
            raise late from None
        raise Transient(f"the connection broke: {cause}") from None
    finally:
        timer.cancel()
    if call.expired:
        raise late
    if len(data) > MAX_RESPONSE_BYTES:
        raise ProviderError(f"the answer is larger than {MAX_RESPONSE_BYTES >> 20} MiB")
    if unread:
        raise Transient("the connection broke in the middle of the answer")
    names = {name.lower(): value for name, value in response.headers.items()}
    return Response(response.status, names, data.decode("utf-8-sig", "replace"))
