"""`report`: one HTML page of some result files."""

from __future__ import annotations

import os

from ..common.errors import BenchError
from ..common.writing import OutputFile
from ..results.report import is_report, make_report
from ..results.runs import RESULTS_FOLDER, load_runs
from ..tracks import load_track
from ..tracks.base import DEFAULT_TRACK
from .output import add_overwrite_flag
from .parser import DONE, Args, Parser, note
from .split_flags import add_plugin_flag


def configure(parser: Parser) -> None:
    paths = f"result files or folders (default {RESULTS_FOLDER}/)"
    parser.add_argument("paths", nargs="*", metavar="PATH", help=paths)
    parser.add_argument("--out", default="report.html", metavar="FILE", help="default report.html")
    docs = "where the docs/ folder is, to link to it (default: beside FILE, if it is there)"
    parser.add_argument("--docs", metavar="URL", help=docs)
    add_overwrite_flag(parser)
    add_plugin_flag(parser.add_argument)


def execute(args: Args) -> int:
    for path in args.plugin:
        load_track(DEFAULT_TRACK).load_plugin(path)
    runs = load_runs(args.paths, keep_text=True)
    if not runs:
        raise BenchError("these results hold no rows")
    OutputFile(args.out, args.overwrite, is_report).write([make_report(runs, _docs_address(args))])
    note(f"wrote {args.out}")
    return DONE


def _docs_address(args: Args) -> str | None:
    if args.docs is None:
        beside = os.path.join(os.path.dirname(args.out), "docs", "results.md")
        return "docs" if os.path.isfile(beside) else None
    if not args.docs.lower().startswith(("https://", "http://")):
        raise BenchError("--docs must begin with https:// or http://")
    return str(args.docs.rstrip("/"))
