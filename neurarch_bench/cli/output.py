"""Where a result goes, and how it is shown."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

from ..common.errors import BenchError
from ..common.rows import Row
from ..common.writing import OutputFile, opens_with
from ..results.document import Result, json_lines
from ..runner.episode import Mode
from ..tracks.base import Track
from .parser import Args, Parser, note

_is_drawing = opens_with(rb'<svg xmlns="[^"]*" class="(graph|plot)" role="img" aria-label="')

View = Callable[[Track[Any], Sequence[Row], Mode, str], list[str]]  # blocks of text


def add_out_flags(parser: Parser, job: str) -> None:
    parser.add_argument("--out", metavar="FILE", help=job)
    add_overwrite_flag(parser)


def add_overwrite_flag(parser: Parser) -> None:
    job = "let it replace a file of yours; never an input or a journal"
    parser.add_argument("--overwrite", action="store_true", help=job)


def claim_out(args: Args) -> OutputFile | None:
    """Return the file that --out names, once it is known to be safe to write."""
    return OutputFile(args.out, args.overwrite) if args.out else None


def add_output_flags(parser: Parser) -> None:
    add_out_flags(parser, "write the result file")
    add_format_flag(parser)


def add_format_flag(parser: Parser) -> None:
    parser.choice("--format", ("text", "md", "json", "csv"), "what to print", default="text")


def add_submitter_flag(parser: Parser) -> None:
    parser.add_argument("--as", dest="submitter", metavar="NAME", help="who ran it, for the board")


def deliver(
    args: Args,
    out: OutputFile | None,
    result: Callable[[], Result],
    show: Callable[[str], Sequence[str]],
) -> None:
    """Write the file, then print, even if the file could not be written.

    `result` is called only if one of the two needs it whole.
    """
    whole = result() if out or args.format == "json" else None
    try:
        if out and whole:
            out.write(json_lines(whole))
            note(f"wrote {out.path}")
    except BenchError:
        _print(whole, args.format, show)
        raise
    _print(whole, args.format, show)


def _print(whole: Result | None, style: str, show: Callable[[str], Sequence[str]]) -> None:
    if whole and style == "json":
        sys.stdout.writelines(json_lines(whole))
    else:
        print("\n\n".join(show(style)))


def write_svg(args: Args, svg: str) -> None:
    """Write a drawing to the file that --svg names, or print it."""
    text = svg.encode("ascii", "xmlcharrefreplace").decode()  # whatever the locale
    if args.svg == "-":
        print(text)
    else:
        OutputFile(args.svg, args.overwrite, _is_drawing).write([text, "\n"])
