"""Build a network from nothing, to read just what its job needs: a history, a field or a ring."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from ....common.rng import Rng
from ..requirements import (
    BlindSpot,
    Causal,
    Count,
    Covers,
    FullResolution,
    LearnedMixing,
    Local,
    MinWidth,
    Requirement,
    Setting,
    Works,
)
from .budgets import capacity_within_cost, dilations
from .kit import ACTIVATIONS, Net, from_scratch
from .registry import Problem, family
from .windows import windowed_decoder

_CAPS_FROM_LEVEL = 3


def _budgets(net: Net, level: int) -> Sequence[Requirement]:
    report = net.report()
    return capacity_within_cost(report.params or 0, report.flops or 0, level)


@family("hourglass", "behaviour", levels=True)
def hourglass(rng: Rng, level: int) -> Problem:
    """Ask for a causal model with a long history, within a budget that favours lower rates."""
    factors = [rng.pick(2, 4) if level > 1 else 2]
    if level >= 4:
        factors.append(2)
    coarse_layers = 3 if level > 2 else 2
    coarse = dilations(rng, coarse_layers, 3, 0.3 if level >= 4 else 0.6)
    shortest = longest = 2 * sum(coarse)
    for factor in reversed(factors):  # how far back an output reads depends on its phase
        shortest = shortest * factor + 2 * (factor - 1)
        longest = longest * factor + 3 * (factor - 1)
    rate = prod(factors)
    steps = (longest // rate + rng.between(3, 10)) * rate
    channels = rng.between(1, 16)
    targets = rng.between(1, 16)
    width = rng.between(16, 48, 4)
    activation = rng.pick(*ACTIVATIONS)

    net = Net()
    net.input("signal", channels, steps)
    _add_hourglass(net, channels, width, factors, coarse, activation)
    net.conv1d("head", width, targets)
    net.output(targets, steps)

    advice = "A layer that works at a lower rate takes fewer FLOPs."
    if level >= _CAPS_FROM_LEVEL:  # below it, the budget may hold all the weights at the full rate
        advice = (
            "It needs more weights than it can afford to apply at the full rate, so most must "
            "work at a lower one."
        )
    spec = (
        f"Design a causal model for {rng.pick('a vocoder', 'a seismometer', 'an ECG monitor')} "
        f"that answers at every one of {steps} steps, from the last {shortest + 1}. {advice}"
    )
    requirements = [
        Works(),
        Causal(axis=2),
        Covers(axes=(2,), behind=shortest),
        *([Local(axes=(2,), behind=longest + rate)] if level >= _CAPS_FROM_LEVEL else []),
        *_budgets(net, level),
        FullResolution(positions=steps, depth=3, nonlinear=True, coarsest=steps // rate),
        LearnedMixing(),
        MinWidth(width=width // 2, cropping=True),
    ]
    return from_scratch(spec, net, requirements)


def _add_hourglass(
    net: Net, taken: int, width: int, factors: list[int], coarse: list[int], activation: str
) -> None:
    factor = factors[0]
    name = f"stage{len(factors)}"
    inner = 3 * width
    # The skip covers the steps since the last coarse one, which would else be a gap.
    net.causal_conv(f"{name}_in", taken, width, factor)
    skip = net.add(f"{name}_in_act", activation)
    net.causal_conv(f"{name}_down", width, inner, factor, stride=factor)
    net.add(f"{name}_down_act", activation)
    if len(factors) > 1:
        _add_hourglass(net, inner, inner, factors[1:], coarse, activation)
    else:
        for number, dilation in enumerate(coarse, 1):
            net.causal_conv(f"coarse{number}", inner, inner, 3, dilation=dilation)
            net.add(f"coarse{number}_act", activation)
    net.conv1d(f"{name}_narrow", inner, width)
    net.add(f"{name}_up", "upsample", scaleFactor=factor)
    net.add(f"{name}_add", "add", skip, net.last)
    net.conv1d(f"{name}_out", width, width)
    net.add(f"{name}_out_act", activation)


@family("blind-spot", "behaviour", levels=True)
def blind_spot(rng: Rng, level: int) -> Problem:
    """Ask for an image model in which no output reads its own pixel."""
    radius = level
    raster = rng.chance()
    rows, columns = (2 * radius + rng.between(4, 10) for _ in range(2))
    channels = rng.pick(1, 3, 4)
    width = rng.between(16, 64, 4)
    targets = channels * (rng.pick(2, 4, 8, 16) if raster else 1)
    activation = rng.pick(*ACTIVATIONS)

    net = Net()
    image = net.input("image", channels, rows, columns)
    sides = {"above": (2, "before"), "left": (3, "before")}
    if not raster:
        sides |= {"below": (2, "after"), "right": (3, "after")}
    branches = []
    for name, (axis, side) in sides.items():
        # A shift by one keeps the pixel out. Above and below, a branch also spreads sideways.
        size = rows if axis == 2 else columns
        net.add(f"{name}_shift", "pad", image, dim=axis, **{side: 1})
        first = 1 if side == "after" else 0
        net.add(f"{name}_crop", "slice", dim=axis, start=first, end=size + first)
        for number in range(1, radius + 1):
            net.add(f"{name}{number}_pad", "pad", dim=axis, **{side: 1})
            kernel, padding = ([2, 3], [0, 1]) if axis == 2 else ([1, 2], 0)
            taken = channels if number == 1 else width
            shape = {"kernelSize": kernel, "padding": padding}
            net.add(f"{name}{number}", "conv2d", inChannels=taken, outChannels=width, **shape)
            net.add(f"{name}{number}_act", activation)
        branches.append(net.last)
    net.add("merge", "add", *branches)
    net.conv("mix", width, width, 1)
    net.add("mix_act", activation)
    net.conv("head", width, targets, 1)
    net.output(targets, rows, columns)

    spec = (
        "Design a model that generates an image pixel by pixel, row by row. It is trained on all "
        "pixels at once, and must have no blind wedge in the rows above."
        if raster
        else "Design a denoiser that is trained on noisy images alone, by predicting each pixel "
        "from its neighbours. If it can see the pixel, it learns to copy the noise."
    )
    requirements = [
        Works(partly=True),
        BlindSpot(axes=(2, 3), radius=radius, raster=raster),
        Setting(measure="kernel", high=3),
        *_budgets(net, level),
        FullResolution(positions=rows * columns, depth=3, nonlinear=True),
        LearnedMixing(),
        MinWidth(width=width // 2, cropping=True),
    ]
    return from_scratch(spec, net, requirements)


@family("coverage", "behaviour", levels=True)
def coverage(rng: Rng, level: int) -> Problem:
    """Ask for a model that reads all of a window, or for a windowed decoder."""
    if rng.chance(0.3):
        return windowed_decoder(rng, level)
    is_1d = level < _CAPS_FROM_LEVEL or rng.chance()
    kernel = rng.pick(3, 5) if is_1d else 3
    count = (2, 3, 3, 4, 4)[level - 1]
    if is_1d and kernel == 3:
        count += 1
    elif level > 3:
        count -= 1
    spread = dilations(rng, count, kernel, (0.4, 0.5, 0.7, 0.85, 1.0)[level - 1])
    reach = (kernel - 1) // 2 * sum(spread)
    sizes = [2 * reach + rng.between(3, 8) for _ in range(1 if is_1d else 2)]
    channels = rng.between(1, 12)
    targets = rng.between(2, 20)
    width = rng.between(24, 96, 4)
    activation = rng.pick(*ACTIVATIONS)

    net = Net()
    net.input("sequence" if is_1d else "image", channels, *sizes)
    conv = net.conv1d if is_1d else net.conv
    for number, dilation in enumerate(spread, 1):
        taken = channels if number == 1 else width
        padding = kernel // 2 * dilation
        conv(f"conv{number}", taken, width, kernel, dilation=dilation, padding=padding)
        net.add(f"act{number}", activation)
    conv("head", width, targets, 1)
    net.output(targets, *sizes)

    what = "each base of a DNA sequence" if is_1d else "each pixel of a satellite tile"
    spec = (
        f"Design a model that labels {what} from all that lies within {reach} of it. It will be "
        "run on overlapping pieces, so it must read no further than that."
    )
    axes = (2,) if is_1d else (2, 3)
    requirements = [
        Works(),
        Covers(axes=axes, behind=reach, ahead=reach),
        Local(axes=axes, behind=reach, ahead=reach),
        Setting(measure="kernel", high=kernel),
        *([Count(role="convolution", high=count + 1)] if level >= _CAPS_FROM_LEVEL else []),
        *_budgets(net, level),
        FullResolution(positions=prod(sizes), depth=3, nonlinear=True),
        LearnedMixing(),
        MinWidth(width=width // 2, cropping=True),
    ]
    return from_scratch(spec, net, requirements)
