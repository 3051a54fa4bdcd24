"""Convolutions, and the image blocks made of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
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
    construct,
    must_divide,
    per_axis,
    register,
    variant,
)
from .patterns import ITSELF, Flow, Mix, Reorder, Step, View, Window, chain, mix_all


def slide(x: Shape, channels: int, sizes: Sequence[int], kernel: Shape) -> Shape:
    """Return the output shape of a sliding window, or raise Fault if it is empty."""
    if min(sizes) < 1:
        raise Fault(
            rules.OUTPUT_SHAPE,
            f"a window of {dims(kernel)} on its input {dims(x)} leaves nothing; shrink the "
            "window, change the padding, or downsample less before it",
        )
    return (1, channels, *sizes)


def skips(kernel: Shape, stride: Shape) -> bool:
    """Say whether the stride jumps over inputs.

    A stride of 2 is let through: a ResNet's shortcuts have it, with a kernel of 1.
    """
    return any(step > max(2, size) for size, step in zip(kernel, stride))


class Convolution(Layer):
    """Every kind of convolution shares these parameters and rules."""

    axes: ClassVar[int] = 2
    parts: ClassVar[tuple[roles.Part, ...]] = (roles.CONVOLUTION,)
    width_key = "inChannels"
    width_axis = 1

    in_channels: int = field(values.size)
    out_channels: int = field(values.size)
    kernel_size: Shape = per_axis(values.size)
    stride: Shape = per_axis(values.size, 1)
    padding: Shape | str = per_axis(values.natural, 0, ("same", "valid"))
    dilation: Shape = per_axis(values.size, 1)
    bias: bool = field(values.flag, True)
    groups: int

    def faults(self) -> Iterable[Fault]:
        faults = must_divide("groups", self.groups, "inChannels", self.in_channels)
        faults = faults or must_divide("groups", self.groups, "outChannels", self.out_channels)
        if self.padding == "same" and max(self.stride) > 1:
            message = f"padding same needs stride 1, not {dims(self.stride)}; use a number"
            faults.append(Fault(rules.INVALID_PARAM, message))
        return faults

    def shape(self, x: Shape) -> Shape:
        if self.padding == "same":
            sizes = [-(-n // s) for n, s in zip(x[2:], self.stride)]
        else:
            axes = zip(x[2:], self.kernel_size, self.stride, self._pads(), self.dilation)
            sizes = [(n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d in axes]
        return slide(x, self.out_channels, sizes, self.kernel_size)

    def erases(self, inputs: Sequence[Shape]) -> bool:
        return skips(self.kernel_size, self.stride)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        x = inputs[0]
        steps: list[Step] = [Mix(1, self.in_channels, self.out_channels, self.groups)]
        sizes = zip(self.kernel_size, self.dilation, self.stride, self._pads())
        for axis, (kernel, dilation, stride, before) in enumerate(sizes, 2):
            if self.padding == "same":
                before = dilation * (kernel - 1) // 2
            if kernel > 1 or stride > 1 or before or x[axis] != output[axis]:
                steps.append(self._window(axis, x, output, -before, kernel, dilation, stride))
        return Flow([(0, steps)], self.bias)

    def _window(self, axis: int, x: Shape, output: Shape, *taps: int) -> Window:
        first, kernel, dilation, stride = taps
        return Window(axis, x[axis], output[axis], first, kernel, dilation, stride, slides=True)

    def _pads(self) -> Shape:
        return (0,) * self.axes if isinstance(self.padding, str) else self.padding

    def params(self) -> int:
        biases = self.out_channels if self.bias else 0
        return self.matmul_params() + biases

    def matmul_params(self) -> int:
        return self.in_channels // self.groups * self.out_channels * prod(self.kernel_size)

    def flops(self, inputs: Sequence[Shape], output: Shape) -> int:
        return 2 * self.matmul_params() * prod(output[2:])

    def widths(self) -> tuple[int, ...]:
        return self.in_channels, self.out_channels

    def module(self, x: Shape) -> str:
        return self._construct(f"nn.Conv{self.axes}d")

    def _construct(self, name: str, **more: tuple[object, object]) -> str:
        return construct(
            name,
            self.in_channels,
            self.out_channels,
            self.kernel_size,
            stride=(self.stride, 1),
            padding=(self.padding, 0),
            **more,
            dilation=(self.dilation, 1),
            groups=(self.groups, 1),
            bias=(self.bias, True),
        )


class Conv(Convolution):
    """This convolution takes its number of groups as a parameter."""

    doc = "nn.ConvNd; padding may also be same or valid"

    groups: int = field(values.size, 1)


for _axes in (1, 2, 3):
    variant(Conv, f"conv{_axes}d", axes=_axes, takes=CHANNELS[_axes])


@register
class DepthwiseConv2d(Convolution):
    """A depthwise convolution has one group for each input channel."""

    type_name = "depthwiseConv2d"
    doc = "conv2d with groups = inChannels"
    takes = CHANNELS[2]

    out_channels: int = field(values.size, Derived("inChannels", lambda conv: conv.in_channels))

    @property
    def groups(self) -> int:  # type: ignore[override]
        return self.in_channels


class TransposeConv(Conv):
    """A transposed convolution spreads each input over a window of outputs."""

    doc = "nn.ConvTransposeNd"
    parts = (("convolution", "upsampling"),)

    padding: Shape = per_axis(values.natural, 0)
    output_padding: Shape = per_axis(values.natural, 0)

    def faults(self) -> Iterable[Fault]:
        yield from super().faults()
        if any(o >= max(s, d) for o, s, d in zip(self.output_padding, self.stride, self.dilation)):
            yield Fault(
                rules.INVALID_PARAM,
                f"outputPadding is {dims(self.output_padding)} but must be smaller than stride "
                f"{dims(self.stride)} or dilation {dims(self.dilation)}",
            )

    def shape(self, x: Shape) -> Shape:
        axes = zip(
            x[2:], self.kernel_size, self.stride, self.padding, self.dilation, self.output_padding
        )
        sizes = [(n - 1) * s - 2 * p + d * (k - 1) + o + 1 for n, k, s, p, d, o in axes]
        return slide(x, self.out_channels, sizes, self.kernel_size)

    def _window(self, axis: int, x: Shape, output: Shape, *taps: int) -> Window:
        return super()._window(axis, output, x, *taps).transposed()._replace(slides=False)

    def flops(self, inputs: Sequence[Shape], output: Shape) -> int:
        return 2 * self.matmul_params() * prod(inputs[0][2:])

    def module(self, x: Shape) -> str:
        name = f"nn.ConvTranspose{self.axes}d"
        return self._construct(name, output_padding=(self.output_padding, 0))


for _axes in (1, 2):
    variant(
        TransposeConv,
        f"transposeConv{_axes}d",
        axes=_axes,
        takes=CHANNELS[_axes],
        other_names=(f"convTranspose{_axes}d",),
    )


@register
class PatchEmbed(Layer):
    """A patch embedding turns each patch of an image into a token."""

    type_name = "patchEmbed"
    doc = "conv2d with kernel = stride = patchSize, then to [B,L,D]"
    axes = 2
    takes = CHANNELS[2]
    parts = (roles.CONVOLUTION,)
    width_key = "inChannels"
    width_axis = 1

    in_channels: int = field(values.size)
    embed_dim: int = field(values.size)
    patch_size: Shape = per_axis(values.size)

    def shape(self, x: Shape) -> Shape:
        grid = slide(x, 1, [n // p for n, p in zip(x[2:], self.patch_size)], self.patch_size)
        return (1, prod(grid), self.embed_dim)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        x = inputs[0]
        windows = [
            Window(axis, x[axis], x[axis] // patch, 0, patch, stride=patch, slides=True)
            for axis, patch in enumerate(self.patch_size, 2)
        ]
        grid = (1, self.embed_dim, *(window.size_out for window in windows))
        tokens = View(grid, (1, self.embed_dim, output[1])), Reorder((0, 2, 1))
        return chain(Mix(1, x[1], self.embed_dim), *windows, *tokens, biased=True)

    def params(self) -> int:
        return self.matmul_params() + self.embed_dim

    def matmul_params(self) -> int:
        return self.in_channels * prod(self.patch_size) * self.embed_dim

    def widths(self) -> tuple[int, ...]:
        return self.in_channels, self.embed_dim

    def gives_axis(self) -> int:
        return -1

    def module(self, x: Shape) -> str:
        patch = self.patch_size
        return construct("nn.Conv2d", self.in_channels, self.embed_dim, patch, stride=(patch, 1))

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        return f"{module}({args[0]}).flatten(2).transpose(1, 2)"


_SQUEEZE_EXCITE = """
class SqueezeExcite(nn.Module):
    def __init__(self, channels, hidden):
        super().__init__()
        self.squeeze = nn.Linear(channels, hidden)
        self.excite = nn.Linear(hidden, channels)

    def forward(self, x):
        gate = self.excite(F.relu(self.squeeze(x.mean((2, 3))))).sigmoid()
        return x * gate[:, :, None, None]
"""


@register
class SeBlock(Layer):
    """A squeeze-and-excitation block gates each channel by the means of all channels."""

    type_name = "seBlock"
    doc = "gates channels through two biased linears, max(1, channels // reduction) wide between"
    takes = CHANNELS[2]
    width_key = "channels"
    width_axis = 1
    helpers = (_SQUEEZE_EXCITE,)

    channels: int = field(values.size)
    reduction: int = field(values.size, 16)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return Flow([(0, mix_all(output, (1, 2, 3)))], factors=[ITSELF])

    def _hidden(self) -> int:
        return max(1, self.channels // self.reduction)

    def params(self) -> int:
        return (2 * self.channels + 1) * self._hidden() + self.channels

    def flops(self, inputs: Sequence[Shape], output: Shape) -> int:
        return 4 * self.channels * self._hidden()

    def module(self, x: Shape) -> str:
        return construct("SqueezeExcite", self.channels, self._hidden())
