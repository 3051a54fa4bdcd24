"""A graph's structure: its layer kinds and wiring, whatever the names, order and sizes."""

from __future__ import annotations

from hashlib import blake2b

from ...verifier import Node, Report

_PASSED_THROUGH = ("identity",)
# Spellings of one thing, which would otherwise count as new structures.
_CANONICAL_KIND = {f"batchNorm{axes}d": "batchNorm" for axes in (1, 2, 3)}
_ROUNDS = 2


def _digest(*parts: str) -> str:
    return blake2b(" ".join(parts).encode(), digest_size=8).hexdigest()


def fingerprint(report: Report) -> str:
    """Hash a graph that runs. Each layer is labelled by all that is before it and after it."""
    origin: dict[Node, Node] = {}
    sources: dict[Node, list[Node]] = {}
    consumers: dict[Node, list[Node]] = {}
    labels: dict[Node, str] = {}
    for node in report.nodes:
        kind = node.layer.type_name
        if kind in _PASSED_THROUGH:
            origin[node] = origin[node.inputs[0]]
            continue
        origin[node] = node
        consumers[node] = []
        labels[node] = _CANONICAL_KIND.get(kind, kind)
        sources[node] = [origin[source] for source in node.inputs]
        for source in sources[node]:
            consumers[source].append(node)
    for _ in range(_ROUNDS):
        for order, neighbours in ((list(labels), sources), (list(labels)[::-1], consumers)):
            for node in order:
                labels[node] = _digest(labels[node], *sorted(labels[n] for n in neighbours[node]))
    return _digest(*sorted(labels.values()))


def size(report: Report) -> int:
    """Return the number of layers that the fingerprint sees."""
    return sum(node.layer.type_name not in _PASSED_THROUGH for node in report.nodes)
