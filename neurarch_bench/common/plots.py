"""The frame of a plot. Its texts are our own, never a user's or a contender's."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

PLOT_LEFT, PLOT_TOP, PLOT_WIDTH, PLOT_HEIGHT = 44, 46, 360, 180
_STYLE = (
    ".plot{font:11px system-ui,sans-serif;fill:var(--muted,#566074)}"
    ".plot rect{fill:var(--paper,#fff)}.plot line{stroke:var(--rule,#dfe3eb)}"
    ".plot polyline{fill:none;stroke-width:2;stroke-linejoin:round}"
)

Tick = tuple[float, str]  # where it is, and its label
COLOURS = ("#2f7fe0", "#d9730d", "#17967a", "#9a63d6", "#d6453d", "#7d8799")
_MOST_TICKS = 9
_MARGIN = 1.2  # an axis runs past its values by this factor


class LogAxis(NamedTuple):
    """A logarithmic scale from values to pixels."""

    low: float
    high: float
    start: float  # in pixels
    length: float

    @classmethod
    def across(cls, shown: Sequence[float]) -> LogAxis:
        """Return a horizontal axis that covers these values."""
        return cls(min(shown) / _MARGIN, max(shown) * _MARGIN, PLOT_LEFT, PLOT_WIDTH)

    @classmethod
    def upward(cls, shown: Sequence[float]) -> LogAxis:
        """Return a vertical axis that covers these values."""
        return cls.across(shown)._replace(start=PLOT_TOP + PLOT_HEIGHT, length=-PLOT_HEIGHT)

    def at(self, value: float) -> float:
        """Return the pixel position of a value."""
        return round(self.start + self.length * math.log(value / self.low, self.high / self.low), 1)

    def ticks(self) -> list[Tick]:
        """Return the densest set of round ticks that fits."""
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)))
        for digits in (range(1, 10), (1, 2, 5), (1,)):
            marks = [digit * 10.0**power for power in powers for digit in digits]
            marks = [mark for mark in marks if self.low <= mark <= self.high]
            if len(marks) <= _MOST_TICKS:
                break
        return [(self.at(mark), f"{mark:g}") for mark in marks]


def legend(colours: Mapping[str, str]) -> list[str]:
    """Return the SVG text of each series' name, in its colour."""
    names = [f'<tspan dx="8" fill="{colour}">{name} </tspan>' for name, colour in colours.items()]
    return ['<text y="34" font-weight="600">', *names, "</text>"]


def frame(
    title: str, rows: Sequence[Tick], columns: Sequence[Tick], axis: str, body: Sequence[str]
) -> str:
    """Return a whole SVG plot: the title, grid and labels, with `body` drawn over them."""
    right, bottom = PLOT_LEFT + PLOT_WIDTH, PLOT_TOP + PLOT_HEIGHT
    parts = [f'<text x="8" y="16" font-weight="600">{title}</text>']
    for y, label in rows:
        parts.append(f'<line x1="{PLOT_LEFT}" x2="{right}" y1="{y}" y2="{y}"/>')
        parts.append(f'<text x="{PLOT_LEFT - 6}" y="{y + 4}" text-anchor="end">{label}</text>')
    labels = [(x, 16, label) for x, label in columns]
    labels.append(((PLOT_LEFT + right) / 2, 32, axis))
    for x, below, label in labels:
        parts.append(f'<text x="{x}" y="{bottom + below}" text-anchor="middle">{label}</text>')
    width, height = right + 16, bottom + 40
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" class="plot" role="img" '
        f'aria-label="{title}" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}"><style>{_STYLE}</style>'
        f'<rect width="{width}" height="{height}"/>{"".join([*parts, *body])}</svg>'
    )
