"""A graph that grows a layer at a time, with the shape of each known at once."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

from ...common.errors import Unsupported
from ...common.record import Complaint
from ...graph import Builder, Graph
from ...layers import Fault, Shape, kind_named
from ...verifier.shapes import infer


class FaultyLayer(Exception):
    """The layer just added has a fault."""


class TracedTensor(NamedTuple):
    """A traced tensor stands for a tensor of the module, as a component's result."""

    traced_graph: TracedGraph
    name: str
    shape: Shape
    ids: bool = False

    @property
    def batch(self) -> int:
        return self.traced_graph.batch

    def unlike(self, difference: str) -> TracedTensor:
        """Note that the graph leaves something out of the current operation."""
        self.traced_graph.differences.append(f"{self.traced_graph.label}: {difference}")
        return self

    def then(self, type_name: str, *others: TracedTensor, **params: Any) -> TracedTensor:
        """Add a layer that takes this tensor and `others`, and return its result."""
        return self.traced_graph.add(type_name, [self, *others], params)


class TracedGraph:
    """A traced graph grows a layer at a time, and infers each shape at once."""

    def __init__(self, batch: int) -> None:
        self.batch = batch
        self.label = ""  # what the next layers are named after
        self.params: dict[str, int] = {}
        self.differences: list[str] = []  # between what the graph and the module compute
        self.builder = Builder()
        self._taken: Counter[str] = Counter()

    def _name(self) -> str:
        self._taken[self.label] += 1
        count = self._taken[self.label]
        return f"{self.label}#{count}" if count > 1 else self.label

    def source(self, shape: Shape, dtype: str) -> TracedTensor:
        """Add an input, and return its tensor."""
        name = self.builder.source(self._name(), "input", shape=[1, *shape[1:]], dtype=dtype)
        return TracedTensor(self, name, (1, *shape[1:]), dtype == "int")

    def add(
        self, type_name: str, inputs: list[TracedTensor], params: dict[str, Any]
    ) -> TracedTensor:
        """Add a layer and return its result. Raise FaultyLayer if it has a fault."""
        kind = kind_named(type_name)
        complaints: list[Complaint] = []
        if kind is None or not all(isinstance(x, TracedTensor) for x in inputs):
            raise Unsupported("on a tensor that does not come from an input")
        layer = kind.read(params, complaints)
        if layer is None:
            raise Unsupported(f"where {complaints[0].message}")
        params = {key: list(v) if isinstance(v, tuple) else v for key, v in params.items()}
        name = self.builder.add(self._name(), kind.type_name, *(x.name for x in inputs), **params)
        self.params[name] = layer.params()
        try:
            if kind.dtype and any(x.ids != (kind.dtype == "int") for x in inputs):
                raise FaultyLayer("on ids and floats mixed up")
            for fault in layer.faults():
                raise fault
            shape = infer(layer, [x.shape for x in inputs])
        except Fault as fault:
            raise FaultyLayer(f"where {fault.message.partition(';')[0]}") from None
        return TracedTensor(self, name, shape, kind.dtype is None and inputs[0].ids)

    def graph(self, results: list[str]) -> Graph:
        """Return the graph of only the layers that lead to these results."""
        self.label = "output"
        needed = {self.builder.add(self._name(), "output", name) for name in results}
        for source, target in reversed(self.builder.connections):
            if target in needed:
                needed.add(source)
        return Graph(
            tuple(c for c in self.builder.components if c.name in needed),
            tuple(pair for pair in self.builder.connections if pair[1] in needed),
        )


class FinalStates:
    """This stands for a recurrent layer's h_n. Its last layer's states are steps of its output."""

    def __init__(self, output: TracedTensor, directions: int, layers: int) -> None:
        self._output, self._directions, self._count = output, directions, directions * layers

    def take(self, operation: str, *arguments: Any) -> TracedTensor:
        """Return the state that an index or a squeeze picks, as a step of the output."""
        whole = (operation, arguments, self._count) == ("squeeze", (0,), 1)
        if not (whole or (operation == "getitem" and type(arguments[0]) is int)):
            raise Unsupported("on final states; h[-1] is")
        direction = arguments[0] % self._count - self._count + self._directions
        if direction < 0:
            raise Unsupported("on the final state of an inner layer")
        step = self._output.then("select", dim=1, index=direction - 1)
        size = step.shape[1] // self._directions
        half = {"dim": 1, "start": direction * size, "end": (direction + 1) * size}
        return step.then("slice", **half) if self._directions > 1 else step
