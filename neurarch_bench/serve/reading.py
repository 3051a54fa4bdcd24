"""Reading a request within a deadline and a size."""

from __future__ import annotations

import io
import re
import socket
import time
from http import HTTPStatus
from typing import Any, NamedTuple

from .errors import HttpError

_MOST_HEAD_BYTES = 1 << 16
_TOKEN = r"[\w!#$%&'*+.^`|~-]+"
_FIRST_LINE = re.compile(rf"({_TOKEN}) (\S+) HTTP/1\.([01])", re.ASCII)
_FIELD = re.compile(rf"({_TOKEN}):([^\r]*)", re.ASCII)


class Head(NamedTuple):
    method: str
    target: str
    fields: dict[str, str]  # by their names in lower case
    keep_alive: bool


class DeadlineReader(io.RawIOBase):
    """A socket's own timeout starts afresh at each byte, so a trickle would never meet it."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._deadline = connection, 0.0

    def allow(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._connection.settimeout(left)
        return self._connection.recv_into(buffer)


def read_head(stream: io.BufferedIOBase) -> Head:
    """http.server would use the email parser, at the cost of a tenth of the throughput."""
    line = _line(stream, _MOST_HEAD_BYTES)
    if not (first := _FIRST_LINE.fullmatch(line)):
        raise _malformed("the first line must be like POST /grade HTTP/1.1")
    room = _MOST_HEAD_BYTES
    fields: dict[str, str] = {}
    while line := _line(stream, room := room - len(line)):
        if not (field := _FIELD.fullmatch(line)):
            raise _malformed("a header must be a name, a colon and a value, on one line")
        name, value = field[1].lower(), field[2].strip()
        fields[name] = value if fields.get(name, value) == value else f"{fields[name]}, {value}"
    wish = fields.get("connection", "").lower()
    keep_alive = "close" not in wish if first[3] == "1" else "keep-alive" in wish
    return Head(first[1], first[2], fields, keep_alive)


def _line(stream: io.BufferedIOBase, room: int) -> str:
    line = stream.readline(room)
    if line.endswith(b"\n"):
        return line.decode("latin-1").rstrip("\r\n")
    if len(line) < room:
        raise _malformed("the headers end early")
    message = f"the headers are larger than the limit of {_MOST_HEAD_BYTES:,} bytes"
    raise HttpError(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, message)


def declared_length(head: Head, limit: int) -> int | None:
    """None for a chunked body."""
    if coding := head.fields.get("transfer-encoding"):
        if coding.lower() != "chunked" or "content-length" in head.fields:
            raise _malformed("send either Content-Length or Transfer-Encoding: chunked")
        return None
    length = head.fields.get("content-length", "0")
    if not (length.isascii() and length.isdigit() and len(length) <= 30):
        raise _malformed("Content-Length must be one whole number")
    return _within(int(length), limit)


def read_body(stream: io.BufferedIOBase, length: int | None, limit: int) -> bytes:
    if length is not None:
        return _exactly(stream, length)
    body = bytearray()
    while True:
        if not (size := re.match(rb"[0-9a-fA-F]{1,16}(?=[;\s])", stream.readline(1024))):
            raise _malformed("a chunk does not begin with its size")
        if not (length := int(size[0], 16)):
            break
        _within(len(body) + length, limit)
        body += _exactly(stream, length + 2)[:-2]
    while stream.readline(1024).strip():  # trailers
        pass
    return bytes(body)


def _exactly(stream: io.BufferedIOBase, length: int) -> bytes:
    if len(data := stream.read(length)) < length:
        raise _malformed("the body ends early")
    return data


def _within(length: int, limit: int) -> int:
    if length > limit:
        message = f"the body is larger than the limit of {limit:,} bytes"
        raise HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
    return length


def _malformed(message: str) -> HttpError:
    return HttpError(HTTPStatus.BAD_REQUEST, message)
