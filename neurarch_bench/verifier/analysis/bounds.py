"""The least and the most that a tensor can hold, where its layers bound it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from ...layers.activations import Activation, Dropout
from ...layers.merges import Concatenate, Elementwise, Stack
from ...layers.pooling import (
    AdaptivePool,
    AvgPool,
    GlobalPool1d,
    GlobalPool2d,
    MaxPool,
    PixelShuffle,
    Reduction,
    Upsample,
)
from ...layers.reshaping import Reshaping
from ...layers.slicing import Pad
from ...layers.terminals import Identity
from ..report import Node

Bounds = tuple[float, float]
_ANY: Bounds = (-math.inf, math.inf)

_NONDECREASING: dict[str, Callable[[float], float]] = {
    "relu": lambda x: max(x, 0),
    "relu6": lambda x: min(max(x, 0), 6),
    "hardSigmoid": lambda x: min(max(x + 3, 0), 6) / 6,
    "tanh": math.tanh,
    "sigmoid": lambda x: (1 + math.tanh(x / 2)) / 2,
    "softplus": lambda x: max(x, 0) + math.log1p(math.exp(-abs(x))),
}
# These keep the sign of their input, and at most double its size.
_KEEP_SIGN = ("leakyRelu", "elu", "selu", "gelu", "silu", "mish", "hardSwish")
_LINEAR_RANGES: dict[str, Bounds] = {
    **dict.fromkeys(("relu", "leakyRelu", "elu", "selu"), (0, math.inf)),
    "relu6": (0, 6),
    "hardSigmoid": (-3, 3),
}
_FIXED: dict[str, Bounds] = {"softmax": (0, 1), "logSoftmax": (-math.inf, 0)}
# Each value that these give is one of their input's, or a mean of them.
_KEEP_RANGE = (
    *(Reshaping, Identity, Dropout, Concatenate, Stack, PixelShuffle, Upsample),
    *(MaxPool, AvgPool, AdaptivePool, GlobalPool1d, GlobalPool2d, Reduction),
)


def bounds_of(node: Node, known: Mapping[Node, Bounds]) -> Bounds | None:
    """Return the bounds of a node's values from those of its inputs, or None if unknown."""
    layer = node.layer
    first = known.get(node.inputs[0])
    name = layer.type_name
    if name in _NONDECREASING:
        low, high = first or _ANY
        return _NONDECREASING[name](low), _NONDECREASING[name](high)
    if first is None or name in _FIXED:
        return _FIXED.get(name)
    low, high = first
    if isinstance(layer, Activation) and name in _KEEP_SIGN:
        flat = name == "hardSwish" and high <= -3
        return (0, 0) if flat else (min(2 * low, 0), max(2 * high, 0))
    if name in ("l2Normalize", "glu"):
        least, most = (-1, 1) if name == "l2Normalize" else first
        return (least if low < 0 else 0), (most if high > 0 else 0)
    inputs = [known.get(source, _ANY) for source in node.inputs]
    if isinstance(layer, Elementwise):
        return _sum(inputs) if layer.operator == "+" else _product(inputs)
    if not isinstance(layer, _KEEP_RANGE) or getattr(layer, "mode", "") == "bicubic":
        return None
    if name == "sum":
        count = math.prod(node.inputs[0].shape) // math.prod(node.shape)
        return low * count, high * count
    if isinstance(layer, (Pad, Dropout)) or (isinstance(layer, AvgPool) and any(layer.padding)):
        inputs.append((0, 0))
    return min(each[0] for each in inputs), max(each[1] for each in inputs)


def is_straight(activation: str, bounds: Bounds | None) -> bool:
    """Say whether an activation is a straight line over these bounds, and so keeps a fixed sum."""
    if bounds is None or activation not in _LINEAR_RANGES:
        return False
    low, high = _LINEAR_RANGES[activation]
    return low <= bounds[0] and bounds[1] <= high


def _sum(terms: list[Bounds]) -> Bounds:
    return sum(term[0] for term in terms), sum(term[1] for term in terms)


def _product(factors: list[Bounds]) -> Bounds:
    low = high = 1.0
    for factor in factors:
        corners = [a and b and a * b for a in (low, high) for b in factor]  # 0 x inf is 0
        low, high = min(corners), max(corners)
    return low, high
