"""Standard output and error, whose reader may leave or whose disk may fill."""

from __future__ import annotations

import errno
import io
import os
from collections.abc import Iterable
from typing import Any, TextIO

from ..common.errors import BenchError

_READER_LEFT = (errno.EPIPE, errno.EINVAL)  # the second on Windows


class Stream:
    """This stream drops text once its reader has left, as `head` does, and the command goes on.

    So files are still written, and the exit status is still the verdict.
    """

    def __init__(self, stream: TextIO | None, essential: bool) -> None:
        self._stream = stream or io.StringIO()
        self._essential = essential
        self._has_reader = stream is not None  # it may be closed from the start
        if isinstance(stream, io.TextIOWrapper):  # a name may not fit the locale's encoding
            stream.reconfigure(errors="backslashreplace")

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError as error:
            self._give_up(error)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        """Write lines until the reader leaves, so that lines no one would read are not made."""
        for line in lines:
            self.write(line)
            if not self._has_reader:
                break

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self._has_reader = False
        # What is still buffered must go somewhere, or Python complains of it at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
        if self._essential and error.errno not in _READER_LEFT:
            raise BenchError(f"cannot write standard output: {error.strerror}")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
