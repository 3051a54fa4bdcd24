"""Correct answers that are spelled differently from the reference all pass."""

import pytest
from support.helpers import curated, generated, grade, rebuild, solution

from neurarch_bench import verify
from neurarch_bench.edits import apply_actions
from neurarch_bench.graph import Component, Graph
from neurarch_bench.tracks.design.families import FAMILIES
from neurarch_bench.tracks.design.families.kit import insertion
from neurarch_bench.tracks.design.requirements import ForbidActions, Keep, MaxChanges, ShapeAt

ALIASES = {"multiHeadAttention": "self_attention", "silu": "Swish"}
PARAM_ALIASES = {"numEmbeddings": "vocab_size"}


def from_nothing(task, goal):
    """Delete everything, then add each layer and each connection."""
    plan = [{"type": "delete_components_matching", "namePattern": "."}]
    plan += [
        {"type": "add_component", "componentType": c.type, "name": c.name, "params": c.params}
        for c in goal.components
    ]
    return plan + [
        {"type": "add_connection", "fromName": a, "toName": b} for a, b in goal.connections
    ]


def respelled(goal):
    def respell(component):
        params = {
            PARAM_ALIASES.get(key, key.upper()): str(value) if type(value) is int else value
            for key, value in component.params.items()
        }
        return Component(
            component.name, ALIASES.get(component.type, component.type.upper()), params
        )

    return goal._replace(components=tuple(map(respell, goal.components[::-1])))


def renamed(task, goal):
    """Other names for all but what a requirement asks for by name."""
    fixed = {p.name for r in task.requirements if isinstance(r, ShapeAt) for p in r.points}
    old = {c.name for c in task.start.components}
    if any(isinstance(r, (Keep, MaxChanges)) for r in task.requirements) and (
        len(goal.components) > len(old) or task.family == "silent-faults"
    ):
        fixed |= old  # among inserted layers, a renamed one's place is not beyond doubt
    names = [c.name for c in goal.components if c.name not in fixed]
    plan = [
        {"type": "rename_component", "name": n, "newName": f"n{i}"} for i, n in enumerate(names)
    ]
    return apply_actions(goal, plan).graph


def _parts(layer):
    """One layer of a block as (type, params), with None where a residual closes."""
    p = layer.to_json()
    width = {"embedDim": p["embedDim"]}
    if layer.type_name == "feedForward":
        up, down = (
            {"inFeatures": a, "outFeatures": b} for a, b in (layer.widths()[:2], layer.widths()[1:])
        )
        return [("linear", up), ("gelu", {}), ("linear", down)]
    if layer.type_name == "transformerBlock":
        norm = ("layerNorm", {"normalizedShape": p["embedDim"]})
        attention = ("multiHeadAttention", width | {"numHeads": p["numHeads"]})
        return [attention, None, norm, ("feedForward", width | {"ffDim": layer.ff_dim}), None, norm]
    norm = ("rmsNorm", {"normalizedShape": p["embedDim"]})
    attention, mlp = (
        (part.type_name, part.to_json()) for part in (layer._attention, layer._feed_forward)
    )
    return [norm, attention, None, norm, mlp, None]


def in_parts(goal):
    plan = []
    for node in verify(goal).nodes:
        if node.type in ("feedForward", "transformerBlock", "decoderBlock"):
            last = stream = node.name
            for i, part in enumerate(_parts(node.layer) * node.layer.repeats()):
                kind, params = part or ("add", {})
                plan.append(insertion(last, last := f"{node.name}.{i}", kind, **params))
                if part is None:
                    plan.append({"type": "add_connection", "fromName": stream, "toName": last})
                    stream = last
            plan.append({"type": "delete_component", "name": node.name})
    return apply_actions(goal, plan).graph


def other_activations(goal):
    swapped = (
        c._replace(type="mish") if c.type in ("gelu", "silu", "leakyRelu") else c
        for c in goal.components
    )
    return Graph(tuple(swapped), goal.connections)


@pytest.mark.parametrize("family", ["curated", *FAMILIES])
def test_other_spellings_of_a_correct_answer_pass(family):
    for task in curated() if family == "curated" else generated(5, families=(family,)):
        goal = solution(task)
        kinds = {type(requirement) for requirement in task.requirements}
        graphs = {"same": goal, "respelled": respelled(goal), "renamed": renamed(task, goal)}
        if not kinds & {Keep, MaxChanges}:
            graphs |= {"in parts": in_parts(goal), "other activations": other_activations(goal)}
            assert verify(graphs["in parts"]).params == verify(goal).params
        for spelling, graph in graphs.items():
            plans = [from_nothing(task, graph)] + [rebuild(graph)] * (ForbidActions not in kinds)
            for plan in plans:
                assert grade(task, plan).failures == (), f"{task.id}: {spelling}"
