"""Layers that change resolution without weights: pools, reductions and upsampling."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product
from math import gcd
from typing import ClassVar

from ..common import values
from ..common.record import Derived, field
from ..common.text import dims
from . import roles, rules
from .base import (
    CHANNELS,
    Fault,
    Layer,
    Shape,
    Takes,
    axis_of,
    construct,
    per_axis,
    register,
    replaced,
    variant,
)
from .convolution import skips, slide
from .patterns import Flow, Mix, Reorder, Step, View, Window, chain, reduce_axes


class _WindowPool(Layer):
    """A window pool slides a kernel over the spatial axes."""

    axes: ClassVar[int] = 2
    parts = (roles.POOLING,)

    kernel_size: Shape = per_axis(values.size)
    stride: Shape = per_axis(values.size, Derived("kernelSize", lambda pool: pool.kernel_size))
    padding: Shape = per_axis(values.natural, 0)
    ceil_mode: bool = field(values.flag, False)

    def faults(self) -> Iterable[Fault]:
        if max(*self.kernel_size, *self.stride, *getattr(self, "dilation", ())) >= 2**31:
            yield Fault(rules.INVALID_PARAM, "a pool's sizes must be below 2^31")
        if any(2 * p > k for p, k in zip(self.padding, self.kernel_size)):
            yield Fault(
                rules.INVALID_PARAM,
                f"padding is {dims(self.padding)} but may be at most half of kernelSize "
                f"{dims(self.kernel_size)}",
            )

    def erases(self, inputs: Sequence[Shape]) -> bool:
        return skips(self.kernel_size, self.stride)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        dilations = getattr(self, "dilation", (1,) * self.axes)
        x = inputs[0]
        sizes = zip(self.padding, self.kernel_size, dilations, self.stride)
        windows = [
            Window(axis, x[axis], output[axis], -pad, kernel, dilation, stride, slides=True)
            for axis, (pad, kernel, dilation, stride) in enumerate(sizes, 2)
        ]
        return chain(*windows)

    def _slide(self, x: Shape, dilation: Shape) -> Shape:
        sizes = []
        for n, k, s, p, d in zip(x[2:], self.kernel_size, self.stride, self.padding, dilation):
            rounding = s - 1 if self.ceil_mode else 0
            size = (n + 2 * p - d * (k - 1) - 1 + rounding) // s + 1
            # PyTorch drops a last window that would start in the padding.
            if self.ceil_mode and (size - 1) * s >= n + p:
                size -= 1
            sizes.append(size)
        return slide(x, x[1], sizes, self.kernel_size)

    def _construct(self, name: str, **more: tuple[object, object]) -> str:
        return construct(
            f"nn.{name}{self.axes}d",
            self.kernel_size,
            stride=(self.stride, self.kernel_size),
            padding=(self.padding, 0),
            **more,
            ceil_mode=(self.ceil_mode, False),
        )


class MaxPool(_WindowPool):
    """A max pool keeps the largest value of each window."""

    doc = "nn.MaxPoolNd"

    dilation: Shape = per_axis(values.size, 1)

    def shape(self, x: Shape) -> Shape:
        return self._slide(x, self.dilation)

    def module(self, x: Shape) -> str:
        return self._construct("MaxPool", dilation=(self.dilation, 1))


class AvgPool(_WindowPool):
    """An average pool gives the mean of each window."""

    doc = "nn.AvgPoolNd"

    def shape(self, x: Shape) -> Shape:
        if self.axes == 3:  # alone among the pools, it wants the window to fit before padding
            slide(x, x[1], [n - k + 1 for n, k in zip(x[2:], self.kernel_size)], self.kernel_size)
        return self._slide(x, (1,) * self.axes)

    def module(self, x: Shape) -> str:
        return self._construct("AvgPool")


for _base, _stem in ((MaxPool, "maxpool"), (AvgPool, "avgpool")):
    for _axes in (1, 2, 3):
        variant(_base, f"{_stem}{_axes}d", axes=_axes, takes=CHANNELS[_axes])


def _adaptive_window(axis: int, size_in: int, size_out: int) -> Step:
    """Let each output read the inputs that it overlaps, when both are stretched to one length."""
    if size_out == 1:
        return Mix(axis, size_in, 1)
    stride, spread = (size // gcd(size_in, size_out) for size in (size_in, size_out))
    return Window(axis, size_in, size_out, 1 - spread, stride + spread - 1, 1, stride, spread)


class AdaptivePool(Layer):
    """An adaptive pool chooses its windows to give an output of a set size."""

    doc = "nn.Adaptive...PoolNd"
    axes: ClassVar[int] = 2
    parts = (roles.POOLING,)

    output_size: Shape = per_axis(values.size)

    def shape(self, x: Shape) -> Shape:
        return (*x[:2], *self.output_size)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        axes = range(2, len(output))
        return chain(*(_adaptive_window(axis, inputs[0][axis], output[axis]) for axis in axes))

    def erases(self, inputs: Sequence[Shape]) -> bool:
        return any(new > old for old, new in zip(inputs[0][2:], self.output_size))

    def module(self, x: Shape) -> str:
        return construct(f"nn.A{self.type_name[1:]}", self.output_size)


for _stem in ("adaptiveAvgPool", "adaptiveMaxPool"):
    for _axes in (1, 2):
        variant(AdaptivePool, f"{_stem}{_axes}d", axes=_axes, takes=CHANNELS[_axes])


class GlobalPool2d(Layer):
    """This pool reduces each channel of an image to one value."""

    doc = "gives [B,C]"
    method: ClassVar[str]
    takes = CHANNELS[2]
    parts = (roles.POOLING,)

    def shape(self, x: Shape) -> Shape:
        return x[:2]

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return reduce_axes(inputs[0], (2, 3), output)

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return f"{args[0]}.{self.method}((2, 3))"


class GlobalPool1d(Layer):
    """This pool reduces one axis of a sequence, and drops it."""

    doc = "drops axis dim: [B,L,D] gives [B,D]; after conv1d use dim=2"
    method: ClassVar[str]
    takes = Takes("rank 3", 3, 3)
    parts = (roles.POOLING,)

    dim: int = field(values.whole, 1)

    def shape(self, x: Shape) -> Shape:
        return replaced(x, axis_of("dim", self.dim, x))

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return reduce_axes(inputs[0], [self.dim % 3], output)

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return f"{args[0]}.{self.method}({self.dim})"


class Reduction(Layer):
    """A reduction takes the mean, the sum or the maximum over one axis."""

    doc = "the reduction over one axis"
    method: ClassVar[str]
    parts = (roles.POOLING,)

    dim: int = field(values.whole)
    keep_dim: bool = field(values.flag, False)

    def shape(self, x: Shape) -> Shape:
        axis = axis_of("dim", self.dim, x)
        return replaced(x, axis, 1) if self.keep_dim else replaced(x, axis)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return reduce_axes(inputs[0], [self.dim % len(inputs[0])], output)

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return construct(f"{args[0]}.{self.method}", self.dim, keepdim=(self.keep_dim, False))


variant(GlobalPool2d, "globalAvgPool2d", method="mean")
variant(GlobalPool2d, "globalMaxPool2d", method="amax")
variant(GlobalPool1d, "globalAvgPool1d", method="mean")
variant(GlobalPool1d, "globalMaxPool1d", method="amax")
variant(Reduction, "mean", method="mean")
variant(Reduction, "sum", method="sum")
variant(Reduction, "max", method="amax")

_RANK_OF_MODE = {"linear": 3, "bilinear": 4, "bicubic": 4, "trilinear": 5}


@register
class Upsample(Layer):
    """An upsampling enlarges the spatial axes by copying or interpolating."""

    type_name = "upsample"
    doc = "nn.Upsample by a whole factor"
    takes = Takes("[B,C,...] of rank 3 to 5", 3, 5)
    parts = (("upsampling",),)

    scale_factor: Shape = field(values.one_or_list_of(values.size, most=3))
    mode: str = field(values.one_of("nearest", "nearest-exact", "area", *_RANK_OF_MODE), "nearest")

    def shape(self, x: Shape) -> Shape:
        axes = len(x) - 2
        factors = self.scale_factor * axes if len(self.scale_factor) == 1 else self.scale_factor
        if len(factors) != axes:
            message = f"scaleFactor is {dims(factors)} but its input is {dims(x)}; give one number"
            raise Fault(rules.RANK, message)
        output = (*x[:2], *(n * factor for n, factor in zip(x[2:], factors)))
        rank = _RANK_OF_MODE.get(self.mode, len(x))
        if rank != len(x):
            message = f"mode {self.mode} takes rank {rank} but its input is {dims(x)}; use nearest"
            raise Fault(rules.RANK, message, [output])
        return output

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        x = inputs[0]
        grown = [axis for axis in range(2, len(x)) if output[axis] > x[axis]]
        pieces = [self._windows(axis, x[axis], output[axis] // x[axis]) for axis in grown]
        return Flow([(0, windows) for windows in product(*pieces)], tiled=True)

    def _windows(self, axis: int, size: int, factor: int) -> list[Window]:
        """Return the windows that together are what an output reads along one axis."""
        centre = 1 - factor  # of an output, in half taps
        spans = [(centre, 0)]
        if self.mode in _RANK_OF_MODE:
            reach = 2 * factor * (2 if self.mode == "bicubic" else 1)
            first, last = (centre - reach) // 2 + 1, (centre + reach - 1) // 2
            spans = [(first, last)]
            if self.mode == "bicubic" and factor % 2:  # it gives no weight to one input away
                left, right = centre // 2 - factor, centre // 2 + factor
                spans = [(first, left - 1), (left + 1, right - 1), (right + 1, last)]
        return [
            Window(axis, size, size * factor, low, high - low + 1, spread=factor)
            for low, high in spans
        ]

    def erases(self, inputs: Sequence[Shape]) -> bool:
        return max(self.scale_factor) > 1

    def module(self, x: Shape) -> str:
        return construct(
            "nn.Upsample", scale_factor=(self.scale_factor, None), mode=(self.mode, "nearest")
        )


@register
class PixelShuffle(Layer):
    """A pixel shuffle moves values from the channels into a larger image."""

    type_name = "pixelShuffle"
    doc = "nn.PixelShuffle"
    takes = CHANNELS[2]
    parts = (("upsampling",),)

    upscale_factor: int = field(values.size)

    def shape(self, x: Shape) -> Shape:
        factor = self.upscale_factor
        if x[1] % factor**2:
            raise Fault(
                rules.INDIVISIBLE,
                f"upscaleFactor {factor} needs channels in multiples of {factor**2} but its input "
                f"is {dims(x)}",
            )
        return (1, x[1] // factor**2, x[2] * factor, x[3] * factor)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        x = inputs[0]
        factor = self.upscale_factor
        channels = output[1]
        split = View(x, (1, channels, factor, factor, x[2], x[3]))
        joined = View((1, channels, x[2], factor, x[3], factor), output)
        return chain(split, Reorder((0, 1, 4, 2, 5, 3)), joined)

    def module(self, x: Shape) -> str:
        return construct("nn.PixelShuffle", self.upscale_factor)
