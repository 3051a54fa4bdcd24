"""Requirements that a lab writes itself. docs/labs.md has a worked example."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from ....common import values
from ....common.errors import BenchError, TasksUnavailable
from ....common.record import field
from ....common.text import clip, quote
from ....graph import Component, Graph
from ....verifier import Node
from ...base import Failure
from ..design import Design
from . import base

CATEGORY = "custom-requirement"
CUSTOM_REQUIREMENTS: dict[str, type[Requirement]] = {}


class LayerInfo(NamedTuple):
    """One layer of a contender's network, however the contender spelled it."""

    name: str
    type: str
    settings: dict[str, Any]  # every parameter, defaults too; a spatial size has one entry per axis
    roles: frozenset[str]
    inputs: tuple[str, ...]  # the names of the layers that feed it
    shape: tuple[int, ...]  # of its output, with the batch as 1
    params: int


class Network(NamedTuple):
    """A contender's network. It runs."""

    layers: tuple[LayerInfo, ...]  # each after all that feed it
    params: int
    flops: int
    graph: dict[str, Any]  # as `verify` and `reads` take it


class Requirement(ABC):
    """Subclass this as a dataclass, whose fields are JSON values. Its name is that of the class."""

    def __init_subclass__(cls) -> None:
        existing = CUSTOM_REQUIREMENTS.get(cls.__name__)
        if existing and existing.__module__ != cls.__module__:
            raise BenchError(f"there is already a requirement named {cls.__name__}")
        CUSTOM_REQUIREMENTS[cls.__name__] = cls

    @abstractmethod
    def state(self) -> str:
        """Return the sentence that the prompt shows."""

    @abstractmethod
    def check(self, network: Network) -> str | tuple[str, float] | None:
        """Return None if it holds, and else a sentence on what is wrong.

        Put the names of layers in backticks. Beside the sentence may stand how near the network
        came, from 0 to 1, which the score and the reward then go by.
        """

    def to_json(self) -> dict[str, Any]:
        import dataclasses  # it would add 7% to the start of every command

        settings: dict[str, Any] = (
            dataclasses.asdict(self) if dataclasses.is_dataclass(self) else {}
        )
        return {"type": Custom.type_name, "name": type(self).__name__, "settings": settings}


class Custom(base.Requirement):
    """One of [your own](labs.md#custom-requirements), by its class's name and its fields."""

    type_name = "custom"

    name: str = field(values.name)
    settings: dict[str, Any] | None = field(values.mapping, None)
    statement: str | None = field(values.text, None)  # so that a result opens without the plugin

    def state(self) -> str:
        if self.statement is not None and self.name not in CUSTOM_REQUIREMENTS:
            return self.statement
        return self._instance().state()

    def check(self, design: Design) -> Failure | None:
        requirement = self._instance()
        try:
            found = requirement.check(_network(design))
            if found is None:
                return None
            sentence, nearness = (found, 0.0) if isinstance(found, str) else found
            return self.fail(CATEGORY, sentence, min(1.0, max(0.0, nearness)))
        except Exception as error:  # a contender's graph must never be able to end a run
            return self.fail(CATEGORY, f"Its check raised {clip(repr(error), 200)}.")

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"statement": self.state()}

    def _instance(self) -> Requirement:
        if self.name not in CUSTOM_REQUIREMENTS:
            from ..plugins import load_installed

            load_installed()
        if self.name not in CUSTOM_REQUIREMENTS:
            hint = "pass its file with --plugin, or import its module"
            raise TasksUnavailable(f"the requirement {quote(self.name)} is not loaded; {hint}")
        try:
            return CUSTOM_REQUIREMENTS[self.name](**self.settings or {})
        except TypeError as error:
            raise BenchError(f"the requirement {self.name} cannot be built: {error}") from None


def _network(design: Design) -> Network:
    nodes, report = design.nodes, design.report
    components = tuple(Component(n.name, n.layer.type_name, n.layer.to_json()) for n in nodes)
    connections = tuple((source.name, node.name) for node in nodes for source in node.inputs)
    layers = tuple(_layer(design, node) for node in nodes)
    graph = Graph(components, connections).to_json()
    return Network(layers, report.params or 0, report.flops or 0, graph)


def _layer(design: Design, node: Node) -> LayerInfo:
    layer = node.layer
    return LayerInfo(
        name=node.name,
        type=layer.type_name,
        settings={key: getattr(layer, item.attribute) for key, item in layer.fields.items()},
        roles=frozenset(role for part in design.parts[node] for role in part),
        inputs=tuple(source.name for source in node.inputs),
        shape=node.shape,
        params=layer.params(),
    )
