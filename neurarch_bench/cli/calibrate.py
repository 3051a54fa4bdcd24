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
# These pass rates divide the bands of difficulty.
_TOO_HARD_BELOW = 0.02
_HARD_UP_TO = 0.15
_USEFUL_UP_TO = 0.70


def configure(parser: Parser) -> None:
    run.configure(parser)


def execute(args: Args) -> int:
    args.providers = args.providers or list(_BRACKETS)
    return run.run_and_show(args, _view, "CALIBRATE_OUT", _TASKS_PER_FAMILY)


def band(rate: float) -> str:
    """Name the band of difficulty that a pass rate falls in."""
    if rate < _TOO_HARD_BELOW:
        return "too hard"
    if rate <= _HARD_UP_TO:
        return "hard"
    if rate <= _USEFUL_UP_TO:
        return "useful"
    return "saturated"


def _view(track: Track[Any], rows: Sequence[Row], mode: Mode, style: str) -> list[str]:
    lines: list[list[Cell]] = []
    for provider, provider_rows in grouped(rows, "provider").items():
        for family, group in grouped(provider_rows, "family").items():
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
