"""Turn an offline model into one that streams, at the same size and with the same history."""

from __future__ import annotations

from typing import NamedTuple

from ....common.rng import Rng
from ..requirements import Causal, Count, Covers, FullResolution, MinWidth, Params, Works
from .budgets import dilations
from .kit import ACTIVATIONS, Net, edits_between
from .registry import Problem, family

# The level from which a start has each offline habit.
_NORMS = 2
_RECURRENCE = 3
_GATE = 4
_STRIDES = 5
_USES = (
    ("spectra", "cleans recorded speech", "a live call"),
    ("meters", "finds faults in a day's meter readings", "readings as they arrive"),
    ("frames", "labels the notes in a recording", "a live performance"),
)


class StreamingModel(NamedTuple):
    """The sizes and choices that the offline model and the streaming one share."""

    level: int
    name: str
    steps: int
    channels: int
    width: int
    targets: int
    kernel: int
    dilations: list[int]
    activation: str
    norm: str
    gate: str  # "pooled" or "attention"
    stride: int

    @property
    def span(self) -> int:
        return (self.kernel - 1) * sum(self.dilations)


@family("make-it-stream", "behaviour", levels=True)
def make_it_stream(rng: Rng, level: int) -> Problem:
    """Ask to make an offline model causal, at the same size and with the same history."""
    name, offline_use, live_use = rng.pick(*_USES)
    kernel = rng.pick(3, 5)
    layers = rng.between(2, 3)
    if kernel == 3:
        layers += 1
    spread = dilations(rng, layers, kernel, 0.5)
    steps = (kernel - 1) * sum(spread) // 4 * 4 + rng.between(16, 64, 4)
    model = StreamingModel(
        level=level,
        name=name,
        steps=steps,
        channels=rng.between(4, 80),
        width=rng.between(48, 160, 8),
        targets=rng.between(2, 40),
        kernel=kernel,
        dilations=spread,
        activation=rng.pick(*ACTIVATIONS),
        norm=rng.pick("batchNorm1d", "groupNorm"),
        gate=rng.pick("pooled", "attention"),
        stride=rng.pick(2, 4),
    )
    lookahead = rng.between(1, min(kernel - 1, model.span // 2 - 1)) if level >= _NORMS else 0
    start = _build(model, None, model.width // 2)
    params = start.params()
    goal = _build(model, lookahead, _one_way_size(model))

    whole_past = level >= _RECURRENCE
    kept = "its memory of all the past" if whole_past else f"its window of {model.span + 1} frames"
    wait = f"may wait for {lookahead} more, and should use them" if lookahead else "cannot wait"
    spec = (
        f"This model {offline_use}, offline. Make it work on {live_use}: the answer for a frame "
        f"{wait}. Keep its size and {kept}."
    )
    requirements = [
        *goal.interface(),
        Works(),
        Causal(axis=2, lookahead=lookahead),
        Covers(axes=(2,), behind=None if whole_past else model.span - lookahead, ahead=lookahead),
        Params(low=params * 97 // 10_000 * 100, high=-(-params * 103 // 10_000) * 100),
        FullResolution(positions=steps, depth=len(spread) + 1, nonlinear=True),
        MinWidth(width=model.width // 4, cropping=True),
    ]
    if level >= _NORMS:
        requirements.append(Count(role="norm", low=len(spread)))
    return Problem(spec, start.graph(), requirements, edits_between(start.graph(), goal.graph()))


def _one_way_size(model: StreamingModel) -> int:
    """Return the size at which a one-way GRU has as many weights as the two-way one had."""
    width, half = model.width, model.width // 2
    if model.level < _RECURRENCE:
        return half

    def weights(hidden: int) -> int:
        return 3 * hidden * (width + hidden + 2) + hidden * width

    return min(range(half, width + 1), key=lambda hidden: abs(weights(hidden) - 2 * weights(half)))


def _build(model: StreamingModel, lookahead: int | None, hidden: int) -> Net:
    """Build the model to stream with a lookahead, or with None as it is offline."""
    net = Net()
    width = model.width
    offline = lookahead is None
    net.input(model.name, model.channels, model.steps)
    net.conv1d("stem", model.channels, width)
    for number, dilation in enumerate(model.dilations, 1):
        stream = net.last
        reach = (model.kernel - 1) * dilation
        if not offline:
            ahead = 0 if number > 1 else lookahead or 0  # the first layer has all the lookahead
            net.add(f"pad{number}", "pad", dim=2, before=reach - ahead, after=ahead)
        padding = reach // 2 if offline else 0
        net.conv1d(f"conv{number}", width, width, model.kernel, dilation=dilation, padding=padding)
        if model.level >= _NORMS:
            _add_norm(net, f"norm{number}", model, offline)
        net.add(f"act{number}", model.activation)
        net.add(f"add{number}", "add", stream, net.last)
    if model.level >= _STRIDES:
        _add_coarse_branch(net, model, offline)
    if model.level >= _GATE and model.gate == "pooled":
        _add_gate(net, model, offline)
    if model.level >= _RECURRENCE:
        _add_recurrence(net, model, offline, hidden)
    net.conv1d("head", width, model.targets)
    net.output(model.targets, model.steps)
    return net


def _add_norm(net: Net, name: str, model: StreamingModel, offline: bool) -> None:
    if not offline:
        net.add(f"{name}_in", "transpose", dim0=1, dim1=2)
        net.add(name, "layerNorm", normalizedShape=model.width)
        net.add(f"{name}_out", "transpose", dim0=1, dim1=2)
    elif model.norm == "groupNorm":
        net.add(name, "groupNorm", numGroups=4, numChannels=model.width)
    else:
        net.add(name, "batchNorm1d", numFeatures=model.width)


def _add_coarse_branch(net: Net, model: StreamingModel, offline: bool) -> None:
    stream = net.last
    width, stride = model.width, model.stride
    if offline:
        net.conv1d("down", width, width, stride, stride=stride)
    else:
        net.causal_conv("down", width, width, stride, stride=stride)
    net.add("down_act", model.activation)
    channels = {"inChannels": width, "outChannels": width}
    net.add("up", "transposeConv1d", **channels, kernelSize=stride, stride=stride)
    net.add("coarse_add", "add", stream, net.last)


def _add_gate(net: Net, model: StreamingModel, offline: bool) -> None:
    stream = net.last
    if offline:
        net.add("context", "mean", dim=2, keepDim=True)
    else:
        net.add("context_pad", "pad", dim=2, before=15)
        net.add("context", "avgpool1d", kernelSize=16, stride=1)
    net.conv1d("gate", model.width, model.width)
    net.add("gate_act", "sigmoid")
    net.add("gated", "multiply", stream, net.last)


def _add_recurrence(net: Net, model: StreamingModel, offline: bool, hidden: int) -> None:
    width = model.width
    net.add("to_steps", "transpose", dim0=1, dim1=2)
    both_ways = {"bidirectional": True} if offline else {}
    net.add("gru", "gru", inputSize=width, hiddenSize=hidden, **both_ways)
    stream = net.linear("merge", 2 * hidden if offline else hidden, width)
    if model.level >= _GATE and model.gate == "attention":
        mask = {} if offline else {"causal": True}
        net.add("attn", "multiHeadAttention", embedDim=width, numHeads=4, **mask)
        net.add("attn_add", "add", stream, net.last)
    net.add("to_channels", "transpose", dim0=1, dim1=2)
