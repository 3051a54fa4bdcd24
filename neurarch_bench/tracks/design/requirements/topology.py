"""Shapes of a whole network: a bottleneck, and separate towers."""

from __future__ import annotations

from math import prod

from ....common import values
from ....common.record import field
from ....common.text import dims, join, plural
from ....layers.reshaping import Reshaping
from ....layers.terminals import Output
from ....verifier import Node
from ...base import Failure
from ..design import Design
from .base import Bounded, Requirement, named

_BOTH_TOWERS = 0b11  # a bit for each of the two inputs that reaches a node


class Bottleneck(Bounded):
    """The size of a tensor on every path, with `depth` weighted layers on each side."""

    type_name = "bottleneck"

    depth: int = field(values.size, 1)

    def state(self) -> str:
        return (
            f"There is a bottleneck: one tensor, of {self.range()} values per sample, that every "
            f"path passes through. Some path has at least {plural(self.depth, 'weighted layer')} "
            "up to that tensor, and as many after it."
        )

    def check(self, design: Design) -> Failure | None:
        cuts = [
            node
            for node in _on_every_path(design)
            if min(design.depth[node], design.height[node]) >= self.depth
        ]
        if not cuts:
            return self.fail("no-bottleneck", "No tensor that deep lies on every path.")
        misses = [self.nearness(prod(node.shape)) for node in cuts]
        if None in misses:
            return None
        nearness, node = max(zip((miss or 0 for miss in misses), cuts), key=lambda pair: pair[0])
        found = f"The closest is {named([node.name])}, with {prod(node.shape):,} values."
        return self.fail("no-bottleneck", found, nearness)


def _on_every_path(design: Design) -> list[Node]:
    """Return the nodes on every path: in an ordered graph, those that no connection jumps over."""
    position = {node: index for index, node in enumerate(design.nodes)}
    reach = max(position[node] for node in design.report.input_nodes)
    cuts = []
    for index, node in enumerate(design.nodes):
        if reach <= index:
            cuts.append(node)
        if node.kind is Output:
            break
        reach = max(reach, *(position[consumer] for consumer in design.consumers[node]))
    return cuts


class Towers(Requirement):
    """That two inputs meet only in a dot product of vectors of `size` values."""

    type_name = "towers"

    inputs: tuple[str, ...] = field(values.list_of(values.name, 2, 2))
    size: int = field(values.size)

    def state(self) -> str:
        return (
            f"{named(self.inputs)} each have a tower of their own that ends in a vector of exactly "
            f"{self.size:,} values. The towers meet only once, in the dot product of those vectors "
            "(dotProduct, matmul, or multiply then sum), and no weighted layer follows it."
        )

    def check(self, design: Design) -> Failure | None:
        found = self._fault(design)
        return None if found is None else self.fail("towers-not-separate", found)

    def _fault(self, design: Design) -> str | None:
        sides = {design.input_named.get(name): 1 << i for i, name in enumerate(self.inputs)}
        meetings = []
        for node in design.nodes:
            reaching = sides.get(node, 0)
            joined = True
            for source in node.inputs:
                reaching |= sides[source]
                joined &= sides[source] == _BOTH_TOWERS
            sides[node] = reaching
            if reaching == _BOTH_TOWERS and not joined:
                meetings.append(node)
        if len(meetings) != 1:
            return f"They meet in {named((n.name for n in meetings), limit=4) or 'no layer'}."
        node = meetings[0]
        where = f"They meet in {named([node.name])}"
        if not _is_dot_product(node, design.consumers) or len(node.inputs) != 2:
            return f"{where}, which is not a dot product."
        if any(prod(source.shape) != self.size for source in node.inputs):
            return f"{where} as {join(dims(source.shape) for source in node.inputs)}."
        return f"{where}, and a weighted layer follows." if design.height[node] else None


def _is_dot_product(node: Node, consumers: dict[Node, list[Node]]) -> bool:
    if node.layer.type_name == "multiply":
        if len({source.shape for source in node.inputs}) > 1:
            return False
        while len(consumers[node]) == 1 and isinstance(consumers[node][0].layer, Reshaping):
            if prod(consumers[node][0].shape) != prod(node.shape):
                return False
            node = consumers[node][0]
        if [consumer.layer.type_name for consumer in consumers[node]] != ["sum"]:
            return False
        return prod(consumers[node][0].shape) == 1
    return node.layer.type_name in ("dotProduct", "matmul") and prod(node.shape) == 1
