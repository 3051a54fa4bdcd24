"""`amplify`: a run with feedback turns, shown as the lift that they gave."""

from __future__ import annotations

from ..common.errors import BenchError
from . import run, views
from .parser import Args, Parser


def configure(parser: Parser) -> None:
    run.configure(parser, turns=3)


def execute(args: Args) -> int:
    if args.turns < 2:
        raise BenchError("amplify measures what later turns add; give --turns=2 or more")
    return run.run_and_show(args, views.lift_view, "AMPLIFY_OUT")
