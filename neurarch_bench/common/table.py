"""Tables for a terminal, for Markdown and for a spreadsheet. A cell stays text in each."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from .text import printable

Cell = str | int | float | None
_NUMERIC = re.compile(r"[-+$]?[\d,.]+%?|\d+/\d+|-")


class Table(NamedTuple):
    """A titled table, with an optional note below it."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""


def percent(rate: float | None) -> str | None:
    return None if rate is None else f"{100 * rate:.1f}%"


def percent_range(interval: Sequence[float] | None) -> str | None:
    return None if interval is None else f"{100 * interval[0]:.1f} to {100 * interval[1]:.1f}%"


def _show(cell: Cell) -> str:
    if isinstance(cell, str):
        return printable(cell)
    return "-" if cell is None else f"{cell:,}"


def markdown_text(text: str) -> str:
    """Escape text so that Markdown shows it as it is."""
    return re.sub(r"([\\`*_\[\]<>|&~])", r"\\\1", printable(text))


def render(header: Sequence[str], rows: Sequence[Sequence[Cell]], style: str = "text") -> str:
    """Return a table as "text", "md" or "csv". Columns of numbers are aligned right."""
    if style == "csv":
        return "\n".join(",".join(map(_csv_cell, row)) for row in (header, *rows))
    cells = [[_show(cell) for cell in row] for row in (header, *rows)]
    columns = range(len(header))
    numeric = [all(_NUMERIC.fullmatch(row[i] or "-") for row in cells[1:]) for i in columns]
    if style == "md":
        lines = [list(map(markdown_text, row)) for row in cells]
        lines.insert(1, ["--:" if right else "---" for right in numeric])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)
    widths = [max(len(row[i]) for row in cells) for i in columns]
    return "\n".join(_text_line(row, widths, numeric) for row in cells)


def _text_line(row: Sequence[str], widths: Sequence[int], numeric: Sequence[bool]) -> str:
    padded = [
        cell.rjust(width) if right else cell.ljust(width)
        for cell, width, right in zip(row, widths, numeric)
    ]
    return "  ".join(padded).rstrip()


def _csv_cell(cell: Cell) -> str:
    if not isinstance(cell, str):
        return "" if cell is None else str(cell)
    text = printable(cell)
    if text.lstrip().startswith(("=", "+", "-", "@")):  # a spreadsheet would run it as a formula
        text = f"'{text}"
    if re.search(r'[",;]', text):
        return '"' + text.replace('"', '""') + '"'
    return text


def render_titled(table: Table, style: str) -> str:
    """Return a table with its title above it and its note below."""
    body = render(table.header, table.rows, style)
    if style == "md":
        parts = [f"**{markdown_text(table.title)}**", body, markdown_text(table.note)]
        return "\n\n".join(filter(None, parts))
    note_lines = textwrap.wrap(printable(table.note), width=100)
    return "\n".join([printable(table.title), body, *note_lines])
