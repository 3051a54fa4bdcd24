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
    """A node can be laid out if it lists its inputs."""

    @property
    def inputs(self) -> Sequence[Linked]: ...


N = TypeVar("N", bound=Linked)


def drawable(nodes: Sequence[N]) -> list[N]:
    """Return as many of the first nodes as a drawing can hold."""
    edges_so_far = accumulate(len(node.inputs) for node in nodes[:MAX_NODES])
    return [node for node, edges in zip(nodes, edges_so_far) if edges <= MAX_EDGES]


class Position:
    """A position is a node's place, or a point that a long edge passes through."""

    def __init__(self, row: int, node: Linked | None) -> None:
        self.row, self.node = row, node
        self.above: list[Position] = []
        self.x = 0  # of its centre

    @property
    def half_width(self) -> int:
        return (NODE_WIDTH if self.node else _LANE_WIDTH) // 2


class Layout(NamedTuple):
    """A layout holds the positions of a drawing's nodes and edges."""

    spots: list[Position]  # of the nodes
    routes: list[list[Position]]  # of the edges, each from its source to its target
    back_edges: list[tuple[Position, Position]]  # those that close a cycle
    rows: int
    width: int


def lay_out(nodes: Sequence[Linked]) -> Layout:
    """Place the nodes, which must each come after its inputs, cycles aside.

    Edges to any other node are left out.
    """
    spots: dict[Linked, Position] = {}
    forward: list[tuple[Position, Position]] = []
    backward: list[tuple[Linked, Linked]] = []
    for node in nodes:
        sources = list(dict.fromkeys(node.inputs))
        placed = [spots[source] for source in sources if source in spots]
        backward += [(source, node) for source in sources if source not in spots]
        position = Position(max((source.row + 1 for source in placed), default=0), node)
        spots[node] = position
        forward += [(source, position) for source in placed]
    for source, target in sorted(forward, key=lambda edge: -edge[1].row):
        if source.node and not source.node.inputs:  # an input sits just above its first use
            source.row = target.row - 1

    row_count = max((position.row + 1 for position in spots.values()), default=0)
    rows: list[list[Position]] = [[] for _ in range(row_count)]
    for position in spots.values():
        rows[position.row].append(position)
    lanes: dict[tuple[Position, int], Position] = {}  # edges from one source share a lane
    routes = []
    for source, target in forward:
        route = [source]
        for row in range(source.row + 1, target.row):
            if (source, row) not in lanes:
                lanes[source, row] = Position(row, None)
                rows[row].append(lanes[source, row])
            route.append(lanes[source, row])
        routes.append([*route, target])
        for upper, lower in pairwise(routes[-1]):
            lower.above.append(upper)
    width = max(map(_place_row, rows), default=0)
    back_edges = [(spots[a], spots[b]) for a, b in backward if a in spots]
    return Layout(list(spots.values()), routes, back_edges, len(rows), width)


def _place_row(row: list[Position]) -> int:
    """Put each position under the leftmost that feeds it, or near. Return the row's width."""

    def wanted(position: Position) -> tuple[float, bool]:
        return min((upper.x for upper in position.above), default=inf), position.node is None

    edge = -_GAP
    for position in sorted(row, key=wanted):
        x = wanted(position)[0]
        position.x = max(edge + _GAP + position.half_width, 0 if x == inf else int(x))
        edge = position.x + position.half_width
    return edge
