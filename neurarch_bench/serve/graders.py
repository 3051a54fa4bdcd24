"""The few threads that do the work of all connections to a route."""

from __future__ import annotations

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
# A second keeps one slow job from holding up the rest. More would only queue for the interpreter.
_THREADS = 2


class Graders:
    """Unlike a ThreadPoolExecutor, it takes no lock written in Python and does not delay Ctrl-C."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], SimpleQueue[Any]] | None] = SimpleQueue()
        for _ in range(_THREADS):
            threading.Thread(target=self._work, daemon=True).start()

    def run(self, job: Callable[[], T]) -> T:
        """`job` must not raise."""
        done: SimpleQueue[T] = SimpleQueue()
        self._jobs.put((job, done))
        return done.get()

    def close(self) -> None:
        for _ in range(_THREADS):
            self._jobs.put(None)

    def _work(self) -> None:
        for job, done in iter(self._jobs.get, None):
            done.put(job())
