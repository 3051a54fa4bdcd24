"""Tools for building a task backwards from its solution."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ....common.errors import GraphError
from ....common.rng import Rng
from ....edits import apply_actions
from ....graph import Builder, Component, Graph
from ....verifier import Report, count_params, verify
from ..requirements import (
    Count,
    Inputs,
    NoErasers,
    Outputs,
    Params,
    Path,
    PathStage,
    Port,
    Requirement,
    Setting,
    Works,
)
from .levels import band_width
from .registry import Problem

ACTIVATIONS = ("relu", "gelu", "silu", "leakyRelu")
_CONV_DEFAULTS = (("stride", 1), ("dilation", 1), ("padding", 0))


class Net(Builder):
    """A solution under construction, which remembers what its inputs and outputs must be."""

    def __init__(self) -> None:
        super().__init__()
        self.inputs: list[Port] = []
        self.outputs: list[Port] = []

    def input(self, name: str, *sizes: int, vocabulary: int | None = None) -> str:
        """Add an input, and record it as one that the task asks for."""
        self.inputs.append(Port(name=name, shape=(1, *sizes), vocabulary=vocabulary))
        dtype = {"dtype": "int"} if vocabulary else {}
        return self.source(name, "input", shape=[1, *sizes], **dtype)

    def linear(self, name: str, taken: int, given: int, *source: str) -> str:
        return self.add(name, "linear", *source, inFeatures=taken, outFeatures=given)

    def conv(
        self, name: str, taken: int, given: int, kernel: int, *source: str, **more: Any
    ) -> str:
        """Add a 2-d convolution, padded to keep the size unless told otherwise."""
        params = {"inChannels": taken, "outChannels": given, "kernelSize": kernel}
        padding = {"padding": kernel // 2} if kernel > 1 else {}
        return self.add(name, "conv2d", *source, **params | padding | more)

    def conv1d(
        self, name: str, taken: int, given: int, kernel: int = 1, *source: str, **more: Any
    ) -> str:
        """Add a 1-d convolution. A stride, dilation or padding at its default is left out."""
        params = {"inChannels": taken, "outChannels": given, "kernelSize": kernel}
        explicit = {key: value for key, value in more.items() if (key, value) not in _CONV_DEFAULTS}
        return self.add(name, "conv1d", *source, **params | explicit)

    def causal_conv(self, name: str, taken: int, given: int, kernel: int, **more: int) -> str:
        """Add a 1-d convolution, padded on the left so that each window ends at the present."""
        self.add(f"{name}_pad", "pad", dim=2, before=(kernel - 1) * more.get("dilation", 1))
        return self.conv1d(name, taken, given, kernel, **more)

    def output(self, *sizes: int, name: str = "output", source: str | None = None) -> None:
        """Add an output. `sizes` is what the task asks for, and is not derived from the layers."""
        self.outputs.append(Port(name=name, shape=(1, *sizes)))
        self.add(name, "output", source or self.last)

    def report(self) -> Report:
        """Verify the network, and raise GraphError if it does not run."""
        report = verify(self.graph())
        if not report.ok:
            raise GraphError(f"the solution does not run: {report.blockers[0].message}")
        return report

    def params(self) -> int:
        return count_params(self.components)

    def interface(self) -> list[Requirement]:
        """Return the requirements on the inputs and the outputs."""
        return [Inputs(ports=tuple(self.inputs)), Outputs(ports=tuple(self.outputs))]


def from_scratch(spec: str, goal: Net, requirements: Sequence[Requirement]) -> Problem:
    """Return a task that starts from the goal's inputs and outputs alone."""
    ends = tuple(c for c in goal.components if c.type in ("input", "output"))
    start = Graph(ends, ((ends[0].name, ends[1].name),) if len(ends) == 2 else ())
    guards = [] if any(isinstance(r, Works) for r in requirements) else [NoErasers()]
    return Problem(spec, start, [*goal.interface(), *requirements, *guards], rebuild(goal.graph()))


def rebuild(graph: Graph) -> list[Any]:
    """Return a plan that replaces the whole model with this graph."""
    return [{"type": "replace_model", **graph.to_json()}]


def each_layer(graph: Graph, change: Callable[[Component], dict[str, Any]]) -> Graph:
    """Return the graph with each layer's parameters updated by `change(layer)`."""
    changed = (c._replace(params=c.params | change(c)) for c in graph.components)
    return graph._replace(components=tuple(changed))


def with_params(graph: Graph, updates: dict[str, dict[str, Any]]) -> Graph:
    """Return the graph with the parameters of the named layers updated."""
    return each_layer(graph, lambda component: updates.get(component.name, {}))


def param_edits(start: Graph, goal: Graph) -> list[Any]:
    """Return the actions between two graphs that differ only in parameters."""
    actions = []
    for old, new in zip(start.components, goal.components):
        if old.params != new.params:
            keys = {**old.params, **new.params}
            changed = {k: new.params.get(k) for k in keys if old.params.get(k) != new.params.get(k)}
            actions.append({"type": "update_params", "name": new.name, "params": changed})
    return actions


def edits_between(start: Graph, goal: Graph) -> list[Any]:
    """Return the actions between two graphs in which the order of inputs does not matter."""
    wanted = {component.name: component.type for component in goal.components}
    kept = {c.name: c for c in start.components if wanted.get(c.name) == c.type}
    gone = [c.name for c in start.components if c.name not in kept]
    actions: list[Any] = [{"type": "delete_component", "name": name} for name in gone]
    for name, type_name, params in goal.components:
        if name not in kept:
            action = {"type": "add_component", "componentType": type_name, "name": name}
            actions.append(action | {"params": params} if params else action)
    before = tuple(kept.get(c.name, c) for c in goal.components)
    actions += param_edits(goal._replace(components=before), goal)

    wired = apply_actions(start, actions).graph.connections
    for kind, present, absent in [
        ("delete", wired, goal.connections),
        ("add", goal.connections, wired),
    ]:
        differing = (pair for pair in present if pair not in absent)
        actions += [
            {"type": f"{kind}_connection", "fromName": a, "toName": b} for a, b in differing
        ]
    return actions


def insertion(after: str, name: str, type_name: str, **params: Any) -> dict[str, Any]:
    """Return the action that inserts a layer after another."""
    action = {"type": "add_component", "componentType": type_name, "name": name, "afterName": after}
    return {**action, "params": params} if params else action


def around(rng: Rng, value: int, spread: int) -> tuple[int, int]:
    """Return a range of about `spread` in tidy numbers, with `value` anywhere inside it."""
    unit = 10 ** max(0, len(str(spread)) - 2)
    low = max(unit, value - rng.between(spread // 10, spread - spread // 10))
    return low // unit * unit, -(-(low + spread) // unit) * unit


def param_band(rng: Rng, level: int, params: int, fixed: int = 0) -> Params:
    """Return a band that is a share of the parameters that the contender's choices decide."""
    per_mille = band_width(level, 10 * rng.between(10, 25))
    low, high = around(rng, params, (params - fixed) * per_mille // 1000)
    return Params(low=low, high=high)


def size_requirements(rng: Rng, level: int, params: int, fixed: int = 0) -> list[Requirement]:
    """Return the band of a design from scratch. Level 1 has none, so it needs no arithmetic."""
    return [param_band(rng, level, params, fixed)] if level > 1 else []


def stage(*roles: str, times: int = 1) -> PathStage:
    return PathStage(roles=roles, times=times)


def path(*stages: PathStage, sources: Sequence[str] = ()) -> Path:
    return Path(stages=stages, sources=tuple(sources)) if sources else Path(stages=stages)


def count(role: str, exactly: int) -> Count:
    return Count(role=role, low=exactly, high=exactly)


def setting(measure: str, exactly: int) -> Setting:
    return Setting(measure=measure, low=exactly, high=exactly)
