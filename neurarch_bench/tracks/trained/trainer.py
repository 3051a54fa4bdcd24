"""Many trainings at once, and none of them twice."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress

from ...common.digest import digest
from ...common.errors import require_torch
from ..base import Notebook
from .runs import SeedRun, TrainingJob
from .workers import shared_pool

_MOST_REMEMBERED = 10_000  # runs, of about 1 kB each


def require_trainer() -> None:
    """Raise BenchError if PyTorch is missing, or the number of workers is invalid."""
    require_torch("training a design")
    shared_pool()


class Trainer:
    """A trainer runs each job once. It writes runs to any notebook at once, and reuses them."""

    def __init__(self, notebook: Notebook | None = None) -> None:
        self._notebook = notebook
        self._runs: dict[str, Future[SeedRun]] = {}  # finished or under way, the oldest first
        self._lock = threading.Lock()

    def train(self, jobs: Sequence[TrainingJob]) -> list[SeedRun]:
        """Return each job's run, in order. Raise NoVerdict if a worker cannot finish one."""
        futures = [self._begin(job) for job in jobs]  # all begin before any is waited for
        return [future.result() for future in futures]

    def _begin(self, job: TrainingJob) -> Future[SeedRun]:
        key = digest(job)
        with self._lock:
            known = self._runs.pop(key, None)
            if known is None or (known.done() and known.exception()):
                require_trainer()
                known = Future()
                # A daemon, so that Ctrl-C need not wait for the trainings that are queued.
                threading.Thread(target=self._run, args=(key, job, known), daemon=True).start()
            self._runs[key] = known
            if len(self._runs) > _MOST_REMEMBERED:
                del self._runs[next(iter(self._runs))]
            return known

    def _run(self, key: str, job: TrainingJob, future: Future[SeedRun]) -> None:
        try:
            future.set_result(self._recorded(key) or self._train_and_record(key, job))
        except Exception as error:  # raised again by whoever waits for it
            future.set_exception(error)

    def _recorded(self, key: str) -> SeedRun | None:
        with suppress(LookupError, TypeError, ValueError):  # a damaged line is a run to redo
            return SeedRun.from_json(self._notebook.measurements[key]) if self._notebook else None
        return None

    def _train_and_record(self, key: str, job: TrainingJob) -> SeedRun:
        run = shared_pool().train(job)
        if self._notebook:
            self._notebook.record_measurement(key, run.to_json())
        return run
