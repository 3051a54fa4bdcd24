"""Reading a request within a deadline and a size."""

from __future__ import annotations

import io
import re
import socket
import time
from email.message import Message
from http import HTTPStatus
from typing import Any

from .errors import HttpError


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


def declared_length(headers: Message, limit: int) -> int | None:
    """None for a chunked body."""
    lengths = set(headers.get_all("Content-Length", ()))
    if coding := headers.get("Transfer-Encoding"):
        if coding.strip().lower() != "chunked" or lengths:
            raise _malformed("send either Content-Length or Transfer-Encoding: chunked")
        return None
    length = next(iter(lengths), "0").strip()
    if len(lengths) > 1 or not re.fullmatch("[0-9]{1,30}", length):
        raise _malformed("Content-Length must be one whole number")
    return _within(int(length), limit)


def read_body(stream: io.BufferedIOBase, headers: Message, limit: int) -> bytes:
    if (length := declared_length(headers, limit)) is not None:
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
