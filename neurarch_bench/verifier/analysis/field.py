"""The receptive field of a network, its holes and its lookahead."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import Any

from .leaks import latest_reads, present
from .reads import End, Reads
from .regions import LATEST, Regions


class ReceptiveField:
    """The field is what one output reads: the central one, or the last if that reads more."""

    def __init__(self, reads: Reads) -> None:
        self.reads = reads
        target = reads.target
        centre = 0
        for size in target.sizes:
            centre = centre * size + size // 2
        candidates = {position: reads.of(position) for position in (centre, target.length - 1)}
        self.output = max(candidates, key=lambda position: len(candidates[position]))
        self.read: Sequence[int] = candidates[self.output]

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        """List the first and the last index that is read, along each axis."""
        if isinstance(self.read, range):
            return [(self.read[0], self.read[-1])]
        indices = map(self.reads.source.indices, self.read)
        return [(min(along_axis), max(along_axis)) for along_axis in zip(*indices)]

    @property
    def holes(self) -> int:
        """Count the positions within the spans that are not read."""
        inside = prod(last - first + 1 for first, last in self.spans)
        return inside - len(self.read) if self.read else 0

    def first_hole(self) -> int | None:
        """Return the first position within the spans that is not read, if there is one."""
        if not self.holes:
            return None
        source = self.reads.source
        read = set(self.read)
        for position in range(source.length):
            lines = zip(source.indices(position), self.spans)
            if position not in read and all(first <= i <= last for i, (first, last) in lines):
                return position
        return None

    def lookahead(self) -> int | None:
        """Return how far ahead any output reads, where each end has one axis."""
        dependence, source, target = self.reads.dependence, self.reads.source, self.reads.target
        if len(source.axes) != 1 or len(target.axes) != 1:
            return None
        if band := self.reads.band:
            return min(band.ahead, source.length - 1)
        latest = latest_reads(dependence, source)[target.node]
        line = Regions(LATEST, dependence.work).project(latest, target.node.shape, target.axes)
        now = (present(output, target.length, source.length) for output in range(target.length))
        return max(0, *(label - 1 - position for label, position in zip(line, now)))

    def to_json(self) -> dict[str, Any]:
        source, target = self.reads.source, self.reads.target
        hole = self.first_hole()
        return {
            "source": _end_to_json(source),
            "target": _end_to_json(target),
            "output": list(target.indices(self.output)),
            "positions": len(self.read),
            "spans": list(map(list, self.spans)),
            "holes": self.holes,
            "firstHole": None if hole is None else list(source.indices(hole)),
            "lookahead": self.lookahead(),
        }


def _end_to_json(end: End) -> dict[str, Any]:
    return {"name": end.node.name, "axes": list(end.axes), "sizes": list(end.sizes)}
