"""Pools of worker processes, which end when their parent does."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager


def cores() -> int:
    """Return how many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def process_pool(
    workers: int, set_up: Callable[[], object] | None = None
) -> Iterator[ProcessPoolExecutor]:
    """Yield a pool whose workers have each called `set_up`. Leaving it ends them, busy or not."""
    # A fork starts at once, but is safe only on Linux.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, context, _start_worker, (set_up,)) as pool:
        try:
            yield pool
        finally:
            for process in set(multiprocessing.active_children()) - others:
                process.kill()


def _start_worker(set_up: Callable[[], object] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if set_up:
        set_up()


def _exit_with_parent() -> None:
    """Exit when the parent does, since a parent that is killed cannot end its workers."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
