"""The keyless author: a seeded grammar of MLPs, CNNs and text encoders, of any depth."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

from ...common.rng import Rng
from ...graph import Builder, Graph
from ...layers import Shape
from ...verifier import Report, verify
from .fingerprint import fingerprint, size


class Style(NamedTuple):
    """The choices that, with a body and a depth, decide a structure."""

    activation: str
    norm: bool
    dropout: bool
    residual: bool


_CHANCE_OF_ANOTHER_BLOCK = 0.6
STYLES = [Style(a, *flags) for a in ("relu", "gelu") for flags in product((False, True), repeat=3)]
Body = Callable[[Builder, Shape, Style, int, int], None]  # given a depth and a width


def _finish_block(
    net: Builder, block: int, style: Style, skip: str, norm: str, **sizes: int
) -> None:
    if style.norm:
        net.add(f"norm{block}", norm, **sizes)
    net.add(f"act{block}", style.activation)
    if style.dropout:
        net.add(f"drop{block}", "dropout", p=0.1)
    if style.residual and block:
        net.add(f"skip{block}", "add", skip, net.last)


def _mlp(net: Builder, x: Shape, style: Style, depth: int, width: int) -> None:
    for block in range(depth + 1):
        skip = net.last
        net.add(f"fc{block}", "linear", inFeatures=width if block else prod(x), outFeatures=width)
        _finish_block(net, block, style, skip, "layerNorm", normalizedShape=width)


def _flat_mlp(net: Builder, x: Shape, style: Style, depth: int, width: int) -> None:
    net.add("flat", "flatten")
    _mlp(net, x, style, depth, width)


def _cnn(net: Builder, x: Shape, style: Style, depth: int, width: int) -> None:
    for block in range(depth + 1):
        skip = net.last
        channels = {"inChannels": width if block else x[1], "outChannels": width}
        net.add(f"conv{block}", "conv2d", **channels, kernelSize=3, padding=1)
        _finish_block(net, block, style, skip, "batchNorm", numFeatures=width)
        net.add(f"pool{block}", "maxpool2d", kernelSize=3, stride=2, padding=1)
    net.add("mean", "globalAvgPool2d")


def _text(net: Builder, x: Shape, style: Style, depth: int, width: int, recurrent: bool) -> None:
    net.add("embed", "embedding", numEmbeddings=30_000, embeddingDim=width)
    if not recurrent:
        net.add("place", "positionalEncoding", embedDim=width, maxLen=x[1])
    for block in range(depth + 1):
        if recurrent:
            net.add(f"gru{block}", "gru", inputSize=width, hiddenSize=width)
        else:
            net.add(f"block{block}", "transformerBlock", embedDim=width, numHeads=4)
    net.add("mean", "globalAvgPool1d")
    _mlp(net, (1, width), style, 0, width)


def _transformer(net: Builder, x: Shape, style: Style, depth: int, width: int) -> None:
    _text(net, x, style, depth, width, recurrent=False)


def _recurrent(net: Builder, x: Shape, style: Style, depth: int, width: int) -> None:
    _text(net, x, style, depth, width, recurrent=True)


def _flat_recurrent(net: Builder, x: Shape, style: Style, depth: int, width: int) -> None:
    net.add("flat", "flatten")
    _recurrent(net, x, style, depth, width)


def _bodies(x: Shape, dtype: str) -> tuple[Body, ...]:
    if dtype == "int":
        return (_transformer, _recurrent) if len(x) == 2 else (_flat_recurrent,)
    if len(x) == 2:
        return (_mlp,)
    if len(x) == 4:
        return (_cnn, _cnn, _cnn, _flat_mlp)  # repeated, so that most draws are convolutional
    return (_flat_mlp,)


class Plan(NamedTuple):
    """All that decides a graph except its depth and its sizes."""

    x: Shape
    dtype: str
    body: Body
    style: Style

    def graph(self, depth: int, width: int = 4, classes: int = 2) -> Graph:
        net = Builder()
        net.source("x", "input", shape=list(self.x), dtype=self.dtype)
        self.body(net, self.x, self.style, depth, width)
        net.add("head", "linear", inFeatures=width, outFeatures=classes)
        net.add("scores", "output")
        return net.graph()


def propose(rng: Rng, x: Shape, dtype: str, classes: int) -> Graph:
    """Draw a graph for this input and this number of classes."""
    depth = 1
    while rng.chance(_CHANCE_OF_ANOTHER_BLOCK):
        depth += 1
    plan = Plan(x, dtype, rng.pick(*_bodies(x, dtype)), rng.pick(*STYLES))
    return plan.graph(depth, rng.between(32, 256, 16), classes)


def _plans() -> Iterator[Plan]:
    for x, dtype in product(((1, 4), (1, 1, 4, 4)), ("float", "int")):
        for body, style in product(dict.fromkeys(_bodies(x, dtype)), STYLES):
            yield Plan(x, dtype, body, style)


@cache
def _growth(plan: Plan) -> tuple[int, int]:
    """Return the number of layers at depth 1, and how many each further block adds."""
    one, two = (len(plan.graph(depth).components) for depth in (1, 2))
    return one, two - one


@lru_cache(maxsize=256)
def _structure(plan: Plan, depth: int) -> str:
    return fingerprint(verify(plan.graph(depth)))


@cache
def _kinds(plan: Plan) -> frozenset[str]:
    return _kinds_in(verify(plan.graph(1)))


def _kinds_in(report: Report) -> frozenset[str]:
    return frozenset(
        node.layer.type_name.removesuffix("2d").removesuffix("1d") for node in report.nodes
    )


def can_produce(report: Report, structure: str) -> bool:
    """Say whether the generator can write this structure, at any width and any depth.

    A plan has only one depth with the graph's number of layers, so only that one is tried.
    """
    layers = size(report)
    kinds = _kinds_in(report) - {"identity"}
    for plan in _plans():
        if _kinds(plan) == kinds:
            least, step = _growth(plan)
            extra_blocks, remainder = divmod(layers - least, step)
            if extra_blocks < 0 or remainder:
                continue
            if _structure(plan, 1 + extra_blocks) == structure:
                return True
    return False
