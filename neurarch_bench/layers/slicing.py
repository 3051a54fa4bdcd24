"""Layers that cut, pad or shift one axis. They pass ids and floats alike."""

from __future__ import annotations

from collections.abc import Sequence

from ..common import values
from ..common.record import field
from ..common.text import dims
from . import roles, rules
from .base import Fault, Shape, axis_of, register, replaced
from .patterns import Flow, Pick, View, Window, chain, place
from .reshaping import Reshaping


@register
class Select(Reshaping):
    """A select takes one index of an axis, and drops the axis."""

    type_name = "select"
    doc = "takes one index and drops the axis"
    parts = (roles.POOLING,)  # taking the first or last token

    dim: int = field(values.whole)
    index: int = field(values.whole)

    def shape(self, x: Shape) -> Shape:
        axis = axis_of("dim", self.dim, x)
        if not -x[axis] <= self.index < x[axis]:
            message = f"index is {self.index} but axis {axis} of {dims(x)} has {x[axis]} entries"
            raise Fault(rules.AXIS, f"{message}; use 0 to {x[axis] - 1}", [replaced(x, axis)])
        return replaced(x, axis)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        x = inputs[0]
        axis = self.dim % len(x)
        taken = Window(axis, x[axis], 1, self.index % x[axis])
        return chain(taken, View(replaced(x, axis, 1), output))

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return f"{args[0]}.select({self.dim}, {self.index})"


@register
class Slice(Reshaping):
    """A slice keeps a range of one axis."""

    type_name = "slice"
    doc = "start:end:step on one axis, by Python's rules"

    dim: int = field(values.whole)
    start: int = field(values.whole, 0)
    end: int = field(values.whole)
    step: int = field(values.size, 1)

    def shape(self, x: Shape) -> Shape:
        axis = axis_of("dim", self.dim, x)
        kept = len(self._kept(x[axis]))
        if not kept:
            message = f"{self.start}:{self.end} keeps nothing of axis {axis} of {dims(x)}"
            raise Fault(rules.OUTPUT_SHAPE, f"{message}; widen it")
        return replaced(x, axis, kept)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        axis = self.dim % len(output)
        size = inputs[0][axis]
        kept = self._kept(size)
        return chain(Window(axis, size, len(kept), kept.start, stride=self.step))

    def _kept(self, size: int) -> range:
        return range(size)[self.start : self.end : self.step]

    def erases(self, inputs: Sequence[Shape]) -> bool:
        return self.shape(inputs[0]) != inputs[0]

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        axis = self.dim % len(x)
        earlier_axes = ":, " * axis
        step = f":{min(self.step, x[axis])}" if self.step > 1 else ""  # a vast step would overflow
        return f"{args[0]}[{earlier_axes}{self.start}:{self.end}{step}]"


@register
class Pad(Reshaping):
    """A pad adds zeros at the ends of one axis."""

    type_name = "pad"
    doc = "zeros before and after, on one axis"

    dim: int = field(values.whole)
    before: int = field(values.natural, 0)
    after: int = field(values.natural, 0)

    def shape(self, x: Shape) -> Shape:
        axis = axis_of("dim", self.dim, x)
        return replaced(x, axis, self.before + x[axis] + self.after)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        axis = self.dim % len(output)
        return chain(place(axis, inputs[0][axis], output[axis], self.before))

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        later_axes = "0, 0, " * (len(x) - 1 - self.dim % len(x))
        return f"F.pad({args[0]}, ({later_axes}{self.before}, {self.after}))"


@register
class Flip(Reshaping):
    """A flip reverses one axis."""

    type_name = "flip"
    doc = "torch.flip"

    dim: int = field(values.whole)

    def shape(self, x: Shape) -> Shape:
        axis_of("dim", self.dim, x)
        return x

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        axis = self.dim % len(output)
        size = output[axis]
        return chain(Pick(axis, size, size, lambda: reversed(range(size))))

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return f"{args[0]}.flip({self.dim})"


@register
class Roll(Flip):
    """A roll shifts one axis in a circle."""

    type_name = "roll"
    doc = "torch.roll; what leaves one end comes in at the other"

    shift: int = field(values.whole)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        axis = self.dim % len(output)
        size = output[axis]
        return chain(Pick(axis, size, size, lambda: ((i - self.shift) % size for i in range(size))))

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        size = x[self.dim % len(x)]
        shift = self.shift
        if abs(shift) >= size:  # a vast shift may overflow
            shift %= size
        return f"{args[0]}.roll({shift}, {self.dim})"
