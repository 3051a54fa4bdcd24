"""Hard families that mend or refit a large given network."""

from __future__ import annotations

from typing import Any

from ....common.rng import Rng
from ....common.text import plural
from ....verifier import verify
from ..requirements import Keep, MaxChanges, MinWidth, OnlyAdd, Params, Port, Setting, ShapeAt
from .kit import Net, param_edits, with_params
from .registry import Problem, family
from .tolerance import bounds

Faults = dict[str, dict[str, Any]]


def _residual_network(rng: Rng, blocks: int) -> tuple[Net, list[str]]:
    net = Net()
    height, width, channels = rng.between(65, 199), rng.between(65, 199), rng.between(20, 44)
    net.input("image", 3, height, width)
    net.conv("stem", 3, channels, 3)
    stem = rng.pick("b", "block", "res", "unit")
    prefixes = [f"{stem}{number}_" for number in range(1, blocks + 1)]
    strided = rng.sample(prefixes, min(4, blocks // 2))
    for prefix in prefixes:
        entry, taken, middle = net.last, channels, rng.between(16, 96)
        stride = {"stride": 2} if prefix in strided else {}
        if stride:
            channels += rng.between(8, 30)
            height, width = (height + 1) // 2, (width + 1) // 2
        net.conv(f"{prefix}conv1", taken, middle, rng.pick(1, 3, 3, 5), **stride)
        net.add(f"{prefix}act", "relu")
        kernel, dilation = rng.pick(3, 3, 5), rng.pick(1, 1, 2, 3)
        dilated = {"dilation": dilation, "padding": kernel // 2 * dilation} if dilation > 1 else {}
        net.conv(f"{prefix}conv2", middle, channels, kernel, bias=False, **dilated)
        branch = net.add(f"{prefix}norm", "batchNorm2d", numFeatures=channels)
        shortcut = (
            net.conv(f"{prefix}skip", taken, channels, 1, entry, **stride) if stride else entry
        )
        net.add(f"{prefix}add", "add", branch, shortcut)
        net.add(f"{prefix}out", "relu")
    net.conv("squeeze", channels, 4, 1)
    net.add("flat", "flatten")
    net.linear("head", 4 * height * width, classes := rng.between(5, 40))
    net.output(classes)
    return net, prefixes


def _break(rng: Rng, net: Net, prefixes: list[str], count: int, silent: bool) -> Faults:
    """Faults in `count` layers. Most can be mended in two ways, which differ in parameters."""
    params = {component.name: component.params for component in net.components}
    faults: Faults = {}

    def other(size: int) -> int:
        return size + rng.pick(-1, 1) * rng.between(2, 12)

    crowded = rng.sample(prefixes, count - count // 4)  # fewer blocks than faults, so some share
    while len(faults) < count - silent:
        prefix = crowded[len(faults)] if len(faults) < len(crowded) else rng.pick(*crowded)
        first, second = f"{prefix}conv1", f"{prefix}conv2"
        options: list[tuple[str, dict[str, Any]]] = []
        if first not in faults and second not in faults:
            options += 2 * [
                (first, {"outChannels": other(params[first]["outChannels"])}),
                (second, {"inChannels": other(params[second]["inChannels"])}),
            ]
        if faults:
            options += [
                (second, {"kernelSize": 8 - params[second]["kernelSize"]}),
                (
                    second,
                    {"padding": params[second]["padding"] + params[second].get("dilation", 1)},
                ),
                (f"{prefix}norm", {"numFeatures": other(params[second]["outChannels"])}),
                (f"{prefix}skip", {"stride": 1}),
                ("head", {"inFeatures": params["head"]["inFeatures"] + 4 * rng.between(1, 9)}),
            ]
        if options := [
            (name, fault) for name, fault in options if name in params and name not in faults
        ]:
            name, faults[name] = rng.pick(*options)
    if silent:  # this one runs, and shows only in the count
        name = rng.pick(*(f"{prefix}conv1" for prefix in prefixes if prefix not in crowded))
        kernel = rng.pick(*(k for k in (1, 3, 5) if k != params[name]["kernelSize"]))
        faults[name] = {"kernelSize": kernel, "padding": kernel // 2}
    return faults


@family("residual-faults", "hard", levels=True)
def residual_faults(rng: Rng, level: int) -> Problem:
    net, prefixes = _residual_network(rng, 2 + 4 * level)
    faults = _break(rng, net, prefixes, 2 * level, silent=level == 5)
    start = with_params(net.graph(), faults)
    spec = (
        f"A bad merge corrupted parameters in {plural(len(faults), 'layer')} of this residual "
        "network. Make it run again, with the parameter count of the original."
    )
    if level == 5:
        spec += " One of the corrupted layers still runs, and shows only in the count."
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
        Params(**bounds(rng, net.params(), level)),
    ]
    return Problem(spec, start, requirements, param_edits(start, net.graph()))


def _upsampling(rng: Rng, small: int, large: int) -> tuple[int, int, int]:
    """The kernel, padding and output padding that take `small` to `large` at stride 2."""
    reach = large - 2 * (small - 1)
    kernel = rng.between(max(2, reach - 1), 6)
    padding = max(0, (kernel - reach + 1) // 2)
    return kernel, padding, reach - kernel + 2 * padding


@family("unet-skips", "hard", levels=True)
def unet_skips(rng: Rng, level: int) -> Problem:
    depth, classes = level + 1, rng.between(2, 30)
    height, width = (rng.between(12 << depth, 24 << depth) | 1 for _ in range(2))
    net = Net()
    net.input("image", taken := rng.pick(1, 3, 4), height, width)
    for i in range(1, depth + 1):
        given, kernel = 12 * i + rng.between(4, 27), rng.pick(3, 5)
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
        raised, given = 12 * i + rng.between(0, 19), 12 * i + rng.between(4, 27)
        axes = zip(*(_upsampling(rng, small, large) for small, large in zip(sizes, target)))
        geometry = dict(zip(("kernelSize", "padding", "outputPadding"), map(list, axes)))
        net.add(
            f"up{i}", "transposeConv2d", inChannels=taken, outChannels=raised, stride=2, **geometry
        )
        net.add(f"join{i}", "concatenate", f"up{i}", f"skip{i}")
        # It gives back what the encoder's convolution took off the size.
        sizes, kernel = shape_of[f"down{i - 1}" if i > 1 else "image"][2:], rng.pick(3, 5)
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
        f"on {height}x{width} images. Refit it, without touching the encoder, to a parameter "
        "target."
    )
    requirements = [
        *net.interface(),
        Keep(names=frozen),
        Keep(free=("inChannels", "kernelSize", "padding", "outputPadding")),
        OnlyAdd(),
        Setting(measure="kernel", low=2, high=6),
        Params(**bounds(rng, net.params(), level)),
    ]
    return Problem(spec, start, requirements, param_edits(start, net.graph()))


@family("carry-change", "hard", levels=True)
def carry_change(rng: Rng, level: int) -> Problem:
    """Each convolution reads a concatenation of earlier ones, so their widths form equations."""
    count = 2 + 3 * level
    sources = [
        [*sorted(rng.sample(range(i - 1), min(i - 1, rng.between(1, 2)))), i - 1]
        for i in range(1, count + 1)
    ]
    sources.insert(0, [])
    frozen = rng.sample(range(2, count, 2), (level + 1) // 2 + level // 2 * (level > 2))
    change = [rng.pick(-1, 1) * rng.between(3, 20) for _ in range(count)]
    for i in sorted(frozen):  # neither what it gives nor what it takes may change
        change[i], change[i - 1] = 0, -sum(change[j] for j in sources[i][:-1])
    old = [rng.between(24, 96) + max(0, -delta) for delta in change]
    kernels, classes = [rng.pick(1, 3) for _ in range(count)], rng.between(5, 40)
    stem, pool = rng.pick("conv", "mix", "cell", "unit"), rng.between(4, 9)

    def build(widths: list[int], channels: int, side: int) -> Net:
        net = Net()
        net.input("image", channels, side, side)
        for i in range(count + 1):
            if len(sources[i]) > 1:
                net.add(f"cat{i}", "concatenate", *(f"act{j}" for j in sources[i]))
            taken = sum(widths[j] for j in sources[i]) or channels
            if i < count:
                net.conv(f"{stem}{i}", taken, widths[i], kernels[i])
                net.add(f"act{i}", "relu")
        net.add("pool", "avgpool2d", kernelSize=pool)
        net.add("flat", "flatten")
        net.linear("head", taken * (side // pool) ** 2, classes)
        net.output(classes)
        return net

    start = build(old, 3, 32).graph()
    channels, side = rng.between(4, 13), rng.between(17, 47, 2)
    goal = build([width + delta for width, delta in zip(old, change)], channels, side)
    report = goal.report()
    open_joins = [i for i in range(2, count + 1) if i not in frozen]
    unpinned = rng.sample(open_joins, (level - 1) // 2)
    pinned = {f"cat{i}" for i in open_joins if i not in unpinned} | {"act0"}
    spec = (
        f"Move this densely connected network to {channels}-band {side}x{side} images and to new "
        "widths. Some convolutions are pretrained and frozen, so the others must make room."
    )
    requirements = [
        *goal.interface(),
        ShapeAt(
            points=tuple(Port(name=n.name, shape=n.shape) for n in report.nodes if n.name in pinned)
        ),
        Keep(names=tuple(f"{stem}{i}" for i in sorted(frozen))),
        Keep(free=("shape", "inChannels", "outChannels", "inFeatures")),
        OnlyAdd(),
        MinWidth(width=16),
        Params(**bounds(rng, report.params or 0, level)),
    ]
    return Problem(spec, start, requirements, param_edits(start, goal.graph()))
