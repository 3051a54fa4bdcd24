"""Retrying a contender's calls, and knowing when to stop it."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable, Sequence

from ..common.chat import Tool
from ..providers.base import (
    DeadlinePassed,
    Entry,
    Fatal,
    Provider,
    ProviderError,
    Reply,
    Transient,
    Unreachable,
)

FIRST_BACKOFF = 0.25
LONGEST_BACKOFF = 15.0
LONGEST_SERVER_DELAY = 300.0
ERRORS_IN_A_ROW = 12  # calls given up with no reply between, after which the rest would fail too
_MOST_DOUBLINGS = 16
_TRIES_AT_FIRST_CONTACT = 4
_MISSED_DEADLINES = 4  # each is slow, and may have been paid for


class RateLimitGate:
    """A gate that a vendor's calls share, so that one 429 holds them all back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._opens_at = 0.0

    def close_for(self, seconds: float) -> None:
        with self._lock:
            self._opens_at = max(self._opens_at, time.monotonic() + seconds)

    def remaining(self) -> float:
        return self._opens_at - time.monotonic()


class Caller:
    """One contender's calls, each retried with backoff until the contender is stopped."""

    def __init__(
        self, provider: Provider, gate: RateLimitGate, retries: int, on_stop: Callable[[str], None]
    ) -> None:
        self._provider, self._gate, self._retries, self._on_stop = provider, gate, retries, on_stop
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._why_stopped = ""
        self._errors_in_a_row = 0
        self._reached = False
        self.retried = 0

    def __call__(self, conversation: Sequence[Entry], tools: Sequence[Tool]) -> Reply:
        attempt = missed = 0
        while True:
            self._wait_for_gate()
            started = time.monotonic()
            try:
                reply = self._provider.complete(conversation, tools)
            except ProviderError as error:
                if isinstance(error, DeadlinePassed):
                    missed += 1
                last = attempt >= self._retries or missed >= _MISSED_DEADLINES
                self._stopped.wait(self._delay_after(error, attempt, last))
                attempt += 1
                continue
            self._errors_in_a_row = 0
            self._reached = True
            return reply._replace(ms=round(1000 * (time.monotonic() - started)))

    def _wait_for_gate(self) -> None:
        while not self._stopped.is_set():
            seconds = self._gate.remaining()
            if seconds <= 0:
                break
            self._stopped.wait(seconds * random.uniform(1, 1.2))  # so that they do not all rush in
        if self._stopped.is_set():
            raise ProviderError(f"not asked: {self._why_stopped}")

    def _delay_after(self, error: ProviderError, attempt: int, last: bool) -> float:
        """Return how long to wait before trying again. Raise if there is to be no other try."""
        if isinstance(error, Fatal):
            raise self.stop(str(error))
        if not isinstance(error, Unreachable):
            self._reached = True
        elif not self._reached and attempt + 1 >= _TRIES_AT_FIRST_CONTACT:
            raise self.stop(f"{error} (check the base URL, any proxy, and that the server is up)")
        if not isinstance(error, Transient) or last:
            with self._lock:
                self._errors_in_a_row += 1
            if self._errors_in_a_row >= ERRORS_IN_A_ROW:
                raise self.stop(f"{ERRORS_IN_A_ROW} calls in a row failed, the last with {error}")
            raise error
        if error.delay is not None and error.delay > LONGEST_SERVER_DELAY:
            raise self.stop(f"{error} (the server asks for a wait of {error.delay:,.0f} s)")
        ceiling = min(LONGEST_BACKOFF, FIRST_BACKOFF * 2 ** min(attempt, _MOST_DOUBLINGS))
        backoff = ceiling * random.uniform(0.5, 1)
        if error.status == 429:
            self._gate.close_for(backoff if error.delay is None else error.delay)
        with self._lock:
            self.retried += 1
        return max(backoff, error.delay or 0)

    def stop(self, reason: str) -> ProviderError:
        """Stop asking this contender, and return an error for the caller to raise."""
        with self._lock:
            if not self._stopped.is_set():
                self._why_stopped = reason
                self._stopped.set()
                self._on_stop(reason)
        return ProviderError(reason)
