"""Progress on standard error: one live line on a terminal, a plain line now and then elsewhere."""

from __future__ import annotations

import shutil
import sys
import threading
import time
from collections import Counter

from ..common.text import printable

_SECONDS_BETWEEN_PLAIN_LINES = 15
_SECONDS_BETWEEN_LIVE_LINES = 0.1


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
    return f"{minutes}:{rest:02}"


def say(line: str) -> None:
    """Print one line on standard error, with control characters escaped."""
    print(printable(line), file=sys.stderr, flush=True)


class Progress:
    """The count of finished jobs, and the line that shows it."""

    def __init__(self, total: int, graded: bool = True) -> None:
        self._total, self._graded = total, graded
        self._statuses: Counter[str] = Counter()
        self._asked = 0  # episodes that needed a call: replayed ones would flatter the estimate
        self._started = self._shown = time.monotonic()
        self._live = sys.stderr.isatty()
        self._width = 0
        self._lock = threading.Lock()

    def add(self, status: str, asked: bool) -> None:
        """Count a finished job. `asked` says that it was not merely replayed."""
        self._statuses[status] += 1
        if asked:
            self._asked += 1

    def show(self, retries: int, spent: float | None = None) -> None:
        """Print the progress line, if one is due."""
        now = time.monotonic()
        done = self._statuses.total()
        pause = _SECONDS_BETWEEN_LIVE_LINES if self._live else _SECONDS_BETWEEN_PLAIN_LINES
        if now - self._shown < pause and done < self._total:
            return
        self._shown = now
        elapsed = now - self._started
        parts = [f"{done}/{self._total} done"]
        if self._graded:
            parts.append(f"{self._statuses['PASS']} passed")
        if self._statuses["ERROR"]:
            parts.append(f"{self._statuses['ERROR']} errors")
        if retries:
            parts.append(f"{retries} retries")
        if spent is not None:
            parts.append(f"${spent:,.2f} spent")
        parts.append(_clock(elapsed))
        if self._asked and done < self._total:
            parts.append(f"ETA {_clock(elapsed / self._asked * (self._total - done))}")
        self._print(", ".join(parts), keep=not self._live or done == self._total)

    def say_stopped(self, label: str, reason: str) -> None:
        self._print(printable(f"{label} is stopped: {reason}"), keep=True)

    def _print(self, line: str, keep: bool) -> None:
        with self._lock:
            if not keep:
                line = line[: shutil.get_terminal_size().columns - 1]
            start = "\r" if self._width else ""
            end = "\n" if keep else ""
            print(start + line.ljust(self._width), end=end, file=sys.stderr, flush=True)
            self._width = 0 if keep else len(line)
