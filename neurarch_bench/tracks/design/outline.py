"""What can be read of a graph that does not run: its layers and their wiring, without shapes."""

from __future__ import annotations

from ...layers import rules
from ...layers.terminals import Input, Output
from ...verifier import Node, Report

_NO_NETWORK = (rules.CYCLE, rules.DUPLICATE_NAME, rules.NO_INPUT, rules.NO_OUTPUT)


def outline(report: Report) -> Report | None:
    """Return a report on the same layers that has no blocker, and shapes only at the ends.

    There is none if a layer cannot be built, an end is missing, or the layers have no order.
    """
    if not all(node.built for node in report.nodes):
        return None
    if any(blocker.rule in _NO_NETWORK for blocker in report.blockers):
        return None
    copies: dict[Node, Node] = {}
    for node in report.nodes:
        copy = copies[node] = Node(node.name, node.type, node.kind)
        copy.layer = node.layer
        copy.built = True
        copy.dtype = node.dtype
        copy.inputs = [copies[source] for source in node.inputs]
        if node.kind in (Input, Output):
            copy.shape = node.shape or node.likely
    nodes = list(copies.values())
    return Report(nodes, nodes, [], complete=False)
