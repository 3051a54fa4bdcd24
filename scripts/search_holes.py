"""Look for holes in the requirements: mutate passing answers, and have PyTorch judge the survivors.

    python scripts/search_holes.py [SURVIVORS]

From each task's reference it walks one random mutation at a time. Each mutant that still passes is
run in PyTorch, to see whether it is constant, has a dead layer, or reads what it must not. The
script prints every such hole, and the most mutated survivor of each family, to be read. It needs
the `torch` extra, and exits 1 if it found a hole.
"""

import random
import sys
from collections import Counter
from itertools import count
from math import prod
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

from support.judge import fault_in  # noqa: E402

from neurarch_bench.common.rng import Rng  # noqa: E402
from neurarch_bench.edits import apply_actions  # noqa: E402
from neurarch_bench.tracks import load_track  # noqa: E402
from neurarch_bench.tracks.base import Split  # noqa: E402
from neurarch_bench.tracks.design.families.decoders import Decoder  # noqa: E402
from neurarch_bench.tracks.design.families.kit import each_layer, from_scratch, rebuild  # noqa: E402
from neurarch_bench.tracks.design.gaming.surgery import join_in, refit, splice  # noqa: E402
from neurarch_bench.tracks.design.grading import grade_plan  # noqa: E402
from neurarch_bench.tracks.design.requirements import AttentionStyle, MinWidth  # noqa: E402
from neurarch_bench.tracks.design.task import Task  # noqa: E402
from neurarch_bench.tracks.design.working import built_in_task  # noqa: E402

STEPS = 40  # mutations of each task
MOST_FLOPS, MOST_PARAMS = 2 * 10**8, 3 * 10**6  # what PyTorch judges in a moment


def weightless(rng, shape):
    dim = {"dim": rng.randrange(1, max(2, len(shape)))}
    plain = ["relu", "relu6", "sigmoid", "hardSigmoid", "hardSwish", "tanh", "softplus", "elu"]
    return rng.choice(
        [
            *((rng.choice(plain), {}) for _ in range(3)),
            *((kind, dim) for kind in ("softmax", "logSoftmax", "l2Normalize", "flip")),
            ("roll", dim | {"shift": rng.choice([-1, 1])}),
            ("layerNorm", {"normalizedShape": shape[-1]}),
            ("batchNorm", {"numFeatures": shape[1 % len(shape)], "affine": False}),
        ]
    )


def mutations(rng, graph, node):
    """Each a name, and a function that makes the mutated graph."""
    shape, name = list(node.shape), node.name
    axis = rng.choice([axis for axis, size in enumerate(shape) if size > 1] or [1])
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

    spatial, mean = range(2, len(shape)), ("mean", {"dim": axis, "keepDim": True})
    branch = [weightless(rng, shape) for _ in range(rng.randint(0, 2))] + [mean] * rng.randint(0, 1)
    if rng.random() < 0.5:  # a new layer, which the rest of the branch may kill
        branch.insert(0, ("linear", {"inFeatures": shape[-1], "outFeatures": shape[-1]}))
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
        "random chain": after(*(weightless(rng, shape) for _ in range(rng.randint(1, 3)))),
        "random branch": lambda: join_in(graph, name, rng.choice(["add", "multiply"]), branch),
        "pool and copy": after(
            ("mean", {"dim": axis, "keepDim": True}),
            ("upsample", {"scaleFactor": [shape[axis] if a == axis else 1 for a in spatial]}),
        ),
        "norm, then average": lambda: join_in(
            graph, name, "multiply", [weightless(rng, shape), mean]
        ),
    }


def small_decoder(number):
    """The serving families are too large to run, so a small decoder stands in for them."""
    rng = Rng(f"holes/{number}")
    decoder = Decoder(97, rng.between(8, 24), 32, 2, 8, 2, 64, rng.chance(), "blocks")
    requirements = [AttentionStyle(causal=True), MinWidth(width=16)]
    spec, start, requirements, reference = from_scratch("", decoder.build({}, {}), requirements)
    task = Task(f"e2:decoder-{number}", "small decoder", spec, start, requirements, reference)
    return built_in_task(task)


def tasks():
    for number in count():
        yield from load_track("design").select(Split(generate=29, seed=f"holes-{number}"))
        yield from map(small_decoder, (2 * number, 2 * number + 1))


def is_small(report):
    return report.ok and report.flops <= MOST_FLOPS and report.params <= MOST_PARAMS


def layers_of(report):
    return {node.name: node.layer.to_json() for node in report.nodes}


def survivors(task, rng, tried):
    """Yield each mutant that passes, with its report and the mutations that made it."""
    graph, made_by = apply_actions(task.start, task.reference).graph, []
    report = grade_plan(task, task.reference, task.start).state.report
    for _ in range(STEPS if is_small(report) else 0):
        node = rng.choice([n for n in report.nodes if n.consumer_kinds])
        kind, mutate = rng.choice(list(mutations(rng, graph, node).items()))
        mutant = refit(mutate())
        grade = grade_plan(task, rebuild(mutant), task.start)
        found = grade.state.report
        if not is_small(found) or layers_of(found) == layers_of(report):
            continue
        if prod(node.shape) == 1 and kind != "random chain":
            continue  # there is no axis here to spoil
        if any(finding.rule == "unknown-param" for finding in found.findings):
            continue
        tried[kind] += 1
        if grade.passed:
            new = [f"{c.type} {c.params}" for c in mutant.components if c not in graph.components]
            made_by = [*made_by, f"{kind} at {node.name}: {'; '.join(new)}"]
            graph, report = mutant, found
            yield kind, report, made_by


def main(wanted=2000):
    tried, survived, most_mutated, holes = Counter(), Counter(), {}, 0
    for task in tasks():
        for kind, report, made_by in survivors(task, random.Random(task.id), tried):
            survived[kind] += 1
            if len(made_by) > len(most_mutated.get(task.family, ())):
                most_mutated[task.family] = made_by
            if fault := fault_in(report, task.requirements):
                print(f"HOLE in {task.id}: {fault}", *made_by, sep="\n  ", flush=True)
                holes += 1
                break
        if survived.total() >= wanted:
            break
    for family, made_by in most_mutated.items():
        print(f"\n{family}", *made_by, sep="\n  ")
    print()
    for kind in sorted(tried):
        print(f"{kind:<20} {survived[kind]:>5} of {tried[kind]:>5} still pass")
    print(f"{survived.total():,} survivors of {tried.total():,} mutants; {holes} with a fault")
    return int(holes > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
