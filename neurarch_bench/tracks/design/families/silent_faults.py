"""Mend a causal residual network that runs, given only its symptoms."""

from __future__ import annotations

from typing import NamedTuple

from ....common.rng import Rng
from ....verifier import verify
from ..changes import compare
from ..requirements import Causal, Count, Covers, Local, MaxChanges, Params, Shortcut, Works
from .kit import ACTIVATIONS, Net, edits_between
from .registry import Problem, family

_BLOCKS = (2, 3, 4, 5, 6)  # at levels 1 to 5
_FAULTS = (1, 1, 2, 3, 4)
_ODDITIES = (0, 1, 1, 2, 3)

_LEAK = "It scores far better on recorded data than it does live."
_MEMORY = "It misses effects that we know to lie within its history."
_GRADIENT = "Its early layers learn much more slowly than its late ones."
_SYMPTOMS = {
    "pad on the right": _LEAK,
    "norm over time": _LEAK,
    "softmax over time": _LEAK,
    "reshape": _LEAK,
    "no mask": _LEAK,
    "short reach": _MEMORY,
    "no skip": _GRADIENT,
    "skip from within": _GRADIENT,
    "softmax of one": "Some of its weights are the same after training as before.",
}
_USES = (
    ("load", "forecasts the load on a power grid from its meters"),
    ("vitals", "watches a patient's vital signs"),
    ("quotes", "predicts the next price from an order book"),
    ("audio", "spots a wake word in frames of audio"),
)


class Block(NamedTuple):
    """One residual block, perhaps with a fault or an oddity."""

    kernel: int  # 0 for attention
    reach: int  # how many steps back it reads
    gate: str  # "", "features" or "scalar"
    oddity: str = ""  # looks like a fault, and is right
    fault: str = ""

    def possible_faults(self) -> list[str]:
        faults = ["norm over time", "no skip", "skip from within", "short reach"]
        faults += ["reshape", "pad on the right"] if self.kernel else ["no mask"]
        by_gate = {"features": ["softmax over time"] * 2, "scalar": ["softmax of one"] * 2}
        return faults + by_gate.get(self.gate, [])


class Sizes(NamedTuple):
    """The sizes and names that the broken network and the mended one share."""

    name: str
    steps: int
    features: int
    width: int
    targets: int
    activation: str


@family("silent-faults", "behaviour", levels=True)
def silent_faults(rng: Rng, level: int) -> Problem:
    """Ask to mend a network that runs, given only its symptoms."""
    blocks = _draw_blocks(rng, level)
    history = sum(block.reach for block in blocks)
    name, use = rng.pick(*_USES)
    steps = history + rng.between(8, 40)
    width = rng.between(32, 128, 8)
    if steps == width:  # a reshape would look like no change at all
        steps += 1
    features = rng.between(3, 24)
    targets = rng.between(1, 6)
    sizes = Sizes(name, steps, features, width, targets, rng.pick(*ACTIVATIONS))

    # A block has a fault or an oddity, never both, so that each fault has a plain mend.
    plain = [index for index, block in enumerate(blocks) if not block.oddity]
    broken = list(blocks)
    for index in rng.sample(plain, min(len(plain), _FAULTS[level - 1])):
        broken[index] = blocks[index]._replace(fault=rng.pick(*blocks[index].possible_faults()))
    goal, start = _build(sizes, blocks), _build(sizes, broken)

    symptoms = sorted({_SYMPTOMS[block.fault] for block in broken if block.fault})
    spec = (
        f"This network {use}, one step at a time, from the last {history + 1} steps. It runs, but "
        f"something is wrong. {' '.join(symptoms)} Find what, and mend only that."
    )
    changes = compare(start.report().nodes, verify(goal.graph()).nodes).total()
    requirements = [
        *goal.interface(),
        Works(),
        Causal(),
        Covers(axes=(1,), behind=history),
        Local(axes=(1,), behind=history),
        Shortcut(depth=2),
        Count(role="norm", low=len(blocks) + 1),
        Params(low=goal.params() * 9 // 1000 * 100, high=-(-goal.params() * 11 // 1000) * 100),
        MaxChanges(limit=changes),
    ]
    return Problem(spec, start.graph(), requirements, edits_between(start.graph(), goal.graph()))


def _draw_blocks(rng: Rng, level: int) -> list[Block]:
    blocks = []
    history = 0
    for _ in range(_BLOCKS[level - 1]):
        gate = rng.pick("", "", "features", "scalar") if level > 1 else ""
        if level > 1 and rng.chance(0.25):
            blocks.append(Block(0, rng.between(3, 15), gate))
        else:
            kernel = rng.pick(3, 3, 4, 5)
            dilation = rng.pick(*(d for d in (1, 2, 4, 8) if d <= history + 1))
            blocks.append(Block(kernel, (kernel - 1) * dilation, gate))
        history += blocks[-1].reach
    convolving = [index for index, block in enumerate(blocks) if block.kernel]
    room = min(len(convolving), len(blocks) - _FAULTS[level - 1])
    for index in rng.sample(convolving, min(room, rng.between(0, _ODDITIES[level - 1]))):
        blocks[index] = blocks[index]._replace(oddity=rng.pick("chomp", "mirror", "channel gate"))
    return blocks


def _build(sizes: Sizes, blocks: list[Block]) -> Net:
    net = Net()
    net.input(sizes.name, sizes.steps, sizes.features)
    net.linear("stem", sizes.features, sizes.width)
    for number, block in enumerate(blocks, 1):
        _add_block(net, f"b{number}", block, sizes)
    net.add("final_norm", "layerNorm", normalizedShape=sizes.width)
    net.linear("head", sizes.width, sizes.targets)
    net.output(sizes.steps, sizes.targets)
    return net


def _add_block(net: Net, name: str, block: Block, sizes: Sizes) -> None:
    stream = net.last
    width = sizes.width
    fault = block.fault
    normalized = [sizes.steps, width] if fault == "norm over time" else width
    net.add(f"{name}_norm", "layerNorm", normalizedShape=normalized)
    if block.kernel:
        _add_convolution(net, name, block, sizes)
    else:
        window = block.reach // 2 + 1 if fault == "short reach" else block.reach + 1
        mask = {} if fault == "no mask" else {"causal": True}
        heads = {"embedDim": width, "numHeads": 4}
        net.add(f"{name}_attn", "multiHeadAttention", **heads, windowSize=window, **mask)
    mixed = net.add(f"{name}_act", sizes.activation)
    if block.gate:
        net.linear(f"{name}_gate", width, 1 if block.gate == "scalar" else width)
        if block.gate == "scalar" and fault != "softmax of one":
            net.add(f"{name}_weights", "sigmoid")
        else:
            net.add(f"{name}_weights", "softmax", dim=1 if fault == "softmax over time" else 2)
        net.add(f"{name}_gated", "multiply", mixed, net.last)
    net.linear(f"{name}_proj", width, width)
    if fault != "no skip":
        net.add(f"{name}_add", "add", mixed if fault == "skip from within" else stream, net.last)


def _add_convolution(net: Net, name: str, block: Block, sizes: Sizes) -> None:
    width = sizes.width
    kernel, reach, fault = block.kernel, block.reach, block.fault
    dilation = reach // (kernel - 1)
    if fault == "short reach":
        if dilation > 1:
            dilation //= 2
        else:
            kernel -= 1
        reach = (kernel - 1) * dilation

    if fault == "reshape":
        net.add(f"{name}_to_channels", "reshape", shape=[1, width, sizes.steps])
    else:
        net.add(f"{name}_to_channels", "transpose", dim0=1, dim1=2)
    if block.oddity == "chomp":
        net.conv1d(f"{name}_conv", width, width, kernel, dilation=dilation, padding=reach)
        net.add(f"{name}_trim", "slice", dim=2, end=sizes.steps)
    else:
        mirrored = block.oddity == "mirror"
        if mirrored:
            net.add(f"{name}_flip", "flip", dim=2)
        side = "after" if mirrored or fault == "pad on the right" else "before"
        net.add(f"{name}_pad", "pad", dim=2, **{side: reach})
        net.conv1d(f"{name}_conv", width, width, kernel, dilation=dilation)
        if mirrored:
            net.add(f"{name}_flip_back", "flip", dim=2)
    if block.oddity == "channel gate":
        convolved = net.last
        net.add(f"{name}_emphasis", "softmax", dim=1)
        net.add(f"{name}_emphasised", "multiply", convolved, net.last)
    net.add(f"{name}_to_steps", "transpose", dim0=1, dim1=2)
