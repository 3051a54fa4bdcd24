"""Progress on standard error: one live line on a terminal, a plain line now and then elsewhere."""

from __future__ import annotations

import shutil
import sys
import threading
import time
from collections import Counter

from ..common.text import printable

_SECONDS_BETWEEN_PLAIN_LINES = 15


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )


def say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


class Progress:
    def __init__(self, total: int, graded: bool = True) -> None:
        self._total, self._graded = total, graded
        self._statuses: Counter[str] = Counter()
        self._asked = 0  # episodes that needed a call: replayed ones would flatter the estimate
        self._started = self._shown = time.monotonic()
        self._live = sys.stderr.isatty()
        self._width = 0
        self._lock = threading.Lock()

    def add(self, status: str, asked: bool) -> None:
        self._statuses[status] += 1
        self._asked += asked

    def show(self, retries: int, spent: float | None = None) -> None:
        now, done = time.monotonic(), self._statuses.total()
        pause = 0.1 if self._live else _SECONDS_BETWEEN_PLAIN_LINES
        if now - self._shown < pause and done < self._total:
            return
        self._shown, elapsed = now, now - self._started
        parts = [f"{done}/{self._total} done", *[f"{self._statuses['PASS']} passed"] * self._graded]
        parts += [
            f"{n} {w}" for n, w in ((self._statuses["ERROR"], "errors"), (retries, "retries")) if n
        ]
        parts += [] if spent is None else [f"${spent:,.2f} spent"]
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
            print(start + line.ljust(self._width), end="\n" * keep, file=sys.stderr, flush=True)
            self._width = 0 if keep else len(line)
