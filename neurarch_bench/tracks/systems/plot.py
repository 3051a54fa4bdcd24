"""Delivery over time, a line for each scenario."""

from __future__ import annotations

from .metrics import WINDOW, Metrics
from .problem import HORIZON, KINDS

_LEFT, _TOP, _WIDE, _HIGH = 44, 46, 360, 180
_COLOURS = ("#7d8799", "#d9730d", "#d6453d", "#9a63d6", "#17967a", "#2f7fe0")
_STYLE = (
    ".plot{font:11px system-ui,sans-serif;fill:var(--muted,#566074)}"
    ".plot rect{fill:var(--paper,#fff)}.plot line{stroke:var(--rule,#dfe3eb)}"
    ".plot polyline{fill:none;stroke-width:2;stroke-linejoin:round}"
)


def _x(tick: float) -> float:
    return round(_LEFT + _WIDE * tick / HORIZON, 1)


def _y(share: float) -> float:
    return round(_TOP + _HIGH * (1 - share), 1)


def plot(metrics: dict[str, Metrics]) -> str:
    width, height = _LEFT + _WIDE + 16, _TOP + _HIGH + 40
    body = [
        f'<text x="8" y="16" font-weight="600">Delivery in each window of {WINDOW} ticks</text>'
    ]
    for share in (0, 0.25, 0.5, 0.75, 1):
        body.append(f'<line x1="{_x(0)}" x2="{_x(HORIZON)}" y1="{_y(share)}" y2="{_y(share)}"/>')
        body.append(
            f'<text x="{_LEFT - 6}" y="{_y(share) + 4}" text-anchor="end">{share:.0%}</text>'
        )
    labels = [(tick, 16, str(tick)) for tick in range(0, HORIZON + 1, 2 * WINDOW)]
    for tick, below, text in (*labels, (HORIZON // 2, 32, "tick of arrival")):
        body.append(f'<text x="{_x(tick)}" y="{_y(0) + below}" text-anchor="middle">{text}</text>')
    for position, (kind, own) in enumerate(metrics.items()):
        colour = _COLOURS[KINDS.index(kind)]
        points = " ".join(f"{_x((w + 0.5) * WINDOW)},{_y(d)}" for w, d in enumerate(own.by_window))
        body.append(
            f'<polyline points="{points}" stroke="{colour}"><title>{kind}</title></polyline>'
        )
        body.append(
            f'<text x="{8 + 68 * position}" y="34" fill="{colour}" font-weight="600">{kind}</text>'
        )
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" class="plot" role="img" '
        f'aria-label="Delivery over time" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}"><style>{_STYLE}</style>'
        f'<rect width="{width}" height="{height}"/>{"".join(body)}</svg>'
    )
