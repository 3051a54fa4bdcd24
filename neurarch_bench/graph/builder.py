"""Writing a graph in code."""

from __future__ import annotations

from typing import Any

from .model import Component, Graph


class Builder:
    """A builder feeds each layer from the one added before it, unless its sources are named."""

    def __init__(self) -> None:
        self.components: list[Component] = []
        self.connections: list[tuple[str, str]] = []

    @property
    def last(self) -> str:
        return self.components[-1].name

    def source(self, name: str, type_name: str, **params: Any) -> str:
        """Add a component that nothing feeds."""
        self.components.append(Component(name, type_name, params))
        return name

    def add(self, name: str, type_name: str, *sources: str, **params: Any) -> str:
        """Add a component that `sources` feed, or else the last one, and return its name."""
        if not sources:
            self.connections.append((self.components[-1].name, name))
        for source in sources:
            self.connections.append((source, name))
        self.components.append(Component(name, type_name, params))
        return name

    def graph(self) -> Graph:
        return Graph(tuple(self.components), tuple(self.connections))
