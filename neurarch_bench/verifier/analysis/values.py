"""What can be proved of a whole tensor's values, which is just enough to see a constant.

A layer that no rule here names gives values of which nothing is known, so a rule that is missing
can hide a constant, but never invent one.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from ...common.text import code
from ...layers.activations import Activation, AlongAxis, Dropout, L2Normalize
from ...layers.convolution import Convolution
from ...layers.dense import Linear, PositionalEncoding
from ...layers.merges import Concatenate, DotProduct, Elementwise, Stack
from ...layers.norms import GroupNorm, LayerNorm
from ...layers.patterns import Flow, Mix, Pick, Reorder, Step, View, Window
from ...layers.pooling import AvgPool, PixelShuffle, Upsample
from ...layers.reshaping import Reshaping
from ...layers.slicing import Flip
from ...layers.terminals import Identity
from ..report import Node, Report, consumers_of
from .bounds import Bounds, bounds_of, is_straight

_AVERAGES = {
    "mean",
    "sum",
    "globalAvgPool1d",
    "globalAvgPool2d",
    "adaptiveAvgPool1d",
    "adaptiveAvgPool2d",
}


class FixedSum(NamedTuple):
    """The sum over these axes does not depend on the input."""

    axes: frozenset[int]
    origin: Node


class Values:
    """This class is shown each node in order, and remembers what is known of its values."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self.bounds: dict[Node, Bounds] = {}
        self._sums: dict[Node, FixedSum] = {}
        self._uniform_axes: dict[Node, frozenset[int]] = {}  # values are all equal along these
        self._broadcast_adds: list[Node] = []
        self._broadcast_products: list[Node] = []

    def is_zero(self, node: Node) -> bool:
        return self.bounds.get(node) == (0, 0)

    def why_constant(self, node: Node, flow: Flow) -> str | None:
        """Return the reason in words that follow the node's name, if it makes a constant."""
        layer = node.layer
        source = node.inputs[0]
        bounds = bounds_of(node, self.bounds)
        if bounds is not None:
            self.bounds[node] = bounds
        if isinstance(layer, Activation):
            if source in self._uniform_axes:
                self._uniform_axes[node] = self._uniform_axes[source]
            if source in self._sums and is_straight(layer.type_name, self.bounds.get(source)):
                self._sums[node] = self._sums[source]
            return self._why_saturated(node) if bounds and bounds[0] == bounds[1] else None
        if isinstance(layer, (AlongAxis, LayerNorm, GroupNorm)):
            return self._normalise(node)
        if isinstance(layer, DotProduct) and node.inputs[1] is source and _is_unit(source):
            return "takes the length of a unit vector, which is always 1"
        if len(node.inputs) > 1 or source in self._uniform_axes or isinstance(layer, Upsample):
            self._note_copies(node, flow)
        return self._carry_sum(node, flow) if source in self._sums else None

    def _why_saturated(self, node: Node) -> str | None:
        source = node.inputs[0]
        value = self.bounds[node][0]
        low, high = self.bounds[source]
        if low == high:
            return None  # it was constant before
        limit = f"above {high:g}" if high <= 0 else f"below {low:g}"
        return (
            f"is a {node.layer.type_name}, and {code(source.name)} is never {limit}, so it "
            f"always gives {value:g}"
        )

    def _normalise(self, node: Node) -> str | None:
        axes = _centred_axes(node)
        if axes is None:
            return None
        uniform = self._uniform_axes.get(node.inputs[0], frozenset())
        if all(node.shape[axis] == 1 for axis in axes):
            return "normalises a single value, which gives a constant"
        if all(node.shape[axis] == 1 or axis in uniform for axis in axes):
            return "normalises copies of one value, which gives a constant"
        # A layer norm's weights differ along its own axes, so they undo its fixed sum.
        if node.layer.type_name in ("softmax", "groupNorm"):
            summed = frozenset(axis for axis in axes if node.shape[axis] > 1)
            self._sums[node] = FixedSum(summed, node)
        return None

    def _note_copies(self, node: Node, flow: Flow) -> None:
        layer = node.layer
        source = node.inputs[0]
        uniform = self._uniform_axes.get(source, frozenset())
        if isinstance(layer, Elementwise):
            if any(other.shape != node.shape for other in node.inputs):
                merges = self._broadcast_adds if layer.operator == "+" else self._broadcast_products
                merges.append(node)
            return
        if isinstance(layer, (Concatenate, Stack)):
            axis = layer.dim % len(node.shape)
            if len(set(node.inputs)) == 1 and node.shape[axis] == len(node.inputs):
                self._uniform_axes[node] = frozenset([axis])
        elif isinstance(layer, Upsample):
            ones = [axis for axis in range(2, len(node.shape)) if source.shape[axis] == 1]
            self._uniform_axes[node] = uniform.union(ones)
        elif isinstance(layer, Flip):  # a roll is a Flip too
            self._uniform_axes[node] = uniform
        elif isinstance(layer, (Linear, Reshaping, Identity, Dropout)):
            _, steps = flow.routes[0]
            self._uniform_axes[node] = _carried(uniform, steps, evenly=False) or frozenset()

    def _carry_sum(self, node: Node, flow: Flow) -> str | None:
        layer = node.layer
        axes, origin = self._sums[node.inputs[0]]
        if isinstance(layer, Elementwise):
            sums = [self._sums.get(source) for source in node.inputs]
            same_shape = all(source.shape == node.shape for source in node.inputs)
            same_axes = all(fixed_sum and fixed_sum.axes == axes for fixed_sum in sums)
            if layer.operator == "+" and same_shape and same_axes:
                self._sums[node] = FixedSum(axes, origin)
            return None
        evenly = layer.type_name in _AVERAGES or isinstance(layer, (AvgPool, Reshaping))
        linear = (Linear, Convolution, PositionalEncoding, PixelShuffle, Identity, Dropout)
        if not (evenly or isinstance(layer, linear)):
            return None
        _, steps = flow.routes[0]
        kept = _carried(axes, steps, evenly)
        if kept is None:
            return None
        if kept:
            self._sums[node] = FixedSum(kept, origin)
            return None
        fixed = "sum to 1" if origin.layer.type_name == "softmax" else "have a fixed mean"
        return f"pools values that {fixed} after {code(origin.name)}, which gives a constant"

    def cancelled_terms(self) -> dict[Node, tuple[list[int], str]]:
        """Return the adds of which a norm subtracts a term again, each with the terms left."""
        found = {}
        consumers = consumers_of(self._report.nodes) if self._broadcast_adds else {}
        for node in self._broadcast_adds:
            readers = _consumers_past_flips(node, consumers)
            centred = [_centred_axes(reader) for reader in readers]
            if None in centred:
                continue
            axes = {axis for each in centred for axis in each or ()}
            kept = [i for i, x in enumerate(node.inputs) if prod(x.shape[a] for a in axes) > 1]
            if len(kept) < len(node.inputs):
                norm = code(readers[0].name)
                found[node] = kept, f"adds one amount to all the values that {norm} then centres"
        return found

    def cancelled_factors(self) -> dict[Node, tuple[list[int], str]]:
        """Return the products in which an l2Normalize keeps only a factor's sign.

        Each comes with the factors that are left.
        """
        found = {}
        consumers = consumers_of(self._report.nodes) if self._broadcast_products else {}
        for node in self._broadcast_products:
            readers = _consumers_past_flips(node, consumers)
            layers = [reader.layer for reader in readers]
            dims = [layer.dim for layer in layers if isinstance(layer, L2Normalize)]
            kept = [i for i, x in enumerate(node.inputs) if any(x.shape[dim] > 1 for dim in dims)]
            if len(dims) == len(layers) and 0 < len(kept) < len(node.inputs):
                norm = code(readers[0].name)
                found[node] = kept, f"scales all the values that {norm} then brings to unit length"
        return found


def _consumers_past_flips(node: Node, consumers: dict[Node, list[Node]]) -> list[Node]:
    """Return the node's consumers, looking past a chain that only moves values along an axis."""
    readers = consumers[node]
    while len(readers) == 1 and isinstance(readers[0].layer, Flip):
        readers = consumers[readers[0]]
    return readers


def _is_unit(node: Node) -> bool:
    return isinstance(node.layer, L2Normalize) and node.layer.dim in (-1, len(node.shape) - 1)


def _centred_axes(node: Node) -> Sequence[int] | None:
    """Return the axes along which adding one amount to all of its input changes nothing."""
    layer, rank = node.layer, len(node.shape)
    if isinstance(layer, LayerNorm):
        return range(rank - len(layer.normalized_shape), rank)
    if isinstance(layer, GroupNorm):
        return range(2, rank) if layer.num_groups == layer.num_channels else None
    if isinstance(layer, AlongAxis) and layer.type_name in ("softmax", "logSoftmax"):
        return [layer.dim % rank]
    return None


def _carried(axes: frozenset[int], steps: Sequence[Step], evenly: bool) -> frozenset[int] | None:
    """Return where the steps take these axes, less any that they sum away; None if they are lost.

    With `evenly` the layer has no weights, so a step may act on the axes if it keeps their sum.
    """
    for step in steps:
        if isinstance(step, Reorder):
            axes = frozenset(map(step.order.index, axes))
        elif isinstance(step, View):
            side_by_side = axes and len(axes) > max(axes) - min(axes)
            runs = [(min(axes), max(axes))] if side_by_side else [(axis, axis) for axis in axes]
            new_axes: list[int] = []
            for first, last in runs:
                carried = step.carry(first, last)
                if carried is None:
                    return None
                new_axes += carried
            axes = frozenset(axis for axis in new_axes if step.after[axis] > 1)
        elif step.axis in axes:
            if not (evenly and _keeps_sum(step)):
                return None
            if step.size_out == 1:
                axes -= {step.axis}
    return axes


def _keeps_sum(step: Window | Mix | Pick) -> bool:
    if not isinstance(step, Window):
        return step.onto
    tiles = step.first == 0 and step.size_in == step.size_out * step.stride
    return step.onto and step.spread == 1 and step.taps == step.stride and (tiles or step.taps == 1)
