"""Placing a graph's nodes in rows, top to bottom, with a lane for every edge that skips rows."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import inf
from typing import NamedTuple, Protocol, TypeVar

MAX_NODES, MAX_EDGES = 400, 800
NODE_WIDTH = 176
_LANE_WIDTH = 2
_GAP = 20


class Linked(Protocol):
    @property
    def inputs(self) -> Sequence[Linked]: ...


N = TypeVar("N", bound=Linked)


def drawable(nodes: Sequence[N]) -> list[N]:
    """Return as many of the first nodes as a drawing can hold."""
    edges_so_far = accumulate(len(node.inputs) for node in nodes[:MAX_NODES])
    return [node for node, edges in zip(nodes, edges_so_far) if edges <= MAX_EDGES]


class Position:
    """A node's place, or a point that a long edge passes through."""

    def __init__(self, row: int, node: Linked | None) -> None:
        self.row, self.node = row, node
        self.above: list[Position] = []
        self.x = 0  # of its centre

    @property
    def half_width(self) -> int:
        return (NODE_WIDTH if self.node else _LANE_WIDTH) // 2


class Layout(NamedTuple):
    spots: list[Position]  # of the nodes
    routes: list[list[Position]]  # of the edges, each from its source to its target
    back_edges: list[tuple[Position, Position]]  # those that close a cycle
    rows: int
    width: int


def lay_out(nodes: Sequence[Linked]) -> Layout:
    """`nodes` has each after its inputs, cycles aside. Edges to any other node are left out."""
    spots: dict[Linked, Position] = {}
    forward: list[tuple[Position, Position]] = []
    backward: list[tuple[Linked, Linked]] = []
    for node in nodes:
        sources = list(dict.fromkeys(node.inputs))
        placed = [spots[source] for source in sources if source in spots]
        backward += [(source, node) for source in sources if source not in spots]
        spots[node] = spot = Position(max((source.row + 1 for source in placed), default=0), node)
        forward += [(source, spot) for source in placed]
    for source, target in sorted(forward, key=lambda edge: -edge[1].row):
        if source.node and not source.node.inputs:  # an input sits just above its first use
            source.row = target.row - 1

    rows: list[list[Position]] = [
        [] for _ in range(max((s.row + 1 for s in spots.values()), default=0))
    ]
    for spot in spots.values():
        rows[spot.row].append(spot)
    lanes: dict[tuple[Position, int], Position] = {}  # edges from one source share a lane
    routes = []
    for source, target in forward:
        route = [source]
        for row in range(source.row + 1, target.row):
            if (source, row) not in lanes:
                rows[row].append(lanes.setdefault((source, row), Position(row, None)))
            route.append(lanes[source, row])
        routes.append([*route, target])
        for upper, lower in pairwise(routes[-1]):
            lower.above.append(upper)
    width = max(map(_place, rows), default=0)
    back_edges = [(spots[a], spots[b]) for a, b in backward if a in spots]
    return Layout(list(spots.values()), routes, back_edges, len(rows), width)


def _place(row: list[Position]) -> int:
    """Put each spot under the leftmost that feeds it, or as near as there is room."""

    def wanted(spot: Position) -> tuple[float, bool]:
        return min((upper.x for upper in spot.above), default=inf), spot.node is None

    edge = -_GAP
    for spot in sorted(row, key=wanted):
        x = wanted(spot)[0]
        spot.x = max(edge + _GAP + spot.half_width, 0 if x == inf else int(x))
        edge = spot.x + spot.half_width
    return edge
