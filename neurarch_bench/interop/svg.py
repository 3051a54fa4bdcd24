"""A drawing of a graph, with shapes on its edges and faulty layers marked."""

from __future__ import annotations

from html import escape
from itertools import pairwise

from ..common.text import clip, plural, printable
from ..layers.terminals import Input, Output
from ..verifier import Node, Report
from .layout import NODE_WIDTH, Position, drawable, lay_out

_HEIGHT, _PITCH, _MARGIN = 38, 66, 26
_LOOP_WIDTH = 46  # of the room on the right for edges that close a cycle

# In a report these variables follow the theme; alone, the fallbacks apply.
STYLE = (
    ".graph{font:12px system-ui,sans-serif;fill:var(--ink,#1c2330)}"
    ".graph .paper{fill:var(--paper,#fff)}"
    ".graph path{fill:none;stroke:var(--line,#8a94a6);stroke-width:1.3}"
    ".graph .tip{fill:var(--line,#8a94a6);stroke:none}"
    ".graph g rect{fill:var(--panel,#f3f5f9);stroke:var(--line,#8a94a6)}"
    ".graph text{text-anchor:middle}.graph .name{font-weight:600}"
    ".graph .kind,.graph .shape{font-size:11px;fill:var(--muted,#566074)}"
    ".graph .shape{text-anchor:end;paint-order:stroke;stroke:var(--paper,#fff);stroke-width:4px}"
    ".graph .fault rect{fill:var(--bad-soft,#fde8e6);stroke:var(--bad,#b3261e);stroke-width:2}"
    ".graph .fault .name{fill:var(--bad,#b3261e)}"
    ".graph .loop{stroke:var(--bad,#b3261e);stroke-dasharray:5 3}"
)


def draw(report: Report) -> str:
    """Return an SVG of a verified graph."""
    nodes = drawable(report.nodes)
    layout = lay_out(nodes)
    faults: dict[str | None, list[str]] = {}
    for finding in report.blockers:
        faults.setdefault(finding.component, []).append(finding.message)
    left_out = len(report.nodes) - len(nodes)
    width = max(layout.width, NODE_WIDTH) + 2 * _MARGIN
    if layout.back_edges:
        width += _LOOP_WIDTH
    rows = layout.rows + 1 if left_out else layout.rows
    height = max(1, rows) * _PITCH - _PITCH + _HEIGHT + 2 * _MARGIN

    body = [*map(_edge, layout.routes), *(_loop(*edge) for edge in layout.back_edges)]
    for position, node in zip(layout.spots, nodes):
        body.append(_node(position, node, faults.get(node.name, [])))
    if left_out:
        body.append(f'<text x="{NODE_WIDTH // 2}" y="{height - 40}">and {left_out:,} more</text>')
    layers = plural(len(report.nodes), "layer")
    label = f"A graph of {layers}, with {plural(len(report.blockers), 'fault')}"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="graph" role="img" aria-label="{label}" '
        f'width="{width}" height="{height}" viewBox="{-_MARGIN} {-_MARGIN} {width} {height}">'
        f"<style>{STYLE}</style>"
        f'<rect class="paper" x="{-_MARGIN}" y="{-_MARGIN}" width="{width}" height="{height}"/>\n'
        + "\n".join(body)
        + "\n</svg>"
    )


def _edge(route: list[Position]) -> str:
    steps = [f"M{route[0].x} {route[0].row * _PITCH + _HEIGHT}"]
    for upper, lower in pairwise(route):
        top = lower.row * _PITCH
        end = top - 5 if lower.node else top
        if upper.x != lower.x:
            start = top - _PITCH + _HEIGHT
            steps.append(f"V{start}C{upper.x} {start + 20} {lower.x} {start + 4} {lower.x} {end}")
        elif lower.node:
            steps.append(f"V{end}")
    tip = f'<path class="tip" d="M{route[-1].x} {route[-1].row * _PITCH}l-4 -7h8z"/>'
    return f'<path d="{"".join(steps)}"/>{tip}'


def _loop(source: Position, target: Position) -> str:
    x1, y1 = _right_side(source)
    x2, y2 = _right_side(target)
    return f'<path class="loop" d="M{x1} {y1 + 6}C{x1 + 60} {y1} {x2 + 60} {y2} {x2} {y2 - 6}"/>'


def _right_side(position: Position) -> tuple[int, int]:
    return position.x + position.half_width, position.row * _PITCH + _HEIGHT // 2


def describe_layer(node: Node) -> str:
    """Return a layer's type and its parameter count, short enough for a box."""
    kind = node.kind.type_name if node.kind else node.type
    params = node.layer.params() if node.built else 0
    return clip(f"{kind} · {_short(params)}" if params else kind, 30)


def _node(position: Position, node: Node, faults: list[str]) -> str:
    radius = _HEIGHT // 2 if node.kind in (Input, Output) else 6
    tooltip = escape("\n".join(map(printable, faults or [node.name])))
    name = escape(("✕ " if faults else "") + clip(node.name, 22))
    detail = escape(describe_layer(node))
    shape = node.shown_shape() if node.consumer_kinds else ""
    return (
        f'<g class="{"fault" if faults else "layer"}" '
        f'transform="translate({position.x} {position.row * _PITCH})">'
        f"<title>{tooltip}</title>"
        f'<rect x="{-NODE_WIDTH // 2}" width="{NODE_WIDTH}" height="{_HEIGHT}" rx="{radius}"/>'
        f'<text class="name" y="16">{name}</text><text class="kind" y="30">{detail}</text>'
        f'<text class="shape" x="-8" y="{_HEIGHT + 15}">{shape}</text></g>'
    )


def _short(count: int) -> str:
    for unit, size in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= size:
            return f"{count / size:,.1f}{unit}"
    return str(count)
