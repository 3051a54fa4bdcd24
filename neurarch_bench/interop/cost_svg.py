"""Cost against latency, with a line for each number of GPUs."""

from __future__ import annotations

from typing import Any

from ..common.plots import COLOURS, PLOT_HEIGHT, PLOT_TOP, LogAxis, frame, legend
from ..common.sequences import group_by
from ..common.text import plural


def draw_costs(serving: dict[str, Any]) -> str:
    """Return an SVG of the layouts and batches that were tried for a latency target."""
    target = serving["target"]
    by_token = target["maxTpotMs"] is not None
    key, limit = ("tpotMs", target["maxTpotMs"]) if by_token else ("ttftMs", target["maxTtftMs"])
    points = target["tried"]
    x = LogAxis.across([limit, *(point[key] for point in points)])
    y = LogAxis.upward([point["dollarsPerMillionTokens"] for point in points])

    def place(point: dict[str, Any]) -> tuple[float, float]:
        return x.at(point[key]), y.at(point["dollarsPerMillionTokens"])

    lines = group_by(points, lambda point: plural(point["tp"], "GPU"))
    colours = dict(zip(lines, COLOURS))
    ends = f"{x.at(limit)},{PLOT_TOP} {x.at(limit)},{PLOT_TOP + PLOT_HEIGHT}"
    body = [f'<polyline points="{ends}" stroke="#7d8799" stroke-dasharray="5 4"/>']
    for name, colour in colours.items():
        placed = " ".join("{},{}".format(*place(point)) for point in lines[name])
        body.append(f'<polyline points="{placed}" stroke="{colour}"/>')
    if target["met"]:
        left, top = place(serving["forecast"])
        body.append(f'<circle cx="{left}" cy="{top}" r="4.5"/>')
        label = f"batch {serving['batch']}"
        body.append(f'<text x="{left - 6}" y="{top + 14}" text-anchor="end">{label}</text>')
    time = "per output token" if by_token else "to the first token"
    title = "Dollars per million output tokens, as the batch grows"
    axis = f"milliseconds {time} (dashed: the target)"
    return frame(title, y.ticks(), x.ticks(), axis, [*body, *legend(colours)])
