"""Where a result goes, checked before any work is done, and how it is shown."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from ..common.errors import BenchError
from ..common.files import label
from ..results.document import Result, json_lines, write_result
from ..runner.episode import Mode, Row
from .parser import Args, Parser, note

View = Callable[[Sequence[Row], Mode, str], list[str]]  # blocks of text, in a table style


def add_output_flags(parser: Parser) -> None:
    parser.add_argument("--out", metavar="FILE", help="write the result file")
    parser.add_argument("--overwrite", action="store_true", help="let it replace an existing one")
    parser.choice("--format", ("text", "md", "json", "csv"), "what to print", default="text")


def add_submitter_flag(parser: Parser) -> None:
    parser.add_argument("--as", dest="submitter", metavar="NAME", help="who ran it, for the board")


def holds_data(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def check_writable(path: str, may_replace: bool) -> None:
    folder = os.path.dirname(path) or "."
    if os.path.isdir(path) or not os.path.basename(path):
        raise BenchError(f"cannot write {label(path)}: it is a folder; name a file")
    if not os.path.isdir(folder):
        raise BenchError(f"cannot write {label(path)}: there is no folder {label(folder)}")
    if holds_data(path) and not may_replace:
        raise BenchError(f"{label(path)} exists; choose another name, or pass --overwrite")
    if os.path.exists(path) and not os.path.isfile(path):
        return
    probe = f"{path}.{os.getpid()}.tmp"
    try:
        open(probe, "w").close()
        os.remove(probe)
    except OSError as error:
        raise BenchError(f"cannot write {label(path)}: {error.strerror}") from None


def deliver(
    args: Args,
    path: str | None,
    result: Callable[[], Result],
    show: Callable[[str], Sequence[str]],
) -> None:
    """Write the file, then print. `result` is called only if one of the two needs it whole."""
    whole: dict[str, Any] = result() if path or args.format == "json" else {}
    if path:
        write_result(path, whole)
        note(f"wrote {path}")
    if args.format == "json":
        sys.stdout.writelines(json_lines(whole))
    else:
        print("\n\n".join(show(args.format)))
