"""Training in worker processes, each with a cap on its time and its memory.

They are plain subprocesses. A multiprocessing pool would run the user's script again in each, could
not kill one job, and cannot be started inside another pool's worker, where rewards often run.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import LifoQueue

from ...common.errors import BenchError, NoVerdict
from ...common.processes import cores
from ...common.text import clip
from .runs import SeedRun, TrainingJob

MAX_SECONDS = 180  # for one seed, the start of the worker included
MAX_BYTES = 4 << 30
COUNT_VARIABLE = "NEURARCH_BENCH_TRAINERS"
_MOST_BY_DEFAULT = 16  # each holds PyTorch, at about 400 MB


def _worker_command() -> list[str]:
    """Return a command whose process imports this very package, and all else this one can."""
    paths = [str(Path(__file__).resolve().parents[3]), *map(str, sys.path)]
    code = f"import sys; sys.path[:] = {paths!a}; from {__name__} import work; work()"
    return [sys.executable, "-c", code]


class Worker:
    """One process, which is started when it is first needed, and again after it dies."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None

    def train(self, job: TrainingJob) -> SeedRun:
        """Train one job. Raise NoVerdict if the process fails, dies or runs too long."""
        if self._process is None:
            self._process = subprocess.Popen(
                _worker_command(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                encoding="ascii",
                env={**os.environ, "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""},
                start_new_session=True,  # Ctrl-C is for the command; its end closes our pipe
            )
        process = self._process
        answer = ""
        assert process.stdin and process.stdout
        timer = threading.Timer(MAX_SECONDS, process.kill)
        timer.daemon = True
        timer.start()
        with suppress(OSError):
            print(json.dumps(job), file=process.stdin, flush=True)
            answer = process.stdout.readline()
        timed_out = timer.finished.is_set()
        timer.cancel()
        if not answer.endswith("\n"):
            self._discard(process)
            cause = f"ran past {MAX_SECONDS} s" if timed_out else "was killed"
            raise NoVerdict(f"a training worker {cause}")
        result = json.loads(answer)
        if "error" in result:
            self._discard(process)
            raise NoVerdict(f"a training worker failed: {result['error']}")
        return SeedRun.from_json(result)

    def _discard(self, process: subprocess.Popen[str]) -> None:
        self._process = None
        process.kill()
        with suppress(OSError), process:  # closes the pipes, and waits
            pass


def worker_count() -> int:
    """Return the number of workers that the environment asks for, or else one for each core."""
    given = os.environ.get(COUNT_VARIABLE, "").strip()
    if given and not (given.isdecimal() and 1 <= int(given[:9]) <= 1024):
        raise BenchError(f"{COUNT_VARIABLE} must be a whole number from 1 to 1024")
    return int(given) if given else min(cores(), _MOST_BY_DEFAULT)


class WorkerPool:
    """A fixed number of workers, shared by all threads."""

    def __init__(self, size: int) -> None:
        self._idle: LifoQueue[Worker] = LifoQueue()  # the latest first, since it is warm
        for _ in range(size):
            self._idle.put(Worker())

    def train(self, job: TrainingJob) -> SeedRun:
        """Wait for a free worker. A job whose worker dies is given to a fresh one, once."""
        worker = self._idle.get()
        try:
            with suppress(NoVerdict):
                return worker.train(job)
            return worker.train(job)
        finally:
            self._idle.put(worker)


@cache
def shared_pool() -> WorkerPool:
    return WorkerPool(worker_count())


def work() -> None:
    """Answer a line with a line, until the other end hangs up."""
    with open(os.dup(1), "w", encoding="ascii") as answers:
        os.dup2(2, 1)  # so that nothing a library prints is taken for an answer
        if sys.platform == "linux":  # the only system that enforces it
            import resource

            with suppress(ValueError):  # a lower cap is set already
                resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
        for line in sys.stdin:
            try:
                from .training import train

                answer = train(TrainingJob(*json.loads(line))).to_json()
            except Exception as error:  # such as a lack of memory, or a broken PyTorch
                answer = {"error": clip(f"{type(error).__name__}: {error}", 200)}
            print(json.dumps(answer), file=answers, flush=True)
