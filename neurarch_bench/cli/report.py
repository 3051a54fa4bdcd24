"""`report`: one HTML page of some result files."""

from __future__ import annotations

from ..common.errors import BenchError
from ..common.files import check_writable, write_atomically
from ..results.report import is_report, make_report
from ..results.runs import RESULTS_FOLDER, load_runs
from .parser import DONE, Args, Parser, note


def configure(parser: Parser) -> None:
    paths = f"result files or folders (default {RESULTS_FOLDER}/)"
    parser.add_argument("paths", nargs="*", metavar="PATH", help=paths)
    parser.add_argument("--out", default="report.html", metavar="FILE", help="default report.html")
    other = "let it replace a file that is not an earlier report"
    parser.add_argument("--overwrite", action="store_true", help=other)


def execute(args: Args) -> int:
    check_writable(args.out, args.overwrite or is_report(args.out))
    if not (runs := load_runs(args.paths)):
        raise BenchError("these results hold no rows")
    write_atomically(args.out, [make_report(runs)])
    note(f"wrote {args.out}")
    return DONE
