"""Ending a command on SIGTERM or SIGHUP as tidily as on Ctrl-C."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(KeyboardInterrupt):
    """A signal asked the command to end. Whatever cleans up after Ctrl-C cleans up after this."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


@contextmanager
def ending_tidily() -> Iterator[None]:
    """Raise Terminated on SIGTERM or SIGHUP, while the block runs."""
    taken: list[int] = []

    def end(number: int, frame: object) -> None:
        for each in taken:  # a second signal must not cut the clean-up short
            signal.signal(each, signal.SIG_IGN)
        raise Terminated(number)

    with suppress(ValueError):  # only the main thread can take signals
        for number in _ENDING:
            if signal.getsignal(number) == signal.SIG_DFL:  # under nohup, SIGHUP stays ignored
                signal.signal(number, end)
                taken.append(number)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
