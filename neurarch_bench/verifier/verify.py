"""The verdict on a graph."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, cast

from ..common.record import Problem
from ..common.text import clip, quote, suggest
from ..graph import Graph
from ..layers import KINDS, Layer, rules, type_spellings
from ..layers.dense import Embedding, Linear
from .report import Finding, Node, Report, finding
from .shapes import ShapePass
from .structure import Wiring

_RULE_OF_PROBLEM = {
    "missing": rules.MISSING_PARAMS,
    "invalid": rules.INVALID_PARAM,
    "ignored": rules.IGNORED_PARAM,
}
_MOST_SUGGESTIONS = 50
# A layer never changes, so one of each kind that takes no parameters serves every graph.
_PLAIN: dict[object, Layer] = {kind: kind() for kind in KINDS.values() if not kind.fields}


def verify(graph: Graph | dict[str, Any]) -> Report:
    """Say whether the graph's PyTorch module would run, with its shapes and counts.

    Takes a Graph or its JSON dict. Raises GraphError if the value is not a graph at all.
    """
    if not isinstance(graph, Graph):
        graph = Graph.from_json(graph)
    findings: list[Finding] = []
    wiring = Wiring(graph, findings)
    for node, (_, _, params) in zip(wiring.declared, graph.components):
        if not params and (layer := _PLAIN.get(node.kind)):
            node.layer, node.built = layer, True
        else:
            _build(node, params, findings)
    for node in wiring.declared:
        if node.kind is Linear and node.built and (linear := cast(Linear, node.layer)).tied_to:
            _check_tie(node, linear, wiring.by_name, findings)
    shapes = ShapePass(findings)
    shapes.run(wiring.order, wiring.unsure)
    if len(findings) > 1:
        position = {node.name: index for index, node in enumerate(wiring.order)}
        findings.sort(key=lambda item: position.get(item.component or "", -1))
    return Report(wiring.declared, wiring.order, findings, shapes.complete)


@lru_cache(maxsize=256)  # a model makes the same slips again and again
def _type_hint(spelling: str) -> str:
    return suggest(spelling, type_spellings(), "use one of the listed layer types")


def _build(node: Node, params: dict[str, Any], findings: list[Finding]) -> None:
    if node.kind is None:
        hint = _type_hint(node.type[:64] if len(findings) < _MOST_SUGGESTIONS else "")
        message = f"unknown type {quote(node.type)}" if node.type else "it has no type"
        findings.append(finding(rules.UNKNOWN_TYPE, node.name, message + hint))
        return
    problems: list[Problem] = []
    layer = node.kind.read(params, problems)
    for problem in problems:
        findings.append(finding(_RULE_OF_PROBLEM[problem.kind], node.name, problem.message))
    if layer is not None:
        node.layer, node.built = layer, True
        for fault in layer.faults():
            findings.append(finding(fault.rule, node.name, fault.message))
            node.built &= fault.rule != rules.MISSING_PARAMS


def _check_tie(
    node: Node, linear: Linear, by_name: dict[str, Node], findings: list[Finding]
) -> None:
    name = linear.tied_to or ""
    target = by_name.get(name)
    if target is not None and not target.built:
        return
    if target is None or not isinstance(table := target.layer, Embedding):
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
