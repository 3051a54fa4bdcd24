"""One connection: its requests read in turn, and each answered in JSON."""

from __future__ import annotations

import contextlib
import hmac
import io
import socket
from http import HTTPStatus
from socketserver import BaseRequestHandler
from typing import TYPE_CHECKING

from .errors import HttpError
from .reading import DeadlineReader, Head, declared_length, read_body, read_head
from .routes import HEALTH, Answer, Request, refusal

if TYPE_CHECKING:
    from .server import Server

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_LINGER_SECONDS = 2


def _response(said: Answer, keep_alive: bool = False, with_body: bool = True) -> bytes:
    head = (
        f"HTTP/1.1 {said.status:d} {said.status.phrase}",
        "Content-Type: application/json",
        f"Content-Length: {len(said.json)}",
        f"Connection: {'keep-alive' if keep_alive else 'close'}",
        *[f"{name}: {text}" for name, text in said.headers.items()],
    )
    return "\r\n".join([*head, "", said.json if with_body else ""]).encode()


def turn_away(connection: socket.socket) -> None:
    message = "every connection is busy; try again, or raise --max-connections"
    busy = HttpError(HTTPStatus.SERVICE_UNAVAILABLE, message, {"Retry-After": "1"})
    with contextlib.suppress(OSError):
        connection.sendall(_response(refusal(busy)))
        connection.setblocking(False)
        connection.recv(1 << 20)  # closing on unread data might lose the answer


class Handler(BaseRequestHandler):
    server: Server
    request: socket.socket

    def setup(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._reader = DeadlineReader(self.request)
        self._stream = io.BufferedReader(self._reader)

    def handle(self) -> None:
        while self._await_request() and self._serve_one():
            pass

    def _await_request(self) -> bool:
        self._reader.allow(self.server.limits.idle_seconds)
        while (ahead := self._stream.peek(1)).startswith((b"\r", b"\n")):  # left after a body
            self._stream.read(len(ahead) - len(ahead.lstrip(b"\r\n")))
        return bool(ahead)

    def _serve_one(self) -> bool:
        """Whether the connection stays open."""
        self._reader.allow(self.server.limits.request_seconds)
        with_body = True
        try:
            head = read_head(self._stream)
            with_body = head.method != "HEAD"
            path, _, query = head.target.partition("?")
            path = "/" + path.strip("/")
            body = self._admit(head, path)
        except HttpError as error:
            return self._refuse(error, with_body)
        except TimeoutError:
            late = HttpError(HTTPStatus.REQUEST_TIMEOUT, "the request was too slow to arrive")
            return self._refuse(late, with_body)
        self.server.set_waiting(self.request, False)
        said = self.server.answer(Request(head.method, path, query, body))
        self.server.set_waiting(self.request, True)
        self._send(_response(said, head.keep_alive, with_body))
        return head.keep_alive

    def _admit(self, head: Head, path: str) -> bytes:
        """The body, which is asked for only once the head is found acceptable."""
        if head.method not in _METHODS:
            raise HttpError(HTTPStatus.NOT_IMPLEMENTED, "use GET or POST")
        if (token := self.server.token) and path != HEALTH:
            scheme, _, given = head.fields.get("authorization", "").partition(" ")
            same = hmac.compare_digest(given.strip().encode(), token.encode())
            if scheme.lower() != "bearer" or not same:
                message = "send the server's token as Authorization: Bearer TOKEN"
                raise HttpError(HTTPStatus.UNAUTHORIZED, message, {"WWW-Authenticate": "Bearer"})
        length = declared_length(head, self.server.limits.body_bytes)
        if head.fields.get("expect", "").lower() == "100-continue":
            self._send(b"HTTP/1.1 100 Continue\r\n\r\n")
        return read_body(self._stream, length, self.server.limits.body_bytes)

    def _refuse(self, error: HttpError, with_body: bool) -> bool:
        """For a request that was not read to its end, after which the connection is no use."""
        self._send(_response(refusal(error), with_body=with_body))
        # Closing on unread data resets the connection, and the client might lose the answer.
        self.request.shutdown(socket.SHUT_WR)
        self._reader.allow(_LINGER_SECONDS)
        while self._stream.read1():
            pass
        return False

    def _send(self, data: bytes) -> None:
        self.request.settimeout(self.server.limits.request_seconds)
        self.request.sendall(data)
