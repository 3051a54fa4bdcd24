"""A contender's graph, with the facts about it that requirements share.

It either runs, or is an outline, in which the layers between the ends have no shape.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from math import prod

from ...graph import Graph
from ...layers import Attention, Shape, roles
from ...layers.pooling import GlobalPool2d
from ...layers.reshaping import Permute, Reshape, Transpose
from ...verifier import Node, Report, consumers_of, verify
from ...verifier.analysis.dependence import Dependence
from ...verifier.analysis.lines import StepCounter
from ...verifier.analysis.reads import End, Reads
from .changes import Changes, compare


class Design:
    """A contender's graph, with the depths, widths and analyses that requirements read."""

    def __init__(self, report: Report, start: Graph, action_count: int) -> None:
        self.report = report
        self.nodes = report.nodes
        self.action_count = action_count
        self.input_named = {node.name: node for node in report.input_nodes}
        self._start = start
        # The weighted layers, each with the features that it takes, holds and gives.
        self.widths: dict[Node, tuple[int, ...]] = {}
        # The most weighted layers on a path from an input, the node itself included.
        self.depth: dict[Node, int] = {}
        # The most weighted layers on a path to an output, the node itself left out.
        self.height = dict.fromkeys(self.nodes, 0)
        # The axis that holds a weighted layer's features, as far as it can be followed. It is 0
        # where they have been pooled away, and missing where reshaping has mixed them in.
        self.feature_axis: dict[Node, int] = {}
        self.work = StepCounter()  # one limit for all that the requirements ask of the analysis
        self._reads: dict[tuple[End, End], Reads] = {}
        self._survey_forward()
        self._survey_backward()

    def _survey_forward(self) -> None:
        depth, axes = self.depth, self.feature_axis
        for node in self.nodes:
            layer = node.layer
            deepest = 0
            carrier = None  # the first input that has a feature axis
            for source in node.inputs:
                if depth[source] > deepest:
                    deepest = depth[source]
                if carrier is None and axes.get(source):
                    carrier = source
            if widths := layer.widths():
                self.widths[node] = widths
                if node.shape:
                    axes[node] = layer.gives_axis() % len(node.shape)
                deepest += 1
            elif carrier:
                axis = _follow_axis(carrier.shape, axes[carrier], node)
                if axis is not None:
                    axes[node] = axis
            depth[node] = deepest

    def _survey_backward(self) -> None:
        height, widths = self.height, self.widths
        for node in reversed(self.nodes):
            above = height[node] + 1 if node in widths else height[node]
            for source in node.inputs:
                if above > height[source]:
                    height[source] = above

    @cached_property
    def parts(self) -> dict[Node, tuple[roles.Part, ...]]:
        """Return the roles that each node really plays where it stands."""
        tests: dict[object, Callable[[Node], bool]]
        tests = {(roles.RESIDUAL,): self._is_residual, (roles.POOLING,): self._pools}
        played = {}
        for node in self.nodes:
            parts = node.layer.parts
            test = tests.get(parts)
            played[node] = parts if test is None or test(node) else ()
        return played

    def _is_residual(self, node: Node) -> bool:
        alike = not node.shape or {source.shape for source in node.inputs} == {node.shape}
        return alike and len({self.depth[source] for source in node.inputs}) > 1

    def _pools(self, node: Node) -> bool:
        if not node.shape:
            return True
        source = node.inputs[0]
        before, after = self.features(source), self.features(node)
        return prod(node.shape) < prod(source.shape) and (before is None or before == after)

    @cached_property
    def changes(self) -> Changes:
        return compare(verify(self._start).nodes, self.nodes)

    @cached_property
    def consumers(self) -> dict[Node, list[Node]]:
        return consumers_of(self.nodes)

    @cached_property
    def attention(self) -> dict[Node, Attention]:
        found = {}
        for node in self.widths:
            if facts := node.layer.attention():
                found[node] = facts
        return found

    @cached_property
    def gradients(self) -> Dependence:
        """Return what can change what, if nothing passes a layer that stops gradients."""
        return Dependence(self.report, self.work, gradients=True)

    @cached_property
    def dependence(self) -> Dependence:
        """Return what can change what. A dropout of 1 hides nothing: it is off in eval mode."""
        if self.gradients.causes:
            return Dependence(self.report, self.work)
        return self.gradients

    def reads(self, source: End, target: End) -> Reads:
        """Return which positions of `source` each position of `target` reads."""
        return self._reads.setdefault((source, target), Reads(self.dependence, source, target))

    def positions(self, node: Node) -> int | None:
        """Return how many vectors of features the node gives, if its features can be told."""
        features = self.features(node)
        return None if features is None else prod(node.shape) // features

    def features(self, node: Node) -> int | None:
        """Return the size of the node's feature axis, if that axis can be told."""
        axis = self.feature_axis.get(node)
        return None if axis is None else node.shape[axis]

    def filler(self, minimum: int) -> int:
        """Return how many parameters do not count toward a required minimum."""
        unweighted = [
            node for node in self.nodes if node not in self.widths and node.layer.params()
        ]
        held = sum(node.layer.params() for node in unweighted)
        reached = held - sum(n.layer.unreachable_params(n.shape) for n in unweighted if n.shape)
        return held - min(reached, minimum // 4)

    def count(self, role: str) -> int:
        """Count the layers, and parts of blocks, that play a role."""
        count = 0
        for node, parts in self.parts.items():
            for part in parts:
                if role in part:
                    count += node.layer.repeats()
        return count


def _follow_axis(x: Shape, axis: int, node: Node) -> int | None:
    """Return where a node puts the feature axis of its input, whose shape is `x`."""
    layer, y = node.layer, node.shape
    if layer.elementwise:
        return axis
    if isinstance(layer, Permute):
        return [n % len(x) for n in layer.order].index(axis)
    if isinstance(layer, Transpose):
        a, b = layer.dim0 % len(x), layer.dim1 % len(x)
        if axis == a:
            return b
        return a if axis == b else axis
    if layer.parts == (roles.INTERACTION,):
        return None
    if len(y) == len(x) and not isinstance(layer, Reshape):
        return axis
    if len(y) < len(x) and layer.parts == (roles.POOLING,):
        dropped = (
            (2, 3) if isinstance(layer, GlobalPool2d) else (getattr(layer, "dim", 1) % len(x),)
        )
        if axis in dropped:
            return 0
        return axis - 1 if dropped[0] < axis else axis
    if y[-1] == x[axis] and axis == len(x) - 1 and len(y) > 1:
        return len(y) - 1
    return 1 if axis == 1 and y[1:2] == x[1:2] else None
