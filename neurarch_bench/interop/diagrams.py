"""Boxes and arrows, laid out, as data for the report to paint."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..common.text import clip
from ..verifier import Report
from .layout import NODE_WIDTH, Linked, drawable, lay_out
from .svg import describe_layer

FAULT, ADDED, CHANGED = "fault", "added", "changed"


class Box(NamedTuple):
    """A box holds the text and the mark of one node."""

    name: str
    detail: str
    label: str  # beside its outgoing edge
    mark: str = ""


def diagram(boxes: Mapping[Linked, Box]) -> dict[str, Any]:
    """Lay out the boxes, which must have each node after its inputs.

    An edge is given as its first row, then its x in each row.
    """
    nodes = drawable(list(boxes))
    layout = lay_out(nodes)
    return {
        "boxes": [
            [*boxes[node], position.x, position.row] for node, position in zip(nodes, layout.spots)
        ],
        "edges": [[route[0].row, *(position.x for position in route)] for route in layout.routes],
        "loops": [[a.x, a.row, b.x, b.row] for a, b in layout.back_edges],
        "size": [max(layout.width, NODE_WIDTH), layout.rows, NODE_WIDTH],
        "leftOut": len(boxes) - len(nodes),
    }


def graph_diagram(
    report: Report, blamed: Sequence[str] = (), marks: Mapping[str, str] = {}
) -> dict[str, Any]:
    """Return a graph's diagram.

    Blockers and the `blamed` layers are marked as faults, whatever other mark they have.
    """
    faulty = {*blamed, *(clip(blocker.component or "") for blocker in report.blockers)}
    boxes: dict[Linked, Box] = {}
    for node in report.nodes:
        name = clip(node.name)
        mark = FAULT if name in faulty else marks.get(node.name, "")
        shape = node.shown_shape() if node.consumer_kinds else ""
        boxes[node] = Box(name, describe_layer(node), shape, mark)
    return diagram(boxes)
