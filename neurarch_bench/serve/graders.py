"""The few threads that do the work of all connections to a route."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue

from .routes import Answer, Request

Answerer = Callable[[Request], Answer]  # it must not raise


class Graders:
    """A thread for each answerer, taking requests in the order that they came.

    Unlike a ThreadPoolExecutor, it takes no lock written in Python and does not delay Ctrl-C.
    """

    def __init__(self, answerers: Sequence[Answerer]) -> None:
        self._jobs: SimpleQueue[tuple[Request, SimpleQueue[Answer]] | None] = SimpleQueue()
        self._count = len(answerers)
        for answerer in answerers:
            threading.Thread(target=self._work, args=(answerer,), daemon=True).start()

    def answer(self, request: Request) -> Answer:
        done: SimpleQueue[Answer] = SimpleQueue()
        self._jobs.put((request, done))
        return done.get()

    def close(self) -> None:
        for _ in range(self._count):
            self._jobs.put(None)

    def _work(self, answerer: Answerer) -> None:
        for request, done in iter(self._jobs.get, None):
            done.put(answerer(request))
