"""`reproduce`: re-grade result files from their stored replies."""

from __future__ import annotations

from ..common.errors import BenchError
from ..common.files import label, read_json
from ..common.text import plural, printable
from ..results.document import as_result, is_loop
from ..results.leaderboard import LEADERBOARD_FILE, by_name, make_leaderboard
from ..results.reproduce import differences, reproduce
from ..results.runs import RESULTS_FOLDER, load_runs, result_paths
from ..results.splits import track_of
from .parser import DONE, NEGATIVE, Args, Parser
from .split_flags import add_private_flags, read_private_flags

_MOST_SHOWN = 40


def configure(parser: Parser) -> None:
    default = f"with none, {RESULTS_FOLDER}/ and {LEADERBOARD_FILE}"
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help=f"result files or folders; {default}"
    )
    add_private_flags(parser.add_argument)


def execute(args: Args) -> int:
    status = DONE
    for path in result_paths(args.paths):
        if is_loop(raw := read_json(path)):
            from ..results.loop_file import reproduce_loop

            size, found = "the loop", reproduce_loop(raw, label(path))
        else:
            result = as_result(raw, path)
            read_private_flags(args, track_of(result["split"]))
            size, found = plural(len(result["rows"]), "row"), reproduce(result, label(path))
        if not _show(label(path), size, *found):
            status = NEGATIVE
    if not args.paths and not _show(LEADERBOARD_FILE, "the board", _board_differences(), []):
        status = NEGATIVE
    return status


def _board_differences() -> list[str]:
    try:
        stored, derived = read_json(LEADERBOARD_FILE), make_leaderboard(load_runs([]))
    except BenchError as error:
        return [str(error)]
    return list(differences(by_name(stored), by_name(derived), "board:"))


def _show(name: str, size: str, found: list[str], notes: list[str]) -> bool:
    verdict = plural(len(found), "difference") if found else f"{size} reproduced"
    print(f"{'FAIL' if found else 'ok  '}  {name}: {verdict}")
    hidden = [f"... and {len(found) - _MOST_SHOWN:,} more"] * (len(found) > _MOST_SHOWN)
    for line in [*(f"note: {note}" for note in notes), *found[:_MOST_SHOWN], *hidden]:
        print(f"      {printable(line)}")
    return not found
