"""`reproduce`: re-grade result files from their stored replies."""

from __future__ import annotations

from ..common.files import label
from ..common.text import plural, printable
from ..results.document import read_result
from ..results.reproduce import reproduce
from ..tracks import load_track
from .parser import DONE, NEGATIVE, Args, Parser
from .split_flags import add_private_flags, read_private_flags

_MOST_SHOWN = 40


def configure(parser: Parser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="result files")
    add_private_flags(parser.add_argument)


def execute(args: Args) -> int:
    status = DONE
    for path in args.files:
        result = read_result(path)
        read_private_flags(args, load_track(result["split"]["track"]))
        differences, notes = reproduce(result, label(path))
        if not _show(label(path), plural(len(result["rows"]), "row"), differences, notes):
            status = NEGATIVE
    return status


def _show(name: str, size: str, differences: list[str], notes: list[str]) -> bool:
    verdict = plural(len(differences), "difference") if differences else f"{size} reproduced"
    print(f"{'FAIL' if differences else 'ok  '}  {name}: {verdict}")
    hidden = [f"... and {len(differences) - _MOST_SHOWN:,} more"] * (len(differences) > _MOST_SHOWN)
    for line in [*(f"note: {note}" for note in notes), *differences[:_MOST_SHOWN], *hidden]:
        print(f"      {printable(line)}")
    return not differences
