"""`reproduce`: re-grade result files from their stored replies."""

from __future__ import annotations

from ..common.differences import Reproduction, differences
from ..common.errors import BenchError
from ..common.files import label, read_json
from ..common.text import plural, printable
from ..results.document import as_result
from ..results.leaderboard import LEADERBOARD_FILE, by_name, make_leaderboard, migrated
from ..results.reading import read_result_json
from ..results.reproduce import reproduce
from ..results.runs import RESULTS_FOLDER, load_runs, result_paths
from ..tracks import load_track, owner_of
from ..tracks.base import DEFAULT_TRACK
from .parser import DONE, NEGATIVE, Args, Parser
from .split_flags import add_private_flags, read_private_flags

_MOST_SHOWN = 40


def configure(parser: Parser) -> None:
    default = f"with none, {RESULTS_FOLDER}/ and {LEADERBOARD_FILE}"
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help=f"result files or folders; {default}"
    )
    again = "on the trained track, train every design again, and compare the losses"
    parser.add_argument("--retrain", action="store_true", help=again)
    add_private_flags(parser.add_argument)


def execute(args: Args) -> int:
    if args.plugin or args.seed_file:
        read_private_flags(args, load_track(DEFAULT_TRACK))
    status = DONE
    for path in result_paths(args.paths):
        raw = read_result_json(path)
        if owner := owner_of(raw):
            size = "its replies"
            found = owner.reproduce_file(raw, label(path))
        else:
            result = as_result(raw, path)
            size = plural(len(result["rows"]), "row")
            found = reproduce(result, label(path), args.retrain)
        if not _show(label(path), size, found):
            status = NEGATIVE
    if not args.paths and not _show(LEADERBOARD_FILE, "the board", _check_board()):
        status = NEGATIVE
    return status


def _check_board() -> Reproduction:
    try:
        stored = migrated(read_json(LEADERBOARD_FILE))
        derived = make_leaderboard(load_runs([]))
    except BenchError as error:
        return Reproduction([str(error)], [], [])
    found = list(differences(by_name(stored), by_name(derived), "board:"))
    return Reproduction(found, ["`neurarch-bench leaderboard` rebuilds it"] if found else [], [])


def _show(name: str, size: str, found: Reproduction) -> bool:
    """Print the verdict on one file, and say whether it was reproduced."""
    faults = found.differences
    verdict = plural(len(faults), "difference") if faults else f"{size} reproduced"
    if found.corrected:
        verdict += f", {len(found.corrected):,} corrected by today's grader"
    print(f"{'FAIL' if faults else 'ok  '}  {name}: {verdict}")
    lines = [f"note: {note}" for note in found.notes]
    lines += [f"corrected: {row}" for row in found.corrected]
    lines += faults[:_MOST_SHOWN]
    if len(faults) > _MOST_SHOWN:
        lines.append(f"... and {len(faults) - _MOST_SHOWN:,} more")
    for line in lines:
        print(f"      {printable(line)}")
    return not faults
