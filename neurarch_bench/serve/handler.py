"""One connection: its requests read, routed and answered in JSON."""

from __future__ import annotations

import contextlib
import hmac
import io
import json
import socket
import traceback
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import parse_qsl

from ..common.errors import BenchError
from ..common.files import decode, parse_json
from ..common.text import unknown
from ..common.version import VERSION
from .errors import HttpError
from .reading import DeadlineReader, declared_length, read_body

if TYPE_CHECKING:
    from .server import Server

HEALTH = "/health"
_BODY = "the body"
_LINGER_SECONDS = 2


class Route(NamedTuple):
    method: str
    answer: Callable[[Any], Any]  # of the query for a GET, and of the body for a POST


def _response(status: int, value: Any, headers: dict[str, str]) -> tuple[bytes, bytes]:
    body = json.dumps(value).encode()
    fields = {"Content-Type": "application/json", "Content-Length": len(body), **headers}
    lines = [f"HTTP/1.1 {status:d} {HTTPStatus(status).phrase}"]
    lines += [f"{name}: {text}" for name, text in fields.items()]
    return "\r\n".join([*lines, "", ""]).encode(), body


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    @staticmethod
    def turn_away(connection: socket.socket) -> None:
        error = {"error": "every connection is busy; try again, or raise --max-connections"}
        with contextlib.suppress(OSError):
            connection.sendall(b"".join(_response(503, error, {"Retry-After": "1"})))

    def setup(self) -> None:
        super().setup()
        self.rfile.close()
        self._reader = DeadlineReader(self.connection)
        self.rfile = self._stream = io.BufferedReader(self._reader)

    def handle_one_request(self) -> None:
        self.close_connection, self.command = True, ""
        self._reader.allow(self.server.limits.idle_seconds)
        if self._stream.peek(1):
            self._reader.allow(self.server.limits.request_seconds)
            super().handle_one_request()

    def handle_expect_100(self) -> bool:
        try:
            declared_length(self.headers, self.server.limits.body_bytes)
        except HttpError as error:
            self.send_error(error.status, str(error))
            return False
        return super().handle_expect_100()

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each of a thousand requests a second would help no one."""

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """For a request that was not read to its end, after which the connection is no use."""
        self._refuse(HttpError(HTTPStatus(code), (message or HTTPStatus(code).phrase)[:200]))

    def _refuse(self, error: HttpError) -> None:
        self.close_connection = True
        self._send(error.status, {"error": str(error)}, error.headers)
        # Closing on unread data resets the connection, and the client might lose the answer.
        self.connection.shutdown(socket.SHUT_WR)
        self._reader.allow(_LINGER_SECONDS)
        while self._stream.read1():
            pass

    def _send(self, status: int, value: Any, headers: dict[str, str]) -> None:
        ending = {"Connection": "close" if self.close_connection else "keep-alive"}
        head, body = _response(status, value, headers | ending)
        self.connection.settimeout(self.server.limits.request_seconds)
        self.connection.sendall(head if self.command == "HEAD" else head + body)

    def _serve(self) -> None:
        path, _, query = self.path.partition("?")
        path = path.rstrip("/") or "/"
        try:
            if path != HEALTH:
                self._authorise()
            body = read_body(self._stream, self.headers, self.server.limits.body_bytes)
        except HttpError as error:
            return self._refuse(error)
        except TimeoutError:
            return self.send_error(HTTPStatus.REQUEST_TIMEOUT, "the body was too slow to arrive")
        self.server.set_waiting(self.connection, False)
        outcome = self._outcome(path, query, body)
        self.server.set_waiting(self.connection, True)
        self._send(*outcome)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve

    def _authorise(self) -> None:
        if token := self.server.token:
            scheme, _, given = self.headers.get("Authorization", "").partition(" ")
            same = hmac.compare_digest(given.strip().encode(errors="replace"), token.encode())
            if scheme.lower() != "bearer" or not same:
                message = "send the server's token as Authorization: Bearer TOKEN"
                raise HttpError(HTTPStatus.UNAUTHORIZED, message, {"WWW-Authenticate": "Bearer"})

    def _outcome(self, path: str, query: str, body: bytes) -> tuple[int, Any, dict[str, str]]:
        try:
            return HTTPStatus.OK, self._answer(path, query, body), {}
        except HttpError as error:
            return error.status, {"error": str(error)}, error.headers
        except BenchError as error:
            return HTTPStatus.BAD_REQUEST, {"error": str(error)}, {}
        except Exception:  # a bug of ours should cost one request, not a training run
            traceback.print_exc()
            return HTTPStatus.INTERNAL_SERVER_ERROR, {"error": "a bug; see the server's log"}, {}

    def _answer(self, path: str, query: str, body: bytes) -> Any:
        if path == HEALTH:
            self._require("GET")
            return {"ok": True, "version": VERSION, "openEpisodes": len(self.server.episodes)}
        if (route := self.server.routes.get(path)) is None:
            message = unknown("route", path, (HEALTH, *self.server.routes))
            raise HttpError(HTTPStatus.NOT_FOUND, message)
        self._require(route.method)
        self.server.graders.get()
        try:
            if route.method == "GET":
                return route.answer(dict(parse_qsl(query)))
            return route.answer(parse_json(decode(body, _BODY), _BODY))
        finally:
            self.server.graders.put(None)

    def _require(self, method: str) -> None:
        if self.command.replace("HEAD", "GET") != method:
            raise HttpError(HTTPStatus.METHOD_NOT_ALLOWED, f"use {method}", {"Allow": method})
