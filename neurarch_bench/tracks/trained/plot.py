"""A design's curves, on the scale of the score: the loss above the floor, logarithmic."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...common.plots import PLOT_HEIGHT, PLOT_LEFT, PLOT_TOP, PLOT_WIDTH, frame, legend
from .recipe import CURVE_POINTS, STEPS
from .scoring import Losses, mean_loss

_COLOURS = {
    "training": "#d9730d",
    "validation": "#2f7fe0",
    "start": "#7d8799",
    "reference": "#17967a",
}
_DECADES_SHOWN = 5  # a noisy training loss can dip below the floor


def _x(step: float) -> float:
    return round(PLOT_LEFT + PLOT_WIDTH * step / STEPS, 1)


def plot(losses: Losses, floor: float) -> str:
    """Draw each seed's curves as SVG, against the test losses of the start and the reference."""
    curves = [(n, getattr(run, n)) for run in losses.runs for n in ("training", "validation")]
    levels = {name: mean_loss(getattr(losses, name), floor) for name in ("start", "reference")}
    shown = [*levels.values(), *(loss for _, curve in curves for loss in curve if loss)]
    powers = [math.log10(loss - floor) for loss in shown if loss > floor]
    top = math.floor(max(powers)) + 1
    bottom = max(math.floor(min(powers)), top - _DECADES_SHOWN)

    def y(excess: float) -> float:
        share = (top - math.log10(max(excess, 10.0**bottom))) / (top - bottom)
        return round(PLOT_TOP + PLOT_HEIGHT * share, 1)

    def line(name: str, points: Sequence[tuple[float, float]], dashes: str = "none") -> str:
        placed = " ".join(f"{_x(step)},{y(loss - floor)}" for step, loss in points)
        style = f'stroke="{_COLOURS[name]}" stroke-dasharray="{dashes}"'
        return f'<polyline points="{placed}" {style}><title>{name}</title></polyline>'

    body = [line(name, [(0, loss), (STEPS, loss)], "5 4") for name, loss in levels.items()]
    for name, curve in curves:
        steps = (STEPS * n / CURVE_POINTS for n in range(1, CURVE_POINTS + 1))
        body.append(line(name, [(step, loss) for step, loss in zip(steps, curve) if loss]))
    return frame(
        "Loss above the floor, for each seed (dashed: final test loss)",
        rows=[(y(10.0**power), f"{10.0**power:g}") for power in range(bottom, top + 1)],
        columns=[(_x(step), str(step)) for step in range(0, STEPS + 1, STEPS // 4)],
        axis="step",
        body=[*body, *legend(_COLOURS)],
    )
