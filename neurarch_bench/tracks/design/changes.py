"""How much of a graph changed, whatever actions spelled the change."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ...verifier import Node


class Changes(NamedTuple):
    """The layers that a plan added, removed, gave other parameters or rewired."""

    added: list[Node]
    removed: list[str]  # these and the keys below are names in the starting graph
    reset: dict[str, list[str]]  # the parameters that differ, or "type"
    rewired: list[str]

    def total(self) -> int:
        """Count the layers that differ, each once."""
        return len(self.added) + len(self.removed) + len({*self.reset, *self.rewired})


def compare(start: list[Node], final: list[Node]) -> Changes:
    """Return what changed. Both lists must have each node after its inputs."""
    original_of = _match(start, final)
    kept = {old: old for old in original_of.values()}
    before = _nearest_kept(start, kept)
    after = _nearest_kept(final, original_of)
    old_name = {new.name: old.name for new, old in original_of.items()}
    reset = {}
    rewired = []
    for new, old in original_of.items():
        keys = _differences(old, new)
        if keys and "tiedTo" in keys:
            target = _tied_to(new)
            if old_name.get(target, target) == _tied_to(old):  # the target was only renamed
                keys = [key for key in keys if key != "tiedTo"] or None
        if keys is not None:
            reset[old.name] = keys
        was = [before.get(source) for source in old.inputs]
        now = [after.get(source) for source in new.inputs]
        if was != now and not (new.layer.commutative and Counter(was) == Counter(now)):
            rewired.append(old.name)
    added = [node for node in final if node not in original_of]
    removed = [old.name for old in start if old not in kept]
    return Changes(added, removed, reset, rewired)


def _match(start: list[Node], final: list[Node]) -> dict[Node, Node]:
    """Pair nodes by name; then a renamed one by its kind and what feeds it."""
    by_name = {node.name: node for node in start}
    original_of = {node: by_name.pop(node.name) for node in final if node.name in by_name}
    if not by_name:
        return original_of
    by_place: dict[tuple[object, frozenset[str]], list[Node]] = {}
    for old in by_name.values():
        by_place.setdefault((old.kind, frozenset(s.name for s in old.inputs)), []).append(old)
    nearest: dict[Node, frozenset[str]] = {}
    for node in final:
        feeders = frozenset[str]().union(*(nearest[source] for source in node.inputs))
        options = None if node in original_of else by_place.get((node.kind, feeders))
        if options:
            same = (old for old in options if _differences(old, node) is None)
            original_of[node] = next(same, options[0])
            options.remove(original_of[node])
        nearest[node] = frozenset([original_of[node].name]) if node in original_of else feeders
    return original_of


def _nearest_kept(
    nodes: list[Node], original_of: Mapping[Node, Node]
) -> dict[Node, frozenset[str]]:
    """Return the nearest layers that both graphs have, at each node or upstream of it."""
    nearest: dict[Node, frozenset[str]] = defaultdict(frozenset)  # a start may hold a cycle
    for node in nodes:
        if node in original_of:
            nearest[node] = frozenset([original_of[node].name])
        else:
            nearest[node] = frozenset[str]().union(*[nearest[source] for source in node.inputs])
    return nearest


def _tied_to(node: Node) -> str:
    return getattr(node.layer, "tied_to", None) or ""


def _differences(old: Node, new: Node) -> list[str] | None:
    """Return the parameters that differ, or None if the layer is unchanged."""
    if not old.built:
        return []  # it had to change, and there is nothing to compare with
    if old.kind is not new.kind:
        return ["type"]
    before, after = old.layer, new.layer
    if before is after or vars(before) == vars(after):
        return None
    if not old.inputs:  # an input's dtype may be written or inferred
        return None if (old.shape, old.dtype) == (new.shape, new.dtype) else ["shape"]
    keys = [
        key
        for key, item in before.fields.items()
        if (before.given(item) or after.given(item))
        and getattr(before, item.attribute) != getattr(after, item.attribute)
    ]
    return keys or None
