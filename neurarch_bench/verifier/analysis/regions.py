"""Parts of a tensor, held axis by axis, and how each pattern moves them.

A region gives each value of a tensor a label, such as the set of inputs that it reads. It is a list
of boxes. A box has a line of labels for some axes; a value's label is the meet of the lines at its
index, joined over the boxes. Label 0 is nothing, and an axis without a line holds everything. So a
U-Net needs lines of 512 labels, and never 512 x 512 of them.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from math import prod
from typing import NamedTuple

from ...layers.patterns import Mix, Pick, Reorder, Shape, Step, View, Window
from .lines import Lattice, Line, StepCounter, mix, pick, slide

Box = dict[int, Line]  # by axis. Axis 0 has one entry, so its line is a label for the whole box
Region = list[Box]

ALL: Region = [{}]
NOTHING: Region = []

SETS = Lattice(operator.or_, operator.and_, top=-1)  # a label is a set of positions, a bit each
LATEST = Lattice(max, min, top=1 << 63)  # a label is the last of those positions, counted from 1

_STEPS_PER_BOX = 30  # what handling a box costs, apart from its lines


class Regions:
    """This class operates on regions with labels of one lattice. It never changes an argument."""

    def __init__(self, lattice: Lattice, work: StepCounter) -> None:
        self.lattice, self.work = lattice, work
        self._last_slid: dict[Window, tuple[Line, Line]] = {}

    def follow(self, region: Region, steps: Iterable[Step], edges: bool = False) -> Region:
        """Move a region through a chain. With `edges`, a window also takes the edge left over."""
        for step in steps:
            if region is ALL and step.total:
                continue
            self.work.spend(_STEPS_PER_BOX * len(region))
            region = self.union([self._move(box, step, edges) for box in region])
        return region

    def _move(self, box: Box, step: Step, edges: bool) -> Region:
        if isinstance(step, Reorder):
            return [{step.order.index(axis): line for axis, line in box.items()}]
        if isinstance(step, View):
            return self._view(box, step)
        line = box.get(step.axis)
        if line is None and step.total:
            return [box]
        self._spend(step.size_in)
        line = line or [self.lattice.top] * step.size_in
        if isinstance(step, Mix):
            if step.groups > 1:
                self._spend(step.size_out)
            return self._with_line(box, step.axis, mix(line, step, self.lattice))
        self._spend(step.size_out)
        if isinstance(step, Pick):
            return self._with_line(box, step.axis, pick(line, step, self.lattice))
        # Stacked blocks put the same line through the same window again and again.
        before, after = self._last_slid.get(step, ([], []))
        if before != line:
            after = slide(line, step, self.lattice, self._spend)
            self._last_slid[step] = line, after
        if edges and step.slides:
            reached = max(0, (step.size_in - 1) * step.spread - step.first + 1)
            after = after[:reached] + [line[-1]] * (step.size_out - reached)
        return self._with_line(box, step.axis, after)

    def _spend(self, labels: int) -> None:
        self.work.spend(labels * self.lattice.cost)

    def _with_line(self, box: Box, axis: int, line: Line) -> Region:
        """Return the box with another line. One of equal labels is folded into axis 0."""
        label = line[0]
        if line.count(label) < len(line):
            return [{**box, axis: line}]
        box = {other: kept for other, kept in box.items() if other != axis}
        if label != self.lattice.top:
            box[0] = [self.lattice.meet(box.get(0, [label])[0], label)]
        return NOTHING if box.get(0) == [0] else [box]

    def _view(self, box: Box, view: View) -> Region:
        boxes = [{0: box[0]} if 0 in box else {}]
        for old_axes, new_axes in _matching_axes(view):
            if box.keys().isdisjoint(old_axes):
                continue
            line = self.flatten(box, view.before, old_axes)
            boxes = [{**each, new_axes[0]: line} for each in boxes]
            for axes in pairwise(new_axes):  # peel them off, keeping the rest on the next axis
                boxes = [part for each in boxes for part in self._split(each, view.after, *axes)]
        return boxes

    def _split(self, box: Box, shape: Shape, axis: int, following: int) -> Iterator[Box]:
        """Split the line on `axis` between that axis and the next, in as few boxes as is easy."""
        if axis not in box:
            yield box
            return
        line = box[axis]
        width = len(line) // shape[axis]
        self._spend(3 * len(line))
        rows = [tuple(line[at : at + width]) for at in range(0, len(line), width)]
        columns = list(zip(*rows))
        if len(set(rows)) <= len(set(columns)):
            parts = rows
            outer, inner = axis, following
        else:
            parts = columns
            outer, inner = following, axis
        rest = {other: kept for other, kept in box.items() if other != axis}
        for part in dict.fromkeys(parts):
            self.work.spend(_STEPS_PER_BOX + len(parts) + len(part))
            where = [self.lattice.top if other == part else 0 for other in parts]
            for half in self._with_line(rest, inner, list(part)):
                yield from self._with_line(half, outer, where)

    def flatten(self, box: Box, shape: Shape, axes: Sequence[int]) -> Line:
        """Return the meet of the lines of these axes, in row-major order."""
        if len(axes) == 1 and axes[0] in box:
            return box[axes[0]]
        self._spend(2 * prod(shape[axis] for axis in axes))
        meet = self.lattice.meet
        flat = [self.lattice.top]
        for axis in axes:
            line = box.get(axis) or [self.lattice.top] * shape[axis]
            flat = [meet(outer, inner) for outer in flat for inner in line]
        return flat

    def union(self, regions: Sequence[Region]) -> Region:
        """Return the region in which each value has the join of its labels."""
        if len(regions) == 1 and len(regions[0]) < 2:
            return ALL if regions[0] == ALL else regions[0]
        boxes: Region = []
        for region in regions:
            for box in region:
                self._absorb(boxes, box)
        return ALL if boxes == ALL else boxes

    def _absorb(self, boxes: Region, box: Box) -> None:
        """Add a box, merged with any that it can be, so that their number stays small."""
        index = 0
        while index < len(boxes):
            merged = self._merged(boxes[index], box)
            if merged is None:
                index += 1
            elif merged is boxes[index]:
                return
            else:
                del boxes[index]
                box = merged
                index = 0
        boxes.append(box)

    def _merged(self, a: Box, b: Box) -> Box | None:
        """Return one box that is the union of two, if there is such a box to be seen."""
        self.work.spend(_STEPS_PER_BOX + sum(map(len, a.values())) // 8)
        differing = [axis for axis in a.keys() | b.keys() if a.get(axis) != b.get(axis)]
        joined = {}
        b_holds_a = a_holds_b = True
        for axis in differing:
            if axis in a and axis in b:
                self._spend(len(a[axis]))
                joined[axis] = list(map(self.lattice.join, a[axis], b[axis]))
            a_holds_b &= joined.get(axis) == a.get(axis)
            b_holds_a &= joined.get(axis) == b.get(axis)
            if len(differing) > 1 and not (b_holds_a or a_holds_b):
                return None
        if b_holds_a or a_holds_b:
            return a if a_holds_b else b
        return self._with_line(a, differing[0], joined[differing[0]])[0]

    def intersection(self, first: Region, second: Region) -> Region:
        """Return the region in which each value has the meet of its two labels."""
        if first is ALL:
            return second
        if second is ALL:
            return first
        return self.union([self._intersect_boxes(a, b) for a in first for b in second])

    def _intersect_boxes(self, a: Box, b: Box) -> Region:
        self.work.spend(_STEPS_PER_BOX)
        region = [a]
        for axis, line in b.items():
            if region:
                self._spend(len(line))
                existing = region[0].get(axis)
                met = list(map(self.lattice.meet, existing, line)) if existing else line
                region = self._with_line(region[0], axis, met)
        return region

    def within(self, region: Region, part: Region) -> Region:
        """Keep the labels of a part, which is a region of SETS labelled all or nothing."""
        if part is not ALL and self.lattice.top != SETS.top:
            part = [self._relabelled(box) for box in part]
        return self.intersection(region, part)

    def _relabelled(self, box: Box) -> Box:
        """Return the box with this lattice's top in place of every label but 0."""
        top = self.lattice.top
        return {axis: [top if label else 0 for label in line] for axis, line in box.items()}

    def project(self, region: Region, shape: Shape, axes: Sequence[int]) -> Line:
        """Return a label for each position along these axes, joined over all the other axes."""
        join, meet, top, _ = self.lattice
        size = prod(shape[axis] for axis in axes)
        self._spend(size)
        labels = [0] * size
        for box in region:
            self._spend(2 * size + sum(map(len, box.values())))
            others = (reduce(join, line) for axis, line in box.items() if axis not in axes)
            common = reduce(meet, others, top)
            flat = self.flatten(box, shape, axes)
            if common != top:
                flat = [meet(label, common) for label in flat]
            labels = flat if box is region[0] else list(map(join, labels, flat))
        return labels


def _matching_axes(view: View) -> Iterator[tuple[list[int], list[int]]]:
    """Yield the smallest groups of old and new axes that hold the same values."""
    old = list(accumulate(view.before, operator.mul))
    new = list(accumulate(view.after, operator.mul))
    ends = sorted({*old} & {*new})
    for start, end in pairwise(ends):
        yield (
            _axes_between(view.before, old, start, end),
            _axes_between(view.after, new, start, end),
        )


def _axes_between(shape: Shape, sizes: list[int], start: int, end: int) -> list[int]:
    return [axis for axis, size in enumerate(sizes) if start < size <= end and shape[axis] > 1]


class Cell(NamedTuple):
    """A cell is a set of a tensor's values, of which a part holds either all or none."""

    example: tuple[int, ...]  # the index of the first
    size: int
    inside: bool


def cells(
    part: Region, shape: Shape, work: StepCounter, index: tuple[int, ...] = ()
) -> Iterator[Cell]:
    """Yield cells that make up the tensor, or what lies under `index` of it."""
    axis = len(index)
    if not part or any(max(box, default=-1) < axis for box in part):
        yield Cell(index + (0,) * (len(shape) - axis), prod(shape[axis:]), bool(part))
        return
    alike: dict[tuple[int, ...], list[int]] = {}  # the indices, by which boxes hold them
    cut = [box for box in part if axis in box]
    work.spend(_STEPS_PER_BOX + len(cut) * shape[axis] * 4)
    for position, held in enumerate(zip(*(box[axis] for box in cut))):
        alike.setdefault(held, []).append(position)
    for held, positions in alike.items() or [((), [0])]:
        holders = [box for box in part if axis not in box]
        holders += [box for box, label in zip(cut, held) if label]
        count = len(positions) if cut else shape[axis]
        for cell in cells(holders, shape, work, (*index, positions[0])):
            yield cell._replace(size=cell.size * count)
