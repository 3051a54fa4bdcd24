"""Each kind of requirement accepts what it states, and refuses the nearest thing to it."""

from itertools import pairwise

import pytest
from support.helpers import (
    TRACK,
    cases,
    categories,
    chain,
    conv,
    curated,
    generated,
    grade,
    linear,
    rebuild,
    solution,
    update,
)

from neurarch_bench import BenchError
from neurarch_bench.graph import Builder
from neurarch_bench.tracks.design.families.kit import insertion
from neurarch_bench.tracks.design.requirements import REQUIREMENTS, parse_requirement
from neurarch_bench.tracks.design.task import Task


def act(name, kind="relu", *sources):
    return (name, kind, {}, *sources)


def attention(name="a", kind="multiHeadAttention", **more):
    return (name, kind, {"embedDim": 16, "numHeads": 2, **more})


def mlp(*widths, activation="relu"):
    layers = []
    for i, (taken, given) in enumerate(pairwise(widths)):
        layers += [linear(f"fc{i}", taken, given), act(f"act{i}", activation)]
    return chain([1, widths[0]], *layers[:-1])


def sequence(*layers):
    return chain([1, 32, 16], *layers)


def ids(rows):
    return chain([1, 8], ("e", "embedding", {"numEmbeddings": rows, "embeddingDim": 4}))


def moe(top_k):
    return sequence(
        ("m", "mixtureOfExperts", {"embedDim": 16, "hiddenDim": 4, "numExperts": 4, "topK": top_k})
    )


def stages(*roles):
    return {"type": "path", "stages": [{"roles": list(roles)}]}


MLP = mlp(8, 16, 16, 2)
BLOCK = sequence(attention(kind="transformerBlock", numLayers=2))
GQA = sequence(attention(kind="groupedQueryAttention", numKVHeads=1))
WINDOWED = sequence(attention(windowSize=4))
TABLE = ("t", "learnedPositionalEmbedding", {"embedDim": 16, "maxLen": 500})
SLICED = sequence(
    linear("a", 16, 16),
    ("s", "slice", {"dim": 2, "end": 1}),
    act("sum", "add", "a", "s"),
    linear("b", 16, 16),
)
FIRST = ("first", "select", {"dim": 1, "index": 0})
LOAD = {"batch": 100_000, "context": 32}

# A requirement, a graph that meets it, one that does not, and the category of that failure.
EXAMPLES = [
    (
        {"type": "inputs", "ports": [{"name": "other", "shape": [1, 8]}]},
        MLP,
        mlp(9, 2),
        "wrong-input",
    ),
    (
        {"type": "inputs", "ports": [{"name": "x", "shape": [1, 8], "vocabulary": 50}]},
        ids(50),
        ids(49),
        "wrong-input",
    ),
    (
        {"type": "inputs", "ports": [{"name": "x", "shape": [1, 8], "vocabulary": 50}]},
        ids(50),
        MLP,
        "wrong-input",
    ),
    (
        {"type": "outputs", "ports": [{"name": "y", "shape": [1, 2]}]},
        MLP,
        mlp(8, 3),
        "wrong-output",
    ),
    (
        {"type": "shapeAt", "points": [{"name": "fc0", "shape": [1, 16]}]},
        MLP,
        mlp(8, 15, 2),
        "wrong-shape",
    ),
    ({"type": "params", "min": 450, "max": 450}, MLP, mlp(8, 16, 16, 3), "over-budget"),
    ({"type": "params", "min": 4000}, BLOCK, sequence(linear("a", 16, 16), TABLE), "under-budget"),
    (
        {"type": "params", "min": 1000},
        BLOCK,
        sequence(("n", "layerNorm", {"normalizedShape": [32, 16]})),
        "under-budget",
    ),
    ({"type": "flops", "min": 832, "max": 832}, MLP, mlp(8, 16, 2), "under-budget"),
    (
        {"type": "noErasers"},
        sequence(("d", "dropout", {})),
        sequence(("d", "dropout", {"p": 1})),
        "erases-data",
    ),
    (
        {"type": "noErasers"},
        sequence(act("s", "softmax")),
        chain([1, 8], linear("a", 8, 1), act("s", "softmax")),
        "erases-data",
    ),
    ({"type": "noErasers"}, BLOCK, SLICED, "erases-data"),
    (
        {"type": "noErasers"},
        sequence(attention(), FIRST),
        sequence(FIRST, linear("a", 16, 2)),
        "erases-data",
    ),
    (
        {"type": "noErasers"},
        BLOCK,
        sequence(("u", "upsample", {"scaleFactor": 2}), linear("a", 32, 2)),
        "erases-data",
    ),
    (
        {"type": "noErasers"},
        BLOCK,
        sequence(("u", "adaptiveAvgPool1d", {"outputSize": 32}), linear("a", 32, 2)),
        "erases-data",
    ),
    (
        {"type": "noErasers"},
        MLP,
        chain([1, 8], linear("a", 8, 1), act("c", "concatenate", "a", "a")),
        "erases-data",
    ),
    (
        {"type": "activeParams", "min": 1000},
        BLOCK,
        sequence(("n", "layerNorm", {"normalizedShape": [32, 16]})),
        "under-budget",
    ),
    (
        {"type": "noErasers"},
        BLOCK,
        sequence(("m", "mean", {"dim": 1, "keepDim": True}), act("s", "add", "x", "m")),
        "erases-data",
    ),
    (
        {"type": "noErasers"},
        chain([1, 3, 9, 9], conv("c", 3, 8, 1, stride=2)),
        chain([1, 3, 9, 9], conv("c", 3, 8, 3, stride=4)),
        "erases-data",
    ),
    (
        {"type": "noErasers"},
        BLOCK,
        chain([1, 8], ("n", "groupNorm", {"numGroups": 8, "numChannels": 8})),
        "erases-data",
    ),
    ({"type": "activeParams", "max": 256}, moe(1), moe(2), "over-budget"),
    ({"type": "kvBytesPerToken", "max": 32}, GQA, WINDOWED, "kv-over-budget"),
    ({"type": "kvBytesPerToken", "min": 33}, WINDOWED, GQA, "kv-under-floor"),
    ({"type": "memory", "max": 30_000_000, **LOAD}, WINDOWED, GQA, "out-of-memory"),
    ({"type": "decodeFloor", "max": 8, **LOAD}, WINDOWED, GQA, "too-slow"),
    ({"type": "minWidth", "width": 16}, MLP, mlp(8, 16, 15, 16, 2), "too-narrow"),
    (
        {"type": "minWidth", "width": 16},
        BLOCK,
        sequence(attention(kind="transformerBlock", ffDim=1)),
        "too-narrow",
    ),
    ({"type": "minWidth", "width": 16}, BLOCK, SLICED, "too-narrow"),
    (
        {"type": "minWidth", "width": 4},
        MLP,
        chain([1, 8], ("s", "slice", {"dim": 1, "end": 4}), linear("a", 4, 4)),
        "too-narrow",
    ),
    (
        {"type": "minWidth", "width": 4},
        MLP,
        chain([1, 8], linear("a", 8, 1), act("c", "concatenate", "a", "a")),
        "too-narrow",
    ),
    (
        stages("linear", "nonlinearity", "linear"),
        mlp(8, 4, 2, activation="gelu"),
        chain([1, 8], act("r"), linear("a", 8, 4), linear("b", 4, 2)),
        "missing-layers",
    ),
    (stages("relu"), MLP, mlp(8, 4, 2, activation="gelu"), "missing-layers"),
    (
        stages("attention", "linear", "attention"),
        BLOCK,
        sequence(attention(), attention("b")),
        "missing-layers",
    ),
    (
        stages("attention", "attention"),
        BLOCK,
        sequence(attention(), (*attention("b"), "x"), act("s", "add", "a", "b")),
        "missing-layers",
    ),
    (
        stages("residual"),
        sequence(attention(), act("s", "add", "x", "a")),
        sequence(attention(), act("s", "add", "a", "a")),
        "missing-layers",
    ),
    (
        stages("pooling"),
        sequence(attention(), ("p", "mean", {"dim": 1})),
        sequence(attention(), ("p", "mean", {"dim": 2})),
        "missing-layers",
    ),
    ({"type": "count", "role": "attention", "min": 2}, BLOCK, GQA, "missing-layers"),
    ({"type": "count", "role": "attention", "max": 1}, GQA, BLOCK, "extra-layers"),
    (
        {"type": "followed", "role": "linear", "by": "relu"},
        MLP,
        chain([1, 8], linear("a", 8, 4), linear("b", 4, 2)),
        "missing-layers",
    ),
    (
        {"type": "endsWith", "role": "linear"},
        MLP,
        chain([1, 8], linear("a", 8, 4), act("r")),
        "missing-layers",
    ),
    (
        {"type": "bottleneck", "max": 4},
        mlp(8, 4, 8),
        chain([1, 8], linear("a", 8, 4), linear("b", 4, 8), act("s", "add", "x", "b")),
        "no-bottleneck",
    ),
    (
        {"type": "setting", "measure": "headSize", "min": 8},
        BLOCK,
        sequence(attention(numHeads=4)),
        "wrong-setting",
    ),
    ({"type": "setting", "measure": "span", "min": 32}, GQA, WINDOWED, "wrong-setting"),
    (
        {"type": "setting", "measure": "channels", "multipleOf": 4},
        chain([1, 3, 5, 5], conv("c", 3, 8)),
        chain([1, 3, 5, 5], conv("c", 3, 6)),
        "wrong-setting",
    ),
    ({"type": "globalAttention", "min": 1}, GQA, WINDOWED, "wrong-setting"),
    (
        {"type": "attentionStyle", "causal": True},
        sequence(attention(causal=True)),
        GQA,
        "wrong-setting",
    ),
    (
        {"type": "keep", "except": ["inFeatures", "outFeatures"]},
        mlp(8, 9, 9, 2),
        mlp(8, 16, 16, 2, activation="elu"),
        "changed-too-much",
    ),
    ({"type": "keep", "names": ["fc0"]}, mlp(8, 16, 2), mlp(8, 9, 16, 2), "changed-too-much"),
    ({"type": "onlyAdd"}, mlp(8, 3), mlp(8, 16, 16, 2, 2), "changed-too-much"),
    ({"type": "maxChanges", "max": 2}, mlp(8, 9, 16, 2), mlp(8, 9, 9, 2), "changed-too-much"),
    (
        {"type": "containsTypes", "types": ["Swish", "relu"], "any": True},
        MLP,
        GQA,
        "missing-layers",
    ),
    (
        {"type": "minComponents", "min": 4},
        MLP,
        sequence(attention(), act("i", "identity")),
        "missing-layers",
    ),
]


def wave(*layers):
    return chain([1, 4, 16], *layers)


def conv1d(name, kernel=1, *sources, **more):
    params = {"inChannels": 4, "outChannels": 4, "kernelSize": kernel, **more}
    return (name, "conv1d", params, *sources)


def delayed(name, by, *sources):
    return (f"{name}_pad", "pad", {"dim": 2, "before": by}, *sources), (
        name,
        "slice",
        {"dim": 2, "end": 16},
    )


LEFT = ("left", "pad", {"dim": 2, "before": 2})
LOOKS_BACK, LOOKS_AROUND = wave(LEFT, conv1d("c", 3)), wave(conv1d("c", 3, padding=1))
WITH_HOLE = wave(LEFT, conv1d("c", 2, dilation=2))
COARSE = [conv1d("c", 2, stride=2), ("up", "upsample", {"scaleFactor": 2})]
PAST = {"axes": 2, "behind": 2}
DEAD = "dead-or-constant"
EXAMPLES += [
    ({"type": "works"}, MLP, wave(conv1d("c"), act("log", "logSoftmax"), act("r")), DEAD),
    ({"type": "works"}, LOOKS_BACK, wave(conv1d("c", 1, stride=2)), DEAD),
    ({"type": "works"}, wave(*COARSE, conv1d("d")), wave(*COARSE), DEAD),
    ({"type": "works"}, MLP, wave(conv1d("c"), ("s", "slice", {"dim": 1, "end": 3})), DEAD),
    (
        {"type": "works"},
        MLP,
        chain([1, 3], ("p", "pad", {"dim": 1, "after": 5}), linear("a", 8, 2)),
        DEAD,
    ),
    (
        {"type": "works"},
        MLP,
        wave(conv1d("c"), act("log", "logSoftmax"), act("h", "hardSigmoid")),
        DEAD,
    ),
    (
        {"type": "works"},
        MLP,
        wave(
            conv1d("c"),
            ("p", "softmax", {"dim": 1}),
            act("r"),
            ("m", "mean", {"dim": 1, "keepDim": True}),
            act("s", "add", "x", "m"),
        ),
        DEAD,
    ),
    (
        {"type": "works"},
        MLP,
        chain(
            [1, 8], linear("gate", 8, 1), act("m", "multiply", "x", "gate"), act("u", "l2Normalize")
        ),
        DEAD,
    ),
    (
        {"type": "works"},
        MLP,
        chain(
            [1, 8],
            linear("shift", 8, 1),
            act("m", "add", "x", "shift"),
            ("r", "roll", {"dim": 1, "shift": 1}),
            ("n", "layerNorm", {"normalizedShape": 8}),
        ),
        DEAD,
    ),
    (
        {"type": "works"},
        MLP,
        wave(
            conv1d("c"),
            ("m", "mean", {"dim": 2, "keepDim": True}),
            ("u", "upsample", {"scaleFactor": 4}),
            ("f", "flip", {"dim": 2}),
            ("s", "logSoftmax", {"dim": 2}),
        ),
        DEAD,
    ),
    ({"type": "works"}, GQA, sequence(attention(windowSize=1)), DEAD),
    ({"type": "works"}, MLP, wave(conv1d("c"), ("d", "dropout", {"p": 0.95})), DEAD),
    ({"type": "works", "partly": True}, wave(*delayed("d", 1)), wave(*delayed("d", 16)), DEAD),
    ({"type": "causal", "axis": 2}, LOOKS_BACK, LOOKS_AROUND, "future-leak"),
    (
        {"type": "causal", "axis": 2, "lookahead": 1},
        LOOKS_AROUND,
        wave(conv1d("c", 5, padding=2)),
        "future-leak",
    ),
    ({"type": "causal", "axis": 2}, LOOKS_BACK, MLP, "future-leak"),
    (
        {"type": "causal", "axis": 2},
        LOOKS_BACK,
        chain([1, 4, 10**9], ("f", "flip", {"dim": 2})),
        "too-complex",
    ),
    ({"type": "covers", **PAST}, LOOKS_BACK, WITH_HOLE, "blind-spot"),
    ({"type": "covers", **PAST}, wave(conv1d("c", 5, padding=2)), LOOKS_AROUND, "blind-spot"),
    (
        {"type": "covers", "axes": 1},
        sequence(attention()),
        sequence(attention(windowSize=2)),
        "blind-spot",
    ),
    ({"type": "local", **PAST}, WITH_HOLE, wave(*delayed("d", 3)), "reads-too-far"),
    ({"type": "local", **PAST}, LOOKS_BACK, LOOKS_AROUND, "reads-too-far"),
    (
        {"type": "blindSpot", "axes": 2, "radius": 2, "raster": True},
        wave(*delayed("d", 1), LEFT, conv1d("c", 3)),
        LOOKS_BACK,
        "blind-spot",
    ),
    (
        {"type": "fullResolution", "positions": 16, "depth": 1},
        LOOKS_BACK,
        wave(*COARSE, conv1d("d")),
        "too-coarse",
    ),
    (
        {"type": "fullResolution", "positions": 16, "depth": 2, "nonlinear": True},
        wave(conv1d("a"), act("r"), conv1d("b")),
        wave(conv1d("a"), conv1d("b"), act("r")),
        "too-coarse",
    ),
    (
        {"type": "shortcut", "depth": 1},
        wave(conv1d("a"), conv1d("b"), act("s", "add", "a", "b")),
        wave(conv1d("a"), conv1d("b")),
        "lost-skip",
    ),
    (
        {"type": "learnedMixing"},
        wave(conv1d("a"), *delayed("d", 1), conv1d("b"), act("s", "add", "a", "b")),
        wave(conv1d("a"), *delayed("d", 1), act("s", "add", "a", "d")),
        "unweighted-mixing",
    ),
    (
        {"type": "learnedMixing"},
        wave(("p", "avgpool1d", {"kernelSize": 2})),
        wave(("p", "avgpool1d", {"kernelSize": 2, "stride": 1})),
        "unweighted-mixing",
    ),
]
TESTED_APART = {"custom", "towers", "forbidActions", "maxActions", "onNode"}


def task_with(*raw, start=MLP):
    return Task("e2:t", "t", "", start, tuple(parse_requirement(r, "test") for r in raw), None)


@pytest.mark.parametrize(("raw", "meets", "misses", "category"), EXAMPLES)
def test_example(raw, meets, misses, category):
    task = task_with(raw)
    assert categories(task, rebuild(meets)) == []
    (failure,) = grade(task, rebuild(misses)).failures
    assert failure.category == category
    (requirement,) = task.requirements
    # A long list of prohibitions is summed up, since the message names the one that is broken.
    rule = "No layer erases data" if category == "erases-data" else requirement.state()
    assert f"Required: {rule}" in failure.message
    assert requirement.state() in TRACK.messages(task)[-1].content
    assert parse_requirement(requirement.to_json(), "again") == requirement


def test_every_kind_has_an_example():
    assert {example[0]["type"] for example in EXAMPLES} | TESTED_APART == REQUIREMENTS.keys()


@pytest.mark.parametrize(
    ("changes", "heads", "category"),
    [
        ({}, 4, None),
        ({"maxMicroseconds": 20}, 4, "too-slow"),
        ({"maxCents": 1}, 4, "over-budget"),
        ({"batch": 10**8}, 4, "out-of-memory"),
        ({}, 2, "wrong-setting"),
    ],
)
def test_on_a_node(changes, heads, category):
    # One layer, so a step takes 20 microseconds and a little more.
    raw = {"type": "onNode", "gpus": 4, "context": 999, "batch": 2}
    raw |= {"maxMicroseconds": 21, "maxCents": 10**4} | changes
    net = Builder()
    net.source("x", "input", shape=[1, 8, 16])
    net.add("mixer", "groupedQueryAttention", embedDim=16, numHeads=heads, numKVHeads=1)
    net.add("y", "output")
    assert categories(task_with(raw), rebuild(net.graph())) == ([category] if category else [])


def test_limits_on_actions():
    task = task_with(
        {"type": "forbidActions", "actions": ["clear_canvas"]}, {"type": "maxActions", "max": 1}
    )
    assert categories(task, [update("fc0", bias=False)]) == []
    assert categories(task, [update("fc0", bias=False)] * 2) == ["too-many-actions"]
    assert categories(task, [{"type": "Clear_Canvas"}]) == ["forbidden-action"]


def test_towers():
    task = TRACK.find("two-tower-retrieval")

    def scored_by(*layers):
        plan = [*task.reference, {"type": "delete_component", "name": "score"}]
        plan += [{"type": "delete_connection", "fromName": "item_unit", "toName": "output"}]
        for after, (name, kind, params) in zip(["user_unit", *(x[0] for x in layers)], layers):
            plan.append(insertion(after, name, kind, **params))
        return categories(
            task,
            [*plan, {"type": "add_connection", "fromName": "item_unit", "toName": layers[0][0]}],
        )

    total = ("s", "sum", {"dim": 1, "keepDim": True})
    assert scored_by(act("m", "multiply"), total) == []
    assert scored_by(act("m", "add"), total) == ["towers-not-separate"]
    assert scored_by(act("m", "concatenate"), linear("s", 128, 1)) == ["towers-not-separate"]
    leak = [
        insertion("item_relu", "mix", "add"),
        {"type": "add_connection", "fromName": "user_relu", "toName": "mix"},
    ]
    assert categories(task, task.reference + leak) == ["towers-not-separate"]


def test_changes_are_counted_on_the_graph_and_not_in_actions():
    task = task_with({"type": "maxChanges", "max": 0})
    there_and_back = [update("fc0", outFeatures=3), update("fc0", out_features="16", bias=True)]
    renamed = [{"type": "rename_component", "name": "fc1", "newName": "middle"}]
    assert categories(task, there_and_back + renamed) == categories(task, rebuild(MLP)) == []
    bypass = [
        insertion("act1", "s", "add"),
        {"type": "add_connection", "fromName": "act0", "toName": "s"},
    ]
    assert "2 differ: `s` and `fc2`" in grade(task, bypass).failures[0].message


def test_a_nearer_miss_scores_higher_and_any_design_that_runs_beats_any_that_does_not():
    task = TRACK.find("mlp-tabular")
    plans = [
        [{"type": "clear_canvas"}],
        [*rebuild(solution(task)), update("head", inFeatures=1)],
        [],
        rebuild(mlp(32, 16, 16, 1)),
        rebuild(mlp(32, 48, 48, 1)),
        task.reference,
    ]
    scores = [TRACK.grade(task, "no idea").score, *(grade(task, plan).score for plan in plans)]
    assert scores == sorted(set(scores)) and (scores[0], scores[-1]) == (0, 100)


def test_a_mistyped_requirement_is_refused():
    raw = task_with({"type": "keep", "names": ["fc00"]}).to_json()
    with pytest.raises(BenchError, match="did you mean fc0"):
        TRACK.from_json(raw, "here")
    with pytest.raises(BenchError, match="did you mean minWidth"):
        parse_requirement({"type": "minWidht"}, "here")
    with pytest.raises(BenchError, match='unknown parameter "maximum"'):
        parse_requirement({"type": "params", "maximum": 3}, "here")


def test_every_requirement_can_judge_any_graph_that_runs():
    requirements = {repr(r): r for task in [*curated(), *generated(24)] for r in task.requirements}
    task = Task("t", "t", "", MLP, tuple(requirements.values()), None)
    for case in cases("graphs.jsonl.gz")[:400]:
        if case["expect"]["ok"]:
            assert grade(task, [{"type": "replace_model", **case}]).score == 20


def test_a_second_narrow_place_does_not_hide_a_worse_one():
    task = task_with({"type": "minWidth", "width": 16})
    one, both = (grade(task, rebuild(mlp(8, width, 16, 1, 16, 2))) for width in (16, 15))
    assert both.score == one.score
