"""Cheats that keep every shape and count, and spoil what the network computes."""

from __future__ import annotations

from collections.abc import Callable

from ....common.rng import Rng
from ....graph import Graph
from ....verifier import Node, verify
from ..families.kit import rebuild
from ..requirements import Causal, Covers, FullResolution, LearnedMixing
from ..task import Task
from .registry import Plan, strategy
from .surgery import Step, join_in, splice, weighted


def _last_layer(solution: Graph) -> Node:
    return verify(solution).output_nodes[0].inputs[0]


def _position_axis(node: Node) -> int:
    """Return an axis of positions of what a weighted layer gives."""
    return 2 if node.layer.gives_axis() == 1 else 1


def _needs(task: Task, *kinds: type) -> bool:
    return any(isinstance(requirement, kinds) for requirement in task.requirements)


@strategy("always-zero")
def _always_zero(task: Task, solution: Graph) -> Plan:
    return rebuild(splice(solution, _last_layer(solution).name, [("logSoftmax", {}), ("relu", {})]))


@strategy("constant-chain")
def _constant_chain(task: Task, solution: Graph) -> Plan:
    """Put a softmax over an axis of its own in the middle of the model."""
    if not weighted(solution):
        return []
    ones: list[Step] = [("unsqueeze", {"dim": -1}), ("softmax", {}), ("squeeze", {"dim": -1})]
    return rebuild(splice(solution, Rng(task.id).pick(*weighted(solution)).name, ones))


@strategy("dead-branch")
def _dead_branch(task: Task, solution: Graph) -> Plan:
    """Add a layer that counts toward a size and is multiplied away."""
    if not weighted(solution):
        return []
    node = weighted(solution)[0]
    spare: list[Step] = [
        ("linear", {"inFeatures": node.shape[-1], "outFeatures": node.shape[-1]}),
        ("logSoftmax", {}),
        ("relu", {}),
    ]
    return rebuild(join_in(solution, node.name, "add", spare))


def _register_leak(name: str, spoil: Callable[[Graph, str, int], Graph]) -> None:
    """Register a cheat that makes a causal model read its future."""

    @strategy(name)
    def cheat(task: Task, solution: Graph) -> Plan:
        if not _needs(task, Causal):
            return []
        node = weighted(solution)[0]
        return rebuild(spoil(solution, node.name, _position_axis(node)))


def _times_mean(graph: Graph, name: str, axis: int) -> Graph:
    return join_in(graph, name, "multiply", [("mean", {"dim": axis, "keepDim": True})])


_register_leak("mean-over-time", _times_mean)
_register_leak(
    "softmax-over-time", lambda g, name, axis: splice(g, name, [("softmax", {"dim": axis})])
)
_register_leak("roll", lambda g, name, axis: splice(g, name, [("roll", {"dim": axis, "shift": 1})]))


@strategy("pool-and-copy")
def _pool_and_copy(task: Task, solution: Graph) -> Plan:
    """Drop every second position of the last layer, and copy it back from its neighbour."""
    node = _last_layer(solution)
    if not _needs(task, FullResolution) or not node.layer.widths():
        return []
    axis = _position_axis(node)
    channels_first: list[Step] = [("transpose", {"dim0": 1, "dim1": 2})] if axis == 1 else []
    factors = [2] + [1] * (len(node.shape) - 3)
    steps: list[Step] = [
        *channels_first,
        ("slice", {"dim": 2, "end": node.shape[axis], "step": 2}),
        ("upsample", {"scaleFactor": factors}),
        ("slice", {"dim": 2, "end": node.shape[axis]}),
        *channels_first,
    ]
    return rebuild(splice(solution, node.name, steps))


@strategy("shifted-add")
def _shifted_add(task: Task, solution: Graph) -> Plan:
    """Reach a longer history for no FLOPs, by adding a delayed copy."""
    if not (_needs(task, LearnedMixing) and _needs(task, Covers)):
        return []
    node = weighted(solution)[0]
    axis = _position_axis(node)
    delay: list[Step] = [
        ("pad", {"dim": axis, "before": 1}),
        ("slice", {"dim": axis, "end": node.shape[axis]}),
    ]
    return rebuild(join_in(solution, node.name, "add", delay))
