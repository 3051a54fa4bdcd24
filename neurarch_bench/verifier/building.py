"""A node for each component, with its layer built from its parameters."""

from __future__ import annotations

import marshal
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from ..common.record import Problem
from ..common.text import quote, suggest
from ..graph import Component
from ..layers import Layer, kind_named, rules, type_spellings
from .report import Finding, Node, finding

_RULE_OF_PROBLEM = {
    "missing": rules.MISSING_PARAMS,
    "invalid": rules.INVALID_PARAM,
    "ignored": rules.IGNORED_PARAM,
}
_MOST_SUGGESTIONS = 50
_MOST_KEPT = 4096
_LONGEST_KEY = 512

# Faultless layers, with their counts. A layer never changes, so one serves every block of a model
# and every reply to a task that spells it the same way.
_kept: dict[str | bytes, tuple[Layer, int]] = {}
forget_layers = _kept.clear


def build_nodes(components: Iterable[Component], findings: list[Finding]) -> list[Node]:
    nodes = []
    for name, spelling, params in components:
        try:
            # Unlike ==, marshal tells 1 from 1.0 and true. Its version 2 depends on values alone.
            key = marshal.dumps((spelling, params), 2) if params else spelling
        except ValueError:  # not plain data
            key = b""
        if kept := _kept.get(key):
            layer, count = kept
            node = Node(name, spelling, type(layer))
            node.layer, node.params, node.built = layer, count, True
        else:
            node = Node(name, spelling, kind_named(spelling))
            if _build(node, params, findings) and 0 < len(key) <= _LONGEST_KEY:
                if len(_kept) >= _MOST_KEPT:
                    forget_layers()
                _kept[key] = node.layer, node.params
        nodes.append(node)
    return nodes


def _build(node: Node, params: dict[str, Any], findings: list[Finding]) -> bool:
    """Whether there was nothing to report."""
    before = len(findings)
    if node.kind is None:
        hint = _type_hint(node.type[:64] if before < _MOST_SUGGESTIONS else "")
        message = f"unknown type {quote(node.type)}" if node.type else "it has no type"
        findings.append(finding(rules.UNKNOWN_TYPE, node.name, message + hint))
        return False
    problems: list[Problem] = []
    layer = node.kind.read(params, problems)
    for problem in problems:
        findings.append(finding(_RULE_OF_PROBLEM[problem.kind], node.name, problem.message))
    if layer is not None:
        node.layer, node.built = layer, True
        for fault in layer.faults():
            findings.append(finding(fault.rule, node.name, fault.message))
            node.built &= fault.rule != rules.MISSING_PARAMS
        if node.built:
            node.params = layer.params()
    return len(findings) == before


@lru_cache(maxsize=256)  # a model makes the same slips again and again
def _type_hint(spelling: str) -> str:
    return suggest(spelling, type_spellings(), "use one of the listed layer types")
