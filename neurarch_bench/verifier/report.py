"""What the verifier says of a graph."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ..common.text import clip, dims
from ..layers import Layer, Shape, rules
from ..layers.terminals import Input, Output

KV_BYTES_PER_VALUE = 2


class Finding(NamedTuple):
    """A finding is one breach of a rule, by a component or by the whole graph."""

    rule: str
    severity: str  # "blocker" or "warning"
    component: str | None
    message: str


def finding(rule: str, component: str | None, message: str) -> Finding:
    """Make a finding with its rule's severity, and the component's name before its message."""
    severity = "warning" if rule in rules.WARNINGS else "blocker"
    named = message if component is None else f"{clip(component)}: {message}"
    return Finding(rule, severity, component, named)


class Node:
    """A node is a component in its place in the graph.

    It is `built`, and has a `layer`, once its parameters are read. It has a `shape` once that is
    known for certain. In a report without blockers every node has both. It points only upstream,
    so a report holds no reference cycle and is freed as soon as it is dropped.
    """

    __slots__ = (
        "built", "consumer_kinds", "dtype", "inputs", "kind", "layer", "likely", "name", "shape",
        "type",
    )  # fmt: skip

    layer: Layer

    def __init__(self, name: str, type_name: str, kind: type[Layer] | None) -> None:
        self.name, self.type, self.kind = name, type_name, kind
        self.inputs: list[Node] = []
        self.consumer_kinds: list[type[Layer] | None] = []
        self.shape: Shape = ()
        self.likely: Shape = ()  # past a fault: the shape that every likely fix would give
        self.dtype: str | None = None
        self.built = False

    def shown_shape(self) -> str:
        """Return the shape as text, with a question mark unless it is certain."""
        if self.shape:
            return dims(self.shape)
        return f"{dims(self.likely)}?" if self.likely else "?"

    def flops(self) -> int:
        return self.layer.flops([source.shape for source in self.inputs], self.shape)


def consumers_of(nodes: Sequence[Node]) -> dict[Node, list[Node]]:
    """Map each node to the nodes that it feeds."""
    consumers: dict[Node, list[Node]] = {node: [] for node in nodes}
    for node in nodes:
        for source in node.inputs:
            consumers[source].append(node)
    return consumers


class Report:
    """A report is the verdict on a graph. Its counts are exact, or None if it is blocked."""

    def __init__(
        self, declared: list[Node], nodes: list[Node], findings: list[Finding], complete: bool
    ) -> None:
        self._structural = findings
        self.blockers = [item for item in findings if item.severity == "blocker"]
        self.ok = not self.blockers
        self.params = sum([node.layer.params() for node in nodes]) if self.ok else None
        self.nodes = nodes  # each after all that feed it
        self.complete = complete  # no fault can be hiding behind another
        self._declared = declared

    @cached_property
    def findings(self) -> list[Finding]:
        """List the blockers and warnings. What the graph computes is analysed on first use."""
        if not self.ok:
            return self._structural
        from .analysis.warnings import warnings_of

        return [*self._structural, *warnings_of(self)]

    @property
    def input_nodes(self) -> list[Node]:
        return [node for node in self._declared if node.kind is Input]

    @property
    def output_nodes(self) -> list[Node]:
        return [node for node in self._declared if node.kind is Output]

    @property
    def outputs(self) -> dict[str, list[int]]:
        """Map each output to its shape, with the batch as 1."""
        return {node.name: list(node.shape) for node in self.output_nodes if node.shape}

    @property
    def kv_bytes_per_token(self) -> int | None:
        if not self.ok:
            return None
        kv_values = 0
        for node in self.nodes:
            if attention := node.layer.attention():
                kv_values += attention.kv_values * node.layer.repeats()
        return KV_BYTES_PER_VALUE * kv_values

    @property
    def flops(self) -> int | None:
        """Count the FLOPs of the matmuls and convolutions in one sample's forward pass."""
        return sum(node.flops() for node in self.nodes) if self.ok else None

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "params": self.params,
            "kvBytesPerToken": self.kv_bytes_per_token,
            "flops": self.flops,
            "outputs": self.outputs,
            "findings": [item._asdict() for item in self.findings],
        }

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"Report(ok={self.ok}, params={self.params}, findings={self.findings})"
