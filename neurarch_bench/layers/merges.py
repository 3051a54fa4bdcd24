"""Layers that combine tensors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import prod
from typing import ClassVar

from ..common import values
from ..common.record import field
from ..common.text import dims, join
from . import roles, rules
from .base import MANY, Fault, Layer, Shape, Takes, axis_of, register, replaced, variant
from .patterns import ITSELF, Flow, Mix, Pick, Route, Step, View, broadcast, mix_last, place

_SEVERAL = Takes("2 or more of one rank", min_count=2, max_count=MANY)
_MOST_GUESSES = 4
_MOST_CHAINED_OPERANDS = 16  # a long chain of operators overflows Python's compiler


def _mismatch(inputs: Sequence[Shape], need: str, guesses: Sequence[Shape] = ()) -> Fault:
    shown = join(map(dims, inputs), limit=6)
    return Fault(rules.MERGE, f"its inputs are {shown}; {need}", guesses[:_MOST_GUESSES])


def _broadcast(shapes: Sequence[Shape]) -> Shape | None:
    """Return the shape that these shapes of one rank broadcast to, or None if they do not."""
    output = tuple(map(max, zip(*shapes)))
    for shape in shapes:
        if len(shape) != len(shapes[0]):
            return None
        if any(size not in (1, largest) for size, largest in zip(shape, output)):
            return None
    return output


class Elementwise(Layer):
    """An elementwise merge adds or multiplies its inputs."""

    doc = "elementwise; axes of size 1 broadcast"
    operator: ClassVar[str]
    function: ClassVar[str]
    takes = _SEVERAL
    commutative = True

    def infer(self, inputs: Sequence[Shape]) -> Shape:
        if inputs.count(inputs[0]) == len(inputs):
            return inputs[0]
        output = _broadcast(inputs)
        if output is None:
            need = "they need one rank and equal sizes (1 broadcasts); project or resize one"
            a, b = inputs[:2]
            projected = [(*a[:-1], b[-1]), (*b[:-1], a[-1])] if len(a) == len(b) else []
            raise _mismatch(inputs, need, list(dict.fromkeys([*inputs, *projected])))
        return output

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        routes = [(i, () if x == output else broadcast(x, output)) for i, x in enumerate(inputs)]
        return Flow(routes, factors=routes if self.operator == "*" else ())

    def erases(self, inputs: Sequence[Shape]) -> bool:
        # Broadcasting is how a gate multiplies. In a sum it hides a branch that has collapsed.
        return self.operator == "+" and len(set(inputs)) > 1

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        if len(args) > _MOST_CHAINED_OPERANDS:
            return f"torch.stack(torch.broadcast_tensors({', '.join(args)})).{self.function}(0)"
        return f" {self.operator} ".join(args)


variant(Elementwise, "add", operator="+", function="sum", parts=(roles.RESIDUAL,))
variant(Elementwise, "multiply", operator="*", function="prod")


@register
class Concatenate(Layer):
    """A concatenation joins its inputs along an axis that they have."""

    type_name = "concatenate"
    doc = "torch.cat"
    takes = _SEVERAL
    parts = (("concatenation",),)

    dim: int = field(values.whole, 1)

    def infer(self, inputs: Sequence[Shape]) -> Shape:
        if len(set(map(len, inputs))) > 1:
            raise _mismatch(inputs, "they need one rank; flatten, pool or unsqueeze one")
        axis = axis_of("dim", self.dim, inputs[0])
        total = sum([shape[axis] for shape in inputs])
        outputs = [replaced(shape, axis, total) for shape in inputs]
        if outputs.count(outputs[0]) < len(outputs):
            need = f"they may differ only on axis {axis}; resize one, or change dim"
            raise _mismatch(inputs, need, list(dict.fromkeys(outputs)))
        return outputs[0]

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        axis = self.dim % len(output)
        routes: list[Route] = []
        offset = 0
        for index, x in enumerate(inputs):
            routes.append((index, [place(axis, x[axis], output[axis], offset)]))
            offset += x[axis]
        return Flow(routes, tiled=True)

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return f"torch.cat([{', '.join(args)}], dim={self.dim})"


@register
class Stack(Layer):
    """A stack joins its inputs along a new axis."""

    type_name = "stack"
    doc = "torch.stack"
    takes = _SEVERAL._replace(wording="2 or more of one shape")

    dim: int = field(values.whole, 1)

    def infer(self, inputs: Sequence[Shape]) -> Shape:
        x = inputs[0]
        if len(set(inputs)) > 1:
            raise _mismatch(inputs, "they need one shape; project or resize one")
        axis = axis_of("dim", self.dim, x, extra=1)
        return (*x[:axis], len(inputs), *x[axis:])

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        axis = self.dim % len(output)
        count = len(inputs)
        widened = View(inputs[0], replaced(output, axis, 1))
        return Flow([(i, [widened, place(axis, 1, count, i)]) for i in range(count)], tiled=True)

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return f"torch.stack([{', '.join(args)}], dim={self.dim})"


@register
class Matmul(Layer):
    """A matmul multiplies the last two axes of its inputs as matrices."""

    type_name = "matmul"
    doc = "torch.matmul"
    takes = Takes("2 of one rank, 3 or more", 3, min_count=2, max_count=2)
    parts = (roles.INTERACTION,)

    def infer(self, inputs: Sequence[Shape]) -> Shape:
        a, b = inputs
        leading = _broadcast([a[:-2], b[:-2]])
        if leading is None:
            raise _mismatch(inputs, "they need one rank and equal leading sizes (1 broadcasts)")
        if a[-1] != b[-2]:
            need = f"the first's last size {a[-1]} must equal the second's next to last {b[-2]}"
            raise _mismatch(inputs, f"{need}; transpose or project one")
        return (*leading, a[-2], b[-1])

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        a, b = inputs
        products = (*output[:-1], a[-1], output[-1])  # before they are summed
        widened = (*a, 1), (*b[:-2], 1, *b[-2:])
        routes: list[Route] = [
            (i, [View(inputs[i], x), *broadcast(x, products)]) for i, x in enumerate(widened)
        ]
        axis = len(output) - 1
        summed: list[Step] = [Mix(axis, a[-1], 1), View(replaced(products, axis, 1), output)]
        return Flow(routes, factors=routes, then=summed)

    def flops(self, inputs: Sequence[Shape], output: Shape) -> int:
        return 2 * prod(output) * inputs[0][-1]

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return " @ ".join(args)


@register
class DotProduct(Layer):
    """A dot product multiplies two inputs and sums over their last axis."""

    type_name = "dotProduct"
    doc = "gives [B,...,1]"
    takes = Takes("2 of one shape [B,...,D]", 2, min_count=2, max_count=2)
    parts = (roles.INTERACTION,)
    commutative = True

    def infer(self, inputs: Sequence[Shape]) -> Shape:
        outputs = [(*shape[:-1], 1) for shape in inputs]
        if inputs[0] != inputs[1]:
            raise _mismatch(inputs, "they need one shape; project or pool one", outputs)
        return outputs[0]

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        routes = [ITSELF, (1, ())]
        return Flow(routes, factors=routes, then=[mix_last(inputs[0], 1)])

    def flops(self, inputs: Sequence[Shape], output: Shape) -> int:
        return 2 * prod(inputs[0])

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return f'torch.einsum("...d,...d->...", {args[0]}, {args[1]}).unsqueeze(-1)'


_PAIRWISE_DOTS = """
def pairwise_dots(x):
    rows, columns = torch.triu_indices(x.shape[1], x.shape[1], offset=1, device=x.device)
    return torch.bmm(x, x.transpose(1, 2))[:, rows, columns]
"""


@register
class FeatureInteraction(Layer):
    """A feature interaction takes the dot product of each pair of fields."""

    type_name = "featureInteraction"
    doc = "all pairwise dot products, giving [B,F(F-1)/2]"
    takes = Takes("[B,F,D]", 3, 3)
    parts = (roles.INTERACTION,)
    helpers = (_PAIRWISE_DOTS,)

    def shape(self, x: Shape) -> Shape:
        if x[1] < 2:
            message = f"its input {dims(x)} has one field, so no pairs; stack two or more on axis 1"
            raise Fault(rules.OUTPUT_SHAPE, message)
        return (1, x[1] * (x[1] - 1) // 2)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        _, fields, width = inputs[0]
        pairs = output[1]

        def side(which: int) -> Route:
            def indices() -> Iterator[int]:
                return (pair[which] for pair in combinations(range(fields), 2))

            return 0, [Pick(1, fields, pairs, indices, onto=False)]

        routes = [side(0), side(1)]
        summed: list[Step] = [Mix(2, width, 1), View((1, pairs, 1), output)]
        return Flow(routes, factors=routes, then=summed)

    def flops(self, inputs: Sequence[Shape], output: Shape) -> int:
        return 2 * prod(inputs[0]) * inputs[0][1]

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return f"pairwise_dots({args[0]})"
