"""The verdict on a graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from ..common.errors import GraphError
from ..common.text import clip, quote
from ..graph import Component, Graph
from ..graph.model import read_parts
from ..layers import rules
from ..layers.catalog import LayerSet
from ..layers.dense import Embedding, Linear
from .building import build_nodes
from .report import Finding, Node, Report, finding
from .shapes import ShapePass
from .structure import Wiring


def verify(graph: Graph | dict[str, Any]) -> Report:
    """Say whether the graph's PyTorch module would run, with its shapes and counts.

    Takes a Graph or its JSON dict. Raises GraphError if the value is not a graph at all.
    """
    return verify_with(None, graph)


def verify_with(offered: LayerSet | None, graph: Graph | dict[str, Any]) -> Report:
    """Verify a graph that may use only the offered layers. None offers them all."""
    components, connections = graph[:2] if isinstance(graph, Graph) else read_parts(graph)
    findings: list[Finding] = []
    layer_findings: list[Finding] = []
    nodes = build_nodes(components, layer_findings, offered)
    wiring = Wiring(nodes, connections, findings)
    findings += layer_findings
    for node in nodes:
        if node.kind is Linear and node.built:
            linear = cast(Linear, node.layer)
            if linear.tied_to:
                _check_tie(node, linear, wiring.by_name, findings)
    shape_pass = ShapePass(findings)
    shape_pass.run(wiring.order, wiring.unsure)
    if len(findings) > 1:
        position = {node.name: index for index, node in enumerate(wiring.order)}
        findings.sort(key=lambda item: position.get(item.component or "", -1))
    return Report(nodes, wiring.order, findings, shape_pass.complete)


def count_params(components: Sequence[Component]) -> int:
    """Count the parameters, ignoring the wiring. Raise GraphError if a layer itself is faulty."""
    findings: list[Finding] = []
    nodes = build_nodes(components, findings)
    if findings:
        raise GraphError(findings[0].message)
    return sum([node.layer.params() for node in nodes])


def _check_tie(
    node: Node, linear: Linear, by_name: dict[str, Node], findings: list[Finding]
) -> None:
    name = linear.tied_to or ""
    target = by_name.get(name)
    if target is not None and not target.built:
        return
    table = None if target is None else target.layer
    if not isinstance(table, Embedding):
        message = f"tiedTo is {quote(name)}, which is no embedding; name one, or remove tiedTo"
    elif (table.embedding_dim, table.num_embeddings) != linear.widths():
        message = (
            f"it is {linear.in_features} to {linear.out_features} but sharing the weight of "
            f"{clip(name)} needs inFeatures {table.embedding_dim} and outFeatures "
            f"{table.num_embeddings}"
        )
    else:
        return
    findings.append(finding(rules.TIED_WEIGHTS, node.name, message))
