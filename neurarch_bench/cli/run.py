"""`run`: contenders against a split."""

from __future__ import annotations

import argparse
import os
import re

from ..common.errors import BenchError
from ..common.text import printable
from ..results.schema import MAX_SAMPLES
from ..results.splits import Shard, describe_split
from . import views
from .contenders import add_contender_flags
from .modes import add_turn_flags
from .output import View, add_output_flags, add_submitter_flag, deliver
from .parser import DONE, Args, Parser, note, whole
from .run_plan import RunPlan
from .split_flags import add_split_flags
from .warnings import exit_status, warn_of


def configure(parser: Parser, turns: int = 1) -> None:
    add_contender_flags(parser, "reference (the default), noop, game-NAME", "--policy")
    add_split_flags(parser)
    add = parser.add_argument_group("episodes").add_argument
    add_turn_flags(add, turns)
    calls = "let the model call the verifier, N times a turn (default 8)"
    add("--tools", type=whole(1, 100), nargs="?", const=8, default=0, metavar="N", help=calls)
    repeats = "repeats of each task, for pass@k (default 1; on the proposals track 3)"
    add("--samples", type=whole(1, MAX_SAMPLES), metavar="K", help=repeats)
    add("--shard", type=_shard, metavar="I/N", help="only the I-th of N parts, counted from 1")
    add("--resume", nargs="?", const=True, metavar="JOURNAL", help="redo only what is missing")
    more = "keep this result's replies, and ask only what more --samples or --max-tokens need"
    add("--extend", metavar="RESULT", help=more)
    add("--batch", action="store_true", help="ask claude or openai in batches, at half price")
    add("--dry-run", action="store_true", help="show the calls and their cost, and stop")
    add_output_flags(parser)
    add_submitter_flag(parser)
    parser.add_argument(
        "--traces", metavar="FILE", help="also write prompts and rows as JSON Lines"
    )


def _shard(word: str) -> Shard:
    found = re.fullmatch("([0-9]{1,9})/([0-9]{1,9})", word)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError("write I/N with I from 1 to N, such as 2/8")
    return int(found[1]), int(found[2])


def execute(args: Args) -> int:
    view = views.lift_view if args.turns > 1 else views.board_view
    return run_and_show(args, view, "LEADERBOARD_OUT")


def run_and_show(args: Args, view: View, out_variable: str, per_family: int | None = None) -> int:
    """Play a run, write its files, print it with `view`, and return the exit status."""
    args.out = args.out or os.environ.get(out_variable)
    run = RunPlan(args, per_family)
    if args.dry_run:
        from .dry_run import dry_run

        print(dry_run(run.track, run.tasks, run.mode, run.contenders, args.batch, args.format))
        return DONE
    rows = run.play()
    title = [printable(describe_split(run.recorded_split))] if args.format == "text" else []
    try:
        deliver(
            args,
            run.out,
            lambda: run.finished or run.result_of(rows),
            lambda style: [*title, *view(run.track, rows, run.mode, style)],
        )
        if run.traces:
            from .resuming import trace_lines

            run.traces.write(trace_lines(run.track, run.tasks, rows))
    except BenchError:
        if run.providers or run.track.slow:
            note("Every reply is in the journal. Mend the cause below, and add --resume.")
        raise
    limits = {label: provider.settings.max_tokens for label, provider in run.providers.items()}
    warn_of(rows, limits)
    return exit_status(rows)
