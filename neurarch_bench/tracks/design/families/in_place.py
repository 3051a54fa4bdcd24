"""Core families that edit a given model."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from ....common.rng import Rng
from ....common.text import plural
from ....layers.roles import ROLES
from ..requirements import (
    Followed,
    Keep,
    MaxChanges,
    MinWidth,
    NoErasers,
    OnlyAdd,
    Requirement,
    Setting,
)
from .encoders import Encoder, add_block
from .kit import (
    ACTIVATIONS,
    Net,
    count,
    insertion,
    param_band,
    param_edits,
    path,
    stage,
    with_params,
)
from .levels import STANDARD, by_level, draw_count
from .registry import Problem, family


@family("repair-attention", "core")
def repair_attention(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask to mend attention layers whose heads do not fit their width."""
    grouped = rng.chance(0.4)
    kv_heads = rng.between(1, 4)
    encoder = Encoder.draw(rng, kv_heads * rng.between(2, 4) if grouped else rng.between(2, 16))
    layers = draw_count(rng, level, (1, 1), (1, 2), (2, 5), (5, 8), (8, 12))
    encoder = encoder._replace(layers=layers)
    stem = rng.pick("b", "block", "layer", "enc", "l", "h", "stage", "encoder")
    first = rng.between(0, 1)
    separator = rng.pick("_", ".")
    prefixes = [f"{stem}{first + i}{separator}" for i in range(encoder.layers)]
    kind = "groupedQueryAttention" if grouped else "multiHeadAttention"
    heads = {"numHeads": encoder.heads}
    if grouped:
        heads["numKVHeads"] = kv_heads

    def add_blocks(net: Net) -> None:
        for prefix in prefixes:
            add_block(net, prefix, encoder.width, encoder.ff_dim, kind, **heads)

    net = encoder.build(add_blocks)

    faults: dict[str, dict[str, Any]] = {}
    broken = draw_count(rng, level, (1, 1), (1, layers), (1, min(3, layers)), (3, 5), (5, 8))
    for prefix in rng.sample(prefixes, broken):
        fault = {"numHeads": rng.pick(*(n for n in range(3, 24) if encoder.width % n))}
        if rng.chance(0.25):
            fault["embedDim"] = fault["numHeads"] * rng.pick(16, 32, 64)
        if grouped and rng.chance():
            fault["numKVHeads"] = rng.pick(*(n for n in range(2, 12) if encoder.heads % n))
        faults[f"{prefix}attn"] = fault
    start = with_params(net.graph(), faults)

    spec = rng.pick(
        "This encoder crashes in its attention. Repair it and leave the rest alone.",
        "After a config merge, some attention layers of this encoder no longer run. Mend them.",
        "Find what is wrong with the attention in this model, and fix it in place.",
    )
    low, high = encoder.head_dim - rng.between(0, 4), encoder.head_dim + rng.between(0, 6)
    requirements = [
        *net.interface(),
        Keep(free=("embedDim", *heads)),
        OnlyAdd(),
        MaxChanges(limit=len(faults)),
        Setting(measure="headSize", low=low, high=high),
    ]
    return Problem(spec, start, requirements, param_edits(start, net.graph()))


class _Chain(NamedTuple):
    """A plain perceptron or convolutional network, which can be built at any widths."""

    convolutional: bool
    sizes: tuple[int, ...]
    classes: int
    stem: str
    activation: str
    widths: list[int]

    @classmethod
    def draw(cls, rng: Rng, level: int) -> _Chain:
        convolutional = rng.chance()
        side = rng.between(24, 96) + by_level(level, 0, 0, 0, 0, 128)  # room for more pools
        depth = draw_count(rng, level, (1, 2), (2, 3), (3, 6), (6, 9), (9, 14))
        sizes: tuple[int, ...]
        sizes = (rng.pick(1, 3), side, side) if convolutional else (rng.between(20, 600),)
        classes = rng.between(2, 80)
        stems = ("conv", "c", "features") if convolutional else ("fc", "dense", "hidden")
        stem = rng.pick(*stems)
        activation = rng.pick(*ACTIVATIONS)
        widest = 160 if convolutional else 512
        widths = [rng.between(32, widest, 8) for _ in range(depth)]
        return cls(convolutional, sizes, classes, stem, activation, widths)

    @property
    def noun(self) -> str:
        return "image classifier" if self.convolutional else "perceptron"

    @property
    def role(self) -> str:
        return "convolution" if self.convolutional else "linear"

    def build(self, widths: Sequence[int]) -> Net:
        net = Net()
        net.input("x", *self.sizes)
        for i, (taken, width) in enumerate(zip([self.sizes[0], *widths], widths), 1):
            if self.convolutional:
                net.conv(f"{self.stem}{i}", taken, width, 3)
            else:
                net.linear(f"{self.stem}{i}", taken, width)
            net.add(f"act{i}", self.activation)
            if self.convolutional and i % 2 == 0:
                net.add(f"pool{i // 2}", "maxpool2d", kernelSize=2)
        if self.convolutional:
            net.add("gap", "globalAvgPool2d")
        net.linear("head", widths[-1], self.classes)
        net.output(self.classes)
        return net

    def widened(self, rng: Rng, level: int) -> list[int]:
        """Return widths so much larger that no band of the level holds both networks."""
        least, most = (3, 8) if level >= STANDARD else (8, 12)  # in halves
        return [width * rng.between(least, most) // 16 * 8 for width in self.widths]

    def resize(self, rng: Rng, level: int, spec: str, start: Net, goal: Net, floor: int) -> Problem:
        free = ("inChannels", "outChannels", "inFeatures")
        requirements = [
            *goal.interface(),
            Keep(free=free if self.convolutional else ("inFeatures", "outFeatures")),
            OnlyAdd(),
            param_band(rng, level, goal.params()),
            MinWidth(width=floor),
        ]
        return Problem(spec, start.graph(), requirements, param_edits(start.graph(), goal.graph()))


@family("trim-to-budget", "core")
def trim_to_budget(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask to narrow a network into a band of parameters."""
    chain = _Chain.draw(rng, level)
    bloated = chain.widened(rng, level)
    spec = rng.pick(
        f"This {chain.noun} is too large for its device. Narrow it to fit the budget.",
        f"Slim this {chain.noun} down to the parameter budget by changing only its widths.",
    )
    floor = rng.between(16, min(chain.widths), 8)
    return chain.resize(rng, level, spec, chain.build(bloated), chain.build(chain.widths), floor)


@family("grow-into-band", "core")
def grow_into_band(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask to widen or deepen a network into a band of parameters."""
    chain = _Chain.draw(rng, level)
    start = chain.build(chain.widths)
    if rng.chance():
        wider = chain.widened(rng, level)
        spec = f"This {chain.noun} underfits. Widen it into the parameter band."
        floor = rng.between(32, min(wider), 8)
        return chain.resize(rng, level, spec, start, chain.build(wider), floor)

    # New layers widen and narrow again, so that the old ones still fit.
    extra = draw_count(rng, level, (2, 2), (2, 3), (2, 4), (3, 5), (4, 6))
    index = rng.between(0, len(chain.widths) - 1)
    width = chain.widths[index]
    widths = [
        width,
        *(max(chain.widths) * rng.between(4, 8) // 16 * 8 for _ in range(extra - 1)),
        width,
    ]
    reference = []
    after = f"act{index + 1}"
    params = start.params()
    for i, (taken, given) in enumerate(itertools.pairwise(widths), 1):
        if chain.convolutional:
            sizes = {"inChannels": taken, "outChannels": given, "kernelSize": 3, "padding": 1}
        else:
            sizes = {"inFeatures": taken, "outFeatures": given}
        kind = "conv2d" if chain.convolutional else "linear"
        reference.append(insertion(after, f"extra{i}", kind, **sizes))
        after = f"extra_act{i}"
        reference.append(insertion(f"extra{i}", after, chain.activation))
        params += (taken * (9 if chain.convolutional else 1) + 1) * given
    depth = len(chain.widths) + extra
    spec = (
        f"This {chain.noun} underfits. Deepen it by {plural(extra, 'layer')}, growing into the "
        "parameter band, without touching the layers that it has."
    )
    requirements: list[Requirement] = [
        *start.interface(),
        Keep(),
        OnlyAdd(roles=(chain.role, "nonlinearity", "norm", "dropout")),
        path(stage(chain.role, "nonlinearity", times=depth), stage("linear")),
        count(chain.role, depth if chain.convolutional else depth + 1),  # the head is linear
        param_band(rng, level, params, fixed=start.params()),
        MinWidth(width=32),
        NoErasers(),
    ]
    if chain.convolutional:
        requirements += [Setting(measure="kernel", high=5), Setting(measure="padding", high=2)]
    return Problem(spec, start.graph(), requirements, reference)


@family("insert-norms", "core")
def insert_norms(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask for a norm after each hidden layer."""
    chain = _Chain.draw(rng, level)
    net = chain.build(chain.widths)
    role = rng.pick("batchNorm", "groupNorm" if chain.convolutional else "layerNorm", "norm")
    reference = []
    for i, width in enumerate(chain.widths, 1):
        place = f"{chain.stem}{i}", f"norm{i}"
        if role == "groupNorm":
            reference.append(insertion(*place, role, numGroups=8, numChannels=width))
        elif role == "layerNorm":
            reference.append(insertion(*place, role, normalizedShape=width))
        else:
            reference.append(insertion(*place, "batchNorm", numFeatures=width))
    spec = rng.pick(
        f"This {chain.noun} trains unstably. Put {ROLES[role].one} before each nonlinearity.",
        f"Normalise this {chain.noun}: each hidden layer needs {ROLES[role].one} right after it.",
    )
    requirements = [
        *net.interface(),
        Followed(role=chain.role, by=role),
        Keep(),
        OnlyAdd(roles=(role,)),
        MaxChanges(limit=len(reference)),
        NoErasers(),
    ]
    return Problem(spec, net.graph(), requirements, reference)
