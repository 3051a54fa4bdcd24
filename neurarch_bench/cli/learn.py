"""`learn`: the proposition loop of the intuition track."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import Any

from ..common.digest import digest
from ..common.errors import BenchError
from ..common.table import Cell, percent, percent_range, render
from ..common.version import VERSION
from ..providers.base import ProviderError
from ..results import stats
from ..results.document import json_lines
from ..results.lift import Gap
from ..runner.calls import CallLimits, ask_all
from ..runner.ledger import Ledger
from ..tracks.intuition.bank import LEARNING, TEST, read_bank, shipped_bank
from ..tracks.intuition.loop import CONTROL, Course
from ..tracks.intuition.loop_file import LOOP_VERSION, record_loop, stored_replies
from .contenders import add_contender_flags, read_contenders
from .output import add_out_flags
from .parser import DONE, INCOMPLETE, Args, Parser, note, whole
from .resuming import keep_earlier_defaults
from .run_files import RunFiles
from .views import points


def configure(parser: Parser) -> None:
    add_contender_flags(parser, "the solver, and optionally a second model to merge rules")
    add = parser.add_argument
    count = whole(1, 100_000)
    add("--tasks", metavar="FILE", help="a bank of your own")
    add("--epochs", type=count, default=8, metavar="N", help="default 8")
    add("--per-epoch", type=count, default=50, metavar="N", help="fresh questions (default 50)")
    held = "test questions for each snapshot (default 100)"
    add("--held-out", type=count, default=100, metavar="N", help=held)
    add_out_flags(parser, "write the snapshots and every reply")
    add("--resume", nargs="?", const=True, metavar="JOURNAL", help="redo only what is missing")
    add("--dry-run", action="store_true", help="count the calls that it would make, and stop")
    parser.set_defaults(tools=0, batch=False)


def _course(args: Args) -> Course:
    bank = read_bank(args.tasks) if args.tasks else shipped_bank()
    learning = bank.of_set(LEARNING)
    test = bank.of_set(TEST)
    size = args.per_epoch
    for name, questions, wanted in (
        (LEARNING, learning, args.epochs * size),
        (TEST, test, args.held_out),
    ):
        if wanted > len(questions):
            raise BenchError(
                f"that takes {wanted:,} {name} questions, but the bank has {len(questions):,}"
            )
    epochs = [learning[n * size : (n + 1) * size] for n in range(args.epochs)]
    return Course(epochs, test[: args.held_out])


def execute(args: Args) -> int:
    if not (args.providers or args.contender):
        raise BenchError("name the model that learns, as --providers=claude")
    providers = [provider for provider in read_contenders(args, ()).values() if provider]
    if len(providers) > 2:
        raise BenchError("give a solver, and at most one more model to merge rules")
    course = _course(args)
    if args.dry_run:
        print(f"at most {course.calls():,} calls")
        return DONE
    roles = {"solver": providers[0], "merger": providers[-1]}
    keep_earlier_defaults(args, roles)
    header = {
        "loopVersion": LOOP_VERSION,
        "models": {role: provider.model for role, provider in roles.items()},
        "settings": {role: provider.settings.to_json() for role, provider in roles.items()},
        "course": digest(course),
    }
    files = RunFiles(args, header)
    replies = stored_replies(files.earlier)
    is_own = replies is not None and (not files.has_journal or files.vouches_for(replies))
    if is_own and not (files.held and files.held.unreadable):
        note(f"Nothing is left to do: {files.out} holds the whole loop.")
        return DONE
    out = files.claim(is_own)
    limits = CallLimits(args.concurrency, args.retries)
    with files.journal() as journal:
        names = [provider.settings.label or provider.model for provider in roles.values()]
        by_name = dict(zip(names, roles.values()))
        ledger = Ledger(journal, by_name, args.max_cost, args.allow_model_change)
        solve, merge = (partial(ask_all, name, ledger, limits) for name in names)
        try:
            record = record_loop(solve, merge, course)
        except ProviderError as error:
            note(f"The loop is incomplete: {error}. Add --resume to the same command to go on.")
            return INCOMPLETE
    out.write(json_lines({**header, "harnessVersion": VERSION, **record}))
    note(f"wrote {out.path}")
    print(*_view(record["snapshots"]), sep="\n\n")
    return DONE


def _view(snapshots: Sequence[dict[str, Any]]) -> list[str]:
    def gain(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
        gaps = [int(a) - int(b) for a, b in zip(ours["heldOut"], theirs["heldOut"])]
        return points(Gap(fmean(gaps), stats.paired_interval(gaps)))

    lines: list[list[Cell]] = []
    for snapshot in snapshots:
        asked = len(snapshot["heldOut"])
        rate = snapshot["heldOut"].count("1") / asked
        name = f"epoch {snapshot['epoch']}"
        if snapshot["arm"] == CONTROL:
            name += ", shuffled rewards"
        interval = percent_range(stats.wilson(rate, asked))
        lines.append([name, len(snapshot["propositions"]), percent(rate), interval])
    *_, last, control = snapshots
    by_number = {entry["number"]: entry for entry in last["propositions"]}
    best = [by_number[number] for number in last["shown"]]
    gains = [["over no rules", gain(last, snapshots[0])], ["over shuffled", gain(last, control)]]
    return [
        render(["snapshot", "rules", "held out", "95% interval"], lines),
        render(["last epoch", "gain"], gains),
        render(
            ["right", "wrong", "rule"],
            [
                [round(rule["successes"], 1), round(rule["failures"], 1), rule["text"]]
                for rule in best
            ],
        ),
    ]
