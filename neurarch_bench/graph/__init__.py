"""A graph as plain data, and its JSON form. What a layer means is in `layers`."""

from .builder import Builder
from .model import MAX_COMPONENTS, MAX_CONNECTIONS, Component, Graph

__all__ = ["MAX_COMPONENTS", "MAX_CONNECTIONS", "Builder", "Component", "Graph"]
