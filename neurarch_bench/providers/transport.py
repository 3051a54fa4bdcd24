"""One HTTP request, with a deadline, a limit on silence and a cap on size.

Redirects are never followed.
"""

from __future__ import annotations

import contextlib
import http.client
import socket
import ssl
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from .base import MAX_RESPONSE_BYTES, DeadlinePassed, Fatal, Transient, Unreachable, too_large

_CONNECT_SECONDS = 30.0
_KEEP_ALIVE_SECONDS = 60
_MAX_STREAM_BYTES = 1 << 30  # an event of some 300 bytes may carry one token


class Timeouts(NamedTuple):
    """How long a call may take, and how long its server may be silent."""

    deadline: float  # seconds for the whole call
    silence: float  # and for any one part of its answer


class Response(NamedTuple):
    """An HTTP response whose body is still arriving."""

    status: int
    headers: dict[str, str]  # with lower-case names
    lines: Iterator[str]  # as they arrive


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


class _DeadlineHandler(urllib.request.HTTPHandler):
    """A handler whose connections a timer can cut: a socket's timeout restarts with each byte."""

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
    """Turn on TCP keep-alive, since a NAT may forget a connection while a model thinks."""
    with contextlib.suppress(OSError):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        idle = getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", 0)
        sock.setsockopt(socket.IPPROTO_TCP, idle, _KEEP_ALIVE_SECONDS)


def _lines(response: Any) -> Iterator[str]:
    size = 0
    while line := response.readline(MAX_RESPONSE_BYTES + 1):
        size += len(line)
        if len(line) > MAX_RESPONSE_BYTES:
            raise too_large()
        if size > _MAX_STREAM_BYTES:
            raise too_large(_MAX_STREAM_BYTES)
        yield line.decode(errors="replace")
    if response.length:
        raise Transient("the connection broke in the middle of the answer")


@contextlib.contextmanager
def send(
    url: str, headers: dict[str, str], body: bytes | None, timeouts: Timeouts
) -> Iterator[Response]:
    """Make one request and yield its response. A network failure raises a ProviderError."""
    call = _DeadlineHandler(timeouts.silence)
    opener = urllib.request.OpenerDirector()  # bare: no redirects, and any status is a response
    for handler in (urllib.request.ProxyHandler(), urllib.request.UnknownHandler(), call):
        opener.add_handler(handler)
    timer = threading.Timer(timeouts.deadline, call.expire)
    timer.daemon = True
    timer.start()
    deadline_error = DeadlinePassed(
        f"no complete answer in {timeouts.deadline:g} s (see --timeout)"
    )
    try:
        request = urllib.request.Request(url, body, headers)
        with opener.open(request, timeout=min(timeouts.deadline, _CONNECT_SECONDS)) as response:
            names = {name.lower(): value for name, value in response.headers.items()}
            yield Response(response.status, names, _lines(response))
    except (OSError, http.client.HTTPException, ValueError, Transient) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise Fatal(f"{cause.verify_message}; point SSL_CERT_FILE at your CA bundle") from None
        if call.socket is None:
            raise Unreachable(f"cannot connect: {cause}") from None
        timed_out = isinstance(cause, TimeoutError)
        if call.expired or (timed_out and timeouts.silence >= timeouts.deadline):
            raise deadline_error from None
        if timed_out:
            raise DeadlinePassed(
                f"nothing came for {timeouts.silence:g} s (see --max-silence)"
            ) from None
        if isinstance(error, Transient):
            raise
        raise Transient(f"the connection broke: {cause}") from None
    finally:
        timer.cancel()
    if call.expired:
        raise deadline_error
