"""Built-in policies on many generated tasks, spread over the machine's cores.

Tasks are addressed, so a worker is told only which ones to play.
"""

from __future__ import annotations

import marshal
import sys
import time
from collections.abc import Sequence
from typing import Any

from ..common.collector import collect_less_often
from ..common.processes import command_to_call, cores
from ..common.rows import Row
from ..tracks import load_track
from ..tracks.base import Split, Track
from .episode import Mode
from .keyless import run_policies

_TRIAL_SECONDS = 0.03  # alone, to learn the pace
_SECONDS_WORTH_A_WORKER = 0.4
_MOST_PROCESSES = 16

Played = dict[str, list[Row]]  # by policy


def _play(track: Track[Any], split: Split, mode: Mode, names: Sequence[str], at: range) -> Played:
    return run_policies(track, map(track.select(split).__getitem__, at), mode, names)


def run_spread(track: Track[Any], split: Split, mode: Mode, names: Sequence[str]) -> Played:
    """The rows of `run_policies`, in its order."""
    count, tasks, done = split.generate or 0, track.select(split), 0
    parts: list[Played] = []
    started = time.monotonic()
    while done < count and time.monotonic() - started < _TRIAL_SECONDS:
        parts.append(run_policies(track, [tasks[done]], mode, names))
        done += 1
    left = range(done, count)
    seconds = (time.monotonic() - started) / max(1, done) * len(left)
    ways = max(1, min(cores(), _MOST_PROCESSES, int(seconds / _SECONDS_WORTH_A_WORKER)))
    shares = [left[len(left) * n // ways : len(left) * (n + 1) // ways] for n in range(ways)]
    workers = [_start(split, mode, names, share) for share in shares[1:]]
    try:
        parts.append(_play(track, split, mode, names, shares[0]))
        for worker, share in zip(workers, shares[1:]):
            data = worker.communicate()[0]
            # Whatever stopped a worker shows itself here, where it can be reported.
            failed = worker.returncode
            parts.append(_play(track, split, mode, names, share) if failed else marshal.loads(data))
    finally:
        for worker in workers:
            worker.kill()
    return {name: [row for part in parts for row in part[name]] for name in names}


def _start(split: Split, mode: Mode, names: Sequence[str], share: range) -> Any:
    import subprocess

    job = marshal.dumps((tuple(split), tuple(mode), list(names), share.start, share.stop))
    command = command_to_call(work, job.hex())
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def work(job: str) -> None:
    collect_less_often()
    fields, settings, names, start, stop = marshal.loads(bytes.fromhex(job))
    split = Split(*fields)
    track = load_track(split.track, split.prompt)
    played = _play(track, split, Mode(*settings), names, range(start, stop))
    sys.stdout.buffer.write(marshal.dumps(played))
