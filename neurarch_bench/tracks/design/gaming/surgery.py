"""Edits to a whole graph, for making cheats out of honest solutions."""

from __future__ import annotations

from itertools import count
from typing import Any

from ....edits import apply_actions
from ....graph import Graph
from ....layers import Fault, Shape
from ....verifier import Node, verify
from ..families.kit import each_layer, insertion

Step = tuple[str, dict[str, Any]]  # a layer's type and parameters


def splice(graph: Graph, after: str, steps: list[Step]) -> Graph:
    """Insert a chain of new layers after the named one."""
    taken = {component.name for component in graph.components}
    names = (f"spliced{number}" for number in count())
    fresh = (name for name in names if name not in taken)
    actions = []
    for kind, params in steps:
        name = next(fresh)
        actions.append(insertion(after, name, kind, **params))
        after = name
    return apply_actions(graph, actions).graph


def join_in(graph: Graph, after: str, merge: str, steps: list[Step]) -> Graph:
    """Merge a layer's result with what a chain of steps makes of it."""
    longer = splice(graph, after, [*steps, (merge, {})])
    return longer._replace(connections=(*longer.connections, (after, longer.components[-1].name)))


def weighted(graph: Graph) -> list[Node]:
    """Return the graph's weighted layers, in order."""
    return [node for node in verify(graph).nodes if node.built and node.layer.widths()]


def refit(graph: Graph) -> Graph:
    """Make each layer declare the width that reaches it, as far as that mends the graph."""
    params = {component.name: dict(component.params) for component in graph.components}
    shapes: dict[Node, Shape] = {}
    for node in verify(graph).nodes:
        kind = node.kind
        declared = params[node.name]
        inputs = [shapes[source] for source in node.inputs if source in shapes]
        if kind is None or len(inputs) < max(len(node.inputs), kind.takes.min_count):
            continue
        if any(not kind.takes.min_rank <= len(x) <= kind.takes.max_rank for x in inputs):
            continue
        if kind.width_key:
            declared[kind.width_key] = inputs[0][kind.width_axis]
        elif "normalizedShape" in declared:
            declared["normalizedShape"] = inputs[0][-1]
        layer = kind.read(declared, [])
        if layer is not None and len(inputs) <= kind.takes.max_count:
            try:
                shapes[node] = layer.infer(inputs)
            except Fault:
                continue
    return each_layer(graph, lambda component: params[component.name])
