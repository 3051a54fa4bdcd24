"""`run`: contenders against a split."""

from __future__ import annotations

import argparse
import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from ..common.errors import BenchError
from ..common.files import check_writable, write_atomically
from ..common.table import Cell, render
from ..common.text import printable
from ..providers.base import Provider
from ..results.document import conditions, make_result
from ..results.schema import MAX_SAMPLES, MAX_TURNS
from ..results.splits import Shard, describe_split, split_to_json, take_shard
from ..runner.episode import Mode, Row
from ..runner.keyless import run_policies
from ..tracks.base import Track
from . import views
from .contenders import add_contender_flags, read_contenders
from .output import View, add_output_flags, add_submitter_flag, deliver
from .parser import DONE, INCOMPLETE, Args, Parser, note, whole
from .split_flags import add_split_flags, read_split
from .warnings import warn_of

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
    if args.control and args.turns < 2:
        raise BenchError("--control is compared with feedback; add --turns=2 or more")
    track, split = read_split(args, per_family)
    if args.tools and track.tool is None:
        raise BenchError(f"the {track.name} track has no tool to offer; drop --tools")
    if args.turns > 1 and track.one_turn:
        raise BenchError(f"on the {track.name} track feedback gives the answer away; use one turn")
    mode = Mode(args.turns, args.samples or track.samples, args.tools, args.control)
    contenders = read_contenders(args, track.policies())
    tasks = take_shard(track.select(split), args.shard)
    recorded_split = split_to_json(split, args.shard)
    providers = {label: provider for label, provider in contenders.items() if provider}
    if args.out and args.traces and os.path.abspath(args.out) == os.path.abspath(args.traces):
        raise BenchError("--out and --traces name the same file")
    for path in filter(None, (args.out, args.traces)):
        check_writable(path, may_replace=args.overwrite or bool(args.resume and providers))
    if args.dry_run:
        print(_dry_run(track, tasks, mode, contenders, args.format))
        return DONE
    if providers or args.out:  # the tasks will be hashed and stored too, so make each just once
        tasks = list(tasks)

    @cache
    def header() -> dict[str, Any]:
        return conditions(track, recorded_split, tasks, mode) | {
            "models": {label: p.model if p else label for label, p in contenders.items()},
            "settings": {label: p.settings.to_json() for label, p in providers.items()},
        }

    policies = [name for name in contenders if name not in providers]
    # A worker would have neither the plugins nor the private seed.
    alone = args.plugin or args.seed_file or args.shard or split.only or isinstance(tasks, list)
    if policies and split.generate and not alone:
        from ..runner.spread import run_spread

        by_label = run_spread(track, split, mode, policies)
    else:
        by_label = run_policies(track, tasks, mode, policies)
    out = args.out
    if providers:
        out, live_rows = _run_live(args, track, tasks, mode, providers, header())
        by_label |= live_rows
    rows = [row for label in contenders for row in by_label[label]]

    if args.traces:
        write_atomically(args.traces, _traces(track, tasks, rows))
    title = [printable(describe_split(recorded_split))] * (args.format == "text")
    deliver(
        args,
        out,
        lambda: make_result(track, header(), rows, tasks, args.submitter),
        lambda style: [*title, *view(track, rows, mode, style)],
    )
    warn_of(rows)
    if any(row["status"] == "ERROR" for row in rows):
        note("The run is incomplete. Add --resume to the same command to redo only those rows.")
        return INCOMPLETE
    return DONE


def _run_live(
    args: Args,
    track: Track[Any],
    tasks: Sequence[Any],
    mode: Mode,
    providers: dict[str, Provider],
    header: dict[str, Any],
) -> tuple[str, dict[str, list[Row]]]:
    """Where the result is to be written, and each provider's rows."""
    from ..runner.live import LiveRun
    from .journals import open_journal

    journal, out = open_journal(args, header, args.traces)
    try:
        return out, LiveRun(track, tasks, mode, providers, journal).run(
            args.concurrency, args.retries
        )
    except KeyboardInterrupt:
        note("")
        note("Interrupted. Finished calls are kept; add --resume to the same command to go on.")
        raise
    finally:
        journal.close()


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


def _traces(track: Track[Any], tasks: Sequence[Any], rows: Sequence[Row]) -> Iterator[str]:
    by_id = {task.id: task for task in tasks}
    for row in rows:
        messages = [message._asdict() for message in track.messages(by_id[row["taskId"]])]
        yield json.dumps({**row, "messages": messages}) + "\n"
