"""Where a result goes, and how it is shown."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

from ..common.errors import BenchError
from ..common.files import holds_data, label, write_atomically
from ..results.document import Result, json_lines, write_result
from ..runner.episode import Mode, Row
from ..tracks.base import Track
from .parser import Args, Parser, note

View = Callable[[Track[Any], Sequence[Row], Mode, str], list[str]]  # blocks of text


def add_out_flags(parser: Parser, job: str) -> None:
    parser.add_argument("--out", metavar="FILE", help=job)
    parser.add_argument("--overwrite", action="store_true", help="let it replace an existing one")


def add_output_flags(parser: Parser) -> None:
    add_out_flags(parser, "write the result file")
    add_format_flag(parser)


def add_format_flag(parser: Parser) -> None:
    parser.choice("--format", ("text", "md", "json", "csv"), "what to print", default="text")


def add_submitter_flag(parser: Parser) -> None:
    parser.add_argument("--as", dest="submitter", metavar="NAME", help="who ran it, for the board")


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


def write_svg(path: str, svg: str) -> None:
    text = svg.encode("ascii", "xmlcharrefreplace").decode()  # whatever the locale
    if path == "-":
        print(text)
    else:
        if path.lower().endswith((".png", ".jpg", ".jpeg", ".pdf")):
            raise BenchError(f"cannot write {label(path)}: the content would be SVG")
        if holds_data(path) and not path.lower().endswith(".svg"):
            raise BenchError(f"{label(path)} exists and is no .svg file; choose another name")
        write_atomically(path, [text, "\n"])
