"""Activations, and other layers that keep or halve a shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from ..common import values
from ..common.record import field
from ..common.text import dims
from . import roles, rules
from .base import Fault, Layer, Shape, axis_of, construct, register, replaced, variant
from .norms import ONLY_A_SIGN
from .patterns import ITSELF, POINTWISE, POINTWISE_BIASED, Flow, Mix, Step, View, Window, mix_all

_POSITIVE_AT_ZERO = ("sigmoid", "hardSigmoid", "softplus")
_MOST_DROPOUT = 0.9  # a higher rate counts as erasing the input


class Activation(Layer):
    """An activation applies one fixed function to each value."""

    doc = "the activation"
    function: ClassVar[str]
    parts = (roles.NONLINEARITY,)
    elementwise = True

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return POINTWISE_BIASED if self.type_name in _POSITIVE_AT_ZERO else POINTWISE

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return f"{self.function}({args[0]})"


variant(Activation, "relu", function="F.relu", parts=(roles.RELU,))
variant(Activation, "leakyRelu", function="F.leaky_relu")
variant(Activation, "silu", function="F.silu", other_names=("swish",))
for _name in ("relu6", "elu", "selu", "gelu", "mish", "softplus", "hardSwish", "hardSigmoid"):
    variant(Activation, _name, function=f"F.{_name.lower()}")
for _name in ("tanh", "sigmoid"):
    variant(Activation, _name, function=f"torch.{_name}")


@register
class PRelu(Layer):
    """A PReLU learns its slope for negative values."""

    type_name = "prelu"
    doc = "nn.PReLU; numParameters is 1 or the size of axis 1"
    parts = (roles.NONLINEARITY,)
    elementwise = True

    num_parameters: int = field(values.size, 1)

    def shape(self, x: Shape) -> Shape:
        channels = x[1] if len(x) > 1 else 1
        if self.num_parameters not in (1, channels):
            raise Fault(
                rules.WIDTH,
                f"numParameters is {self.num_parameters} but its input is {dims(x)}; "
                f"set it to 1, or to {channels} for one a channel",
                [x, replaced(x, 1, self.num_parameters)],
            )
        return x

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return POINTWISE

    def params(self) -> int:
        return self.num_parameters

    def module(self, x: Shape) -> str:
        return construct("nn.PReLU", self.num_parameters)


class AlongAxis(Layer):
    """These layers apply a function along one axis, as a softmax does."""

    doc = "F.softmax, F.log_softmax, F.normalize"
    function: ClassVar[str]
    elementwise = True

    dim: int = field(values.whole, -1)

    def shape(self, x: Shape) -> Shape:
        try:
            axis_of("dim", self.dim, x)
        except Fault as fault:
            raise Fault(fault.rule, fault.message, [x]) from None
        return x

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return Flow([(0, mix_all(output, [self.dim % len(output)]))], biased=True)

    def erases(self, inputs: Sequence[Shape]) -> bool:
        return inputs[0][self.dim] == 1

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return f"{self.function}({args[0]}, dim={self.dim})"


variant(AlongAxis, "softmax", function="F.softmax")
variant(AlongAxis, "logSoftmax", function="F.log_softmax")


@register
class L2Normalize(AlongAxis):
    """An L2 normalisation scales the vectors along one axis to unit length."""

    type_name = "l2Normalize"
    function = "F.normalize"
    parts = (("l2Normalize",),)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return Flow(super().flow(inputs, output).routes, factors=[ITSELF])

    def discards(self, inputs: Sequence[Shape]) -> str | None:
        return ONLY_A_SIGN if self.erases(inputs) else None


@register
class Glu(AlongAxis):
    """A gated linear unit gates one half of an axis by the other half."""

    type_name = "glu"
    doc = "F.glu, which halves axis dim"
    function = "F.glu"
    parts = (roles.NONLINEARITY,)
    elementwise = False

    def shape(self, x: Shape) -> Shape:
        axis = axis_of("dim", self.dim, x)
        if x[axis] % 2:
            message = f"it halves axis {axis} but its input is {dims(x)}; make that size even"
            raise Fault(rules.INDIVISIBLE, message)
        return replaced(x, axis, x[axis] // 2)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        x = inputs[0]
        axis = self.dim % len(output)
        half = output[axis]
        both: list[Step] = [
            View(x, replaced(x, axis, 2, half)),
            Mix(axis, 2, 1),
            View(replaced(x, axis, 1, half), output),
        ]
        return Flow([(0, both)], factors=[(0, [Window(axis, x[axis], half, 0)])])


@register
class Dropout(Layer):
    """A dropout zeroes each value with probability `p` in training."""

    type_name = "dropout"
    doc = "nn.Dropout"
    parts = (("dropout",),)
    elementwise = True

    p: float = field(values.probability, 0.5)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return POINTWISE

    def discards(self, inputs: Sequence[Shape]) -> str | None:
        return "is a dropout with p=1, so it discards its input" if self.p == 1 else None

    def erases(self, inputs: Sequence[Shape]) -> bool:
        return self.p > _MOST_DROPOUT

    def module(self, x: Shape) -> str:
        return construct("nn.Dropout", self.p)
