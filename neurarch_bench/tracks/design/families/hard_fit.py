"""Hard families that ask for a design inside a narrow feasible region."""

from __future__ import annotations

from math import ceil
from typing import Any

from ....common.editions import NEWEST
from ....common.rng import Rng
from ....economics.hardware import H100
from ....economics.roofline import Workload
from ....edits import apply_actions
from ....verifier import verify
from ..requirements import (
    ActiveParams,
    DecodeFloor,
    Keep,
    KvBytes,
    MaxChanges,
    Memory,
    MinWidth,
    OnlyAdd,
    Params,
    Port,
    Setting,
    ShapeAt,
)
from .decoders import EDGE, Decoder, serve
from .kit import ACTIVATIONS, Net, insertion, param_edits
from .registry import Problem, family
from .targets import FIRST, SECOND, bounds, size_targets


@family("exact-count", "hard", levels=True)
def exact_count(rng: Rng, level: int) -> Problem:
    """Ask for widths that hit a count. Each must divide into its norm's frozen groups to run."""
    channels = rng.between(8, 80)
    length = rng.between(1400, 3000)
    classes = rng.between(3, 90)
    groups = rng.sample((3, 5, 7, 8, 9, 11, 13, 17, 19), 2 + level)
    windows = [{"kernelSize": rng.between(2, 9), "stride": rng.pick(1, 1, 2)} for _ in groups]
    stem = rng.pick("conv", "filter", "stage", "block")
    activation = rng.pick(*ACTIVATIONS)

    def build(low: int, high: int) -> Net:
        net = Net()
        taken = channels
        net.input("signal", channels, length)
        for i, (group, window) in enumerate(zip(groups, windows), 1):
            width = group * rng.between(low // group + 1, high // group)
            net.add(f"{stem}{i}", "conv1d", inChannels=taken, outChannels=width, **window)
            net.add(f"norm{i}", "groupNorm", numGroups=group, numChannels=width)
            net.add(f"act{i}", activation)
            taken = width
        net.add("pool", "mean", dim=2)
        net.linear("head", taken, classes)
        net.output(classes)
        return net

    start = build(32, 96).graph()
    goal = build(128, 640)
    spec = (
        "For a size-matched ablation, this signal classifier must hit its targets. Choose its "
        "widths; each must still divide into the groups of its norm."
    )
    requirements = [
        *goal.interface(),
        Keep(free=("inChannels", "outChannels", "numChannels", "inFeatures")),
        OnlyAdd(),
        MinWidth(width=128),
        *size_targets(rng, goal.report(), level),
    ]
    return Problem(spec, start, requirements, param_edits(start, goal.graph()))


@family("branch-shapes", "hard", levels=True)
def branch_shapes(rng: Rng, level: int, *, edition: int = NEWEST) -> Problem:
    """Ask for the layers that give marked places of a branching frame their shapes."""
    frame = Net()
    reference = []
    points = []

    def mark(name: str, source: str, shape: list[int], kind: str, **params: Any) -> list[int]:
        """Add a marker of that shape, and the layer that the reference puts before it."""
        frame.add(name, "identity", frame.add(f"{name}_in", "identity", source))
        reference.append(insertion(f"{name}_in", f"{name}_layer", kind, **params))
        points.append(Port(name=name, shape=(1, *shape)))
        return shape

    def window(stride: int) -> tuple[list[int], list[int], int]:
        """Draw a kernel and a padding, and return them with the stride."""
        if edition == 1:  # it let a window skip inputs, or lie wholly in the padding
            kernel = [rng.between(2, 7) for _ in range(2)]
            return kernel, [rng.between(0, 2) for _ in kernel], stride
        kernel = [rng.between(max(2, stride), 7) for _ in range(2)]
        return kernel, [rng.between(0, min(2, size - 1)) for size in kernel], stride

    def convolve(
        name: str, source: str, x: list[int], geometry: tuple[list[int], list[int], int]
    ) -> list[int]:
        kernel, padding, stride = geometry
        sizes = [(n + 2 * p - k) // stride + 1 for n, k, p in zip(x[1:], kernel, padding)]
        given = rng.between(17, 79) if level < 5 else rng.between(101, 499, 2)
        params = {"inChannels": x[0], "outChannels": given, "kernelSize": kernel}
        return mark(
            name, source, [given, *sizes], "conv2d", **params, stride=stride, padding=padding
        )

    hops = (2, 3, 5, 7, 12)[level - 1]
    # At worst each hop takes 6 off a side, and two also divide it by 3. What is left must hold a
    # window of 7. Edition 1 did not see to that, and a few of its tasks are void.
    least = 181 if edition == 1 else max(181, 9 * (6 * hops + 7))
    x = [3, rng.between(least, least + 239), rng.between(least, least + 239)]
    last = frame.input("photo", *x)
    strided = rng.sample(range(hops), 2)
    fused = rng.between(0, hops - 1)
    mapped = rng.between(0, hops - 1)
    for hop in range(hops):
        stride = rng.pick(2, 3) if hop in strided else 1
        x = convolve(f"stage{hop + 1}", last, x, window(stride))
        last = frame.last
        if hop == fused:
            kernel, padding, stride = geometry = window(rng.between(2, 4))
            sizes = [
                (n - 1) * stride + k - 2 * p + rng.between(0, stride - 1)
                for n, k, p in zip(x[1:], kernel, padding)
            ]
            bands = [rng.between(1, 6), *sizes]
            side = convolve("thermal_features", frame.input("thermal", *bands), bands, geometry)
            last = frame.add("fused", "concatenate", last, "thermal_features")
            x = [x[0] + side[0], *x[1:]]
        if hop == mapped:
            frame.output(*convolve("heat", last, x, window(rng.between(1, 3))), name="heatmap")
    frame.add("pooled", "globalAvgPool2d", last)
    readings = rng.between(5, 60)
    frame.add("summary", "concatenate", "pooled", frame.input("sensors", readings))
    classes = rng.between(3, 50)
    mark("scores", "summary", [classes], "linear", inFeatures=x[0] + readings, outFeatures=classes)
    frame.output(classes, name="logits")

    start = frame.graph()
    spec = (
        "This frame of a sensor-fusion model has three inputs, two outputs and no weights yet. "
        "Each place for a layer is marked by a pair of identities, X_in and X. Fill them so that "
        "the shapes come out as given."
    )
    requirements = [
        *frame.interface(),
        ShapeAt(points=tuple(points)),
        Keep(),
        OnlyAdd(roles=("convolution", "linear")),
        MaxChanges(limit=len(reference)),
        Setting(measure="kernel", low=2, high=7),
        Setting(measure="padding", high=2),
        *size_targets(rng, verify(apply_actions(start, reference).graph), level),
    ]
    return Problem(spec, start, requirements, reference)


@family("serving-squeeze", "hard", levels=True)
def serving_squeeze(rng: Rng, level: int) -> Problem:
    """Ask to resize a decoder to match a capacity, a cache, a memory and a decode time at once."""
    context = 2 ** (14 + level)
    decoder = Decoder.draw(rng, EDGE, [context])._replace(width=3072, head_dim=128, tied=False)
    fixed = [
        {
            "numLayers": rng.between(2, 5),
            "windowSize": rng.between(context // 16, context * 3 // 4) if i else None,
            "numExperts": rng.between(6, 16),
            "topK": rng.between(2, 4),
        }
        for i in range((2, 4, 6, 10, 18)[level - 1])
    ]
    start = decoder.build(*(stack | {"numKVHeads": 24, "ffDim": 2048} for stack in fixed))
    goal = decoder.build(
        *(
            stack | {"numKVHeads": rng.pick(1, 2, 3, 4, 6, 8), "ffDim": rng.between(512, 1536, 64)}
            for stack in fixed
        )
    )
    single = serve(goal, Workload(1, decoder.context, "fp8"))
    max_batch = min(24, (H100.memory - single.weight_bytes) // single.kv_bytes)
    serving = serve(goal, single.load._replace(batch=rng.between(1, max(1, max_batch))))
    load = {"batch": serving.load.batch, "context": decoder.context, "weights": "fp8"}
    profile = serving.profile
    first, second = FIRST[level - 1], SECOND[level - 1]
    spec = (
        "This hybrid decoder is to take the place of a model in production. Capacity planning is "
        "done, so resize it to match that model's capacity, cache, memory and decode time."
    )
    requirements = [
        *goal.interface(),
        Keep(free=("numKVHeads", "ffDim")),
        OnlyAdd(),
        Setting(measure="ffWidth", low=512, high=1536, multiple_of=64),
        Params(**bounds(rng, profile.params, first)),
        ActiveParams(**bounds(rng, profile.active_params, first)),
        KvBytes(**bounds(rng, 2 * profile.kv_values(1), first)),
        Memory(**load, **bounds(rng, serving.memory_bytes, second)),
        DecodeFloor(**load, **bounds(rng, ceil(serving.decode_floor * 10**6), max(second, 2_000))),
    ]
    return Problem(spec, start.graph(), requirements, param_edits(start.graph(), goal.graph()))
