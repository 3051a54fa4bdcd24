"""A graph being edited. Each edit costs only what it touches."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..common.text import quote, suggest
from ..graph import Component, Graph
from ..graph.model import Written
from .limits import ActionError, StepBudget

_MOST_SUGGESTIONS = 20
_STEPS_PER_NEW_CONNECTION = 4


class CanvasItem:
    """An item is a component on the canvas, linked to its inputs and its consumers."""

    __slots__ = ("consumers", "inputs", "name", "params", "type")

    def __init__(self, name: str, type_name: str, params: dict[str, Any]) -> None:
        self.name, self.type = name, type_name
        self.params = params  # shared with the source graph, so replaced and never changed
        self.inputs: list[CanvasItem] = []
        self.consumers: dict[CanvasItem, None] = {}


class Canvas:
    """A canvas holds a graph in a form that actions can change in place."""

    def __init__(self, graph: Graph) -> None:
        self.budget = StepBudget()
        self._name = graph.name
        self._misses = 0
        self.items: dict[CanvasItem, None] = {}  # in order, which a rename must keep
        self.load(graph.components, graph.connections)

    def load(self, components: Iterable[Written], connections: Iterable[tuple[str, str]]) -> None:
        """Replace all that is on the canvas. After an ActionError, it is unchanged."""
        by_name: dict[str, CanvasItem] = {}
        for name, type_name, params in components:
            if name in by_name:
                raise ActionError(f"two components are named {quote(name)}; give each its own name")
            by_name[name] = CanvasItem(name, type_name, params)
        for source_name, target_name in connections:
            source = by_name.get(source_name) or self._find(source_name, by_name)
            target = by_name.get(target_name) or self._find(target_name, by_name)
            target.inputs.append(source)
            source.consumers[target] = None
        self._unlink()
        self._by_name = by_name
        self.items = dict.fromkeys(by_name.values())

    def finish(self) -> Graph:
        """Return the edited graph. The canvas cannot be used afterwards."""
        components, connections = [], []
        for item in self.items:
            components.append(Component(item.name, item.type, item.params))
            for source in item.inputs:
                connections.append((source.name, item.name))
        self._unlink()
        return Graph(tuple(components), tuple(connections), self._name)

    def _unlink(self) -> None:
        """Clear the links to consumers, so that no reference cycle waits for the collector."""
        for item in self.items:
            item.consumers.clear()

    def __getitem__(self, name: str) -> CanvasItem:
        return self._find(name, self._by_name)

    def _find(self, name: str, by_name: dict[str, CanvasItem]) -> CanvasItem:
        if name in by_name:
            return by_name[name]
        self._misses += 1
        hint = suggest(name, by_name) if self._misses <= _MOST_SUGGESTIONS else ""
        raise ActionError(f"there is no component named {quote(name)}{hint}")

    def _claim(self, name: str, item: CanvasItem) -> None:
        if self._by_name.setdefault(name, item) is not item:
            raise ActionError(f"the name {quote(name)} is taken; choose another")

    def add(self, item: CanvasItem, after: CanvasItem | None) -> None:
        """Add an item. With `after`, it is fed by that item and takes over its consumers."""
        self._claim(item.name, item)
        self.items[item] = None
        if after is not None:
            self._redirect(after, [item])
            self.connect(after, item)

    def delete(self, item: CanvasItem) -> None:
        """Remove an item, and feed its consumers from its inputs."""
        self.disconnect(item, item)
        self._redirect(item, item.inputs)
        for source in item.inputs:
            source.consumers.pop(item, None)
        del self.items[item], self._by_name[item.name]

    def rename(self, item: CanvasItem, name: str) -> None:
        if name != item.name:
            self._claim(name, item)
            del self._by_name[item.name]
            item.name = name

    def connect(self, source: CanvasItem, target: CanvasItem) -> None:
        if target not in source.consumers:
            source.consumers[target] = None
            target.inputs.append(source)

    def disconnect(self, source: CanvasItem, target: CanvasItem) -> None:
        if target in source.consumers:
            self.budget.spend(len(target.inputs))
            del source.consumers[target]
            target.inputs = [other for other in target.inputs if other is not source]

    def _redirect(self, old: CanvasItem, new: list[CanvasItem]) -> None:
        """Feed the consumers of `old` from `new` instead, in the same place among their inputs."""
        for consumer in old.consumers:
            new_connections = len(new) * consumer.inputs.count(old)
            self.budget.spend(len(consumer.inputs) + _STEPS_PER_NEW_CONNECTION * new_connections)
            inputs = []
            for source in consumer.inputs:
                if source is old:
                    inputs += new
                else:
                    inputs.append(source)
            consumer.inputs = inputs
            for source in new:
                source.consumers[consumer] = None
        old.consumers = {}
