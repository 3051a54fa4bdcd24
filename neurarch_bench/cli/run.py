"""`run`: contenders against a split."""

from __future__ import annotations

import argparse
import json
import os
import re
from collections.abc import Sequence
from typing import Any

from ..common.errors import BenchError
from ..common.table import Cell, render
from ..common.text import printable
from ..providers.base import Provider
from ..results.document import make_result
from ..results.schema import MAX_SAMPLES
from ..results.splits import Shard, describe_split
from ..runner.episode import MAX_TURNS, Mode
from ..tracks.base import Track
from . import views
from .contenders import add_contender_flags
from .output import View, add_output_flags, add_submitter_flag, deliver
from .parser import DONE, Args, Parser, note, whole
from .run_plan import RunPlan
from .split_flags import add_split_flags
from .warnings import exit_status, warn_of

_CHARACTERS_PER_TOKEN = 3.2  # prompts are part prose and part JSON


def configure(parser: Parser, turns: int = 1) -> None:
    add_contender_flags(parser, "reference (the default), noop, game-NAME", "--policy")
    add_split_flags(parser)
    add = parser.add_argument_group("episodes").add_argument
    feedback = f"tries per task, each after the verifier's feedback (default {turns})"
    add("--turns", type=whole(1, MAX_TURNS), default=turns, metavar="N", help=feedback)
    add("--control", action="store_true", help="also try as many times afresh, without feedback")
    calls = "let the model call the verifier, N times a turn (default 8)"
    add("--tools", type=whole(1, 100), nargs="?", const=8, default=0, metavar="N", help=calls)
    repeats = "repeats of each task, for pass@k (default 1; on the proposals track 3)"
    add("--samples", type=whole(1, MAX_SAMPLES), metavar="K", help=repeats)
    add("--shard", type=_shard, metavar="I/N", help="only the I-th of N parts, counted from 1")
    add("--resume", nargs="?", const=True, metavar="JOURNAL", help="redo only what is missing")
    add("--dry-run", action="store_true", help="show the calls that it would make, and stop")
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
    return run_and_show(
        args, views.lift_view if args.turns > 1 else views.board_view, "LEADERBOARD_OUT"
    )


def run_and_show(args: Args, view: View, out_variable: str, per_family: int | None = None) -> int:
    args.out = args.out or os.environ.get(out_variable)
    run = RunPlan(args, per_family)
    if args.dry_run:
        print(_dry_run(run.track, run.tasks, run.mode, run.contenders, args.format))
        return DONE
    rows = run.play()
    title = [printable(describe_split(run.recorded_split))] if args.format == "text" else []
    try:
        deliver(
            args,
            run.out,
            lambda: (
                run.finished or make_result(run.track, run.header, rows, run.tasks, args.submitter)
            ),
            lambda style: [*title, *view(run.track, rows, run.mode, style)],
        )
        if run.traces:
            from .resuming import trace_lines

            run.traces.write(trace_lines(run.track, run.tasks, rows))
    except BenchError:
        if run.providers or run.track.slow:
            note("Every reply is in the journal. Mend the cause below, and add --resume.")
        raise
    warn_of(rows)
    return exit_status(rows)


def _dry_run(
    track: Track[Any],
    tasks: Sequence[Any],
    mode: Mode,
    contenders: dict[str, Provider | None],
    style: str,
) -> str:
    samples = mode.samples or 1
    characters = sum(len(message.content) for task in tasks for message in track.messages(task))
    calls, tokens = len(tasks) * samples, round(characters * samples / _CHARACTERS_PER_TOKEN)
    turns = mode.turns + (mode.turns - 1) * mode.control
    most = calls * turns * (mode.tool_calls + 2 if mode.tool_calls else 1)
    header = ["provider", "model", "first calls", "their input tokens, about", "calls at most"]
    lines: list[list[Cell]] = [
        [label, p.model, calls, tokens, most, p.settings.max_tokens]
        if p
        else [label, None, 0, 0, 0, None]
        for label, p in contenders.items()
    ]
    if style == "json":
        keys = ("provider", "model", "calls", "inputTokens", "maxCalls", "maxTokens")
        return json.dumps([dict(zip(keys, line)) for line in lines])
    return render([*header, "output limit per call"], lines, style)
