"""Which journal a run uses, and which file its result goes to."""

from __future__ import annotations

import glob
import os
import time
from typing import Any

from ..common.errors import BenchError
from ..common.files import holds_data, label
from ..common.text import plural
from ..runner.journal import SUFFIX, Journal, read_header
from .parser import Args, note

FOLDER = ".neurarch-bench"


def open_journal(args: Args, header: dict[str, Any]) -> tuple[Journal, str]:
    """The journal, and the result's path. What was paid for is kept even without --out."""
    out = args.out
    if isinstance(args.resume, str):
        if read_header(path := args.resume) is None:
            raise BenchError(f"there is no journal at {label(path)}")
    elif out and (os.path.isfile(out) or not os.path.exists(out)):
        path = out + SUFFIX
        if args.resume and read_header(path) is None:
            path = _earlier(header, or_latest=False) or path  # it may have begun without --out
        elif not args.resume and not args.overwrite and read_header(path) is not None:
            raise BenchError(f"{label(path)} holds an earlier run; pass --resume, or --overwrite")
        if holds_data(out) and not args.overwrite and read_header(path) is None:
            raise BenchError(f"{label(out)} exists and has no journal to resume; pass --overwrite")
    else:
        fresh = os.path.join(FOLDER, f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}{SUFFIX}")
        path = (_earlier(header, or_latest=True) if args.resume else None) or fresh
    journal = Journal(path, header, bool(args.resume))
    if args.resume:
        note(
            f"resuming from {path}, which holds {plural(len(journal.replies), 'reply', 'replies')}"
        )
    else:
        note(f"journal: {path}")
    return journal, out or path.removesuffix(SUFFIX).removesuffix(".json") + ".json"


def _earlier(header: dict[str, Any], or_latest: bool) -> str | None:
    """The newest journal of this very run. Else the newest of all, to be refused by name."""
    paths = sorted(
        glob.glob(os.path.join(FOLDER, f"*{SUFFIX}")), key=os.path.getmtime, reverse=True
    )
    headers = {path: stored for path in paths if (stored := read_header(path)) is not None}
    same = (path for path, stored in headers.items() if stored == header)
    return next(same, next(iter(headers), None) if or_latest else None)
