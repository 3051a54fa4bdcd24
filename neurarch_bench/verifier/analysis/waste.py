"""Values that are constant or that nothing uses, each with the layer that is the cause."""

from __future__ import annotations

from functools import cached_property

from ...common.text import code, dims
from ...layers.attention import CrossAttention
from ...layers.slicing import Pad, Select, Slice
from ..report import Node, consumers_of
from .dependence import Dependence
from .regions import ALL, Region, cells

_STEPS_PER_NODE = 10
_BY_PADDING = "multiplies by padding, which is 0"
_ONE_KEY = "attends to a single key, which gets all the weight whatever the query"


class Waste:
    """This class finds a graph's constant and unused values, and explains them."""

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
        for cell in cells(part, node.shape, self._dependence.work):
            if not cell.inside:
                return dims(cell.example)
        return None

    def count(self, part: Region, node: Node) -> int:
        """Count the values of the node that the part holds."""
        all_cells = cells(part, node.shape, self._dependence.work)
        return sum(cell.size for cell in all_cells if cell.inside)

    def first_missing(self, part: Region, node: Node, axis: int) -> int | None:
        """Return an index along one axis at which the part holds nothing, if there is one."""
        axis %= len(node.shape)
        if part and any(axis not in box for box in part):
            return None
        line = self._dependence.parts.project(part, node.shape, [axis]) if part else [0]
        return line.index(0) if 0 in line else None

    def why_constant(self, node: Node) -> str:
        """Say where it begins that the node, or a part of it, depends on no input."""
        causes = self._dependence.causes
        while node not in causes:
            source = self._constant_source(node)
            if source is None:
                return f"{code(node.name)} {self._makes_constants(node)}"
            node = source
            self._dependence.work.spend(_STEPS_PER_NODE)
        return f"{code(node.name)} {causes[node]}"

    def _constant_source(self, node: Node) -> Node | None:
        """Return the input that the node's constant values come from, if one is to blame."""
        if self.varies[node]:
            for source in node.inputs:
                if self.first_outside(self.varies[source], source):
                    return source
        elif node.inputs and not any(self.varies[source] for source in node.inputs):
            return node.inputs[0]
        return None

    def _makes_constants(self, node: Node) -> str:
        if node in self._dependence.gates:
            for source in node.inputs:
                if not self._dependence.nonzero[source]:
                    return f"multiplies by {code(source.name)}, which is always 0"
            return _BY_PADDING
        if isinstance(node.layer, Pad):
            return "pads with zeros"
        if isinstance(node.layer, CrossAttention):
            return _ONE_KEY
        return "has outputs that read only padding" if self.varies[node] else "reads only constants"

    def why_unused(self, node: Node) -> str:
        """Say where the node's values, or some of them, are dropped."""
        causes, matters = self._dependence.causes, self.matters
        while True:
            self._dependence.work.spend(_STEPS_PER_NODE)
            consumers = self._consumers[node]
            wholly_unused = not matters[node]
            node = next((consumer for consumer in consumers if consumer in causes), consumers[0])
            if node in causes:
                return f"{code(node.name)} {causes[node]}"
            if isinstance(node.layer, Pad):
                continue  # it drops nothing, though only its zeros may matter
            if wholly_unused:
                dropped_here = bool(matters[node])
            else:
                dropped_here = not self.first_outside(matters[node], node)
            if dropped_here:
                return f"{code(node.name)} {self._drops(node)}"

    def _drops(self, node: Node) -> str:
        if isinstance(node.layer, (Slice, Select)):
            return "cuts it off"
        if isinstance(node.layer, CrossAttention):
            return _ONE_KEY
        return self._makes_constants(node) if node in self._dependence.gates else "skips it"
