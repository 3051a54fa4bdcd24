"""Which positions of an input each position of a layer reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import compress, count
from math import prod
from typing import Any, NamedTuple, TypeVar, overload

from ...common.errors import BenchError
from ...common.text import code, dims, join, quote, unknown
from ...graph import Graph
from ...layers import Shape
from ...layers.patterns import Flow, Mix, Pick, Window
from ..report import Node
from ..verify import verify
from .band import Band, band_between
from .dependence import Dependence
from .lines import StepCounter
from .regions import SETS, Region, Regions

T = TypeVar("T")

_MOST_IN_A_TABLE = 8192  # positions of the source, each a bit of every label
_MOST_TABLE_ROWS = 8 * _MOST_IN_A_TABLE  # positions of the target
_MOST_IN_LISTS = 1 << 22  # pairs of positions; past that, `reads` makes entries on access
_BITS_PER_STEP = 1024
_STEPS_PER_ROW = 30  # what a caller spends on looking at one row of a table


class End(NamedTuple):
    """An end is a tensor, with the axes along which its positions are counted."""

    node: Node
    axes: tuple[int, ...]

    @property
    def sizes(self) -> Shape:
        return tuple(self.node.shape[axis] for axis in self.axes)

    @property
    def length(self) -> int:
        return prod(self.sizes)

    def indices(self, position: int) -> tuple[int, ...]:
        """Return a position's index along each of the axes."""
        sizes = self.sizes
        return tuple(position // prod(sizes[i + 1 :]) % size for i, size in enumerate(sizes))

    def show(self, position: int) -> str:
        index = self.indices(position)
        return str(index[0]) if len(index) == 1 else f"({', '.join(map(str, index))})"

    def holds_window(self, position: int, behind: int, ahead: int) -> bool:
        """Say whether a window around the position crosses no edge."""
        return all(
            behind <= i < size - ahead for i, size in zip(self.indices(position), self.sizes)
        )

    def window(self, position: int, behind: int, ahead: int) -> int:
        """Return the positions of a window around one, a bit each."""
        bits, block = 1, 1
        for index, size in zip(reversed(self.indices(position)), reversed(self.sizes)):
            first, end = max(0, index - behind), min(size, index + ahead + 1)
            copies = ((1 << (end - first) * block) - 1) // ((1 << block) - 1)  # a 1 in each block
            bits = bits * copies << first * block
            block *= size
        return bits

    def only(self, position: int) -> Region:
        """Return the part of the tensor that is at one position."""
        box = {}
        for axis, size, index in zip(self.axes, self.sizes, self.indices(position)):
            if size > 1:
                box[axis] = [0] * index + [SETS.top] + [0] * (size - index - 1)
        return [box]


def end_of(node: Node, axes: Sequence[int]) -> End:
    """Return the node as an end, or raise BenchError if these are not its axes in order."""
    rank = len(node.shape)
    valid = all(type(axis) is int and 0 < axis < rank for axis in axes)
    if not valid or list(axes) != sorted(set(axes)):
        raise BenchError(
            f"{code(node.name)} is {dims(node.shape)}, so its axes must ascend from 1 to "
            f"{rank - 1}; they are {quote(list(axes))}"
        )
    return End(node, tuple(axes))


class Reads:
    """This class finds the reads between two ends, in the way that is cheapest at their size."""

    def __init__(self, dependence: Dependence, source: End, target: End) -> None:
        self.dependence, self.source, self.target = dependence, source, target

    @cached_property
    def band(self) -> Band | None:
        """Return the band that each position reads all of, if there is one."""
        source, target = self.source, self.target
        if len(source.axes) != 1:
            return None
        band = band_between(self.dependence, source.node, source.axes[0], target.node)
        if band and target.axes == (band.axis,) and self.dependence.is_plain():
            return band
        return None

    @property
    def fits_a_table(self) -> bool:
        return self.source.length <= _MOST_IN_A_TABLE and self.target.length <= _MOST_TABLE_ROWS

    @cached_property
    def table(self) -> list[int]:
        """List, for each target position, the source positions that it reads, a bit each."""
        source, target = self.source, self.target
        work = self.dependence.work
        lattice = SETS._replace(cost=1 + source.length // _BITS_PER_STEP)
        work.spend((sum(source.sizes) + _STEPS_PER_ROW * target.length) * lattice.cost)
        labelled = self.dependence.forward({source.node: _labelled(source)}, lattice, target.node)
        return Regions(lattice, work).project(labelled[target.node], target.node.shape, target.axes)

    def of(self, position: int) -> Sequence[int]:
        """Return the source positions that one target position reads."""
        if band := self.band:
            end = min(self.source.length, position + band.ahead + 1)
            return range(max(0, position - band.behind), end)
        if self.fits_a_table:
            return positions_in(self.table[position])
        source, axes = self.source
        dependence = self.dependence
        dependence.work.spend(sum(self.target.sizes))
        read = dependence.backward({self.target.node: self.target.only(position)})[source]
        labels = dependence.parts.project(read, source.shape, axes)
        return list(compress(count(), labels))


def witness(reads: Reads, output: int, position: int) -> str:
    """Say that an output reads an input, and name the layers that carry it to another position."""
    dependence, source, target = reads.dependence, reads.source, reads.target
    reached = dependence.forward({source.node: source.only(position)}, SETS)
    read = dependence.backward({target.node: target.only(output)})

    def is_on_the_path(node: Node) -> bool:
        return bool(dependence.parts.intersection(reached[node], read[node]))

    path = [target.node]
    while earlier := next(filter(is_on_the_path, path[-1].inputs), None):
        path.append(earlier)
    movers = [
        code(node.name) for node in reversed(path[:-1]) if _moves(dependence.flows[node], source)
    ]
    through = f", through {join(movers, limit=6)}" if movers else ""
    return f"output {target.show(output)} reads input {source.show(position)}{through}"


def _moves(flow: Flow, source: End) -> bool:
    """Say whether a layer may act across positions. One that mixes an axis of their size may."""
    steps = list(flow.then)
    for _, route_steps in flow.routes:
        steps += route_steps
    return any(
        isinstance(step, (Window, Pick)) or (isinstance(step, Mix) and step.size_in in source.sizes)
        for step in steps
    )


def positions_in(bits: int) -> list[int]:
    """Return the positions of the bits that are set, in ascending order."""
    lowest_first = bin(bits)[:1:-1]
    return [position for position, bit in enumerate(lowest_first) if bit == "1"]


def _labelled(source: End) -> Region:
    """Return the source with each value labelled by its own position."""
    everything = (1 << source.length) - 1
    box = {}
    block = source.length
    for axis, size in zip(source.axes, source.sizes):
        inner = block // size
        first = ((1 << inner) - 1) * (everything // ((1 << block) - 1))  # all with index 0 here
        if size > 1:
            box[axis] = [first << (inner * index) for index in range(size)]
        block = inner
    return [box or {0: [everything]}]


class LazyList(Sequence[T]):
    """A lazy list is too long to hold, so it makes its items on access."""

    def __init__(self, length: int, item: Callable[[int], T]) -> None:
        self._indices = range(length)
        self._item = item

    def __len__(self) -> int:
        return len(self._indices)

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> list[T]: ...

    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return list(map(self._item, self._indices[index]))
        return self._item(self._indices[index])

    def __iter__(self) -> Iterator[T]:
        return map(self._item, self._indices)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence) or len(other) != len(self):
            return False
        return all(a == b for a, b in zip(self, other))

    def __repr__(self) -> str:
        return f"<a list of {len(self):,} items, made on access>"


def reads(
    graph: Graph | dict[str, Any],
    source: tuple[str, Sequence[int]],
    target: tuple[str, Sequence[int]],
) -> Sequence[Sequence[int]]:
    """Return, for each position of the target, the sorted source positions that can change it.

    `source` is an input's name and `target` any component's, each with the axes along which its
    positions are counted, in row-major order. The result is a list of lists. Past 4 million pairs
    of positions, it is a sequence that makes its entries on access.
    """
    report = verify(graph)
    if not report.ok:
        raise BenchError(f"the graph does not run: {report.blockers[0].message}")
    source_end = _find("input", source, report.input_nodes)
    target_end = _find("component", target, report.nodes)
    found = Reads(Dependence(report, StepCounter()), source_end, target_end)
    pairs = source_end.length * target_end.length
    if pairs <= _MOST_IN_LISTS and (found.fits_a_table or found.band):
        return [list(found.of(position)) for position in range(target_end.length)]

    def entry(position: int) -> Sequence[int]:
        found.dependence.work.steps = 0  # the limit is on one entry
        read = found.of(position)
        return LazyList(len(read), read.__getitem__) if isinstance(read, range) else read

    return LazyList(target_end.length, entry)


def _find(what: str, end: Any, nodes: Sequence[Node]) -> End:
    is_pair = isinstance(end, (tuple, list)) and len(end) == 2
    if not (is_pair and isinstance(end[0], str) and isinstance(end[1], (tuple, list, range))):
        raise BenchError(
            f'give the {what} as a name and its axes, such as ("x", [1]), not {quote(end)}'
        )
    name, axes = end
    by_name = {node.name: node for node in nodes}
    if name not in by_name:
        raise BenchError(unknown(what, name, by_name))
    return end_of(by_name[name], axes)
