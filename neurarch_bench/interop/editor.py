"""Graphs saved by the Neurarch editor, put into this project's conventions.

Only what has one meaning is converted, and each conversion leaves a note.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

from ..common import values
from ..common.errors import Unsupported
from ..common.text import clip, dims, fold, join, quote
from ..graph import Component, Graph
from ..layers import Fault, Layer, Shape, kind_named
from ..layers.base import replaced
from ..layers.dense import Embedding
from ..layers.terminals import Input
from ..verifier import Node, consumers_of
from ..verifier.building import build_nodes
from ..verifier.shapes import infer
from ..verifier.structure import Wiring

_TYPES: dict[str, tuple[str, dict[str, Any]]] = {
    "causalattention": ("multiHeadAttention", {"causal": True}),
    "moelayer": ("mixtureOfExperts", {}),
    "sharedexpertmoe": ("mixtureOfExperts", {}),
}
# A parameter that a layer does not know is the first of these that it does.
_PARAMETERS = {
    "axis": ("dim",),
    "dff": ("ffDim",),
    "dim": ("embedDim",),
    "dmodel": ("embedDim",),
    "infeatures": ("inputSize",),
    "normalizedshape": ("numFeatures",),
}
_WITHOUT_EFFECT = {"numInputs": "the connections count", "maxSeqLen": "it adds no position table"}


def is_editor_file(raw: Any) -> bool:
    """Say whether the first component has an id and a position, as the editor writes."""
    parts = values.lookup(raw, "components") if isinstance(raw, dict) else None
    return isinstance(parts, list) and any(
        isinstance(part, dict) and {"id", "position"} <= {fold(str(key)) for key in part}
        for part in parts[:1]
    )


class Conversion:
    """A conversion turns an editor file into a graph, and notes each change."""

    def __init__(self, raw: dict[str, Any], shapes_given: bool) -> None:
        self._notes: dict[str, list[str]] = {}
        graph = Graph.from_json(self._with_unique_names(raw))
        graph = graph._replace(components=tuple(map(self._respell, graph.components)))
        self.graph = self._fold_rotary(graph)
        self._params = {c.name: c.params for c in self.graph.components}
        nodes = build_nodes(self.graph.components, [])
        self._order = Wiring(nodes, self.graph.connections, []).order
        self._consumers = consumers_of(self._order)
        for node in self._order:
            if node.kind is None or (node.type == "featureInteraction" and len(node.inputs) > 1):
                several = "" if node.kind is None else " of several tensors"
                raise Unsupported(
                    f"{clip(node.name)} is a {quote(node.type)}{several}, which is not modelled"
                )
            if node.kind is Input and not shapes_given:
                self._read_input(node)

    def _note(self, what: str, name: str) -> None:
        self._notes.setdefault(what, []).append(clip(name, 40))

    def notes(self) -> list[str]:
        return [f"{join(names, limit=2)}: {what}" for what, names in self._notes.items()]

    def _with_unique_names(self, raw: dict[str, Any]) -> dict[str, Any]:
        """Number repeated names. In the editor a name is only a label; connections go by id."""
        seen: Counter[str] = Counter()
        parts = []
        for part in values.lookup(raw, "components"):
            name = values.lookup(part, "name") if isinstance(part, dict) else None
            if isinstance(name, str):
                seen[name] += 1
                if seen[name] > 1:
                    name = f"{name} #{seen[name]}"
                    self._note("numbered, since the name is taken", name)
                part = {**part, "name": name}
            parts.append(part)
        return {**raw, "components": parts}

    def _respell(self, component: Component) -> Component:
        """Return the component with our names for its type and parameters."""
        name, written, given = component
        type_name, implied = _TYPES.get(fold(written), (written, {}))
        if type_name != written:
            self._note(f"{clip(written)} is read as {type_name}", name)
        kind = kind_named(type_name)
        if kind is None:
            return component
        params = dict(implied)
        for key, value in given.items():
            ours = next(filter(kind.field_named, _PARAMETERS.get(fold(key), ())), None)
            if kind.field_named(key):
                params[key] = value
            elif ours and given.get(ours, value) == value:
                params[ours] = value
                self._note(f"{clip(key)} is read as {ours}", name)
            elif key in _WITHOUT_EFFECT:
                self._note(f"{key} is dropped; {_WITHOUT_EFFECT[key]}", name)
            elif (key, value) not in (("causal", False), ("method", "dot")):  # ours, anyway
                params[key] = value
        return Component(name, kind.type_name, params)

    def _fold_rotary(self, graph: Graph) -> Graph:
        """Turn the editor's rope box beside an attention layer into its `rotary` parameter."""
        by_name = {c.name: c for c in graph.components}
        ropes = {c.name for c in graph.components if fold(c.type) == "rope"}
        for source, target in graph.connections:
            ropes.discard(target)
            if target not in by_name or by_name[target].type != "groupedQueryAttention":
                ropes.discard(source)
        for source, target in graph.connections:
            if source in ropes:
                by_name[target].params["rotary"] = True
                self._note("the rope that feeds it is read as rotary: true", target)
        return graph._replace(
            components=tuple(c for c in graph.components if c.name not in ropes),
            connections=tuple(pair for pair in graph.connections if pair[0] not in ropes),
        )

    def _read_input(self, node: Node) -> None:
        """Put an input's shape into our form, which begins with the batch."""
        params = self._params[node.name]
        try:
            shape = values.list_of(values.size)(values.lookup(params, "shape"))
        except values.Invalid:
            return  # the verifier says what is wrong with it
        tables = [self._layer(consumer) for consumer in self._consumers[node]]
        widths = {t.embedding_dim if isinstance(t, Embedding) else None for t in tables}
        rank = _rank_needed(node, self._consumers)
        read: Shape
        if len(shape) == 3 and shape[0] == 1 and widths == {shape[2]}:
            read, why = shape[:2], "token ids have no width"
        elif len(shape) == 1 or len(shape) + 1 == rank:
            read, why = (1, *shape), "a batch axis is added, and every dim counts it"
        elif shape[0] == 1 or len(shape) == rank:
            return
        else:
            listed = ",".join(map(str, shape))
            raise Unsupported(
                f"the input {clip(node.name)} is {dims(shape)}, which may or may not begin with "
                f"the batch; pass --input {listed} if it does, or --input 1,{listed} if not"
            )
        params["shape"] = list(read)
        self._note(f"{dims(shape)} is read as {dims(read)}; {why}", node.name)

    def _layer(self, node: Node) -> Layer | None:
        return node.kind.read(self._params[node.name], []) if node.kind else None

    def fill_widths(self) -> None:
        """Fill in each layer's input width, which the editor lets it leave out."""
        shapes: dict[Node, Shape] = {}
        for node in self._order:
            inputs = [shapes[source] for source in node.inputs if source in shapes]
            if node.kind is None or not (inputs or node.kind is Input):
                continue
            params, kind = self._params[node.name], node.kind
            key = kind.width_key or "normalizedShape"
            wanted = kind.fields.get(key)
            if wanted and len(inputs[0]) > 1 and wanted not in map(kind.field_named, params):
                params[key] = inputs[0][kind.width_axis]
                self._note(f"{key} is taken from the input", node.name)
            if shape := _likely_shape(self._layer(node), inputs):
                shapes[node] = shape


def _rank_needed(node: Node, consumers: dict[Node, list[Node]]) -> int | None:
    """Return the rank of the first layer after this node that takes only one rank."""
    seen = set()
    while consumers[node] and node not in seen:
        kind = consumers[node][0].kind
        if kind is None:
            break
        if kind.takes.min_rank == kind.takes.max_rank:
            return kind.takes.min_rank
        if not (kind.elementwise or kind.commutative or "Norm" in kind.type_name or kind.width_key):
            break
        seen.add(node)
        node = consumers[node][0]
    return None


def _likely_shape(layer: Layer | None, inputs: list[Shape]) -> Shape | None:
    """Return a layer's shape or, past a fault, one that no later layer will be blamed for."""
    if layer is not None and layer.takes.min_count <= len(inputs) <= layer.takes.max_count:
        try:
            return inputs[0] if any(layer.faults()) else infer(layer, inputs)
        except Fault as fault:
            if fault.guesses:
                return fault.guesses[0]
            widths = layer.widths()
            if widths and len(inputs[0]) > 1:
                axis = layer.gives_axis() % len(inputs[0])
                return replaced(inputs[0], axis, widths[-1])
    return inputs[0] if inputs else None
