"""Reading a request within a deadline and a size, which http.server does not do."""

from __future__ import annotations

import io
import re
import socket
import time
from email.message import Message
from http import HTTPStatus
from typing import Any

from .api import HttpError

MAX_HEAD_BYTES = 1 << 16
_MAX_LINE_BYTES = 1024  # of a chunk's size line, or of a trailer


class DeadlineSocket(io.RawIOBase):
    """A socket with a deadline, since a plain timeout restarts at each byte of a trickle."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self.deadline = 0.0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        self._connection.settimeout(left)
        return self._connection.recv_into(buffer)


class RequestStream(io.BufferedReader):
    """A buffered reader of a connection, with a deadline and a limit on the headers' size."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = DeadlineSocket(connection)
        super().__init__(self._socket)
        self.head_room: int | None = None  # the bytes left for the headers, while they are read

    def allow(self, seconds: float) -> None:
        """Set the deadline to this many seconds from now."""
        self._socket.deadline = time.monotonic() + seconds

    def readline(self, size: int | None = -1, /) -> bytes:
        if self.head_room is None:
            return super().readline(size)
        line = super().readline(self.head_room + 1)
        self.head_room -= len(line)
        if self.head_room < 0:
            message = f"the headers are larger than the limit of {MAX_HEAD_BYTES:,} bytes"
            raise HttpError(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, message)
        if not line.endswith(b"\n"):
            raise _malformed("the headers end early")
        return line


def declared_length(headers: Message, limit: int) -> int | None:
    """Return the length of the body, or None if it is chunked."""
    if headers.defects or any("\n" in str(value) for value in headers.values()):
        raise _malformed("a header must be a name, a colon and a value, on one line")
    codings = _header_values(headers, "Transfer-Encoding")
    lengths = _header_values(headers, "Content-Length")
    if codings:
        if codings != {"chunked"} or lengths:
            raise _malformed("send either Content-Length or Transfer-Encoding: chunked")
        return None
    length = ", ".join(lengths or ["0"])
    if not re.fullmatch("[0-9]{1,30}", length):
        raise _malformed("Content-Length must be one whole number")
    return _within(int(length), limit)


def _header_values(headers: Message, name: str) -> set[str]:
    return {str(value).strip().lower() for value in headers.get_all(name, ())}


def read_body(stream: io.BufferedIOBase, length: int | None, limit: int) -> bytes:
    """Read a body of this length, or a chunked one if the length is None."""
    if length is not None:
        return _exactly(stream, length)
    body = bytearray()
    while True:
        size = re.match(rb"[0-9a-fA-F]{1,16}(?=[;\s])", stream.readline(_MAX_LINE_BYTES))
        if not size:
            raise _malformed("a chunk does not begin with its size")
        length = int(size[0], 16)
        if not length:
            break
        _within(len(body) + length, limit)
        body += _exactly(stream, length + 2)[:-2]  # each chunk ends in CRLF
    while stream.readline(_MAX_LINE_BYTES).strip():  # trailers are skipped
        pass
    return bytes(body)


def _exactly(stream: io.BufferedIOBase, length: int) -> bytes:
    data = stream.read(length)
    if len(data) < length:
        raise _malformed("the body ends early")
    return data


def _within(length: int, limit: int) -> int:
    if length > limit:
        message = f"the body is larger than the limit of {limit:,} bytes"
        raise HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
    return length


def _malformed(message: str) -> HttpError:
    return HttpError(HTTPStatus.BAD_REQUEST, message)
