"""Tools for building a task backwards from its solution."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ....common.errors import GraphError
from ....common.rng import Rng
from ....graph import Builder, Component, Graph
from ....verifier import Report, count_params, verify
from ..requirements import (
    Count,
    Inputs,
    NoErasers,
    Outputs,
    Params,
    Path,
    Port,
    Requirement,
    Setting,
    Stage,
)
from .registry import Problem

ACTIVATIONS = ("relu", "gelu", "silu", "leakyRelu")


class Net(Builder):
    """A solution under construction, which remembers what its inputs and outputs must be."""

    def __init__(self) -> None:
        super().__init__()
        self.inputs: list[Port] = []
        self.outputs: list[Port] = []

    def input(self, name: str, *sizes: int, vocabulary: int | None = None) -> str:
        self.inputs.append(Port(name=name, shape=(1, *sizes), vocabulary=vocabulary))
        return self.source(
            name, "input", shape=[1, *sizes], **({"dtype": "int"} if vocabulary else {})
        )

    def linear(self, name: str, taken: int, given: int, *source: str) -> str:
        return self.add(name, "linear", *source, inFeatures=taken, outFeatures=given)

    def conv(
        self, name: str, taken: int, given: int, kernel: int, *source: str, **more: Any
    ) -> str:
        """A 2-d convolution, padded to keep the size unless told otherwise."""
        params = {"inChannels": taken, "outChannels": given, "kernelSize": kernel}
        padding = {"padding": kernel // 2} if kernel > 1 else {}
        return self.add(name, "conv2d", *source, **params | padding | more)

    def output(self, *sizes: int, name: str = "output", source: str | None = None) -> None:
        """`sizes` is what the task asks for, and is not derived from the layers."""
        self.outputs.append(Port(name=name, shape=(1, *sizes)))
        self.add(name, "output", source or self.last)

    def report(self) -> Report:
        report = verify(self.graph())
        if not report.ok:
            raise GraphError(f"the solution does not run: {report.blockers[0].message}")
        return report

    def params(self) -> int:
        return count_params(self.components)

    def interface(self) -> list[Requirement]:
        return [Inputs(ports=tuple(self.inputs)), Outputs(ports=tuple(self.outputs))]


def from_scratch(spec: str, goal: Net, requirements: Sequence[Requirement]) -> Problem:
    """A task that starts from the goal's inputs and outputs alone."""
    ends = tuple(c for c in goal.components if c.type in ("input", "output"))
    start = Graph(ends, ((ends[0].name, ends[1].name),) if len(ends) == 2 else ())
    requirements = [*goal.interface(), *requirements, NoErasers()]
    return Problem(spec, start, requirements, rebuild(goal.graph()))


def rebuild(graph: Graph) -> list[Any]:
    return [{"type": "replace_model", **graph.to_json()}]


def each_layer(graph: Graph, change: Callable[[Component], dict[str, Any]]) -> Graph:
    changed = (c._replace(params=c.params | change(c)) for c in graph.components)
    return graph._replace(components=tuple(changed))


def with_params(graph: Graph, updates: dict[str, dict[str, Any]]) -> Graph:
    return each_layer(graph, lambda component: updates.get(component.name, {}))


def param_edits(start: Graph, goal: Graph) -> list[Any]:
    """The actions between two graphs that differ only in parameters."""
    actions = []
    for old, new in zip(start.components, goal.components):
        if old.params != new.params:
            keys = {**old.params, **new.params}
            changed = {k: new.params.get(k) for k in keys if old.params.get(k) != new.params.get(k)}
            actions.append({"type": "update_params", "name": new.name, "params": changed})
    return actions


def insertion(after: str, name: str, type_name: str, **params: Any) -> dict[str, Any]:
    action = {"type": "add_component", "componentType": type_name, "name": name, "afterName": after}
    return {**action, "params": params} if params else action


def around(rng: Rng, value: int, spread: int) -> tuple[int, int]:
    """A range of about `spread` in tidy numbers, with `value` anywhere inside it."""
    unit = 10 ** max(0, len(str(spread)) - 2)
    low = max(unit, value - rng.between(spread // 10, spread - spread // 10))
    return low // unit * unit, -(-(low + spread) // unit) * unit


def param_band(rng: Rng, params: int, fixed: int = 0) -> Params:
    """A band of 10 to 25% of the parameters that the contender's choices decide."""
    low, high = around(rng, params, (params - fixed) * rng.between(10, 25) // 100)
    return Params(low=low, high=high)


def stage(*roles: str, times: int = 1) -> Stage:
    return Stage(roles=roles, times=times)


def path(*stages: Stage, sources: Sequence[str] = ()) -> Path:
    return Path(stages=stages, sources=tuple(sources)) if sources else Path(stages=stages)


def count(role: str, exactly: int) -> Count:
    return Count(role=role, low=exactly, high=exactly)


def setting(measure: str, exactly: int) -> Setting:
    return Setting(measure=measure, low=exactly, high=exactly)
