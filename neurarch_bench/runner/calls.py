"""Jobs that call providers: concurrently, with retries, and never twice for one request."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from ..common.chat import Message, Tool
from ..common.digest import digest
from ..providers.base import Entry, ProviderError, Reply
from .ledger import Ledger, StopAsking
from .progress import Progress
from .retry import Caller, RateLimitGate

R = TypeVar("R")
# A call takes the number of the fresh try, which is 0 outside a control, and returns the reply.
Call = Callable[[int, Sequence[Entry], Sequence[Tool]], Reply]


class Job(NamedTuple):
    """One sample of one task or prompt, for one contender."""

    provider: str  # its label
    name: str  # of the task or prompt
    sample: int = 0


class CallLimits(NamedTuple):
    """How many calls may run at once, and how often each is retried."""

    concurrency: int  # for each server
    retries: int  # for each call


def request_key(
    job: Job, fresh_try: int, conversation: Sequence[Entry], tools: Sequence[Tool]
) -> str:
    """Return the hash under which the journal keeps the reply to a request."""
    entries = [e.as_first_released() if isinstance(e, Reply) else e for e in conversation]
    return digest([*job, fresh_try, entries, tools])


class Calls(Generic[R]):
    """Threads that run `work` on each job. `work` returns an outcome and a status for progress."""

    def __init__(
        self, ledger: Ledger, limits: CallLimits, work: Callable[[Job, Call], tuple[R, str]]
    ) -> None:
        self._ledger, self._providers = ledger, ledger.providers
        self._limits, self._work = limits, work
        self._callers: dict[str, Caller] = {}
        self._stopping = False
        self._asked: set[Job] = set()  # the jobs that the journal alone could not answer
        self._finished: queue.SimpleQueue[tuple[Job, R, str] | Exception] = queue.SimpleQueue()

    def run(self, jobs: Sequence[Job], progress: Progress) -> dict[Job, R]:
        """Return the outcome of each job. Any error ends them all."""
        gates: dict[str, RateLimitGate] = {}
        waiting: dict[str, queue.SimpleQueue[Job]] = {}
        for label, provider in self._providers.items():
            gate = gates.setdefault(provider.server, RateLimitGate())
            on_stop = partial(progress.say_stopped, label)
            self._callers[label] = Caller(provider, gate, self._limits.retries, on_stop)
            waiting[provider.server] = queue.SimpleQueue()
        for job in jobs:
            waiting[self._providers[job.provider].server].put(job)
        try:
            for server_jobs in waiting.values():
                for _ in range(min(self._limits.concurrency, server_jobs.qsize())):
                    # Daemons, so that Ctrl-C need not wait for a call that may take minutes.
                    thread = threading.Thread(
                        target=self._take_jobs, args=(server_jobs,), daemon=True
                    )
                    thread.start()
            return self._collect(len(jobs), progress)
        except BaseException:
            self._stopping = True
            for provider in self._providers.values():
                provider.close()
            raise

    def _collect(self, count: int, progress: Progress) -> dict[Job, R]:
        outcomes: dict[Job, R] = {}
        while len(outcomes) < count:
            try:
                finished = self._finished.get(timeout=0.5)
            except queue.Empty:
                pass
            else:
                if isinstance(finished, Exception):
                    raise finished
                job, outcome, status = finished
                outcomes[job] = outcome
                progress.add(status, job in self._asked)
            retries = sum(caller.retried for caller in self._callers.values())
            progress.show(retries, self._ledger.spent if self._ledger.is_priced else None)
        return outcomes

    def _take_jobs(self, jobs: queue.SimpleQueue[Job]) -> None:
        try:
            while not self._stopping:
                job = jobs.get_nowait()
                outcome, status = self._work(job, partial(self._call, job))
                self._finished.put((job, outcome, status))
        except queue.Empty:
            return
        except Exception as error:  # raised again in the main thread
            self._finished.put(error)

    def _call(
        self, job: Job, fresh_try: int, conversation: Sequence[Entry], tools: Sequence[Tool]
    ) -> Reply:
        request = request_key(job, fresh_try, conversation, tools)
        reply = self._ledger.held(job.provider, request)
        if reply is not None:
            return reply
        caller = self._callers[job.provider]
        if why_not := self._ledger.why_not_to_ask():
            raise caller.stop(why_not)
        self._asked.add(job)
        try:
            reply = caller(conversation, tools)
            # Only a turn with tools needs the vendor's own form echoed.
            return self._ledger.record(job.provider, request, reply, echoed=bool(tools))
        except StopAsking as reason:
            raise caller.stop(str(reason)) from None


def ask_all(
    model: str,
    ledger: Ledger,
    limits: CallLimits,
    requests: Sequence[tuple[str, list[Message]]],
) -> list[str]:
    """Put named prompts to one of the ledger's providers, with no grade.

    Raises ProviderError if any call fails, once the others are in the journal.
    """
    prompts = dict(requests)

    def work(job: Job, call: Call) -> tuple[str | ProviderError, str]:
        try:
            return call(0, prompts[job.name], ()).text, "DONE"
        except ProviderError as error:
            return error, "ERROR"

    jobs = [Job(model, name) for name in prompts]
    calls = Calls(ledger, limits, work)
    outcomes = calls.run(jobs, Progress(len(jobs), graded=False))
    texts = []
    for job in jobs:
        outcome = outcomes[job]
        if isinstance(outcome, ProviderError):
            raise outcome
        texts.append(outcome)
    return texts
