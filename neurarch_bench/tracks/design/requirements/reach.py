"""Which positions of the input each position of the output must read, and must not."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from ....common import values
from ....common.record import field
from ....common.text import code, dims, join, plural
from ....verifier.analysis.leaks import find_leak
from ....verifier.analysis.reads import End, Reads, witness
from ..design import Design
from .base import Analysed

_read_axes = values.one_or_list_of(values.size, most=3)


def _ends(design: Design, axes: tuple[int, ...]) -> Iterator[tuple[End, End]]:
    for source, target in product(design.report.input_nodes, design.report.output_nodes):
        design.work.spend(10 * len(design.nodes))
        yield End(source, axes), End(target, axes)


def _lacks_an_axis(*ends: End) -> str | None:
    for node, axes in ends:
        if max(axes) >= len(node.shape):
            return f"{code(node.name)} is {dims(node.shape)}, with no axis {max(axes)}."
    return None


def _along(axes: tuple[int, ...]) -> str:
    return f"{'axis' if len(axes) == 1 else 'axes'} {join(map(str, axes))}"


class Causal(Analysed):
    """That no output reads more than `lookahead` positions ahead, along `axis`."""

    type_name = "causal"
    category = "future-leak"

    axis: int = field(values.size, 1)
    lookahead: int = field(values.natural, 0)

    def state(self) -> str:
        last = f"t + {self.lookahead}" if self.lookahead else "t"
        exception = ", but for its lookahead" if self.lookahead else ""
        return (
            f"The whole network is causal along axis {self.axis}{exception}: output t reads no "
            f"input after {last}."
        )

    def fault(self, design: Design) -> str | None:
        for source, target in _ends(design, (self.axis,)):
            if found := _lacks_an_axis(source, target):
                return found
            if leak := find_leak(design.dependence, source, target, self.lookahead):
                return f"Its {leak}."
        return None


class _OnAGrid(Analysed):
    """A requirement on a network that gives one output position for each input position."""

    axes: tuple[int, ...] = field(_read_axes)

    def fault(self, design: Design) -> str | None:
        for source, target in _ends(design, tuple(sorted(set(self.axes)))):
            if found := _lacks_an_axis(source, target):
                return found
            if source.sizes != target.sizes:
                return f"It gives {dims(target.sizes)} positions for {dims(source.sizes)}."
            if found := self.fault_in(design.reads(source, target)):
                return found
        return None

    def fault_in(self, reads: Reads) -> str | None:
        """Return a sentence on what is wrong between one input and one output, if anything is."""
        raise NotImplementedError


class _Field(_OnAGrid):
    """A window around each position. Without `behind`, it goes back to the start."""

    behind: int | None = field(values.natural, None)
    ahead: int = field(values.natural, 0)

    def window(self) -> str:
        """Return the window in words."""
        if self.behind is None:
            first = "0"
        elif self.behind == 0:
            first = "t"
        else:
            first = f"t - {self.behind:,}"
        last = f"t + {self.ahead:,}" if self.ahead else "t"
        on_each = " on each" if len(self.axes) > 1 else ""
        return f"{first} to {last}{on_each}"


class Covers(_Field):
    """That each output reads all of a window of inputs, wherever the window lies inside."""

    type_name = "covers"
    category = "blind-spot"

    def state(self) -> str:
        return (
            f"Along {_along(self.axes)}, output t reads every input from {self.window()}, with no "
            "hole. Outputs whose window crosses an edge are exempt. An attention layer with "
            "windowSize w reads the positions fewer than w away."
        )

    def fault_in(self, reads: Reads) -> str | None:
        behind = reads.source.length if self.behind is None else self.behind
        first = self.behind or 0  # the first output whose window does not cross the start
        if band := reads.band:
            last_position = reads.source.length - 1
            if band.behind >= min(behind, last_position) and band.ahead >= self.ahead:
                return None
            if band.ahead < self.ahead <= last_position - first:
                return _hole(reads, first, first + band.ahead + 1)
            output = max(band.behind + 1, first)
            inside = output + self.ahead <= last_position
            return _hole(reads, output, output - band.behind - 1) if inside else None
        for output, read in enumerate(reads.table):
            missed = reads.source.window(output, behind, self.ahead) & ~read
            if missed and reads.target.holds_window(output, first, self.ahead):
                return _hole(reads, output, missed.bit_length() - 1)
        return None


class Local(_Field):
    """That no output reads an input outside a window."""

    type_name = "local"
    category = "reads-too-far"

    def state(self) -> str:
        return f"Along {_along(self.axes)}, output t reads no input outside {self.window()}."

    def fault_in(self, reads: Reads) -> str | None:
        behind = reads.source.length if self.behind is None else self.behind
        if band := reads.band:
            last_position = reads.source.length - 1
            if min(band.ahead, last_position) > self.ahead:
                return _stray(reads, 0, self.ahead + 1)
            if min(band.behind, last_position) > behind:
                return _stray(reads, behind + 1, 0)
            return None
        for output, read in enumerate(reads.table):
            if stray := read & ~reads.source.window(output, behind, self.ahead):
                return _stray(reads, output, stray.bit_length() - 1)
        return None


class BlindSpot(_OnAGrid):
    """That an output reads all within `radius` but its own position; or, in `raster` order, all
    within it that come earlier, and nothing later.
    """

    type_name = "blindSpot"
    category = "blind-spot"

    radius: int = field(values.size)
    raster: bool = field(values.flag, False)

    def state(self) -> str:
        banned = " or at any later one in raster order (row by row)" if self.raster else ""
        return (
            f"Along {_along(self.axes)}, no output reads the input at its own position{banned}, in "
            f"any channel. Each reads every {'earlier' if self.raster else 'other'} position at "
            f"most {plural(self.radius, 'step')} away on each axis; from this, outputs nearer "
            "than that to an edge are exempt."
        )

    def fault_in(self, reads: Reads) -> str | None:
        for output, read in enumerate(reads.table):
            banned = -1 << output if self.raster else 1 << output
            if stray := read & banned:
                return _stray(reads, output, (stray & -stray).bit_length() - 1)
            if reads.target.holds_window(output, self.radius, self.radius):
                window = reads.source.window(output, self.radius, self.radius)
                if missed := window & ~banned & ~read:
                    return _hole(reads, output, missed.bit_length() - 1)
        return None


def _hole(reads: Reads, output: int, position: int) -> str:
    return (
        f"Its output {reads.target.show(output)} does not read input {reads.source.show(position)}."
    )


def _stray(reads: Reads, output: int, position: int) -> str:
    return f"Its {witness(reads, output, position)}."
