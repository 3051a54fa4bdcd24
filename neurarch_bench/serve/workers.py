"""Processes that answer the grading routes, so that one server can use several cores."""

from __future__ import annotations

import contextlib
import marshal
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from http import HTTPStatus
from typing import IO, Any

from ..common import seeds
from ..common.errors import BenchError
from ..common.processes import command_to_call, cores
from ..tracks import load_track
from ..tracks.base import DEFAULT_TRACK
from .graders import Answerer
from .routes import GRADING, Answer, Request, answer

_MOST_BY_DEFAULT = 8  # beyond this, the server's own process cannot read requests fast enough


def usual_count() -> int:
    """One more than the cores, since each stands idle while its next request is handed over."""
    return 0 if cores() == 1 else min(cores() + 1, _MOST_BY_DEFAULT)


class Worker:
    """If its process dies, `here` takes over. A new one might find the plugins edited."""

    def __init__(self, plugins: Sequence[str], here: Answerer) -> None:
        self._here, self._alive = here, True
        self._process = subprocess.Popen(
            command_to_call(work, *plugins),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the server
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        with contextlib.suppress(OSError):
            # Not as arguments, which others can read.
            _send(self._requests, (seeds.unlocked, seeds.name_seed(None)))

    def answer(self, request: Request) -> Answer:
        if self._alive:
            try:
                _send(self._requests, tuple(request))
                status, json, headers = marshal.load(self._answers)
                return Answer(HTTPStatus(status), json, headers)
            except (OSError, EOFError, ValueError):
                self._give_up()
        return self._here(request)

    def _give_up(self) -> None:
        if self._alive:
            self.close()
            with contextlib.suppress(OSError):
                print("warning: a worker stopped; the server now grades its share", file=sys.stderr)

    def close(self) -> None:
        self._alive = False
        self._process.kill()
        self._process.wait()
        self._answers.close()
        with contextlib.suppress(OSError):
            self._requests.close()


def _send(pipe: IO[bytes], value: Any) -> None:
    marshal.dump(value, pipe)
    pipe.flush()


def work(*plugins: str) -> None:
    """Until the server hangs up. Its pipes are moved aside, out of a plugin's way."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows, there are no sessions
    with (
        contextlib.suppress(OSError, EOFError, BenchError),
        open(os.dup(0), "rb") as requests,
        open(os.dup(1), "wb") as answers,
    ):
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        unlocked, default = marshal.load(requests)
        seeds.unlocked.update(unlocked)
        seeds.set_default(default)
        for path in plugins:
            load_track(DEFAULT_TRACK).load_plugin(path)
        while True:
            said = answer(GRADING, Request(*marshal.load(requests)))
            _send(answers, (said.status.value, said.json, said.headers))
