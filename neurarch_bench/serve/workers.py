"""Processes that answer the grading routes, so that one server can use several cores."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager, suppress
from functools import partial

from ..common import seeds
from ..common.errors import BenchError
from ..common.processes import cores, process_pool
from ..tracks import load_track
from ..tracks.base import DEFAULT_TRACK
from .routes import GRADING, Answer, HttpRequest, answer

_MOST_BY_DEFAULT = 8  # beyond this, the server's own process cannot read requests fast enough


def usual_count() -> int:
    """Return how many workers to start. On one core, the server grades alone."""
    return 0 if cores() == 1 else min(cores(), _MOST_BY_DEFAULT)


class Workers:
    """A pool of graders. One that dies is not replaced: a new one might find plugins edited."""

    def __init__(self, pool: Executor) -> None:
        self._pool: Executor | None = pool

    def answer(self, request: HttpRequest) -> Answer | None:
        """Return a worker's answer, or None if the server must answer the request itself."""
        pool = self._pool
        if pool is None:
            return None
        try:
            return pool.submit(answer, GRADING, request).result()
        except BrokenExecutor:
            if self.close():
                with suppress(OSError):
                    print("warning: a worker stopped; the server now grades alone", file=sys.stderr)
            return None

    def close(self) -> bool:
        """Stop using the workers, and say whether they were still in use."""
        pool, self._pool = self._pool, None
        return pool is not None


@contextmanager
def start_workers(count: int, plugins: Sequence[str]) -> Iterator[Workers]:
    """Yield running workers, each of which has loaded the same `plugins` as this process."""
    set_up = partial(_set_up, seeds.unlocked, seeds.name_seed(None), plugins)
    with process_pool(count, set_up) as pool:
        try:
            # Trivial jobs make the pool start its processes now.
            futures = [pool.submit(int) for _ in range(count)]
            for future in futures:
                future.result()
        except (OSError, BrokenExecutor) as error:
            raise BenchError(f"cannot start the workers: {error}; lower --workers") from None
        workers = Workers(pool)
        try:
            yield workers
        finally:
            workers.close()


def _set_up(unlocked: Mapping[str, str], default_seed: str, plugins: Sequence[str]) -> None:
    seeds.unlocked.update(unlocked)
    seeds.set_default(default_seed)
    for path in plugins:
        load_track(DEFAULT_TRACK).load_plugin(path)
