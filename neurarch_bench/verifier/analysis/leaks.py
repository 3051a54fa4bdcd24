"""Whether an output reads a later input, and through which layer."""

from __future__ import annotations

from typing import NamedTuple

from ...common.text import code
from ..report import Node
from .band import band_between
from .dependence import Dependence
from .reads import End
from .regions import LATEST, Region, Regions


class Leak(NamedTuple):
    """In a leak, an output position reads a later input position through some layer."""

    output: int
    input: int
    through: Node

    def __str__(self) -> str:
        return f"output {self.output} reads input {self.input}, through {code(self.through.name)}"


def present(position: int, length: int, input_length: int) -> int:
    """Return the last input that is not later than a position of a sequence of another rate."""
    if length < input_length:
        return (position + 1) * round(input_length / length) - 1
    return position // round(length / input_length)


def latest_reads(dependence: Dependence, source: End) -> dict[Node, Region]:
    """Label every value with the last position of the source that it reads, counted from 1."""
    dependence.work.spend(source.length)
    axis = source.axes[0] if source.length > 1 else 0
    labels = list(range(1, source.length + 1))
    return dependence.forward({source.node: [{axis: labels}]}, LATEST)


def find_leak(dependence: Dependence, source: End, target: End, lookahead: int = 0) -> Leak | None:
    """Return the first output that reads further ahead than `lookahead`. Each end has one axis."""
    band = band_between(dependence, source.node, source.axes[0], target.node)
    if band and band.axis == target.axes[0] and band.ahead <= lookahead:
        return None
    regions = Regions(LATEST, dependence.work)
    latest = latest_reads(dependence, source)
    line = regions.project(latest[target.node], target.node.shape, target.axes)
    length, input_length = target.length, source.length
    for output, label in enumerate(line):
        now = output if length == input_length else present(output, length, input_length)
        if label - 1 > now + lookahead:
            break
    else:
        return None

    read = dependence.backward({target.node: target.only(output)})

    def is_early(node: Node) -> bool:
        on_the_way = regions.within(latest[node], read[node])
        return _holds_early(on_the_way, label, input_length, lookahead)

    # A value may go back in time and forward again, so the last layer to send it back is blamed.
    through = target.node
    while earlier := next(filter(is_early, through.inputs), None):
        through = earlier
    return Leak(output, label - 1, through)


def _holds_early(region: Region, label: int, input_length: int, lookahead: int) -> bool:
    """Say whether the input of this label is held at a position that comes before its time."""
    for box in region:
        lines = [line for line in box.values() if LATEST.top not in line]
        if not lines or min(map(max, lines)) < label:
            continue
        line = max(lines, key=len)
        if len(line) == 1:
            return True  # time is gone, so every position holds it
        position = next(i for i, held in enumerate(line) if held >= label)
        stride = max(1, round(input_length / len(line)))
        if position * stride + lookahead < label - 1:
            return True
    return False
