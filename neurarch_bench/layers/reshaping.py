"""Layers that give a tensor another shape or order of axes. They pass ids and floats alike."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from ..common import values
from ..common.record import field
from ..common.text import dims
from . import rules
from .base import MAX_RANK, Fault, Layer, Shape, Takes, axis_of, register, replaced
from .patterns import Flow, Reorder, View, chain

_wholes = values.list_of(values.whole, most=MAX_RANK)


class Reshaping(Layer):
    """A reshaping layer moves values and computes nothing, so it passes ids too."""

    takes = Takes("any, int too")
    dtype = None

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return chain(View(inputs[0], output))


@register
class Flatten(Reshaping):
    """A flatten merges a run of axes into one."""

    type_name = "flatten"
    doc = "torch.flatten"

    start_dim: int = field(values.whole, 1)
    end_dim: int = field(values.whole, -1)

    def shape(self, x: Shape) -> Shape:
        start, end = axis_of("startDim", self.start_dim, x), axis_of("endDim", self.end_dim, x)
        if start > end:
            message = f"startDim {self.start_dim} comes after endDim {self.end_dim} in {dims(x)}"
            raise Fault(rules.AXIS, f"{message}; swap them")
        return (*x[:start], prod(x[start : end + 1]), *x[end + 1 :])

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        end = "" if self.end_dim == -1 else f", {self.end_dim}"
        return f"{args[0]}.flatten({self.start_dim}{end})"


@register
class Reshape(Reshaping):
    """A reshape gives each sample a new shape, with its values in the same order."""

    type_name = "reshape"
    doc = "shape[0] stands for the batch and is 1 or -1; one other entry may be -1"

    sizes: Shape = field(_wholes, key="shape")

    def shape(self, x: Shape) -> Shape:
        rest = self.sizes[1:]
        count = prod(x)
        if self.sizes[0] not in (1, -1):
            message = f"shape is {dims(self.sizes)} but its first entry stands for the batch"
            raise Fault(rules.BATCH_AXIS, f"{message}; start it with 1")
        if rest.count(-1) > 1 or any(n < 1 and n != -1 for n in rest):
            message = f"shape is {dims(self.sizes)} but after the batch it takes positive sizes"
            raise Fault(rules.INVALID_PARAM, f"{message} and at most one -1")
        fixed = abs(prod(rest))
        has_free_axis = -1 in rest
        if count == fixed or (has_free_axis and count % fixed == 0):
            return (1, *(count // fixed if n == -1 else n for n in rest))
        held = f"multiples of {fixed}" if has_free_axis else str(fixed)
        raise Fault(
            rules.OUTPUT_SHAPE,
            f"shape {dims(self.sizes)} holds {held} values per "
            f"sample but its input {dims(x)} has {count}; make them agree",
            [] if has_free_axis else [(1, *rest)],
        )

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        sizes = "".join(f", {n}" for n in self.sizes[1:])
        return f"{args[0]}.reshape({args[0]}.shape[0]{sizes})"


@register
class Permute(Reshaping):
    """A permute puts the axes in another order."""

    type_name = "permute"
    doc = "torch.permute; dims starts with 0"

    order: Shape = field(_wholes, key="dims")

    def shape(self, x: Shape) -> Shape:
        rank = len(x)
        shown = f"dims is {dims(self.order)}"
        order = [axis + rank if axis < 0 else axis for axis in self.order]
        if sorted(order) != list(range(rank)):
            message = f"{shown} but its input is {dims(x)}; name each of 0 to {rank - 1} once"
            raise Fault(rules.AXIS, message)
        if order[0] != 0:
            raise Fault(rules.BATCH_AXIS, f"{shown}, which moves the batch axis; start it with 0")
        return tuple(x[axis] for axis in order)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return chain(Reorder(tuple(axis % len(output) for axis in self.order)))

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return f"{args[0]}.permute({', '.join(map(str, self.order))})"


@register
class Transpose(Reshaping):
    """A transpose swaps two axes."""

    type_name = "transpose"
    doc = "torch.transpose"

    dim0: int = field(values.whole)
    dim1: int = field(values.whole)

    def shape(self, x: Shape) -> Shape:
        a, b = axis_of("dim0", self.dim0, x), axis_of("dim1", self.dim1, x)
        return replaced(replaced(x, a, x[b]), b, x[a])

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        order = list(range(len(output)))
        order[self.dim0], order[self.dim1] = order[self.dim1], order[self.dim0]
        return chain(Reorder(tuple(order)))

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return f"{args[0]}.transpose({self.dim0}, {self.dim1})"


@register
class Squeeze(Reshaping):
    """A squeeze drops one axis if its size is 1."""

    type_name = "squeeze"
    doc = "drops axis dim if its size is 1"

    dim: int = field(values.whole)

    def shape(self, x: Shape) -> Shape:
        axis = axis_of("dim", self.dim, x)
        return replaced(x, axis) if x[axis] == 1 else x

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return f"{args[0]}.{self.type_name}({self.dim})"


@register
class Unsqueeze(Squeeze):
    """An unsqueeze inserts an axis of size 1."""

    type_name = "unsqueeze"
    doc = "inserts an axis of size 1"

    def shape(self, x: Shape) -> Shape:
        axis = axis_of("dim", self.dim, x, extra=1)
        return (*x[:axis], 1, *x[axis:])
