"""`dataset`: training data as JSON Lines."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from ..common.errors import BenchError
from ..common.files import label
from ..common.text import plural, to_json
from ..results.corrected import read_result
from ..results.splits import split_from_json, track_of
from ..rl.attempts import from_result
from ..rl.datasets import KINDS, Row, require_addresses, rows, rows_of_split
from ..tracks.base import Split
from .modes import add_feedback_flag
from .output import add_out_flags, claim_out
from .parser import DONE, NEGATIVE, Args, Parser, names, note
from .split_flags import add_split_flags, read_split

_NOTHING = {
    "prompts": "every task is held out or void",
    "sft": "no reply outside the held-out seeds passes at the first try",
    "repair": "no episode outside the held-out seeds fails and then passes",
    "preference": "no task outside the held-out seeds has both a passing and a failing first try",
}


def configure(parser: Parser) -> None:
    parser.choice("--kind", KINDS, "default prompts, for RL", default=KINDS[0])
    replies = "take the tasks and replies of a result file, not the references"
    parser.add_argument("--from", dest="result", metavar="FILE", help=replies)
    parser.add_argument(
        "--exclude-seed",
        type=names,
        action="extend",
        default=[],
        metavar="S,...",
        help="leave out the tasks of these evaluation seeds",
    )
    add_feedback_flag(parser.add_argument)
    add_out_flags(parser, "default: standard output")
    add_split_flags(parser)


def execute(args: Args) -> int:
    source = _source(args)
    out = claim_out(args)
    first = next(source, None)
    if first is None:
        note(f"no rows: {_NOTHING[args.kind]}")
        return NEGATIVE
    count = 1

    def lines() -> Iterator[str]:
        nonlocal count
        yield to_json(first) + "\n"
        for row in source:
            count += 1
            yield to_json(row) + "\n"

    if out:
        out.write(lines())
    else:
        sys.stdout.writelines(lines())
    destination = f" to {args.out}" if args.out else ""
    note(f"wrote {plural(count, 'row')}{destination}")
    return DONE


def _source(args: Args) -> Iterator[Row]:
    track, split = read_split(args)
    if args.feedback and args.kind != "repair":
        raise BenchError("only --kind=repair holds feedback; drop --feedback")
    if not args.result:
        chosen = split.generate or split.tasks_file or split.only or args.curated or split.tiers
        if track.generates and not chosen:
            raise BenchError("say which tasks to write: --generate=N --seed=S, or --from=RESULT")
        return rows_of_split(
            track.with_feedback(args.feedback), split, args.kind, args.exclude_seed
        )
    if split != Split() or args.edition or args.feedback:
        raise BenchError(
            "--from takes its tasks, prompt and edition from the file; drop the other flags"
        )
    result = read_result(args.result)
    track = track_of(result["split"]).with_feedback(result["mode"].get("feedback"))
    require_addresses(split_from_json(result["split"]), args.kind)
    return rows(track, from_result(result, label(args.result)), args.kind, args.exclude_seed)
