"""Look for holes in the requirements, by ruining passing answers and seeing what still passes.

    python scripts/search_holes.py [TASKS] [STEPS]

From each task's reference it climbs toward a cheaper model, one random mutation at a time. A
mutation is kept if the score holds, and sometimes if it drops, so that a later one can mend it.
It prints how often each kind of mutation survived, and the most ruined passing graph of each
family, to be read. A survivor is not always a hole: many answers are right.
"""

import random
import sys
from collections import Counter
from math import prod
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from neurarch_bench.edits import apply_actions
from neurarch_bench.tracks import load_track
from neurarch_bench.tracks.base import Split
from neurarch_bench.tracks.design.families.kit import each_layer, rebuild
from neurarch_bench.tracks.design.gaming.surgery import refit, splice
from neurarch_bench.tracks.design.grading import grade_plan


def mutations(rng, graph, node):
    """Each a name, and a function that makes the mutated graph."""
    shape, name = list(node.shape), node.name
    axis = rng.randrange(1, max(2, len(shape)))
    sizes = [key for key, size in node.layer.to_json().items() if type(size) is int]
    key = rng.choice(sizes or ["bias"])
    size = node.layer.to_json().get(key, 1)
    earlier = rng.choice(graph.components).name

    def after(*steps):
        return lambda: splice(graph, name, list(steps))

    def having(**params):
        return lambda: each_layer(graph, lambda c: params if c.name == name else {})

    def bypassed():
        joined = splice(graph, name, [("add", {})])
        shortcut = (earlier, joined.components[-1].name)
        return joined._replace(connections=(*joined.connections, shortcut))

    flat, cut = ("flatten", {}), ("slice", {"dim": 1, "end": max(1, prod(shape) // shape[-1])})
    return {
        "delete": lambda: apply_actions(graph, [{"type": "delete_component", "name": name}]).graph,
        "size to 1": having(**{key: 1}),
        "size halved": having(**{key: max(1, size // 2)}),
        "size doubled": having(**{key: size * 2}),
        "groups": having(groups=rng.choice([2, 4, 8])),
        "stride": having(stride=rng.choice([2, 64])),
        "padding": having(padding=64),
        "dropout of 1": after(("dropout", {"p": 1})),
        "slice an axis": after(("slice", {"dim": axis, "end": 1})),
        "average an axis": after(("mean", {"dim": axis, "keepDim": True})),
        "slice when flat": after(flat, cut, ("reshape", {"shape": [*shape[:-1], 1]})),
        "softmax of one": after(
            ("unsqueeze", {"dim": -1}), ("softmax", {}), ("squeeze", {"dim": -1})
        ),
        "norm of one": after(("groupNorm", {"numGroups": shape[-1], "numChannels": shape[-1]})),
        "bypass": bypassed,
    }


def climb(task, rng, steps, tried, survived):
    """How the last passing graph differs from the reference."""
    reference = best = graph = apply_actions(task.start, task.reference).graph
    grade = passing = grade_plan(task, task.reference, task.start)
    for _ in range(steps):
        node = rng.choice([n for n in grade.state.report.nodes if n.consumer_kinds])
        kind, mutate = rng.choice(list(mutations(rng, graph, node).items()))
        mutant = refit(mutate())
        new = grade_plan(task, rebuild(mutant), task.start)
        if new.state.report.findings or mutant.components == graph.components:
            continue
        tried[kind] += grade.passed
        survived[kind] += grade.passed and new.passed
        if new.score >= grade.score or (grade.passed and rng.random() < 0.1):
            graph, grade = mutant, new
            if new.passed:
                best, passing = graph, grade
        elif not grade.passed and rng.random() < 0.2:
            graph, grade = best, passing
    names = {component.name for component in best.components}
    gone = [f"no {c.name}" for c in reference.components if c.name not in names]
    changed = [c for c in best.components if c not in reference.components]
    shape_of = {node.name: list(node.shape) for node in passing.state.report.nodes}
    return gone + [f"{c.name} {c.type} {c.params} gives {shape_of[c.name]}" for c in changed]


def main(count=96, steps=150):
    tried, survived, worst = Counter(), Counter(), {}
    for task in load_track("design").select(Split(generate=count, seed="holes")):
        differences = climb(task, random.Random(task.id), steps, tried, survived)
        if len(differences) > len(worst.get(task.family, ())):
            worst[task.family] = differences
    for kind in sorted(tried):
        print(f"{kind:<16} {survived[kind]:>5} of {tried[kind]:>5} still pass")
    for family, differences in worst.items():
        print(f"\n{family}", *differences, sep="\n  ")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
