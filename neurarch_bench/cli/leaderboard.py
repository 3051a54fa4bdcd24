"""`leaderboard`: the board that some result files give."""

from __future__ import annotations

from typing import Any

from ..common.table import Cell, markdown_text, render, render_titled
from ..common.text import printable, to_json
from ..common.writing import OutputFile, opens_with
from ..results.leaderboard import LEADERBOARD_FILE, make_leaderboard, own_tables
from ..results.runs import RESULTS_FOLDER, load_runs
from .output import add_format_flag, add_out_flags
from .parser import DONE, Args, Parser, note
from .views import family_table, totals_table

_is_leaderboard = opens_with(rb'\s*\{\s*("formatVersion": ?\d+,\s*)?"boards": ?\[')


def configure(parser: Parser) -> None:
    default = f"with none, {RESULTS_FOLDER}/ is read and {LEADERBOARD_FILE} is rewritten"
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help=f"result files or folders; {default}"
    )
    parser.add_argument("--by-model", action="store_true", help="pool the submitters of a model")
    parser.add_argument("--breakdown", action="store_true", help="also by family and by failure")
    add_out_flags(parser, "write the board as JSON")
    add_format_flag(parser)


def execute(args: Args) -> int:
    leaderboard = make_leaderboard(load_runs(args.paths))
    text = to_json(leaderboard, indent=1)
    out = args.out
    if not out and not args.paths:
        out = LEADERBOARD_FILE
    if out:
        OutputFile(out, args.overwrite, _is_leaderboard).write([text, "\n"])
        note(f"wrote {out}")
    if args.format == "json":
        print(text)
    elif args.format == "csv":
        entries = []
        for board in leaderboard["boards"]:
            for cells, entry in _entries(board, args):
                entries.append(([board["title"], *cells], entry))
        print(totals_table(["board", "model", "submitter", "runs"], entries, "csv"))
    else:
        blocks = [block for board in leaderboard["boards"] for block in _blocks(board, args)]
        print("\n\n".join(blocks))
    return DONE


def _entries(board: dict[str, Any], args: Args) -> list[tuple[list[Cell], dict[str, Any]]]:
    """Return each entry of a board, after its cells for model, submitter and runs."""
    entries: list[tuple[list[Cell], dict[str, Any]]] = []
    for entry in board["byModel" if args.by_model else "rows"]:
        submitter = ", ".join(entry["submitters"]) if args.by_model else entry["submitter"]
        entries.append(([entry["model"], submitter, len(entry["runs"])], entry))
    return entries


def _blocks(board: dict[str, Any], args: Args) -> list[str]:
    heading = (
        f"{board['title']} (rubric {board['rubricVersion']}, prompt {board['promptHash'][:8]})"
    )
    blocks = [f"### {markdown_text(heading)}" if args.format == "md" else printable(heading)]
    if entries := _entries(board, args):
        blocks.append(totals_table(["model", "submitter", "runs"], entries, args.format))
    for _, entry in entries:
        for text in entry.get("conditions", ()):
            line = f"{entry['model']}: {text}"
            blocks.append(markdown_text(line) if args.format == "md" else printable(line))
    blocks += [render_titled(table, args.format) for table in own_tables(board)]
    if entries and args.breakdown:
        totals = [entry for _, entry in entries]
        names = [entry["model"] for entry in totals]
        categories = dict.fromkeys(name for entry in totals for name in entry["failureCategories"])
        lines = [[name, *(e["failureCategories"].get(name) for e in totals)] for name in categories]
        blocks += [
            family_table(names, totals, args.format),
            render(["failure", *names], lines, args.format),
        ]
    if board["incomplete"]:
        lines = [
            [
                run["model"],
                run["submitter"],
                f"{run['passed']}/{run['total']}",
                run["run"],
                run["reason"],
            ]
            for run in board["incomplete"]
        ]
        blocks.append(
            render(["not ranked", "submitter", "passed", "file", "why"], lines, args.format)
        )
    return blocks
