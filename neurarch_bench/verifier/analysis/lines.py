"""What each pattern does to the labels along one axis, and the limit on that work."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import accumulate
from typing import NamedTuple

from ...common.errors import TooMuchWork
from ...layers.patterns import Mix, Pick, Window

MAX_STEPS = 30_000_000
_FEW_TAPS = 8  # up to here, doubling takes no more passes than blocks do

Line = list[int]


class Lattice(NamedTuple):
    """A lattice says how labels combine. The label 0 stands for nothing."""

    join: Callable[[int, int], int]
    meet: Callable[[int, int], int]
    top: int
    cost: int = 1  # in steps, of handling one label


class StepCounter:
    """A step counter is charged before the work, so that nothing vast is ever built."""

    def __init__(self) -> None:
        self.steps = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise TooMuchWork(f"following what the graph reads takes over {MAX_STEPS:,} steps")


def mix(line: Line, step: Mix, lattice: Lattice) -> Line:
    """Join the labels of each group. With one group, a single label stands for the whole axis."""
    size = step.size_in // step.groups
    labels = [reduce(lattice.join, line[at : at + size]) for at in range(0, step.size_in, size)]
    if step.groups == 1:
        return labels
    return [label for label in labels for _ in range(step.size_out // step.groups)]


def pick(line: Line, step: Pick, lattice: Lattice) -> Line:
    """Move each label to the outputs that pick it."""
    if not step.backwards:
        return [line[index] for index in step.indices()]
    labels = [0] * step.size_out
    for index, label in zip(step.indices(), line):
        labels[index] = lattice.join(labels[index], label)
    return labels


def slide(line: Line, window: Window, lattice: Lattice, spend: Callable[[int], None]) -> Line:
    """Join the labels that lie under the window of each output."""
    _, size_in, size_out, first, taps, step, stride, spread, _ = window
    # Taps that touch only padding are dropped, since there may be any number of them.
    span = (size_out - 1) * stride
    skipped = max(0, -((span + first) // step))
    taps = min(taps, ((size_in - 1) * spread - first) // step + 1) - skipped
    first += skipped * step
    if taps < 1:
        return [0] * size_out

    # Lay the inputs out so that output i starts at cell i * stride.
    length = span + (taps - 1) * step + 1
    in_blocks = step == 1 and taps > _FEW_TAPS
    spend(length * (3 if in_blocks else taps.bit_length()))
    start = max(0, -(-first // spread))
    inputs = line[start : max(0, (first + length - 1) // spread + 1)]
    laid = [0] * length
    at = start * spread - first
    laid[at : at + len(inputs) * spread : spread] = inputs
    if in_blocks:
        return _by_blocks(laid, taps, lattice)[::stride]
    return _by_doubling(laid, taps, step, lattice)[::stride]


def _by_doubling(line: Line, taps: int, step: int, lattice: Lattice) -> Line:
    """Join each window in passes, each of which doubles the taps that are covered."""
    done = 1
    while done < taps:
        more = min(done, taps - done)
        line = list(map(lattice.join, line, line[more * step :]))
        done += more
    return line


def _by_blocks(line: Line, taps: int, lattice: Lattice) -> Line:
    """Join by van Herk's method: a window is the end of one block and the start of the next."""
    since_start: Line = []
    until_end: Line = []
    for at in range(0, len(line), taps):
        block = line[at : at + taps]
        since_start += accumulate(block, lattice.join)
        until_end += list(accumulate(reversed(block), lattice.join))[::-1]
    return list(map(lattice.join, until_end, since_start[taps - 1 :]))
