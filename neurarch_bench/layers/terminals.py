"""Where data enters and leaves a graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..common import values
from ..common.record import field
from .base import MAX_RANK, Layer, Shape, Takes, register
from .patterns import POINTWISE, Flow

read_dtype = values.one_of(
    "float", "int", float32="float", float16="float", bfloat16="float", int32="int", int64="int",
    long="int",
)  # fmt: skip
_sizes = values.list_of(values.size, 2, MAX_RANK)


def read_batched_shape(value: Any) -> Shape:
    """Read a shape whose first size is the batch, and set that size to 1."""
    if not isinstance(value, (list, tuple)) or len(value) < 2:
        raise values.Invalid("a list of two or more sizes, the batch first, such as [1, 32]")
    return (1, *_sizes(value)[1:])


@register
class Input(Layer):
    """An input gives the graph a tensor of a declared shape."""

    type_name = "input"
    doc = (
        "shape[0] stands for the batch; dtype is float or int, and if left out is int when "
        "every consumer is an embedding"
    )
    takes = Takes("nothing", min_count=0, max_count=0)

    sizes: Shape = field(read_batched_shape, key="shape")
    declared_dtype: str | None = field(read_dtype, None, key="dtype")

    def infer(self, inputs: Sequence[Shape]) -> Shape:
        return self.sizes


@register
class Identity(Layer):
    """An identity passes its input on unchanged."""

    type_name = "identity"
    doc = "the same tensor"
    elementwise = True

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return POINTWISE

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return args[0]


@register
class Output(Identity):
    """An output marks a tensor as a result of the graph."""

    type_name = "output"
