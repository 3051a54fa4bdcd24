"""Episodes of real contenders, run concurrently and returned in a fixed order."""

from __future__ import annotations

import queue
import threading
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ..common.chat import Tool
from ..common.digest import digest
from ..providers.base import Entry, Provider, Reply
from ..tracks.base import Track
from .episode import History, Mode, Row, Turn, play
from .journal import Journal
from .model_turn import take_turn
from .progress import Progress
from .retry import Caller, Gate

Job = tuple[str, int, int]  # contender, position of the task, sample


class LiveRun:
    def __init__(
        self,
        track: Track[Any],
        tasks: Sequence[Any],
        mode: Mode,
        providers: Mapping[str, Provider],
        journal: Journal,
        graded: bool = True,
    ) -> None:
        self._track, self._tasks, self._mode = track, tasks, mode
        self._providers, self._journal = providers, journal
        samples = range(mode.samples or 1)
        self._jobs = [(p, t, s) for t in range(len(tasks)) for s in samples for p in providers]
        self._progress = Progress(len(self._jobs), graded)
        self._callers: dict[str, Caller] = {}
        self._finished: queue.SimpleQueue[tuple[Job, Row, bool] | Exception] = queue.SimpleQueue()

    def run(self, concurrency: int, retries: int) -> dict[str, list[Row]]:
        """Each contender's rows, by task and then by sample."""
        gates: dict[str, Gate] = {}
        waiting: dict[str, queue.SimpleQueue[Job]] = {}
        for label, provider in self._providers.items():
            gate = gates.setdefault(provider.vendor, Gate())
            self._callers[label] = Caller(provider, gate, retries, partial(self._stopped, label))
            waiting[provider.vendor] = queue.SimpleQueue()
        for job in self._jobs:
            waiting[self._providers[job[0]].vendor].put(job)
        try:
            for jobs in waiting.values():
                for _ in range(min(concurrency, jobs.qsize())):
                    # Daemons, so that Ctrl-C need not wait for a call that may take minutes.
                    threading.Thread(target=self._work, args=(jobs,), daemon=True).start()
            rows = self._collect()
        finally:
            for provider in self._providers.values():
                provider.close()
        return {p: [rows[job] for job in self._jobs if job[0] == p] for p in self._providers}

    def _stopped(self, label: str, reason: str) -> None:
        self._progress.say(f"{label} is stopped: {reason}")

    def _collect(self) -> dict[Job, Row]:
        rows: dict[Job, Row] = {}
        while len(rows) < len(self._jobs):
            try:
                outcome = self._finished.get(timeout=0.5)
            except queue.Empty:
                pass
            else:
                if isinstance(outcome, Exception):
                    raise outcome
                job, rows[job], asked = outcome
                self._progress.add(rows[job]["status"], asked)
            self._progress.show(sum(caller.retried for caller in self._callers.values()))
        return rows

    def _work(self, jobs: queue.SimpleQueue[Job]) -> None:
        try:
            while True:
                self._finished.put(self._episode(jobs.get_nowait()))
        except queue.Empty:
            return
        except Exception as error:  # raised again in the main thread
            self._finished.put(error)

    def _episode(self, job: Job) -> tuple[Job, Row, bool]:
        label, position, sample = job
        task, asked = self._tasks[position], False

        def call(fresh_try: int, conversation: Sequence[Entry], tools: Sequence[Tool]) -> Reply:
            nonlocal asked
            request = digest([label, task.id, sample, fresh_try, conversation, tools])
            if (reply := self._journal.replies.get(request)) is None:
                asked = True
                reply = self._callers[label](conversation, tools)
                reply = reply if tools else reply._replace(raw=None)  # only tools need it echoed
                self._journal.record(request, reply)
            return reply

        def ask(history: History) -> Turn:
            return take_turn(
                self._track, task, self._mode, history, partial(call, history.fresh_try)
            )

        row = play(self._track, task, label, sample, self._mode, ask)
        return job, row, asked
