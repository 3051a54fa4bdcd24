"""How values move through a layer, as a chain of a few patterns.

A layer says its chain once, in `Layer.flow`, and `verifier.analysis` follows it. Every pattern
knows its `transposed` form, which leads from an output back to the input, and two cheap facts:
`total`, that each output reads some input, and `onto`, that each input is read. Either may be
false where it cannot be seen at a glance.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from math import prod
from operator import mul
from typing import NamedTuple

Shape = tuple[int, ...]


class Window(NamedTuple):
    """Output i reads input j where j * spread = i * stride + first + k * step, for a k < taps."""

    axis: int
    size_in: int
    size_out: int
    first: int
    taps: int = 1
    step: int = 1
    stride: int = 1
    spread: int = 1
    slides: bool = False  # as a pool does, which may leave an edge over

    @property
    def last(self) -> int:
        """The last tap lies at this offset."""
        return self.first + (self.taps - 1) * self.step

    def transposed(self) -> Window:
        axis, size_in, size_out, _, taps, step, stride, spread, slides = self
        return Window(axis, size_out, size_in, -self.last, taps, step, spread, stride, slides)

    @property
    def total(self) -> bool:
        _, size_in, size_out, first, taps, step, stride, spread, _ = self
        no_gaps = step <= size_in if spread == 1 else step == 1 and taps >= spread
        return (
            no_gaps
            and first + (taps - 1) * step >= 0
            and (size_out - 1) * stride + first <= (size_in - 1) * spread
        )

    @property
    def onto(self) -> bool:
        return self.transposed().total

    @property
    def onto_but_for_the_edge(self) -> bool:
        """Every input is read, apart from an edge that a sliding window leaves over."""
        if not self.slides:
            return self.onto
        _, _, size_out, first, taps, step, stride, _, _ = self
        no_gaps = step <= size_out if stride == 1 else step == 1 and taps >= stride
        return first <= 0 and no_gaps


class _Lossless:
    """In these patterns every output reads an input, and every input is read."""

    total = onto = onto_but_for_the_edge = True


class Mix(_Lossless):
    """Each output reads all of an axis, or all of its own group of that axis."""

    def __init__(self, axis: int, size_in: int, size_out: int, groups: int = 1) -> None:
        self.axis, self.size_in, self.size_out, self.groups = axis, size_in, size_out, groups

    def transposed(self) -> Mix:
        return Mix(self.axis, self.size_out, self.size_in, self.groups)


class Pick(NamedTuple):
    """Output i is the input at the i-th of `indices()`."""

    axis: int
    size_in: int
    size_out: int
    indices: Callable[[], Iterable[int]]
    onto: bool = True
    total: bool = True
    backwards: bool = False  # the indices are then of the outputs, one for each input

    @property
    def onto_but_for_the_edge(self) -> bool:
        return self.onto

    def transposed(self) -> Pick:
        axis, size_in, size_out, indices, onto, total, backwards = self
        return Pick(axis, size_out, size_in, indices, total, onto, not backwards)


class Reorder(_Lossless):
    """Output axis i is input axis order[i]."""

    def __init__(self, order: tuple[int, ...]) -> None:
        self.order = order

    def transposed(self) -> Reorder:
        return Reorder(tuple(map(self.order.index, range(len(self.order)))))


class View(_Lossless):
    """A view holds the same values in the same row-major order, under another shape."""

    def __init__(self, before: Shape, after: Shape) -> None:
        self.before, self.after = before, after

    def transposed(self) -> View:
        return View(self.after, self.before)

    def carry(self, first: int, last: int) -> range | None:
        """Return the new axes that hold exactly what these old ones held, if there are any."""
        outer, inner = prod(self.before[:first]), prod(self.before[: last + 1])
        sizes = list(accumulate(self.after, mul))
        if outer == inner or outer not in sizes or inner not in sizes:
            return None
        return range(sizes.index(outer) + sizes.count(outer), sizes.index(inner) + 1)


Step = Window | Mix | Pick | Reorder | View
Route = tuple[int, Sequence[Step]]  # which of the layer's inputs it starts from, and its steps


class Flow(NamedTuple):
    """An output reads what its `routes` read; the steps of `then` follow all of them."""

    routes: Sequence[Route]
    biased: bool = False  # an input of zeros does not give zeros
    factors: Sequence[Route] = ()  # the result is zero wherever one of these is
    then: Sequence[Step] = ()
    tiled: bool = False  # no one route fills the output, but together they do
    training_only: bool = False  # in eval mode, each value stays to itself


ITSELF: Route = (0, ())
POINTWISE = Flow([ITSELF])
POINTWISE_BIASED = Flow([ITSELF], biased=True)
CONSTANT = Flow([], biased=True)


def chain(*steps: Step, biased: bool = False) -> Flow:
    """Return the flow that takes the first input through these steps."""
    return Flow([(0, steps)], biased)


def mix_last(x: Shape, size_out: int) -> Mix:
    """Return the step in which each output reads all of the last axis."""
    return Mix(len(x) - 1, x[-1], size_out)


def mix_all(x: Shape, axes: Iterable[int]) -> list[Step]:
    """Return the steps in which each output reads all of these axes."""
    return [Mix(axis, x[axis], x[axis]) for axis in axes]


def band(axis: int, size: int, behind: int, ahead: int) -> Step:
    """Return the step in which each position reads itself and so many neighbours on each side."""
    behind, ahead = min(behind, size - 1), min(ahead, size - 1)
    if behind == ahead == size - 1:
        return Mix(axis, size, size)
    return Window(axis, size, size, -behind, behind + ahead + 1)


def place(axis: int, size: int, within: int, at: int) -> Window:
    """Return the step that puts the input into a longer axis, starting at index `at`."""
    return Window(axis, size, within, -at)


def broadcast(x: Shape, output: Shape) -> list[Step]:
    """Return the steps that stretch the axes of size 1 to the output's sizes."""
    return [Mix(axis, 1, size) for axis, size in enumerate(output) if x[axis] != size]


def reduce_axes(x: Shape, axes: Iterable[int], output: Shape) -> Flow:
    """Return the flow that reduces each of these axes to one value."""
    steps = [Mix(axis, x[axis], 1) for axis in axes]
    kept = list(x)
    for step in steps:
        kept[step.axis] = 1
    return chain(*steps, View(tuple(kept), output))
