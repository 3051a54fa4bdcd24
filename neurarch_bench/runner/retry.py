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
_TRIES_AT_FIRST_CONTACT = 4
_MISSED_DEADLINES = 4  # each is slow, and may have been paid for


class RateLimitGate:
    """Shared by a vendor's calls, so that one 429 holds them all back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._opens = 0.0

    def close_for(self, seconds: float) -> None:
        with self._lock:
            self._opens = max(self._opens, time.monotonic() + seconds)

    def remaining(self) -> float:
        return self._opens - time.monotonic()


class Caller:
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
                missed += isinstance(error, DeadlinePassed)
                last = attempt >= self._retries or missed >= _MISSED_DEADLINES
                self._stopped.wait(self._delay_after(error, attempt, last))
                attempt += 1
                continue
            self._errors_in_a_row, self._reached = 0, True
            return reply._replace(ms=round(1000 * (time.monotonic() - started)))

    def _wait_for_gate(self) -> None:
        while (seconds := self._gate.remaining()) > 0 and not self._stopped.is_set():
            self._stopped.wait(seconds * random.uniform(1, 1.2))  # so that they do not all rush in
        if self._stopped.is_set():
            raise ProviderError(f"not asked: {self._why_stopped}")

    def _delay_after(self, error: ProviderError, attempt: int, last: bool) -> float:
        """How long to wait before trying again. Raises where there is to be no other try."""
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
        backoff = min(LONGEST_BACKOFF, FIRST_BACKOFF * 2 ** min(attempt, 16)) * random.uniform(
            0.5, 1
        )
        if error.status == 429:
            self._gate.close_for(backoff if error.delay is None else error.delay)
        with self._lock:
            self.retried += 1
        return max(backoff, error.delay or 0)

    def stop(self, reason: str) -> ProviderError:
        with self._lock:
            if not self._stopped.is_set():
                self._why_stopped = reason
                self._stopped.set()
                self._on_stop(reason)
        return ProviderError(reason)
