"""The one rule for writing files.

A file is replaced only if this same run wrote it, if it is an earlier report or drawing of ours,
or with --overwrite. Inputs and journals never are, under any spelling or link.
"""

from __future__ import annotations

import contextlib
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import IO

from .errors import BenchError
from .files import inputs, label

JOURNAL_SUFFIX = ".journal.jsonl"
_HEAD_BYTES = 4000
_JOURNAL_OPENING = re.compile(rb'\s*\{\s*"journal"\s*:')
_OTHER_FORMATS = (".csv", ".parquet", ".xlsx", ".gz", ".png", ".jpg", ".jpeg", ".pdf")

IsOurs = Callable[[str], bool]  # says whether the file at a path may be replaced unasked


def never(path: str) -> bool:
    """Say that no existing file is ours to replace."""
    return False


def opens_with(pattern: bytes) -> IsOurs:
    """Return a test that knows a report or a drawing of ours by its first bytes."""
    return lambda path: re.match(pattern, _head(path), re.S) is not None


def _head(path: str) -> bytes:
    with open(path, "rb") as file:
        # Without the marks and zeros of UTF-16, a file reads the same however it was saved.
        return file.read(_HEAD_BYTES).translate(None, b"\0\xfe\xff\xef\xbb\xbf")


def holds_data(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def is_stream(path: str) -> bool:
    """Say whether it is a device or a pipe, which is written in place and replaces nothing."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def same_file(first: str, second: str) -> bool:
    """Say whether two paths name one file, which need not exist yet."""
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.normcase(os.path.realpath(first)) == os.path.normcase(os.path.realpath(second))


def journal_beside(path: str) -> str:
    """Return the journal of the run that writes `path`. A link shares that of its target."""
    if os.path.islink(path) and not os.path.exists(path + JOURNAL_SUFFIX):
        path = os.path.realpath(path)
    return path + JOURNAL_SUFFIX


def try_lock(file: IO[bytes]) -> bool:
    """Take a lock that ends when the file is closed, however the process ends.

    Returns False if another holds it. Windows and some network drives have no such locks.
    """
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
    return True


@contextlib.contextmanager
def writing(path: str) -> Iterator[None]:
    """Turn a failure of the system, such as a full disk, into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise BenchError(f"cannot write {label(path)}: {error.strerror}") from None


class OutputFile:
    """A file to be written. Make it before the work, so that a refusal costs nothing."""

    def __init__(self, path: str, overwrite: bool = False, is_ours: IsOurs = never) -> None:
        self.path = path
        with writing(path):
            _check_name(path)
            if is_stream(path):
                return
            _check_unprotected(path)
            _check_no_run_writes(path)
            if holds_data(path) and not overwrite and not is_ours(path):
                raise BenchError(f"{label(path)} exists; choose another name, or pass --overwrite")
            self._seen = _version(path)
            with self._draft():
                pass  # an empty draft shows that the folder can be written

    def write(self, chunks: Iterable[str]) -> None:
        """Replace the file whole or not at all. It keeps its permissions."""
        path = self.path
        with writing(path):
            if is_stream(path):
                with open(path, "w", encoding="utf-8", newline="\n") as stream:
                    stream.writelines(chunks)
                return
            with self._draft() as draft:
                draft.writelines(chunks)
                draft.flush()
                os.fsync(draft.fileno())
                draft.close()
                _check_unprotected(path)  # it may have been read since
                if holds_data(path) and _version(path) != self._seen:
                    raise BenchError(f"{label(path)} was written meanwhile, and is left as it is")
                os.replace(draft.name, os.path.realpath(path))

    @contextlib.contextmanager
    def _draft(self) -> Iterator[IO[str]]:
        folder = os.path.dirname(os.path.realpath(self.path))
        name = os.path.join(folder, f".neurarch-bench-{os.urandom(6).hex()}.tmp")
        try:
            with open(name, "x", encoding="utf-8", newline="\n") as draft:
                copy_mode(self.path, name)
                yield draft
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.remove(name)


def copy_mode(source: str, target: str, at_least: int = 0) -> None:
    """Give `target` the permissions of `source`, if that is a file, plus those of `at_least`."""
    if os.path.isfile(source):
        with contextlib.suppress(PermissionError):  # some drives have no modes
            os.chmod(target, stat.S_IMODE(os.stat(source).st_mode) | at_least)


def _version(path: str) -> tuple[int, int, int] | None:
    """Return a value that changes when the file is written or replaced."""
    if not os.path.exists(path):
        return None
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns


def _check_name(path: str) -> None:
    folder = os.path.dirname(path) or "."
    if path == "-":
        raise BenchError("- is no file to write; for standard output use --format=json")
    suffix = os.path.splitext(path)[1].lower()
    if suffix in _OTHER_FORMATS:
        raise BenchError(f"cannot write {label(path)}: the content would not be {suffix[1:]}")
    if os.path.isdir(path) or not os.path.basename(path):
        raise BenchError(f"cannot write {label(path)}: it is a folder; name a file")
    if not os.path.isdir(folder):
        raise BenchError(f"cannot write {label(path)}: there is no folder {label(folder)}")


def _check_unprotected(path: str) -> None:
    """Refuse an input or a journal. No flag lifts this."""
    named_like_journal = os.path.realpath(path).lower().endswith(JOURNAL_SUFFIX)
    if named_like_journal or (holds_data(path) and _JOURNAL_OPENING.match(_head(path))):
        raise BenchError(f"cannot write {label(path)}: it is a run's journal, or is named like one")
    if os.path.exists(path):
        status = os.stat(path)
        if (status.st_dev, status.st_ino) in inputs:
            raise BenchError(f"cannot write {label(path)}: this command reads it; name another")


def _check_no_run_writes(path: str) -> None:
    journal = journal_beside(path)
    if os.path.isfile(journal):
        with open(journal, "rb") as file:
            if not try_lock(file):
                raise BenchError(f"another run is writing {label(path)}; wait, or name another")
