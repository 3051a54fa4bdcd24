"""A contender's graph that runs, with the facts about it that requirements share."""

from __future__ import annotations

from functools import cached_property

from ...graph import Graph
from ...layers import roles
from ...layers.reshaping import Permute, Transpose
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
    def parts(self) -> dict[Node, tuple[roles.Part, ...]]:
        """The roles that each node really plays where it stands."""
        parts: dict[Node, tuple[roles.Part, ...]] = {}
        features: dict[Node, int | None] = {}  # how many, while one axis still holds them
        for node in self.nodes:
            layer = node.layer
            parts[node] = layer.parts
            arriving = features[node.inputs[0]] if node.inputs else None
            if layer.parts == (roles.RESIDUAL,):
                if len({self.depth[source] for source in node.inputs}) == 1:
                    parts[node] = ()
            elif layer.parts == (roles.POOLING,):
                keeps_features = arriving is None or arriving in node.shape[1:]
                if not keeps_features or node.shape == node.inputs[0].shape:
                    parts[node] = ()
            if node in self.widths:
                features[node] = self.widths[node][-1]
            elif node.inputs and (
                node.shape == node.inputs[0].shape or isinstance(layer, (Permute, Transpose))
            ):
                features[node] = arriving
            else:
                features[node] = None
        return parts

    def count(self, role: str) -> int:
        return sum(
            node.layer.repeats()
            for node, parts in self.parts.items()
            for part in parts
            if role in part
        )
