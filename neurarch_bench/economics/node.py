"""The exact formula of a node of H100s, on which tasks are graded.

Each function is written once. Given numbers it computes, and given symbols it writes itself out.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .formula import Symbol, divide, larger
from .hardware import BITS, H100
from .profile import Profile
from .roofline import STATE_BYTES

_LAUNCH_MICROSECONDS = 20  # for each mixer
_RING_BYTES = 8  # of one value: 2 all-reduces, each of 2 passes, at 2 bytes


class GpuNode(NamedTuple):
    """A node of H100s serves at this context, and in these precisions."""

    gpus: int
    context: int
    weights: str
    kv: str


class Quantity(NamedTuple):
    """A quantity is one letter of the formula, with its meaning and how to compute it."""

    meaning: str
    of: Callable[[Profile, GpuNode, int], int]  # the last is the batch


QUANTITIES = {
    "P": Quantity("all parameters", lambda profile, node, batch: profile.params),
    "R": Quantity(
        "the weights read, to the nearest whole: all but embedding and position tables, with a "
        "tied linear layer in full, and of each mixture's E routed experts only "
        "E x (1 - (1 - topK/E)^B)",
        lambda profile, node, batch: profile.streamed_params(batch),
    ),
    "K": Quantity(
        "the sum over attention layers of KV values per token x min({context:,}, its window if "
        "any) x copies, where copies is {gpus} for mla, and else the larger of 1 and "
        "{gpus} / its KV heads, rounded down",
        lambda profile, node, batch: profile.kv_values(node.context, node.gpus),
    ),
    "S": Quantity(
        "the sum over mamba2 mixers of I x stateSize + C x (convKernel - 1)",
        lambda profile, node, batch: profile.state_values,
    ),
    "F": Quantity(
        "2 x the weights of matrices and convolutions that one token is multiplied by + the sum "
        "over attention layers of A x min({context:,}, window), where A is 4 x numHeads x headDim, "
        "or for mla 2 x numHeads x (2 x kvLatentDim + ropeHeadDim)",
        lambda profile, node, batch: profile.decode_flops(node.context),
    ),
    "M": Quantity(
        "the number of self-attention layers and mamba2 mixers",
        lambda profile, node, batch: profile.mixers,
    ),
    "D": Quantity("their largest embedDim", lambda profile, node, batch: profile.width),
}
Values = dict[str, Any]  # numbers or symbols, by the letters above and B
SYMBOLS: Values = {letter: Symbol(letter) for letter in (*QUANTITIES, "B")}


def values_of(profile: Profile, node: GpuNode, batch: int) -> Values:
    """Return the number that each letter of the formula stands for."""
    values = {letter: quantity.of(profile, node, batch) for letter, quantity in QUANTITIES.items()}
    return values | {"B": batch}


def legend(node: GpuNode) -> str:
    """Return the sentences that define the formula's letters."""
    meanings = (f"{letter} is {quantity.meaning}." for letter, quantity in QUANTITIES.items())
    return " ".join(meanings).format(**node._asdict())


def _request_bytes(values: Values, node: GpuNode) -> Any:
    return divide(BITS[node.kv], 8) * values["K"] + STATE_BYTES * values["S"]


def batch_that_fits(values: Values, node: GpuNode) -> Any:
    """Return the batch that fits in memory, before it is rounded down."""
    room = node.gpus * H100.memory - divide(BITS[node.weights], 8) * values["P"]
    return divide(room, _request_bytes(values, node))


def step_seconds(values: Values, node: GpuNode) -> Any:
    """Return the time of one decode step."""
    read = divide(BITS[node.weights], 8) * values["R"] + values["B"] * _request_bytes(values, node)
    reading = divide(read, node.gpus * H100.bandwidth)
    computing = divide(values["B"] * values["F"], node.gpus * H100.peak_flops(node.weights))
    sending = divide(
        _RING_BYTES * (node.gpus - 1) * values["B"] * values["D"], node.gpus * H100.link
    )
    overhead = values["M"] * (divide(_LAUNCH_MICROSECONDS, 10**6) + sending)
    return larger(reading, computing) + overhead


def cents_per_billion(step: Any, batch: Any, node: GpuNode) -> Any:
    """Return the cost of a billion tokens, given the seconds of a step."""
    cents_an_hour = node.gpus * round(100 * H100.dollars_per_hour)
    return divide(cents_an_hour * step * 10**9, 3600 * batch)
