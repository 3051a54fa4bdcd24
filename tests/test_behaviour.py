"""In each family of the behaviour tier, an answer of another design passes too.

Each is built from the requirements alone, as a contender's is, and never from the reference.
"""

import pytest
from support.helpers import generated, grade, rebuild, solution

from neurarch_bench import verify
from neurarch_bench.graph import Component
from neurarch_bench.tracks.design import requirements as kinds
from neurarch_bench.tracks.design.families.kit import Net


def tasks(family, *levels):
    return generated(10, families=(family,), levels=levels)


def of(task, kind):
    return next((r for r in task.requirements if isinstance(r, kind)), None)


def ends(task):
    return of(task, kinds.Inputs).ports[0], of(task, kinds.Outputs).ports[0]


def assert_some_width_passes(task, build):
    """Take the narrowest design that is large enough."""
    low, high = of(task, kinds.MinWidth).width, 4000
    while low < high:
        middle = (low + high) // 2
        enough = build(middle).params() >= of(task, kinds.Params).low
        low, high = (low, middle) if enough else (middle + 1, high)
    assert grade(task, rebuild(build(low).graph())).failures == (), task.id


@pytest.mark.parametrize("task", tasks("make-it-stream"), ids=lambda task: task.id)
def test_streaming_by_a_recurrent_network(task):
    source, target = ends(task)
    ahead, narrow = of(task, kinds.Causal).lookahead, of(task, kinds.MinWidth).width

    def build(width):
        net = Net()
        net.input(source.name, *source.shape[1:])
        net.add("wait", "pad", dim=2, after=ahead)
        net.conv1d("stem", source.shape[1], narrow, ahead + 1)
        net.add("steps", "permute", dims=[0, 2, 1])
        for i in range(4):
            net.add(f"norm{i}", "rmsNorm", normalizedShape=narrow)
            net.add(f"act{i}", "mish")
            net.add(f"rnn{i}", "rnn", inputSize=narrow, hiddenSize=narrow)
        net.add("mlp", "feedForward", embedDim=narrow, ffDim=4 * width)
        net.linear("head", narrow, target.shape[1])
        net.add("channels", "permute", dims=[0, 2, 1])
        net.output(*target.shape[1:])
        return net

    assert_some_width_passes(task, build)


@pytest.mark.parametrize("task", tasks("hourglass", 1, 2), ids=lambda task: task.id)
def test_an_hourglass_of_folded_frames_and_a_gru(task):
    (source, target), narrow = ends(task), of(task, kinds.MinWidth).width
    steps = source.shape[2]
    rate = steps // of(task, kinds.FullResolution).coarsest

    def build(width):
        net = Net()
        net.input(source.name, *source.shape[1:])
        net.causal_conv("fine", source.shape[1], narrow, rate)
        fine = net.add("fine_act", "gelu")
        net.add("delay", "pad", dim=2, before=rate - 1)
        net.add("crop", "slice", dim=2, end=steps)
        net.add("steps", "transpose", dim0=1, dim1=2)
        net.add("fold", "reshape", shape=[1, steps // rate, rate * narrow])
        net.add("gru", "gru", inputSize=rate * narrow, hiddenSize=width)
        net.linear("widen", width, rate * narrow)
        net.add("unfold", "reshape", shape=[1, steps, narrow])
        net.add("channels", "transpose", dim0=1, dim1=2)
        net.add("join", "concatenate", fine, net.last)
        net.conv1d("mix", 2 * narrow, narrow)
        net.add("mix_act", "gelu")
        net.conv1d("head", narrow, target.shape[1])
        net.output(*target.shape[1:])
        return net

    assert_some_width_passes(task, build)


@pytest.mark.parametrize("task", tasks("blind-spot", 1), ids=lambda task: task.id)
def test_a_blind_spot_by_stacking_the_neighbours(task):
    (source, target), raster = ends(task), of(task, kinds.BlindSpot).raster
    channels, rows, columns = source.shape[1:]
    offsets = [divmod(n, 3) for n in range(4 if raster else 9) if n != 4]

    def build(width):
        net = Net()
        net.input(source.name, *source.shape[1:])
        net.add("tall", "pad", dim=2, before=1, after=1)
        framed = net.add("framed", "pad", dim=3, before=1, after=1)
        for y, x in offsets:
            net.add(f"rows{y}{x}", "slice", framed, dim=2, start=y, end=y + rows)
            net.add(f"at{y}{x}", "slice", dim=3, start=x, end=x + columns)
        net.add("stack", "concatenate", *(f"at{y}{x}" for y, x in offsets))
        net.conv("a", channels * len(offsets), width, 1)
        net.add("a_act", "silu")
        net.conv("b", width, width, 1)
        net.add("b_act", "silu")
        net.conv("head", width, target.shape[1], 1)
        net.output(*target.shape[1:])
        return net

    assert_some_width_passes(task, build)


FLAT = [task for task in tasks("coverage", 1, 2) if of(task, kinds.Local)]


@pytest.mark.parametrize("task", FLAT, ids=lambda task: task.id)
def test_coverage_by_a_deep_stack_of_depthwise_convolutions(task):
    (source, target), reach = ends(task), of(task, kinds.Local).ahead

    def build(width):
        net = Net()
        net.input(source.name, *source.shape[1:])
        net.conv1d("stem", source.shape[1], width)
        for i in range(reach):
            net.conv1d(f"conv{i}", width, width, 3, padding="same", groups=width)
            net.add(f"act{i}", "relu")
        net.conv1d("mix", width, width)
        net.conv1d("head", width, target.shape[1])
        net.output(*target.shape[1:])
        return net

    assert_some_width_passes(task, build)


def _mended_otherwise(component):
    name, kind, params = component
    if kind == "transpose":
        return Component(name, "permute", {"dims": [0, 2, 1]})
    if kind == "layerNorm":
        return Component(name, "rmsNorm", params)
    if kind in ("softmax", "sigmoid"):
        return Component(name, "tanh", {})
    if kind == "multiHeadAttention":
        return Component(name, "groupedQueryAttention", params | {"numKVHeads": 4})
    return component


def test_a_silent_fault_may_be_mended_with_another_layer():
    differing = 0
    for task in generated(60, families=("silent-faults",)):
        goal, start = solution(task), {c.name: c for c in task.start.components}
        other = tuple(
            c if start.get(c.name) == c else _mended_otherwise(c) for c in goal.components
        )
        differing += other != goal.components
        assert grade(task, rebuild(goal._replace(components=other))).failures == (), task.id
    assert differing > 30


def test_each_start_with_silent_faults_runs_and_an_oddity_must_be_left_alone():
    oddities = 0
    for task in generated(60, families=("silent-faults",)):
        assert verify(task.start).ok and not grade(task, []).passed
        for name in (c.name for c in task.start.components if c.name.endswith("_flip")):
            deletions = [{"type": "delete_component", "name": n} for n in (name, f"{name}_back")]
            assert not grade(task, [*task.reference, *deletions]).passed
            oddities += 1
    assert oddities
