"""Which journal a run uses, and which file its result goes to."""

from __future__ import annotations

import glob
import os
import shutil
import time
from typing import Any

from ..common.errors import BenchError
from ..common.files import holds_data, label, read_json
from ..common.text import plural
from ..runner.journal import SUFFIX, Journal, read_header
from .parser import Args, note

FOLDER = ".neurarch-bench"


def open_journal(
    args: Args, header: dict[str, Any], traces: str | None = None
) -> tuple[Journal, str]:
    """The journal, and the result's path. What was paid for is kept even without --out."""
    out = args.out
    if isinstance(args.resume, str):
        if read_header(path := args.resume) is None:
            raise BenchError(f"there is no journal at {label(path)}")
        if out and not _is_result_of(out, header):
            _protect(args, out, traces)
    elif out and (os.path.isfile(out) or not os.path.exists(out)):
        if read_header(path := out + SUFFIX) is None:
            _protect(args, out, traces)
            if args.resume:
                _take_over(header, path)
        elif not (args.resume or args.overwrite):
            raise BenchError(f"{label(path)} holds an earlier run; pass --resume, or --overwrite")
    else:
        kept = _kept() if args.resume else {}
        # Failing this very run, the newest of all, to be refused by name.
        if not (path := _of_run(kept, header) or next(iter(kept), "")):
            _protect(args, traces)
            path = os.path.join(FOLDER, f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}{SUFFIX}")
    journal = Journal(path, header, bool(args.resume))
    if journal.replies:
        held = plural(len(journal.replies), "reply", "replies")
        note(f"resuming from {path}, which holds {held}")
    else:
        note(f"journal: {path}")
    return journal, out or _result_beside(path)


def _result_beside(journal: str) -> str:
    return journal.removesuffix(SUFFIX).removesuffix(".json") + ".json"


def _protect(args: Args, *paths: str | None) -> None:
    for path in filter(None, paths):
        if holds_data(path) and not args.overwrite:
            raise BenchError(f"{label(path)} exists and is not this run's; pass --overwrite")


def _is_result_of(path: str, header: dict[str, Any]) -> bool:
    try:
        stored = read_json(path) if holds_data(path) else None
    except BenchError:
        return False
    return isinstance(stored, dict) and header.items() <= stored.items()


def _kept() -> dict[str, dict[str, Any]]:
    """The header of each journal that began without --out, the newest first."""
    paths = glob.glob(os.path.join(FOLDER, f"*{SUFFIX}"))
    paths.sort(key=os.path.getmtime, reverse=True)
    return {path: stored for path in paths if (stored := read_header(path)) is not None}


def _of_run(kept: dict[str, dict[str, Any]], header: dict[str, Any]) -> str | None:
    return next((path for path, stored in kept.items() if stored == header), None)


def _take_over(header: dict[str, Any], path: str) -> None:
    """Move here the journal of this run, if it began without --out and was cut short.

    One that came to an end stays: the same name may stand for a newer checkpoint by now.
    """
    earlier = _of_run(_kept(), header)
    if earlier is None:
        return
    if os.path.exists(_result_beside(earlier)):
        note(f"note: starting afresh; for an earlier run's replies, pass --resume={earlier}")
        return
    try:
        shutil.move(earlier, path)
    except OSError as error:
        raise BenchError(
            f"cannot move {label(earlier)} to {label(path)}: {error.strerror}"
        ) from None
