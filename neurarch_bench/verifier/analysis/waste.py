"""Values that are constant or that nothing uses, each with the layer that is the cause."""

from __future__ import annotations

from functools import cached_property

from ...common.text import code, dims
from ...layers.attention import CrossAttention
from ...layers.slicing import Pad, Select, Slice
from ..report import Node, consumers_of
from .dependence import Dependence
from .regions import ALL, Region, cells


class Waste:
    def __init__(self, dependence: Dependence) -> None:
        self._dependence = dependence
        self.varies, self.matters = dependence.varies, dependence.matters

    @cached_property
    def _consumers(self) -> dict[Node, list[Node]]:
        return consumers_of(self._dependence.report.nodes)

    def first_outside(self, part: Region, node: Node) -> str | None:
        """Return the index of a value of the node that the part lacks, if it lacks any."""
        if part is ALL:
            return None
        outside = (c for c in cells(part, node.shape, self._dependence.work) if not c.inside)
        return next((dims(cell.example) for cell in outside), None)

    def count(self, part: Region, node: Node) -> int:
        return sum(c.size for c in cells(part, node.shape, self._dependence.work) if c.inside)

    def first_missing(self, part: Region, node: Node, axis: int) -> int | None:
        """Return an index along one axis at which the part holds nothing, if there is one."""
        axis %= len(node.shape)
        if part and any(axis not in box for box in part):
            return None
        line = self._dependence.parts.project(part, node.shape, [axis]) if part else [0]
        return line.index(0) if 0 in line else None

    def why_constant(self, node: Node) -> str:
        """Say where it begins that the node, or a part of it, depends on no input."""
        causes, varies = self._dependence.causes, self.varies
        while node not in causes:
            if varies[node]:
                upstream = (s for s in node.inputs if self.first_outside(varies[s], s))
            else:
                upstream = (s for s in node.inputs if not any(varies[x] for x in node.inputs))
            if (source := next(upstream, None)) is None:
                return f"{code(node.name)} {self._makes_constants(node)}"
            node = source
            self._dependence.work.spend(10)
        return f"{code(node.name)} {causes[node]}"

    def _makes_constants(self, node: Node) -> str:
        if node in self._dependence.gates:
            zero = next((s for s in node.inputs if not self._dependence.nonzero[s]), None)
            return f"multiplies by {code(zero.name)}, which is always 0" if zero else _BY_PADDING
        if isinstance(node.layer, Pad):
            return "pads with zeros"
        if isinstance(node.layer, CrossAttention):
            return _ONE_KEY
        return "has outputs that read only padding" if self.varies[node] else "reads only constants"

    def why_unused(self, node: Node) -> str:
        """Say where the node's values, or some of them, are dropped."""
        causes, matters = self._dependence.causes, self.matters
        while True:
            self._dependence.work.spend(10)
            consumers = self._consumers[node]
            whole = not matters[node]
            node = next((c for c in consumers if c in causes), consumers[0])
            if node in causes:
                return f"{code(node.name)} {causes[node]}"
            if isinstance(node.layer, Pad):
                continue  # it drops nothing, though only its zeros may matter
            if matters[node] if whole else not self.first_outside(matters[node], node):
                return f"{code(node.name)} {self._drops(node)}"

    def _drops(self, node: Node) -> str:
        if isinstance(node.layer, (Slice, Select)):
            return "cuts it off"
        if isinstance(node.layer, CrossAttention):
            return _ONE_KEY
        return self._makes_constants(node) if node in self._dependence.gates else "skips it"


_BY_PADDING = "multiplies by padding, which is 0"
_ONE_KEY = "attends to a single key, which gets all the weight whatever the query"
