"""`calibrate`: a run, shown as the difficulty of each family and level."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..common.rows import Row
from ..common.table import Cell, percent, percent_range, render
from ..common.text import clip
from ..results.board import grouped, summarise
from ..runner.episode import Mode
from ..tracks.base import Track
from . import run
from .parser import Args, Parser
from .views import board_view

_TASKS_PER_FAMILY = 20
_BRACKETS = ("reference", "noop")


def configure(parser: Parser) -> None:
    run.configure(parser)


def execute(args: Args) -> int:
    args.providers = args.providers or list(_BRACKETS)
    return run.run_and_show(args, _view, "CALIBRATE_OUT", _TASKS_PER_FAMILY)


def band(rate: float) -> str:
    if rate < 0.02:
        return "too hard"
    return "hard" if rate <= 0.15 else "useful" if rate <= 0.70 else "saturated"


def _view(track: Track[Any], rows: Sequence[Row], mode: Mode, style: str) -> list[str]:
    lines: list[list[Cell]] = []
    for provider, own in grouped(rows, "provider").items():
        for family, group in grouped(own, "family").items():
            for level in sorted({row.get("level", 0) for row in group}):
                totals = summarise([row for row in group if row.get("level", 0) == level])
                rate = totals["passRate"]
                counts = [
                    totals["passed"],
                    totals["total"],
                    percent(rate),
                    percent_range(totals["interval"]),
                ]
                verdict = None if rate is None else band(rate)
                lines.append([clip(provider, 40), family, level or None, *counts, verdict])
    header = ["provider", "family", "level", "passed", "of", "pass rate", "95% interval", "band"]
    table = render(header, lines, style)
    return [table] if style == "csv" else [table, board_view(track, rows, mode, style)[-1]]
