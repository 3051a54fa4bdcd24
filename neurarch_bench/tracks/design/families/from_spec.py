"""Core families that build a dense or convolutional model from a spec."""

from __future__ import annotations

import itertools

from ....common.rng import Rng
from ....common.text import plural
from ..requirements import Bottleneck, MinWidth, Requirement, Setting, Towers
from .kit import ACTIVATIONS, Net, count, from_scratch, path, size_requirements, stage
from .levels import STANDARD, by_level, draw_count
from .registry import Problem, family

_VERBS = ("Design", "Build", "Put together", "Lay out")
_RECORDS = ("loan application", "patient record", "sensor snapshot", "shopping session", "claim")
_IMAGES = ("satellite tiles", "tissue slides", "product photos", "weld scans", "leaf pictures")


@family("mlp", "core")
def mlp(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask for a multilayer perceptron of a given depth."""
    features = rng.between(10, 900)
    targets = rng.pick(1, rng.between(2, 12), rng.between(2, 90))
    depth = draw_count(rng, level, (1, 2), (2, 3), (2, 5), (5, 8), (8, 12))
    widths = [rng.between(48, 640, 8) for _ in range(depth)]
    norm = rng.pick(None, "batchNorm", "layerNorm")
    dropout = rng.chance(0.3)
    if level < STANDARD:
        norm, dropout = None, False
    role = rng.pick("nonlinearity", "nonlinearity", "relu")
    activation = "relu" if role == "relu" else rng.pick(*ACTIVATIONS)

    net = Net()
    net.input(rng.pick("features", "row", "x"), features)
    for i, (taken, width) in enumerate(zip([features, *widths], widths), 1):
        net.linear(f"fc{i}", taken, width)
        if norm == "batchNorm":
            net.add(f"norm{i}", "batchNorm1d", numFeatures=width)
        elif norm:
            net.add(f"norm{i}", norm, normalizedShape=width)
        net.add(f"act{i}", activation)
        if dropout:
            net.add(f"drop{i}", "dropout", p=0.1)
    net.linear("head", widths[-1], targets)
    net.output(targets)

    hidden = ["linear", norm, role] if norm else ["linear", role]
    if dropout:
        hidden.append("dropout")
    aim = (
        rng.pick(f"one of {targets} classes", f"{targets} numbers") if targets > 1 else "one score"
    )
    spec = (
        f"{rng.pick(*_VERBS)} a multilayer perceptron with {plural(depth, 'hidden layer')} "
        f"that maps the {features} features of a {rng.pick(*_RECORDS)} to {aim}."
    )
    requirements = [
        path(stage(*hidden, times=len(widths)), stage("linear")),
        count("linear", len(widths) + 1),
        *size_requirements(rng, level, net.params()),
        MinWidth(width=rng.between(16, 48, 8)),
    ]
    return from_scratch(spec, net, requirements)


@family("autoencoder", "core")
def autoencoder(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask for an autoencoder with a code of a given size."""
    code = rng.between(8, 64)
    depth = draw_count(rng, level, (2, 2), (2, 3), (2, 4), (4, 5), (5, 7))
    side = rng.between(14, 40)
    sizes = rng.pick((rng.between(200, 2000),), (rng.between(200, 2000),), (1, side, side))
    features = sizes[0] if len(sizes) == 1 else side * side
    hidden = sorted((rng.between(72, 512, 8) for _ in range(depth - 1)), reverse=True)
    widths = [features, *hidden, code, *reversed(hidden), features]
    activation = rng.pick(*ACTIVATIONS)

    net = Net()
    net.input("sample", *sizes)
    if len(sizes) > 1:
        net.add("flat", "flatten")
    for i, (taken, given) in enumerate(itertools.pairwise(widths)):
        name = f"enc{i + 1}" if i < depth else f"dec{i - depth + 1}"
        net.linear(name, taken, given)
        if i % depth != depth - 1:
            net.add(f"{name}_act", activation)
    if len(sizes) > 1:
        net.add("unflat", "reshape", shape=[1, *sizes])
    net.output(*sizes)

    signal = rng.pick("spectra", "gene expression profiles", "vibration traces", "load curves")
    data = f"{signal} of {features} values" if len(sizes) == 1 else f"{side}x{side} grey images"
    spec = (
        f"{rng.pick(*_VERBS)} an autoencoder that squeezes {data} into a code of {code} values and "
        "reconstructs them from that code alone."
    )
    half = (stage("linear", "nonlinearity", times=depth - 1), stage("linear"))
    requirements = [
        Bottleneck(low=code, high=code, depth=depth),
        path(*half, *half),
        *size_requirements(rng, level, net.params()),
        MinWidth(width=code),
    ]
    return from_scratch(spec, net, requirements)


@family("cnn", "core")
def cnn(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask for a convolutional classifier of a given number of stages."""
    channels = rng.pick(1, 3, 3, 4)
    classes = rng.between(2, 200)
    height = rng.between(28, 160)
    width = rng.pick(height, rng.between(28, 160))
    stages = draw_count(rng, level, (1, 2), (2, 3), (2, 4), (3, 4), (4, 4))
    convs = draw_count(rng, level, (1, 1), (1, 1), (1, 2), (2, 3), (3, 4))
    norm = rng.chance() and level >= STANDARD
    base = rng.between(16, 64, 4)
    activation = rng.pick(*ACTIVATIONS)

    net = Net()
    net.input(rng.pick("image", "pixels"), channels, height, width)
    taken = channels
    for number in range(1, stages + 1):
        for conv in range(1, convs + 1):
            net.conv(f"conv{number}_{conv}", taken, base * number, 3)
            taken = base * number
            if norm:
                net.add(f"norm{number}_{conv}", "batchNorm2d", numFeatures=taken)
            net.add(f"act{number}_{conv}", activation)
        net.add(f"pool{number}", "maxpool2d", kernelSize=2)
    net.add("gap", "globalAvgPool2d")
    net.linear("head", taken, classes)
    net.output(classes)

    unit = ["convolution", "norm", "nonlinearity"] if norm else ["convolution", "nonlinearity"]
    spec = (
        f"{rng.pick(*_VERBS)} a convolutional network of {plural(stages, 'stage')} that sorts "
        f"{channels}-channel {height}x{width} {rng.pick(*_IMAGES)} into {classes} classes."
    )
    requirements = [
        path(stage(*unit * convs, "pooling", times=stages), stage("linear")),
        count("convolution", stages * convs),
        count("linear", 1),
        Setting(measure="kernel", low=3, high=rng.pick(5, 7)),
        Setting(measure="padding", high=3),
        *size_requirements(rng, level, net.params()),
        MinWidth(width=rng.pick(8, 12, 16)),
    ]
    return from_scratch(spec, net, requirements)


@family("two-tower", "core")
def two_tower(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask for a retrieval model whose two towers meet in one dot product."""
    names = rng.pick(
        ("user", "item"), ("query", "document"), ("rider", "driver"), ("job", "seeker")
    )
    size = rng.between(16, 128, 8)
    cosine = rng.chance()
    activation = rng.pick(*ACTIVATIONS)

    net = Net()
    ends: list[str] = []
    paths: list[Requirement] = []
    for name in names:
        takes_ids = name == names[1] and rng.chance(by_level(level, 0, 0.25, 0.5, 0.75, 1))
        if takes_ids:
            taken = rng.between(24, 96, 8)
            net.input(name, rng.between(4, 40), vocabulary=rng.between(500, 5000))
            rows = net.inputs[-1].vocabulary
            net.add(f"{name}_bag", "embeddingBag", numEmbeddings=rows, embeddingDim=taken)
        else:
            taken = rng.between(12, 400)
            net.input(name, taken)
        depth = draw_count(rng, level, (1, 1), (1, 2), (1, 3), (3, 4), (4, 6))
        for i in range(1, depth + 1):
            width = rng.between(64, 384, 8)
            net.linear(f"{name}_fc{i}", taken, width)
            net.add(f"{name}_act{i}", activation)
            taken = width
        net.linear(f"{name}_vector", taken, size)
        ends.append(net.add(f"{name}_unit", "l2Normalize") if cosine else net.last)
        stages = [stage("embedding")] if takes_ids else []
        stages.append(stage("linear", "nonlinearity", times=depth))
        stages.append(stage("linear", "l2Normalize") if cosine else stage("linear"))
        paths.append(path(*stages, sources=[name]))
    net.add("score", "dotProduct", *ends)
    net.output(1)

    spec = (
        f"{rng.pick(*_VERBS)} a two-tower retrieval model that scores each {names[0]} against "
        f"each {names[1]}, by the {'cosine' if cosine else 'dot product'} of two vectors of "
        f"{size} values."
    )
    requirements = [
        Towers(inputs=names, size=size),
        *paths,
        *size_requirements(rng, level, net.params()),
        MinWidth(width=16),
    ]
    return from_scratch(spec, net, requirements)
