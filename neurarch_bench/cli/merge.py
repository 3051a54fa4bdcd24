"""`merge`: the shards of a run as one result."""

from __future__ import annotations

from ..results.corrected import read_result
from ..results.shards import merge_shards
from ..results.splits import track_of
from ..runner.episode import Mode
from . import views
from .output import add_output_flags, claim_out, deliver
from .parser import DONE, INCOMPLETE, Args, Parser


def configure(parser: Parser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="one result file for each shard")
    add_output_flags(parser)


def execute(args: Args) -> int:
    result = merge_shards({path: read_result(path) for path in args.files})
    mode = Mode.from_json(result["mode"])
    deliver(
        args,
        claim_out(args),
        lambda: result,
        lambda style: views.board_view(track_of(result["split"]), result["rows"], mode, style),
    )
    return INCOMPLETE if any(entry["errors"] for entry in result["board"]) else DONE
