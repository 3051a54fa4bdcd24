"""From a sketch to a graph. Each public method of `_Draft` is a word of a sketch."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from ...common.errors import GraphError
from ...graph import Builder, Graph
from ...layers import KINDS, Shape
from ...layers.base import Fault
from ...verifier import verify
from .budgets import overruns
from .problems import LearningProblem
from .sketches import Sketch, SketchStep, resized

_RECURRENT = ("gru", "lstm", "rnn", "bigru", "bilstm")
_CONV_DEFAULTS = {"stride": 1, "dilation": 1, "groups": 1, "padding": 0}
_NARROWEST = 0.1  # the least factor on a sketch's widths that `fitted` tries
_BISECTIONS = 8


class _Value(NamedTuple):
    """A tensor of the graph that is being drafted, named after the layer that gives it."""

    name: str
    shape: Shape
    channels_first: bool = False  # as convolutions want it; it is transposed only when it must be

    @property
    def width(self) -> int:
        return self.shape[1 if self.channels_first else -1]


class _Draft:
    """A draft builds the graph of one sketch, working out each layer's sizes from its input."""

    def __init__(self, problem: LearningProblem) -> None:
        self._graph = Builder()
        self._problem = problem
        self._inputs = []
        for name, sizes, vocabulary in problem.inputs:
            dtype = {"dtype": "int"} if vocabulary else {}
            self._graph.source(name, "input", shape=[1, *sizes], **dtype)
            self._inputs.append(_Value(name, (1, *sizes), len(sizes) == 3))

    def _layer(self, kind: str, *sources: _Value, **params: Any) -> _Value:
        layer = KINDS[kind].read(params, [])
        ranks = {len(source.shape) for source in sources}
        takes = KINDS[kind].takes
        if layer is None or list(layer.faults()) or len(ranks) > 1:
            raise GraphError(f"{kind} cannot be built with {params}")
        if not takes.min_rank <= min(ranks) <= takes.max_rank:
            raise GraphError(f"{kind} does not take {sources[0].shape}")
        try:
            shape = layer.infer([source.shape for source in sources])
        except Fault as fault:
            raise GraphError(f"{kind}: {fault.message}") from None
        name = f"{kind}{len(self._graph.components) - len(self._inputs) + 1}"
        self._graph.add(name, kind, *(source.name for source in sources), **params)
        return _Value(name, shape, sources[0].channels_first and len(shape) > 2)

    def _laid_out(self, x: _Value, channels_first: bool) -> _Value:
        """Return the value with its channels first or last, transposing a sequence if need be."""
        if len(x.shape) != 3 or x.channels_first == channels_first:
            return x
        return self._layer("transpose", x, dim0=1, dim1=2)._replace(channels_first=channels_first)

    def _features_last(self, x: _Value) -> _Value:
        """Return the value with its features last. An image becomes a sequence of its pixels."""
        if len(x.shape) == 4:
            x = self._layer("flatten", x, startDim=2)
        return self._laid_out(x, False)

    def _run(self, sketch: Sequence[SketchStep], x: _Value) -> _Value:
        for name, numbers, branches in sketch:
            if name == "in":
                x = self._inputs[numbers[0]]
            elif branches:
                x = self._join(name, x, [self._run(branch, x) for branch in branches])
            elif name in _RECURRENT:
                x = self._recurrent(name, x, *numbers)
            elif hasattr(self, name):
                x = getattr(self, name)(x, *numbers)
            else:  # an activation
                x = self._layer(name, x)
        return x

    def _join(self, how: str, x: _Value, parts: list[_Value]) -> _Value:
        if how == "res":
            how, parts = "add", [x, *parts]
        if how == "stack":
            return self._layer("stack", *parts)
        if how == "weigh":  # the second branch's positions, summed with the first one's weights
            weights, values = self._laid_out(parts[0], True), self._features_last(parts[1])
            return self.flat(self._layer("matmul", weights, values))
        rank = max(len(part.shape) for part in parts)
        lead = next(part for part in parts if len(part.shape) == rank)
        axis = 1 if lead.channels_first else -1
        joined: list[_Value] = []
        for part in parts:
            if how != "cat" and 1 not in (part.width, lead.width) and part.width != lead.width:
                part = self.linear(part, lead.width)
            if len(part.shape) < rank:
                part = self._layer("unsqueeze", part, dim=1)
            part = self._laid_out(part, lead.channels_first)
            joined.append(self._layer("identity", part) if part in joined else part)
        if how == "cat":
            return self._layer("concatenate", *joined, dim=axis)
        return self._layer({"add": "add", "mul": "multiply"}[how], *joined)

    def _recurrent(self, name: str, x: _Value, width: int) -> _Value:
        both = {"bidirectional": True} if name.startswith("bi") else {}
        kind = name.removeprefix("bi")
        return self._layer(
            kind, self._features_last(x), inputSize=x.width, hiddenSize=width, **both
        )

    def _convolve(self, x: _Value, width: int, kernel: int, **more: int) -> _Value:
        changed = {key: value for key, value in more.items() if value != _CONV_DEFAULTS[key]}
        sizes = {"inChannels": x.width, "outChannels": width, "kernelSize": kernel}
        kind = "conv2d" if len(x.shape) == 4 else "conv1d"
        return self._layer(kind, self._laid_out(x, True), **sizes, **changed)

    def _over_positions(self, kind: str, x: _Value) -> _Value:
        if len(x.shape) == 4:
            x = self._layer("flatten", x, startDim=2)
        if len(x.shape) != 3:
            raise GraphError(f"{kind} needs positions")
        return self._layer(kind, x, dim=2 if x.channels_first else 1)

    def embed(self, x: _Value, width: int) -> _Value:
        sizes = {tensor.vocabulary for tensor in self._problem.inputs if tensor.vocabulary}
        return self._layer("embedding", x, numEmbeddings=max(sizes, default=1), embeddingDim=width)

    def linear(self, x: _Value, width: int) -> _Value:
        if len(x.shape) == 4:
            return self._convolve(x, width, 1)
        return self._layer("linear", self._features_last(x), inFeatures=x.width, outFeatures=width)

    def glu(self, x: _Value, width: int) -> _Value:
        x = self.linear(x, 2 * width)
        return self._layer("glu", x, dim=1 if x.channels_first else -1)

    def gate(self, x: _Value, width: int) -> _Value:
        x = self._laid_out(x, False)
        opened = self._layer("silu", self.linear(x, width))
        return self._layer("multiply", opened, self.linear(x, width))

    def product(self, x: _Value, width: int) -> _Value:
        x = self._laid_out(x, False)
        return self._layer("multiply", self.linear(x, width), self.linear(x, width))

    def square(self, x: _Value) -> _Value:
        return self._layer("multiply", x, self._layer("identity", x))

    def swiglu(self, x: _Value, width: int) -> _Value:
        return self._layer(
            "swiglu", self._features_last(x), embedDim=x.width, ffDim=width, bias=True
        )

    def prelu(self, x: _Value) -> _Value:
        has_channels = x.channels_first or len(x.shape) == 2
        return self._layer("prelu", x, numParameters=x.width if has_channels else 1)

    def conv(self, x: _Value, width: int, kernel: int, dilation: int = 1) -> _Value:
        return self._convolve(x, width, kernel, dilation=dilation, padding=kernel // 2 * dilation)

    def down(self, x: _Value, width: int, kernel: int, stride: int = 1) -> _Value:
        return self._convolve(x, width, kernel, stride=stride)

    def causal(self, x: _Value, width: int, kernel: int, dilation: int = 1) -> _Value:
        x = self._layer("pad", self._laid_out(x, True), dim=2, before=(kernel - 1) * dilation)
        return self._convolve(x, width, kernel, dilation=dilation)

    def depthwise(self, x: _Value, kernel: int) -> _Value:
        return self._convolve(x, x.width, kernel, padding=kernel // 2, groups=x.width)

    def pool(self, x: _Value) -> _Value:
        kind = "maxpool2d" if len(x.shape) == 4 else "maxpool1d"
        return self._layer(kind, self._laid_out(x, True), kernelSize=2)

    def mix(self, x: _Value, width: int) -> _Value:
        """Apply a linear layer along the positions."""
        x = self._layer("flatten", x, startDim=2) if len(x.shape) == 4 else self._laid_out(x, True)
        return self._layer("linear", x, inFeatures=x.shape[-1], outFeatures=width)

    def norm(self, x: _Value) -> _Value:
        if x.channels_first:
            return self._layer("groupNorm", x, numGroups=1, numChannels=x.width)
        return self._layer("layerNorm", x, normalizedShape=x.width)

    def rms(self, x: _Value) -> _Value:
        return self._layer("rmsNorm", self._features_last(x), normalizedShape=x.width)

    def batchnorm(self, x: _Value) -> _Value:
        return self._layer("batchNorm", self._laid_out(x, True), numFeatures=x.width)

    def dropout(self, x: _Value, percent: int) -> _Value:
        return self._layer("dropout", x, p=percent / 100)

    def positions(self, x: _Value) -> _Value:
        x = self._features_last(x)
        return self._layer("learnedPositionalEmbedding", x, embedDim=x.width, maxLen=x.shape[1])

    def attend(self, x: _Value, width: int, heads: int, causal: int = 0) -> _Value:
        sizes = {"numHeads": heads, "numKVHeads": heads, "headDim": max(1, width // heads)}
        flags = {"bias": True, "causal": bool(causal)}
        return self._layer(
            "groupedQueryAttention", self._features_last(x), embedDim=x.width, **sizes, **flags
        )

    def block(self, x: _Value, width: int) -> _Value:
        heads = 2 if x.width % 2 == 0 else 1
        sizes = {"embedDim": x.width, "numHeads": heads, "ffDim": width}
        return self._layer("transformerBlock", self._features_last(x), **sizes)

    def focus(self, x: _Value) -> _Value:
        """Apply a softmax along the positions."""
        return self._over_positions("softmax", x)

    def mean(self, x: _Value) -> _Value:
        return self._over_positions("mean", x)

    def sum(self, x: _Value) -> _Value:
        return self._over_positions("sum", x)

    def max(self, x: _Value) -> _Value:
        return self._over_positions("max", x)

    def final(self, x: _Value) -> _Value:
        return self._layer("select", self._features_last(x), dim=1, index=-1)

    def recent(self, x: _Value, count: int) -> _Value:
        x = self._features_last(x)
        return self._layer("slice", x, dim=1, start=max(0, x.shape[1] - count), end=x.shape[1])

    def tokens(self, x: _Value) -> _Value:
        """Make a sequence of a vector, with one token for each of its values."""
        return self._layer("unsqueeze", x, dim=2)

    def rows(self, x: _Value) -> _Value:
        """Make a sequence of an image, with one token for each of its rows."""
        return self._layer("flatten", x, endDim=2)._replace(channels_first=False)

    def flat(self, x: _Value) -> _Value:
        return x if len(x.shape) == 2 else self._layer("flatten", x)

    def _finish(self, sketch: Sketch) -> Graph:
        """Run the sketch, and end it with a linear layer that gives the problem's output."""
        x = self._run(sketch, self._inputs[0])
        wanted = (1, *self._problem.output)
        if len(x.shape) == len(wanted):
            x = self.linear(x, wanted[-1])
        else:
            x = self.linear(self.flat(x), prod(wanted))
            if len(wanted) > 2:
                x = self._layer("reshape", x, shape=list(wanted))
        if x.shape != wanted:
            raise GraphError(f"it gives {x.shape}")
        self._graph.add("output", "output", x.name)
        return self._graph.graph()


def draft(problem: LearningProblem, sketch: Sketch) -> Graph | None:
    """Return the sketch's graph, or None unless it runs and is within the budgets."""
    try:
        graph = _Draft(problem)._finish(sketch)
    except GraphError:
        return None
    report = verify(graph)
    return graph if report.ok and not any(overruns(report)) else None


def fitted(problem: LearningProblem, sketch: Sketch, most: float = 8.0) -> Sketch | None:
    """Return the sketch as wide as the budgets allow, up to `most` times its widths."""
    widest = resized(sketch, most)
    if draft(problem, widest):
        return widest
    low, high = _NARROWEST, most
    best = None
    for _ in range(_BISECTIONS):
        factor = (low * high) ** 0.5
        candidate = resized(sketch, factor)
        if draft(problem, candidate):
            low, best = factor, candidate
        else:
            high = factor
    return best
