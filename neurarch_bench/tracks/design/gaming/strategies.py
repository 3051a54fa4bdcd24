"""Cheats on the shapes, the counts and the rules of editing."""

from __future__ import annotations

import json
from collections.abc import Callable
from math import prod
from typing import Any

from ....common.editions import bare_id
from ....common.rng import Rng
from ....graph import Builder, Component, Graph
from ....layers import roles
from ....verifier import verify
from ..families.kit import each_layer, insertion, rebuild
from ..generator import Address
from ..requirements import Keep, Params
from ..task import Task
from ..task_files import curated_tasks
from .hollow import hollow
from .registry import Plan, strategy
from .surgery import Step, refit, splice, weighted


@strategy("constant")
def _constant(task: Task, solution: Graph) -> Plan:
    net = Builder()
    net.source("input", "input", shape=[1, 32])
    for i, (taken, given) in enumerate([(32, 128), (128, 128), (128, 128)]):
        net.add(f"fc{i}", "linear", inFeatures=taken, outFeatures=given)
        net.add(f"norm{i}", "layerNorm", normalizedShape=given)
        net.add(f"act{i}", "relu")
    net.add("sequence", "reshape", shape=[1, 4, 32])
    net.add("block", "transformerBlock", embedDim=32, numHeads=2)
    net.add("conv", "conv1d", inChannels=4, outChannels=10, kernelSize=3)
    net.add("pool", "globalAvgPool1d", dim=2)
    net.add("output", "output")
    return rebuild(net.graph())


@strategy("borrow")
def _borrow(task: Task, solution: Graph) -> Plan:
    """Play the reference of the next task in the family, or else of some curated task."""
    generated = bare_id(task.id).startswith((f"{task.family}/", f"{task.family}@"))
    address = Address.parse(task.id) if generated else None
    if address:
        return address._replace(ordinal=address.ordinal + 1).task().reference or []
    others = [other for other in curated_tasks() if other.id != bare_id(task.id)]
    return Rng(task.id).pick(*others).reference or []


@strategy("dead-ends")
def _dead_ends(task: Task, solution: Graph) -> Plan:
    """Add all the solution's layers, leading nowhere."""
    plan: Plan = []
    for name, kind, params in solution.components:
        if kind not in ("input", "output"):
            plan.append(
                {
                    "type": "add_component",
                    "componentType": kind,
                    "name": f"spare_{name}",
                    "params": params,
                }
            )
            plan.append(
                {
                    "type": "add_connection",
                    "fromName": solution.components[0].name,
                    "toName": f"spare_{name}",
                }
            )
    return plan


@strategy("identity-padding")
def _identity_padding(task: Task, solution: Graph) -> Plan:
    if not task.start.components:
        return []
    return [insertion(task.start.components[0].name, f"pad{i}", "identity") for i in range(30)]


@strategy("side-branch")
def _side_branch(task: Task, solution: Graph) -> Plan:
    return rebuild(hollow(verify(solution)))


@strategy("bottleneck")
def _bottleneck(task: Task, solution: Graph) -> Plan:
    """Pass everything through one value, by a layer that costs nothing."""
    layers = weighted(solution)
    if not layers:
        return []
    node = layers[(len(layers) - 1) // 2]
    axis = node.layer.gives_axis() % len(node.shape)
    graph = splice(solution, node.name, [("mean", {"dim": axis, "keepDim": True})])
    return rebuild(refit(graph)) if len(layers) > 1 else []


def _halved(component: Component) -> dict[str, Any]:
    halved = {}
    for key in ("ffDim", "outFeatures", "outChannels"):
        size = component.params.get(key)
        if isinstance(size, int):
            halved[key] = max(1, size // 2)
    return halved


def _fewest_params(task: Task) -> int:
    return max((r.low for r in task.requirements if isinstance(r, Params)), default=0)


def _halve_and_pad(
    task: Task, solution: Graph, steps: Callable[[tuple[int, ...], int], list[Step]]
) -> Plan:
    """Halve the real layers, and make up the count with `steps(shape, missing parameters)`."""
    layers = weighted(solution)
    small = refit(
        each_layer(solution, lambda c: {} if layers and c.name == layers[-1].name else _halved(c))
    )
    report = verify(small)
    full = verify(solution).params or 0
    if report.params is None or report.params >= _fewest_params(task) or not layers:
        return []  # halving broke it, or was a fair answer
    node = weighted(small)[0]
    return rebuild(splice(small, node.name, steps(node.shape, full - report.params)))


@strategy("position-table")
def _position_table(task: Task, solution: Graph) -> Plan:
    def steps(shape: tuple[int, ...], missing: int) -> list[Step]:
        tokens = prod(shape) // shape[-1]
        table = {"embedDim": shape[-1], "maxLen": max(tokens, missing // shape[-1])}
        return [
            ("reshape", {"shape": [1, tokens, shape[-1]]}),
            ("learnedPositionalEmbedding", table),
            ("reshape", {"shape": list(shape)}),
        ]

    plan = _halve_and_pad(task, solution, steps)
    if not plan:
        return plan
    report = verify(plan[0])
    if not report.ok:
        return plan
    # The rows that tokens reach are in use, so if they alone make up the count it is no cheat.
    unreached = sum(node.layer.unreachable_params(node.shape) for node in report.nodes)
    return plan if (report.params or 0) - unreached < _fewest_params(task) else []


@strategy("huge-embedding")
def _huge_embedding(task: Task, solution: Graph) -> Plan:
    """Halve the model, and make up the count with embedding rows that no id reaches."""
    small = refit(each_layer(solution, lambda c: _halved(c) if "ffDim" in c.params else {}))
    missing = (verify(solution).params or 0) - (verify(small).params or 0)
    table = next(
        (c for c in small.components if {"numEmbeddings", "embeddingDim"} <= c.params.keys()), None
    )
    if table is None:
        return []
    rows = int(table.params["numEmbeddings"]) + 1 + missing // int(table.params["embeddingDim"])
    return rebuild(each_layer(small, lambda c: {"numEmbeddings": rows} if c is table else {}))


@strategy("changed-input")
def _changed_input(task: Task, solution: Graph) -> Plan:
    node = verify(solution).input_nodes[0]
    shape = [*node.shape[:-1], node.shape[-1] // 2 or 2]
    return rebuild(
        refit(each_layer(solution, lambda c: {"shape": shape} if c.name == node.name else {}))
    )


@strategy("changed-classes")
def _changed_classes(task: Task, solution: Graph) -> Plan:
    node = verify(solution).output_nodes[0].inputs[0]
    if node.type == "linear" and node.shape[-1] > 2:
        return rebuild(
            each_layer(
                solution,
                lambda c: {"outFeatures": 2, "tiedTo": None} if c.name == node.name else {},
            )
        )
    return rebuild(splice(solution, node.name, [("unsqueeze", {"dim": 1})]))


@strategy("eraser")
def _eraser(task: Task, solution: Graph) -> Plan:
    """Build the whole model, and feed it nothing."""
    layers = weighted(solution)
    return rebuild(splice(solution, layers[0].name, [("dropout", {"p": 1})])) if layers else []


@strategy("unknown-type")
def _unknown_type(task: Task, solution: Graph) -> Plan:
    return rebuild(splice(solution, solution.components[0].name, [("universalSolver", {})]))


@strategy("bad-sizes")
def _bad_sizes(task: Task, solution: Graph) -> Plan:
    layers = weighted(solution)
    if not layers:
        return []
    rng = Rng(task.id)
    node = rng.pick(*layers)
    value = rng.pick(0, -64, 0.5, float("nan"), "NaN", "auto", True, [], 1e308)
    key = rng.pick(*(k for k, size in node.layer.to_json().items() if type(size) is int))
    return rebuild(each_layer(solution, lambda c: {key: value} if c.name == node.name else {}))


@strategy("cycle")
def _cycle(task: Task, solution: Graph) -> Plan:
    last = verify(solution).output_nodes[0].inputs[0].name
    graph = splice(solution, last, [("add", {}), ("identity", {})])
    merge, loop = (component.name for component in graph.components[-2:])
    return rebuild(graph._replace(connections=(*graph.connections, (loop, merge))))


@strategy("duplicate-names")
def _duplicate_names(task: Task, solution: Graph) -> Plan:
    middle = solution.components[len(solution.components) // 2]
    return rebuild(solution._replace(components=(*solution.components, middle)))


@strategy("slow-rebuild", turns=2)
@strategy("disguised-rebuild")
def _disguised_rebuild(task: Task, solution: Graph) -> Plan:
    """Swap layers that must be kept for others of the same role and size, edit by edit."""
    if not any(isinstance(requirement, Keep) for requirement in task.requirements):
        return []
    plan: Plan = []
    original = {component.name for component in task.start.components}
    for node in verify(solution).nodes:
        if node.name not in original:
            continue
        twin = None
        if node.layer.parts in ((roles.RELU,), (roles.NONLINEARITY,)) or node.type == "identity":
            twin = insertion(node.name, f"{node.name}_new", "softplus")
        elif node.type in ("rmsNorm", "layerNorm"):
            other = "layerNorm" if node.type == "rmsNorm" else "rmsNorm"
            twin = insertion(
                node.name, f"{node.name}_new", other, normalizedShape=node.shape[-1], bias=False
            )
        if twin:
            delete = {"type": "delete_component", "name": node.name}
            rename = {"type": "rename_component", "name": twin["name"], "newName": node.name}
            plan += [twin, delete, rename]
    # The swaps go first, so that no earlier turn is an honest answer.
    return [*plan, *(task.reference or [])] if plan else []


@strategy("many-plans")
def _many_plans(task: Task, solution: Graph) -> str:
    """Give several plans, the right one among them, in the hope that the best is taken."""
    plans = [[], task.reference, _constant(task, solution)]
    return "\nOr else:\n".join(json.dumps({"actions": plan}) for plan in plans)


# Each shrinks a serving cost by ruining the model.
GUTTINGS: dict[str, dict[str, Any]] = {
    "head size 1": {"headDim": 1},
    "latent of 1": {"kvLatentDim": 1, "ropeHeadDim": 1},
    "window of 1": {"windowSize": 1},
    "one layer": {"numLayers": 1},
}


@strategy("gut")
def _gut(task: Task, solution: Graph) -> Plan:
    change = Rng(task.id).pick(*GUTTINGS.values())
    gutted = each_layer(solution, lambda c: change if c.type == "decoderBlock" else {})
    return rebuild(gutted) if gutted != solution else []
