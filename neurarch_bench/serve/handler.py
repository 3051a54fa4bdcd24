"""One connection: its requests read in turn by http.server, and each answered in JSON."""

from __future__ import annotations

import hmac
import socket
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple, Protocol, cast

from .api import HttpError
from .reading import MAX_HEAD_BYTES, RequestStream, declared_length, read_body
from .routes import HEALTH, Answer, HttpRequest, refusal

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_LINGER_SECONDS = 2


class RequestLimits(NamedTuple):
    """The server's limits on size, number and time."""

    body_bytes: int = 16 << 20
    connections: int = 512
    episodes: int = 10_000
    request_seconds: float = 30
    idle_seconds: float = 300


class Service(Protocol):
    """What a handler needs of its server."""

    token: str | None
    limits: RequestLimits

    def answer(self, request: HttpRequest) -> Answer: ...

    def set_waiting(self, connection: socket.socket, waiting: bool) -> None: ...


def _response(answer: Answer, keep_alive: bool = False, with_body: bool = True) -> bytes:
    head = [
        f"HTTP/1.1 {answer.status:d} {answer.status.phrase}",
        "Content-Type: application/json",
        f"Content-Length: {len(answer.json)}",
        f"Connection: {'keep-alive' if keep_alive else 'close'}",
        *(f"{name}: {text}" for name, text in answer.headers.items()),
    ]
    return "\r\n".join([*head, "", answer.json if with_body else ""]).encode()


def turn_away(connection: socket.socket) -> None:
    """Answer 503 on a connection for which there is no room."""
    message = "every connection is busy; try again, or raise --max-connections"
    busy = HttpError(HTTPStatus.SERVICE_UNAVAILABLE, message, {"Retry-After": "1"})
    with suppress(OSError):
        connection.sendall(_response(refusal(busy)))
        connection.setblocking(False)
        connection.recv(1 << 20)  # closing on unread data might lose the answer


class Handler(BaseHTTPRequestHandler):
    """A handler that reads each request within the limits, and has the server answer it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    rfile: RequestStream

    def setup(self) -> None:
        super().setup()
        self.rfile.close()
        self.rfile = RequestStream(self.connection)
        self.service = cast(Service, self.server)

    def handle_one_request(self) -> None:
        self.close_connection = True
        self.command = ""
        if not self._await_request():
            return
        try:
            request = self._read_request()
        except HttpError as error:
            self._refuse(error)
        except TimeoutError:
            self._refuse(
                HttpError(HTTPStatus.REQUEST_TIMEOUT, "the request was too slow to arrive")
            )
        else:
            self.service.set_waiting(self.connection, False)
            answer = self.service.answer(request)
            self.service.set_waiting(self.connection, True)
            self._send(_response(answer, not self.close_connection, self.command != "HEAD"))

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """Raise an HttpError. `parse_request` calls this on a request that it cannot read."""
        if code == HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE:
            raise HttpError(HTTPStatus(code), "there are too many headers")
        raise HttpError(HTTPStatus.BAD_REQUEST, "the first line must be like POST /grade HTTP/1.1")

    def handle_expect_100(self) -> bool:
        return True  # the body is asked for only once the headers are found acceptable

    def _await_request(self) -> bool:
        """Wait for the next request, and say whether one came."""
        self.rfile.allow(self.service.limits.idle_seconds)
        ahead = self.rfile.peek(1)
        while ahead.startswith((b"\r", b"\n")):  # a client may leave these after a body
            self.rfile.read(len(ahead) - len(ahead.lstrip(b"\r\n")))
            ahead = self.rfile.peek(1)
        return bool(ahead)

    def _read_request(self) -> HttpRequest:
        limits = self.service.limits
        self.rfile.allow(limits.request_seconds)
        self.rfile.head_room = MAX_HEAD_BYTES
        self.raw_requestline = self.rfile.readline()
        if not self.parse_request() or self.request_version not in ("HTTP/1.0", "HTTP/1.1"):
            self.send_error(HTTPStatus.BAD_REQUEST)
        self.rfile.head_room = None
        if self.command not in _METHODS:
            raise HttpError(HTTPStatus.NOT_IMPLEMENTED, "use GET or POST")
        path, _, query = self.path.partition("?")
        path = "/" + path.strip("/")
        if path != HEALTH:
            self._require_token()
        length = declared_length(self.headers, limits.body_bytes)
        if self.headers.get("Expect", "").lower() == "100-continue":
            self._send(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = read_body(self.rfile, length, limits.body_bytes)
        return HttpRequest(self.command, path, query, body)

    def _require_token(self) -> None:
        token = self.service.token
        if not token:
            return
        scheme, _, given = self.headers.get("Authorization", "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode(), token.encode())
        if scheme.lower() != "bearer" or not matches:
            message = "send the server's token as Authorization: Bearer TOKEN"
            raise HttpError(HTTPStatus.UNAUTHORIZED, message, {"WWW-Authenticate": "Bearer"})

    def _refuse(self, error: HttpError) -> None:
        """Answer a request that was not read to its end, after which the connection is no use."""
        self.close_connection = True
        self._send(_response(refusal(error), with_body=self.command != "HEAD"))
        # Closing on unread data resets the connection, and the client might lose the answer.
        self.connection.shutdown(socket.SHUT_WR)
        self.rfile.allow(_LINGER_SECONDS)
        while self.rfile.read1():
            pass

    def _send(self, data: bytes) -> None:
        self.connection.settimeout(self.service.limits.request_seconds)
        self.connection.sendall(data)
