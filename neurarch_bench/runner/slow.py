"""Work that waits on a track's own worker processes: many pieces at once, with progress."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from ..common.processes import cores
from ..common.rows import Row
from .progress import Progress

R = TypeVar("R")


def play_all(episodes: Sequence[Callable[[], Row]]) -> list[Row]:
    """Play the episodes concurrently, and return their rows in order."""
    return run_all(episodes, Progress(len(episodes)), lambda row: row["status"])


def run_all(
    jobs: Sequence[Callable[[], R]], progress: Progress, status_of: Callable[[R], str]
) -> list[R]:
    """Return each job's outcome, in order. The first error ends them all."""
    waiting: queue.SimpleQueue[tuple[Callable[[], R], Future[R]]] = queue.SimpleQueue()
    finished: queue.SimpleQueue[Future[R]] = queue.SimpleQueue()
    futures: list[Future[R]] = [Future() for _ in jobs]
    for pair in zip(jobs, futures):
        waiting.put(pair)

    def take_jobs() -> None:
        with suppress(queue.Empty):
            while True:
                job, future = waiting.get_nowait()
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(job())
                    except Exception as error:  # raised again in the main thread
                        future.set_exception(error)
                    finished.put(future)

    for _ in range(min(cores() + 1, len(jobs))):
        # Daemons, unlike an executor's threads, let Ctrl-C end the command at once.
        threading.Thread(target=take_jobs, daemon=True).start()
    try:
        for _ in jobs:
            outcome = finished.get().result()
            progress.add(status_of(outcome), asked=True)
            progress.show(retries=0)
    finally:
        for future in futures:
            future.cancel()
    return [future.result() for future in futures]
