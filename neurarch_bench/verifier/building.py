"""A node for each component, with its layer built from its parameters."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from ..common.record import Complaint
from ..common.text import quote, suggest
from ..graph.model import Written
from ..layers import KINDS, kind_named, rules, type_spellings
from ..layers.catalog import LayerSet
from .report import Finding, Node, finding

_RULE_OF_COMPLAINT = {
    "missing": rules.MISSING_PARAMS,
    "invalid": rules.INVALID_PARAM,
    "ignored": rules.IGNORED_PARAM,
}
_MOST_SUGGESTIONS = 50
_MOST_CHARACTERS_COMPARED = 64


def build_nodes(
    components: Iterable[Written], findings: list[Finding], offered: LayerSet | None = None
) -> list[Node]:
    """Return an unconnected node for each component, and add its faults to `findings`."""
    nodes = []
    complaints: list[Complaint] = []
    for name, spelling, params in components:
        kind = KINDS.get(spelling) or kind_named(spelling)
        if offered is not None and kind is not None:
            if kind in offered:
                params = offered.known_params(kind, params)
            else:
                kind = None
        node = Node(name, spelling, kind)
        nodes.append(node)
        if kind is None:
            may_suggest = len(findings) < _MOST_SUGGESTIONS
            hint = _type_hint(spelling[:_MOST_CHARACTERS_COMPARED] if may_suggest else "", offered)
            message = f"unknown type {quote(spelling)}" if spelling else "it has no type"
            findings.append(finding(rules.UNKNOWN_TYPE, name, message + hint))
            continue
        layer = kind.read(params, complaints)
        if complaints:
            for complaint in complaints:
                rule = _RULE_OF_COMPLAINT[complaint.kind]
                findings.append(finding(rule, name, complaint.message))
            complaints.clear()
        if layer is not None:
            node.layer = layer
            node.built = True
            for fault in layer.faults():
                findings.append(finding(fault.rule, name, fault.message))
                if fault.rule == rules.MISSING_PARAMS:
                    node.built = False
    return nodes


@lru_cache(maxsize=256)  # a model makes the same slips again and again
def _type_hint(spelling: str, offered: LayerSet | None) -> str:
    return suggest(spelling, type_spellings(offered), "use one of the listed layer types")
