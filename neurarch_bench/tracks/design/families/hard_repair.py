"""Hard families that mend or refit a large given network."""

from __future__ import annotations

from typing import Any

from ....common.editions import NEWEST
from ....common.rng import Rng
from ....common.text import plural
from ....verifier import verify
from ..requirements import Keep, MaxChanges, MinWidth, NoErasers, OnlyAdd, Port, Setting, ShapeAt
from .kit import Net, param_edits, with_params
from .registry import Problem, family
from .targets import size_targets

Faults = dict[str, dict[str, Any]]


def _residual_network(rng: Rng, blocks: int) -> tuple[Net, list[str]]:
    net = Net()
    height, width = rng.between(65, 199), rng.between(65, 199)
    channels = rng.between(41, 89)
    net.input("image", 3, height, width)
    net.conv("stem", 3, channels, 3)
    stem = rng.pick("b", "block", "res", "unit")
    prefixes = [f"{stem}{number}_" for number in range(1, blocks + 1)]
    strided = rng.sample(prefixes, 3 if blocks < 15 else 1)
    for prefix in prefixes:
        entry = net.last
        taken = channels
        middle = rng.between(24, 160)
        stride = {"stride": 2} if prefix in strided else {}
        if stride:
            channels += rng.between(8, 30)
            height, width = (height + 1) // 2, (width + 1) // 2
        first, second = rng.pick(3, 3, 5), rng.pick(3, 3, 5)
        dilation = rng.pick(1, 2, 3)
        reach = second // 2 * dilation
        # Some of the second padding moves to the first, so each block has a size of its own.
        shift = 0 if stride else rng.between(-(first // 2), reach)
        net.conv(f"{prefix}conv1", taken, middle, first, padding=first // 2 + shift, **stride)
        net.add(f"{prefix}act", "relu")
        dilated = {"dilation": dilation} if dilation > 1 else {}
        net.conv(
            f"{prefix}conv2", middle, channels, second, padding=reach - shift, bias=False, **dilated
        )
        branch = net.add(f"{prefix}norm", "batchNorm2d", numFeatures=channels)
        shortcut = (
            net.conv(f"{prefix}skip", taken, channels, 1, entry, **stride) if stride else entry
        )
        net.add(f"{prefix}add", "add", branch, shortcut)
        net.add(f"{prefix}out", "relu")
    net.conv("squeeze", channels, 4, 1)
    net.add("flat", "flatten")
    classes = rng.between(5, 40)
    net.linear("head", 4 * height * width, classes)
    net.output(classes)
    return net, prefixes


def _draw_faults(rng: Rng, net: Net, prefixes: list[str], count: int) -> Faults:
    """Draw faults in `count` layers. Most can be mended in two ways; only the totals tell which."""
    params = {component.name: component.params for component in net.components}
    faults: Faults = {}

    def corrupted(name: str, key: str) -> tuple[str, dict[str, Any]]:
        return name, {key: params[name][key] + rng.pick(-1, 1) * rng.between(7, 19)}

    broken = rng.sample(prefixes, count - max(1, count // 4))
    for prefix in broken:
        ends = (f"{prefix}conv1", "outChannels"), (f"{prefix}conv2", "inChannels")
        name, fault = corrupted(*rng.pick(*ends))
        faults[name] = fault
    while len(faults) < count:  # these share a block with a fault, or hide behind one
        prefix = rng.pick(*broken)
        second = params[f"{prefix}conv2"]
        name, fault = rng.pick(
            (f"{prefix}conv2", {"kernelSize": 8 - second["kernelSize"]}),
            (f"{prefix}conv2", {"padding": second["padding"] + second.get("dilation", 1)}),
            (f"{prefix}skip", {"stride": 1}),
            corrupted(f"{prefix}norm", "numFeatures"),
            corrupted("head", "inFeatures"),
        )
        if name in params:
            faults.setdefault(name, fault)
    return faults


@family("residual-faults", "hard", levels=True)
def residual_faults(rng: Rng, level: int) -> Problem:
    """Ask to mend corrupted parameters in a residual network, at its recorded size."""
    net, prefixes = _residual_network(rng, 2 + 4 * level)
    faults = _draw_faults(rng, net, prefixes, (2, 5, 9, 18, 28)[level - 1])
    start = with_params(net.graph(), faults)
    spec = (
        f"A bad merge corrupted parameters in {plural(len(faults), 'layer')} of this residual "
        "network. Make it run again at its recorded size; any repair that does so will do."
    )
    free = (
        "inChannels",
        "outChannels",
        "kernelSize",
        "stride",
        "padding",
        "numFeatures",
        "inFeatures",
    )
    requirements = [
        *net.interface(),
        Keep(free=free),
        OnlyAdd(),
        MaxChanges(limit=len(faults)),
        NoErasers(),
        *size_targets(rng, net.report(), level),
    ]
    return Problem(spec, start, requirements, param_edits(start, net.graph()))


def _upsampling(rng: Rng, small: int, large: int) -> tuple[int, int, int]:
    """Return a kernel, padding and output padding that take `small` to `large` at stride 2."""
    reach = large - 2 * (small - 1)
    kernel = rng.between(max(2, reach - 1), 6)
    padding = max(0, (kernel - reach + 1) // 2)
    return kernel, padding, reach - kernel + 2 * padding


@family("unet-skips", "hard", levels=True)
def unet_skips(rng: Rng, level: int) -> Problem:
    """Ask to refit a U-Net's decoder, so that its skips line up."""
    depth = level + 1
    classes = rng.between(2, 30)
    height, width = (rng.between(12 << depth, 24 << depth) | 1 for _ in range(2))
    net = Net()
    taken = rng.pick(1, 3, 4)
    net.input("image", taken, height, width)
    for i in range(1, depth + 1):
        given = 12 * i + rng.between(4, 27)
        kernel = rng.pick(3, 5)
        net.conv(
            f"enc{i}", taken, given, kernel, padding=kernel // 2 if i == 1 else rng.between(0, 2)
        )
        net.add(f"skip{i}", "relu")
        if rng.chance():
            net.add(
                f"down{i}", "maxpool2d", kernelSize=rng.pick(2, 3), stride=2, ceilMode=rng.chance()
            )
        else:
            net.conv(
                f"down{i}", given, given, rng.pick(2, 3, 4), stride=2, padding=rng.between(0, 1)
            )
        taken = given
    frozen = tuple(c.name for c in net.components if c.name.startswith(("enc", "down")))
    shape_of = {node.name: node.shape for node in verify(net.graph()).nodes}

    naive: Faults = {}
    sizes = shape_of[net.last][2:]
    for i in range(depth, 0, -1):
        _, skipped, *target = shape_of[f"skip{i}"]
        raised, given = (12 * i + rng.between(4, 27 * level) for _ in range(2))
        axes = zip(*(_upsampling(rng, small, large) for small, large in zip(sizes, target)))
        geometry = dict(zip(("kernelSize", "padding", "outputPadding"), map(list, axes)))
        net.add(
            f"up{i}", "transposeConv2d", inChannels=taken, outChannels=raised, stride=2, **geometry
        )
        net.add(f"join{i}", "concatenate", f"up{i}", f"skip{i}")
        # It gives back what the encoder's convolution took off the size.
        sizes = shape_of[f"down{i - 1}" if i > 1 else "image"][2:]
        kernel = rng.pick(3, 5)
        padding = (sizes[0] - target[0] + kernel - 1) // 2
        net.conv(f"dec{i}", raised + skipped, given, kernel, padding=padding)
        net.add(f"act{i}", "relu")
        naive[f"up{i}"] = {"kernelSize": 2, "padding": 0, "outputPadding": 0}
        naive[f"dec{i}"] = {"inChannels": 2 * raised, "kernelSize": 3, "padding": 1}
        taken = given
    net.conv("head", taken, classes, 3)
    net.output(classes, height, width)

    start = with_params(net.graph(), naive)
    spec = (
        "The decoder of this U-Net was written for another encoder, and its skips do not line up "
        f"on {height}x{width} images. Refit it, without touching the encoder, to the size "
        "that is asked for."
    )
    requirements = [
        *net.interface(),
        Keep(free=("inChannels", "kernelSize", "padding", "outputPadding")),
        Keep(names=frozen),
        OnlyAdd(),
        Setting(measure="kernel", low=2, high=6),
        Setting(measure="padding", high=4),
        *size_targets(rng, net.report(), level),
    ]
    return Problem(spec, start, requirements, param_edits(start, net.graph()))


@family("carry-change", "hard", levels=True)
def carry_change(rng: Rng, level: int, *, edition: int = NEWEST) -> Problem:
    """Each convolution reads a concatenation of earlier ones, so their widths form equations."""
    count = 2 + 3 * level
    sources: list[list[int]] = [[]]
    for i in range(1, count + 1):
        skips = rng.sample(range(i - 1), min(i - 1, rng.between(1, 2)))
        sources.append([*sorted(skips), i - 1])
    frozen = rng.sample(range(2, count, 2), (level + 2) // 2)
    change = [rng.pick(-1, 1) * rng.between(3, 20) for _ in range(count)]
    for i in sorted(frozen):  # neither what it gives nor what it takes may change
        change[i] = 0
        change[i - 1] = -sum(change[j] for j in sources[i][:-1])
    old = [rng.between(40, 160) + max(0, -delta) for delta in change]
    # Each works at a resolution of its own, so that FLOPs are not just a multiple of parameters.
    windows = [(rng.pick(1, 3, 5), rng.between(1, 3)) for _ in range(count)]
    if edition > 1:  # a kernel of 1 would skip pixels of the image
        windows = [(3 if stride > kernel else kernel, stride) for kernel, stride in windows]
    stem = rng.pick("conv", "mix", "cell", "unit")
    grid = rng.between(14, 31)
    classes = rng.between(5, 40)
    pool = rng.between(7, 12)

    def build(widths: list[int], channels: int, side: int) -> Net:
        net = Net()
        net.input("image", channels, side, side)
        for i in range(count + 1):
            if len(sources[i]) > 1:
                net.add(f"cat{i}", "concatenate", *(f"map{j}" for j in sources[i]))
            taken = sum(widths[j] for j in sources[i]) or channels
            if i < count:
                kernel, stride = windows[i]
                net.conv(f"{stem}{i}", taken, widths[i], kernel, stride=stride, padding=0)
                net.add(f"act{i}", "relu")
                net.add(f"map{i}", "adaptiveAvgPool2d", outputSize=grid)
        net.add("pool", "avgpool2d", kernelSize=pool)
        net.add("flat", "flatten")
        net.linear("head", taken * (grid // pool) ** 2, classes)
        net.output(classes)
        return net

    start = build(old, 3, 32).graph()
    channels = rng.between(4, 13)
    side = rng.between(33, 97, 2)
    goal = build([width + delta for width, delta in zip(old, change)], channels, side)
    report = goal.report()
    open_joins = [i for i in range(2, count + 1) if i not in frozen]
    unpinned = rng.sample(open_joins, (0, 1, 3, 7, 12)[level - 1])
    pinned = {f"cat{i}" for i in open_joins if i not in unpinned} | {"map0"}
    spec = (
        f"Move this densely connected network to {channels}-band {side}x{side} images and to new "
        "widths. Some convolutions are pretrained and frozen, so the others must make room."
    )
    requirements = [
        *goal.interface(),
        ShapeAt(
            points=tuple(Port(name=n.name, shape=n.shape) for n in report.nodes if n.name in pinned)
        ),
        Keep(free=("shape", "inChannels", "outChannels", "inFeatures")),
        Keep(names=tuple(f"{stem}{i}" for i in sorted(frozen))),
        OnlyAdd(),
        MinWidth(width=16),
        *size_targets(rng, report, level),
    ]
    return Problem(spec, start, requirements, param_edits(start, goal.graph()))
