"""A contender's graph that runs, with the facts about it that requirements share."""

from __future__ import annotations

from functools import cached_property
from math import prod

from ...graph import Graph
from ...layers import Shape, roles
from ...layers.pooling import GlobalPool2d
from ...layers.reshaping import Permute, Reshape, Transpose
from ...verifier import Node, Report, verify
from .changes import Changes, compare


class Design:
    def __init__(self, report: Report, start: Graph, action_count: int) -> None:
        self.report, self.nodes = report, report.nodes
        self.action_count = action_count
        self.input_named = {node.name: node for node in report.input_nodes}
        self._start = start

    @cached_property
    def changes(self) -> Changes:
        return compare(verify(self._start).nodes, self.nodes)

    @cached_property
    def widths(self) -> dict[Node, tuple[int, ...]]:
        """The weighted layers, each with the features that it takes, holds and gives."""
        return {node: widths for node in self.nodes if (widths := node.layer.widths())}

    @cached_property
    def depth(self) -> dict[Node, int]:
        """The most weighted layers on a path from an input, the node itself included."""
        depth: dict[Node, int] = {}
        for node in self.nodes:
            depth[node] = max(map(depth.__getitem__, node.inputs), default=0) + (
                node in self.widths
            )
        return depth

    @cached_property
    def height(self) -> dict[Node, int]:
        """The most weighted layers on a path to an output, the node itself left out."""
        height: dict[Node, int] = {}
        for node in reversed(self.nodes):
            height[node] = max([height[c] + (c in self.widths) for c in node.consumers], default=0)
        return height

    @cached_property
    def feature_axis(self) -> dict[Node, int]:
        """The axis that holds a weighted layer's features, as far as it can be followed.

        It is 0 where they have been pooled away, and missing where reshaping has mixed them in.
        """
        axes: dict[Node, int] = {}
        for node in self.nodes:
            if node in self.widths:
                axes[node] = node.layer.gives_axis() % len(node.shape)
                continue
            source = next((s for s in node.inputs if axes.get(s)), None)
            if source and (axis := _follow_axis(source.shape, axes[source], node)) is not None:
                axes[node] = axis
        return axes

    @cached_property
    def parts(self) -> dict[Node, tuple[roles.Part, ...]]:
        """The roles that each node really plays where it stands."""
        return {node: node.layer.parts if self._in_role(node) else () for node in self.nodes}

    def _in_role(self, node: Node) -> bool:
        if node.layer.parts == (roles.RESIDUAL,):
            alike = all(source.shape == node.shape for source in node.inputs)
            return alike and len({self.depth[source] for source in node.inputs}) > 1
        if node.layer.parts == (roles.POOLING,):
            source = node.inputs[0]
            before, after = self.features(source), self.features(node)
            return prod(node.shape) < prod(source.shape) and (before is None or before == after)
        return True

    def features(self, node: Node) -> int | None:
        axis = self.feature_axis.get(node)
        return None if axis is None else node.shape[axis]

    def filler(self, minimum: int) -> int:
        """The parameters that do not count toward a required minimum."""
        light = [node for node in self.nodes if node not in self.widths and node.layer.params()]
        held = sum(node.layer.params() for node in light)
        reached = held - sum(node.layer.unreachable_params(node.shape) for node in light)
        return held - min(reached, minimum // 4)

    def count(self, role: str) -> int:
        return sum(
            node.layer.repeats()
            for node, parts in self.parts.items()
            for part in parts
            if role in part
        )


def _follow_axis(x: Shape, axis: int, node: Node) -> int | None:
    layer, y = node.layer, node.shape
    if isinstance(layer, Permute):
        return [n % len(x) for n in layer.order].index(axis)
    if isinstance(layer, Transpose):
        a, b = layer.dim0 % len(x), layer.dim1 % len(x)
        return b if axis == a else a if axis == b else axis
    if layer.parts == (roles.INTERACTION,):
        return None
    if len(y) == len(x) and not isinstance(layer, Reshape):
        return axis
    if len(y) < len(x) and layer.parts == (roles.POOLING,):
        dropped = (
            (2, 3) if isinstance(layer, GlobalPool2d) else (getattr(layer, "dim", 1) % len(x),)
        )
        return 0 if axis in dropped else axis - (dropped[0] < axis)
    if y[-1] == x[axis] and axis == len(x) - 1 and len(y) > 1:
        return len(y) - 1
    return 1 if axis == 1 and y[1:2] == x[1:2] else None
