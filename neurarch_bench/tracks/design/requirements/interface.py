"""What a model takes and gives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....common import values
from ....common.record import Record, field, records_of
from ....common.text import dims, join
from ....layers import Shape
from ....layers.base import MAX_RANK
from ....layers.dense import Embedding
from ....layers.terminals import read_batched_shape
from ....verifier import Node, Report
from ...base import Failure
from ..design import Design
from .base import Requirement, named

_SLACK = 10  # so that one class too many is a near miss even among few
_ROW_WEIGHT = 20  # a table is so large that a few per cent of spare rows could fill a budget


def _read_shape(value: Any) -> Shape:
    """Let a size below 1 through: edition 1 has such tasks, and their results must open."""
    if isinstance(value, list) and 2 <= len(value) <= MAX_RANK:
        return (1, *values.list_of(values.whole)(value[1:]))
    return read_batched_shape(value)


class Port(Record):
    """An input or an output. With a vocabulary, it holds int ids."""

    name: str = field(values.name)
    shape: Shape = field(_read_shape)
    vocabulary: int | None = field(values.size, None)

    def fits(self, node: Node) -> bool:
        return node.shape == self.shape and node.dtype == ("int" if self.vocabulary else "float")


def _pair(ports: Sequence[Port], nodes: list[Node]) -> dict[str, Node] | None:
    """Pair each port with a node, by name or else by shape in order. Return None if any is left."""
    spare = {node.name: node for node in nodes}
    paired = {port.name: spare.pop(port.name) for port in ports if port.name in spare}
    for port in ports:
        if port.name not in paired:
            node = next((node for node in spare.values() if port.fits(node)), None)
            if node is None:
                return None
            paired[port.name] = spare.pop(node.name)
    return paired if not spare and all(port.fits(paired[port.name]) for port in ports) else None


def _closeness(ports: Sequence[Port], nodes: list[Node]) -> float:
    """Return how near the worst port is to its nearest node, from 0 to 1."""
    if len(ports) != len(nodes):
        return 0.0
    return min(max(_likeness(port.shape, node.shape) for node in nodes) for port in ports)


def _likeness(wanted: Shape, found: Shape) -> float:
    if len(wanted) != len(found):
        return 0.0
    return min(_ratio(a, b) for a, b in zip(wanted, found))


def _ratio(a: int, b: int) -> float:
    return (min(a, b) + _SLACK) / (max(a, b) + _SLACK)


def _empty_shape(ports: Sequence[Port]) -> str | None:
    for port in ports:
        if min(port.shape) < 1:
            return f"{named([port.name])} must have the shape {dims(port.shape)}, which is empty"
    return None


def _describe_input(port: Port) -> str:
    name, shape = named([port.name]), dims(port.shape)
    if port.vocabulary:
        return f"{name} (int {shape}, ids from a vocabulary of {port.vocabulary:,})"
    return f"{name} (float {shape})"


def _describe(nodes: list[Node]) -> str:
    return join((f"{named([n.name])} ({n.dtype} {dims(n.shape)})" for n in nodes), limit=6)


class Inputs(Requirement):
    """The inputs. A port is {name, shape, vocabulary?}; with a vocabulary it holds int ids."""

    type_name = "inputs"
    needs_shapes = False

    ports: tuple[Port, ...] = field(records_of(Port))

    def state(self) -> str:
        ports = join(_describe_input(port) for port in self.ports)
        text = f"The only {'input is' if len(self.ports) == 1 else 'inputs are'} {ports}."
        if any(port.vocabulary for port in self.ports):
            text += " An embedding has exactly as many rows as the vocabulary that it reads."
        return text

    def why_impossible(self) -> str | None:
        return _empty_shape(self.ports)

    def pair(self, design: Design) -> dict[str, Node] | None:
        """Return the input node for each port's name, or None if they do not all match."""
        return _pair(self.ports, design.report.input_nodes)

    def closeness(self, report: Report) -> float:
        """Return how near a network that fails this is, in its shapes and its tables' rows."""
        tables = [n.layer.num_embeddings for n in report.nodes if isinstance(n.layer, Embedding)]
        rows = [
            max((_ratio(port.vocabulary, size) for size in tables), default=0.0) ** _ROW_WEIGHT
            for port in self.ports
            if port.vocabulary
        ]
        return min([_closeness(self.ports, report.input_nodes), *rows])

    def check(self, design: Design) -> Failure | None:
        paired = self.pair(design)
        if paired is None:
            return self.fail("wrong-input", f"It takes {_describe(design.report.input_nodes)}.")
        for port in self.ports:
            pending = [paired[port.name]] if port.vocabulary else []
            seen = set(pending)
            while pending:
                node = pending.pop()
                if not isinstance(node.layer, Embedding):
                    pending += [c for c in design.consumers[node] if c not in seen]
                    seen.update(design.consumers[node])
                elif node.layer.num_embeddings != port.vocabulary:
                    rows = node.layer.num_embeddings
                    return self.fail("wrong-input", f"{named([node.name])} has {rows:,} rows.")
        return None


class Outputs(Requirement):
    """The outputs. A port is {name, shape}, matched by name and failing that by shape."""

    type_name = "outputs"

    ports: tuple[Port, ...] = field(records_of(Port))

    def state(self) -> str:
        if len(self.ports) == 1:
            return f"There is one output, of shape {dims(self.ports[0].shape)}."
        ports = join(f"{named([port.name])} {dims(port.shape)}" for port in self.ports)
        return f"The only outputs are {ports}."

    def why_impossible(self) -> str | None:
        return _empty_shape(self.ports)

    def can_check_outline(self, outline: Report) -> bool:
        return all(node.shape for node in outline.output_nodes)

    def closeness(self, report: Report) -> float:
        """Return how near the shapes of a network that fails this are."""
        return _closeness(self.ports, report.output_nodes)

    def check(self, design: Design) -> Failure | None:
        nodes = design.report.output_nodes
        if _pair(self.ports, nodes) is None:
            return self.fail("wrong-output", f"It gives {_describe(nodes)}.")
        return None


class ShapeAt(Requirement):
    """The shapes of named components. A point is {name, shape}."""

    type_name = "shapeAt"

    points: tuple[Port, ...] = field(records_of(Port))

    def state(self) -> str:
        shapes = join(f"{named([point.name])} {dims(point.shape)}" for point in self.points)
        return f"Components with these names give these shapes: {shapes}."

    def why_impossible(self) -> str | None:
        return _empty_shape(self.points)

    def check(self, design: Design) -> Failure | None:
        shape_of = {node.name: node.shape for node in design.nodes}
        wrong = []
        for point in self.points:
            shape = shape_of.get(point.name)
            if shape != point.shape:
                fault = f"gives {dims(shape)}" if shape else "is missing"
                wrong.append(f"{named([point.name])} {fault}")
        if not wrong:
            return None
        return self.fail(
            "wrong-shape", f"{join(wrong, limit=6)}.", 1 - len(wrong) / len(self.points)
        )
