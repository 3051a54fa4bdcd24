"""Normalisation layers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod

from ..common import values
from ..common.record import field
from ..common.text import dims
from . import roles, rules
from .base import (
    CHANNELS,
    FEATURES,
    MAX_RANK,
    Fault,
    Layer,
    Shape,
    Takes,
    construct,
    must_divide,
    register,
    variant,
)
from .patterns import ITSELF, Flow, Mix, Step, chain, mix_all

ONLY_A_SIGN = "normalises a single value, which leaves only its sign"


class BatchNorm(Layer):
    """A batch norm normalises each channel over the batch and the positions."""

    doc = "nn.BatchNormNd, over axis 1"
    parts = (("norm", "batchNorm"),)
    width_key = "numFeatures"
    width_axis = 1

    num_features: int = field(values.size)
    affine: bool = field(values.flag, True)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        # Other samples shift the mean, so even a channel of zeros does not stay zero.
        positions = mix_all(output, range(2, len(output)))
        return Flow([(0, positions)], biased=True, training_only=True)

    def params(self) -> int:
        return 2 * self.num_features if self.affine else 0

    def module(self, x: Shape) -> str:
        name = f"nn.BatchNorm{max(1, len(x) - 2)}d"
        return construct(name, self.num_features, affine=(self.affine, True))


variant(BatchNorm, "batchNorm1d", takes=Takes("[B,C] or [B,C,L]", 2, 3))
variant(BatchNorm, "batchNorm2d", takes=CHANNELS[2])
variant(BatchNorm, "batchNorm3d", takes=CHANNELS[3])
variant(BatchNorm, "batchNorm", takes=Takes("[B,C,...] of rank 2 to 5", 2, 5))


@register
class RmsNorm(Layer):
    """An RMS norm scales the trailing axes by their root mean square."""

    type_name = "rmsNorm"
    doc = "nn.RMSNorm over the trailing axes"
    takes = FEATURES
    parts = (roles.RMS_NORM,)

    normalized_shape: Shape = field(values.one_or_list_of(values.size, most=MAX_RANK))

    def shape(self, x: Shape) -> Shape:
        trailing = self.normalized_shape
        count = len(trailing)
        if count < len(x) and x[-count:] == trailing:
            return x
        problem = f"normalizedShape is {dims(trailing)} but its input is {dims(x)}"
        if count >= len(x):
            message = f"{problem}, so it would reach the batch axis; use {x[-1]}"
            raise Fault(rules.BATCH_AXIS, message, [x])
        wanted = (*x[:-count], *trailing)
        fix = x[-1] if count == 1 else dims(x[-count:])
        raise Fault(rules.WIDTH, f"{problem}; set it to {fix}", [x, wanted], wanted)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return Flow([(0, self._mixes(output))], factors=[ITSELF])

    def _mixes(self, x: Shape) -> list[Step]:
        return mix_all(x, range(len(x) - len(self.normalized_shape), len(x)))

    def discards(self, inputs: Sequence[Shape]) -> str | None:
        return ONLY_A_SIGN if self.erases(inputs) else None

    def params(self) -> int:
        return prod(self.normalized_shape)

    def module(self, x: Shape) -> str:
        return construct("nn.RMSNorm", self._argument())

    def erases(self, inputs: Sequence[Shape]) -> bool:
        return prod(self.normalized_shape) == 1

    def _argument(self) -> int | list[int]:
        trailing = self.normalized_shape
        return trailing[0] if len(trailing) == 1 else list(trailing)


@register
class LayerNorm(RmsNorm):
    """A layer norm centres and scales the trailing axes."""

    type_name = "layerNorm"
    doc = "nn.LayerNorm over the trailing axes"
    parts = (roles.LAYER_NORM,)

    bias: bool = field(values.flag, True)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return chain(*self._mixes(output), biased=self.bias)

    def params(self) -> int:
        weights = super().params()
        return 2 * weights if self.bias else weights

    def module(self, x: Shape) -> str:
        return construct("nn.LayerNorm", self._argument(), bias=(self.bias, True))


@register
class GroupNorm(Layer):
    """A group norm normalises each group of channels over all its positions."""

    type_name = "groupNorm"
    doc = "nn.GroupNorm"
    takes = Takes("[B,C,...]", 2)
    parts = (("norm", "groupNorm"),)
    width_key = "numChannels"
    width_axis = 1

    num_groups: int = field(values.size)
    num_channels: int = field(values.size)

    def faults(self) -> Iterable[Fault]:
        return must_divide("numGroups", self.num_groups, "numChannels", self.num_channels)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        channels = Mix(1, self.num_channels, self.num_channels, self.num_groups)
        return chain(channels, *mix_all(output, range(2, len(output))), biased=True)

    def params(self) -> int:
        return 2 * self.num_channels

    def erases(self, inputs: Sequence[Shape]) -> bool:
        return prod(inputs[0]) == self.num_groups

    def module(self, x: Shape) -> str:
        return construct("nn.GroupNorm", self.num_groups, self.num_channels)

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        # PyTorch 2.13 crashes in the backward pass on a channels-last view of the model's input.
        return f"{module}({args[0]}.contiguous())"
