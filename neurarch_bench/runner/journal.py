"""Every finished call, on disk at once, so that nothing paid for is asked twice.

The first line says what run this is. Each later line is one reply, under a hash of the very
request that drew it, so resuming is simply playing the run again.
"""

from __future__ import annotations

import json
import os
import threading
from typing import Any

from ..common.errors import BenchError
from ..common.files import UTF_8, encoding_of, label
from ..common.text import join
from ..providers.base import Reply

SUFFIX = ".journal.jsonl"


def read_header(path: str) -> dict[str, Any] | None:
    """None where there is no journal, or it was torn before its first line was whole."""
    try:
        with open(path, "rb") as file:
            line = file.readline()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BenchError(f"cannot read {label(path)}: {error.strerror}") from None
    if encoding_of(line) != UTF_8:
        raise BenchError(f"{label(path)} is not UTF-8, as a journal must be; save it as that")
    opening = b'{"journal": '
    if not line.endswith(b"\n") and opening.startswith(line[: len(opening)]):
        return None
    try:
        return dict(json.loads(line)["journal"])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise BenchError(f"{label(path)} is not a journal") from None


class Journal:
    def __init__(self, path: str, header: dict[str, Any], resume: bool) -> None:
        self.path = path
        self.replies: dict[str, Reply] = {}
        self._lock = threading.Lock()
        stored = read_header(path) if resume else None
        if stored is not None and stored != header:
            keys = [key for key in {**header, **stored} if header.get(key) != stored.get(key)]
            changes = (
                f"{k} was {json.dumps(stored.get(k))}, now {json.dumps(header.get(k))}"
                for k in keys
            )
            afresh = "to start afresh, give --overwrite in place of --resume"
            raise BenchError(f"cannot resume from {label(path)}: {join(changes)}; {afresh}")
        try:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            torn = stored is not None and self._load()
            self._file = open(path, "wb" if stored is None else "ab")  # noqa: SIM115
        except OSError as error:
            raise BenchError(f"cannot write {label(path)}: {error.strerror}") from None
        if stored is None:
            self._write(json.dumps({"journal": header}))
        elif torn:
            self._write("")

    def _load(self) -> bool:
        """Says whether the last line is torn. A line that cannot be read is a call to redo."""
        with open(self.path, "rb") as file:
            for line in file:
                try:
                    entry = json.loads(line)
                    self.replies[entry["request"]] = Reply.from_json(entry["reply"])
                except (ValueError, LookupError, TypeError):
                    continue
        return not line.endswith(b"\n")

    def record(self, request: str, reply: Reply) -> None:
        self._write(json.dumps({"request": request, "reply": reply.to_json()}))

    def _write(self, line: str) -> None:
        with self._lock:
            try:
                self._file.write(f"{line}\n".encode())
                self._file.flush()
            except OSError as error:
                raise BenchError(f"cannot write {label(self.path)}: {error.strerror}") from None

    def close(self) -> None:
        with self._lock:
            self._file.close()
