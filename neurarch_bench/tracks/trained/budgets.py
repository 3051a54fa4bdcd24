"""What a design may cost. Together the budgets also bound the time that it takes to train."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import prod
from typing import NamedTuple

from ...layers.pooling import AvgPool, MaxPool
from ...layers.recurrent import Recurrent
from ...layers.terminals import Input, Output
from ...verifier import Node, Report


class Budget(NamedTuple):
    """A limit on one cost, which is summed over a graph's layers."""

    limit: int
    unit: str
    how: str  # how it is counted, in words that follow the unit
    of_layer: Callable[[Node], int]

    def used(self, report: Report) -> int:
        return sum(self.of_layer(node) for node in report.nodes if node.kind not in (Input, Output))


def _flops(node: Node) -> int:
    if isinstance(node.layer, (MaxPool, AvgPool)):
        return prod(node.shape) * prod(node.layer.kernel_size)
    return node.flops()


def _recurrent_steps(node: Node) -> int:
    layer = node.layer
    if not isinstance(layer, Recurrent):
        return 0
    directions = 2 if layer.bidirectional else 1
    return node.inputs[0].shape[1] * layer.num_layers * directions


BUDGETS = (
    Budget(4000, "parameters", ", and at least 1", lambda node: node.layer.params()),
    Budget(
        250_000,
        "FLOPs",
        " for one sample: 2 for each multiply-add of a matrix product or convolution, those inside "
        "attention (over all pairs of tokens) and recurrent layers included, and 1 for each value "
        "in each window of a maxpool or avgpool",
        _flops,
    ),
    Budget(
        40,
        "layers",
        ": every component but inputs and outputs, numLayers times over",
        lambda node: node.layer.repeats(),
    ),
    Budget(
        16_000,
        "activations",
        ": the values that those layers give for one sample, summed, numLayers times over",
        lambda node: prod(node.shape) * node.layer.repeats(),
    ),
    Budget(
        64,
        "recurrent steps",
        ": length x numLayers x directions, summed over lstm, gru and rnn",
        _recurrent_steps,
    ),
)


def overruns(report: Report) -> Iterator[tuple[Budget, int]]:
    """Yield each budget that a graph exceeds, with what it uses."""
    for budget in BUDGETS:
        used = budget.used(report)
        if used > budget.limit:
            yield budget, used
