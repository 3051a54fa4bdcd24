"""Delivery over time, a line for each scenario."""

from __future__ import annotations

from ...common.plots import PLOT_HEIGHT, PLOT_LEFT, PLOT_TOP, PLOT_WIDTH, frame, legend
from .metrics import WINDOW, Metrics
from .problem import HORIZON, KINDS

_COLOURS = dict(zip(KINDS, ("#7d8799", "#d9730d", "#d6453d", "#9a63d6", "#17967a", "#2f7fe0")))


def _x(tick: float) -> float:
    return round(PLOT_LEFT + PLOT_WIDTH * tick / HORIZON, 1)


def _y(share: float) -> float:
    return round(PLOT_TOP + PLOT_HEIGHT * (1 - share), 1)


def plot(metrics: dict[str, Metrics]) -> str:
    lines = []
    # A scenario of several stresses takes a colour that none of the others has.
    spare = (colour for kind, colour in _COLOURS.items() if kind not in metrics)
    colours = {name: _COLOURS.get(name) or next(spare) for name in metrics}
    for kind, own in metrics.items():
        points = " ".join(f"{_x((w + 0.5) * WINDOW)},{_y(d)}" for w, d in enumerate(own.by_window))
        stroke = f'stroke="{colours[kind]}"'
        lines.append(f'<polyline points="{points}" {stroke}><title>{kind}</title></polyline>')
    return frame(
        f"Delivery in each window of {WINDOW} ticks",
        rows=[(_y(share), f"{share:.0%}") for share in (0, 0.25, 0.5, 0.75, 1)],
        columns=[(_x(tick), str(tick)) for tick in range(0, HORIZON + 1, 2 * WINDOW)],
        axis="tick of arrival",
        body=[*lines, *legend(colours)],
    )
