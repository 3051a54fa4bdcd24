"""Every finished call, on disk at once, so that nothing paid for is asked twice.

The first line says what run this is. Each later line is one reply, under a hash of the very
request that drew it, so resuming is simply playing the run again. A line may also hold a whole
row, taken from a result whose own journal is gone, or a measurement, such as one training's losses,
or the state of a batch.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from io import FileIO
from itertools import count
from typing import Any

from ..common.errors import BenchError
from ..common.files import label
from ..common.rows import Row, row_key
from ..common.text import join, to_json
from ..common.writing import JOURNAL_SUFFIX, try_lock, writing
from ..providers.base import Reply

Header = dict[str, Any]


def read_header(path: str) -> Header | None:
    """Return a journal's header, or None if it is missing or torn within its first line."""
    try:
        with open(path, "rb") as file:
            line = file.readline()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BenchError(f"cannot read {label(path)}: {error.strerror}") from None
    if not json.detect_encoding(line).startswith("utf-8"):
        raise BenchError(f"{label(path)} is not UTF-8, as a journal must be; save it as that")
    opening = b'{"journal": '
    if not line.endswith(b"\n") and opening.startswith(line[: len(opening)]):
        return None
    try:
        return dict(json.loads(line)["journal"])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise BenchError(f"{label(path)} is not a journal") from None


def changes_from(stored: Header, header: Header) -> list[str]:
    """Say how the run of `header` differs from the stored one.

    The rubric is left out: replies are graded afresh, so it cannot make a run another.
    """
    return [
        f"{key} was {json.dumps(stored.get(key))}, now {json.dumps(header.get(key))}"
        for key in {**header, **stored}
        if key != "rubricVersion" and stored.get(key) != header.get(key)
    ]


def require_same_run(path: str, header: Header) -> None:
    """Raise a BenchError unless the journal is of the run that `header` describes."""
    stored = read_header(path) or {}
    if changes := changes_from(stored, header):
        edition = stored.get("generatorVersion")
        if edition != header.get("generatorVersion"):
            changes = [f"that run is of edition {edition}"]
        afresh = "to start afresh, give --overwrite in place of --resume"
        raise BenchError(f"cannot resume from {label(path)}: {join(changes)}; {afresh}")


class JournalContents:
    """What a journal holds. A line that cannot be read is a call to redo."""

    def __init__(self, path: str) -> None:
        self.replies: dict[str, Reply] = {}
        self.rows: dict[tuple[str, str, int], Row] = {}
        self.measurements: dict[str, Any] = {}
        self.owners: dict[str, str] = {}  # the contender of each request
        self.moved: set[str] = set()  # the requests that another model than the run's answered
        self.batches: dict[str, dict[str, Any]] = {}
        self.unreadable = 0  # lines
        self.sound_bytes = 0  # up to the end of the last line that could be read
        if read_header(path) is None:
            return
        with open(path, "rb") as file:
            self.sound_bytes = len(file.readline())
            for line in file:
                try:
                    self.take(json.loads(line))
                except (ValueError, LookupError, TypeError, RecursionError):
                    if line.strip():
                        self.unreadable += 1
                else:
                    self.sound_bytes = file.tell()

    def take(self, entry: Any) -> None:
        """Add one line of the journal to what is held."""
        if "row" in entry:
            self.rows[row_key(entry["row"])] = entry["row"]
        elif "measurement" in entry:
            self.record_measurement(entry["measurement"], entry["value"])
        elif "batch" in entry:
            self.batches[entry["batch"]["token"]] = entry["batch"]
        else:
            reply = Reply.from_json(entry["reply"])
            request = entry["request"]
            self.replies[request] = reply
            if "provider" in entry:
                self.owners[request] = entry["provider"]
            if entry.get("moved"):
                self.moved.add(request)
            else:
                self.moved.discard(request)

    def record_measurement(self, key: str, value: dict[str, Any]) -> None:
        self.measurements[key] = value


def open_locked(path: str) -> FileIO:
    """Open a journal for appending. Its lock is what keeps two runs from paying for one result."""
    with writing(path):
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        file = FileIO(path, "a+")  # unbuffered, so that closing it can never fail
        if try_lock(file) and os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
            return file
    file.close()
    raise BenchError(f"another run is using {label(path)}; wait for it, or name another --out")


class Journal:
    """An open journal. With `overwrite` and no `resume`, an earlier one is set aside."""

    def __init__(self, path: str, header: Header, resume: bool, overwrite: bool) -> None:
        self.path = path
        self.set_aside: str | None = None
        self._lock = threading.Lock()
        self._file = open_locked(path)
        try:
            with writing(path):
                self._begin(header, resume, overwrite)
        except BaseException:
            self._file.close()
            raise

    def _begin(self, header: Header, resume: bool, overwrite: bool) -> None:
        if read_header(self.path) is not None:
            if resume:
                require_same_run(self.path, header)
            elif overwrite:
                self._set_aside()
            else:
                raise BenchError(
                    f"{label(self.path)} holds an earlier run; pass --resume, or --overwrite"
                )
        self._contents = contents = JournalContents(self.path)
        self.owners, self.moved = contents.owners, contents.moved
        self.replies, self.rows = contents.replies, contents.rows
        self.measurements = contents.measurements
        self._file.truncate(contents.sound_bytes)  # drops a line that a kill tore
        if not contents.sound_bytes:
            self._append(to_json({"journal": header}) + "\n")
            return
        self._file.seek(-1, os.SEEK_END)
        if self._file.read(1) != b"\n":
            self._append("\n")

    def _set_aside(self) -> None:
        stem = self.path.removesuffix(JOURNAL_SUFFIX)
        names = (f"{stem}.{number}{JOURNAL_SUFFIX}" for number in count(1))
        self.set_aside = next(name for name in names if not os.path.lexists(name))
        with self._file:  # its lock is held until it has moved
            # Windows cannot rename an open file, and has no lock to hold.
            if sys.platform == "win32":
                self._file.close()
            os.rename(self.path, self.set_aside)
        self._file = open_locked(self.path)

    def record(
        self, request: str, reply: Reply, provider: str | None = None, moved: bool = False
    ) -> None:
        """Store a reply. `moved` says that a model other than the run's gave it."""
        entry: dict[str, Any] = {"request": request, "reply": reply.to_json()}
        if provider:
            entry["provider"] = provider
        if moved:
            entry["moved"] = moved
        self._record(entry)

    def record_batch(self, batch: dict[str, Any]) -> None:
        """Store the latest state of a batch."""
        self._record({"batch": batch})
        os.fsync(self._file.fileno())  # to lose this line would cost a whole batch

    def open_batches(self) -> list[dict[str, Any]]:
        """Return the batches that have not ended."""
        return [batch for batch in self._contents.batches.values() if not batch.get("ended")]

    def _record(self, entry: dict[str, Any]) -> None:
        self._append(to_json(entry) + "\n")
        self._contents.take(entry)

    def record_measurement(self, key: str, value: dict[str, Any]) -> None:
        self._append(to_json({"measurement": key, "value": value}) + "\n")

    def keep(self, row: Row) -> None:
        """Store a whole row, taken from an earlier result."""
        self.rows[row_key(row)] = row
        self._append(to_json({"row": row}) + "\n")

    def _append(self, text: str) -> None:
        """Write all of it or, on a full disk, none."""
        rest = memoryview(text.encode())
        with self._lock, writing(self.path):
            end = self._file.seek(0, os.SEEK_END)
            try:
                while rest:
                    written = self._file.write(rest)
                    rest = rest[written:]
            finally:
                if rest:
                    self._file.truncate(end)

    def close(self) -> None:
        with self._lock:
            self._file.close()
