"""What a graph reads, the warnings that follow from it, and how `check` shows both."""

import random
import xml.etree.ElementTree as ET

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.helpers import cases, chain, cli, conv, linear, save
from support.random_graphs import running_graph, some_axes

from neurarch_bench import BenchError, reads, verify
from neurarch_bench.verifier.analysis.dependence import Dependence
from neurarch_bench.verifier.analysis.leaks import find_leak
from neurarch_bench.verifier.analysis.lines import StepCounter
from neurarch_bench.verifier.analysis.reads import End, Reads, positions_in


def layer(name, kind, *sources, **params):
    return (name, kind, params, *sources)


def conv1d(name, kernel, **more):
    return layer(name, "conv1d", inChannels=2, outChannels=2, kernelSize=kernel, **more)


def test_the_labelled_graphs():
    for case in cases("reads.jsonl.gz"):
        expect = case["expect"]
        assert reads(case, expect["source"], expect["target"]) == expect["reads"], case["name"]


@settings(max_examples=300)
@given(st.integers(0, 10**6))
def test_every_way_of_following_a_graph_agrees(seed):
    rng = random.Random(seed)
    report = verify(running_graph(rng))
    x, y = report.input_nodes[0], report.output_nodes[0]
    source, target = (End(node, tuple(some_axes(rng, node.shape))) for node in (x, y))
    dependence = Dependence(report, StepCounter())
    found = Reads(dependence, source, target)
    table = list(map(positions_in, found.table))
    for position, read in enumerate(table):
        assert list(found.of(position)) == read  # by the band, where there is one
        back = dependence.backward({y: target.only(position)})[x]
        assert [
            i for i, bit in enumerate(dependence.parts.project(back, *_at(source))) if bit
        ] == read
    if len(source.axes) == len(target.axes) == 1 and source.length == target.length:
        leaky = [(t, read[-1]) for t, read in enumerate(table) if read and read[-1] > t]
        leak = find_leak(dependence, source, target)
        assert ([leak[:2]] if leak else []) == leaky[:1]


def _at(end):
    return end.node.shape, end.axes


@given(st.lists(st.integers(1, 5), min_size=1, max_size=3), st.integers(0, 4), st.integers(0, 4))
def test_a_window_holds_its_neighbours(sizes, behind, ahead):
    node = verify(chain([1, *sizes])).input_nodes[0]
    end = End(node, tuple(range(1, len(sizes) + 1)))
    for position in range(end.length):
        near = [
            other
            for other in range(end.length)
            if all(-behind <= b - a <= ahead for a, b in zip(*map(end.indices, (position, other))))
        ]
        assert positions_in(end.window(position, behind, ahead)) == near


def test_a_long_decoder_is_not_tabulated():
    block = {"embedDim": 64, "numHeads": 2, "ffDim": 64, "numLayers": 3, "windowSize": 101}
    found = reads(chain([1, 131072, 64], ("b", "decoderBlock", block)), ("x", [1]), ("out", [1]))
    assert len(found) == 131072 and list(found[100_000]) == list(range(99_700, 100_001))


@pytest.mark.parametrize(
    ("source", "target", "words"),
    [
        (("y", [1]), ("out", [1]), "unknown input"),
        (("x", [0]), ("out", [1]), "must ascend"),
        (("x", [2, 1]), ("out", [1]), "must ascend"),
        ("x", ("out", [1]), "a name and its axes"),
    ],
)
def test_bad_ends(source, target, words):
    with pytest.raises(BenchError, match=words):
        reads(chain([1, 4, 4]), source, target)


FC = linear("fc", 4, 4)
SPOILED = {
    "a ReLU of log-probabilities": [layer("log", "logSoftmax"), layer("bad", "relu")],
    "a softmax over one": [layer("one", "unsqueeze", dim=-1), layer("bad", "softmax")],
    "the sum of a softmax": [layer("p", "softmax"), layer("bad", "sum", dim=2)],
    "a dropout of 1": [layer("bad", "dropout", p=1)],
    "a slice of padding": [layer("p", "pad", dim=1, before=2), layer("bad", "slice", dim=1, end=2)],
}


@pytest.mark.parametrize("steps", SPOILED.values(), ids=SPOILED)
def test_a_constant_is_warned_of_with_its_cause(steps):
    report = verify(chain([1, 6, 4], FC, *steps))
    found = {finding.rule: finding.message for finding in report.findings}
    assert report.ok and found.keys() == {"constant-output", "unused-input", "dead-parameters"}
    assert "`bad`" in found["dead-parameters"]


def test_a_bias_that_a_norm_cancels_is_no_warning():
    graph = chain([1, 3, 8, 8], conv("c", 3, 4), layer("n", "batchNorm2d", numFeatures=4))
    assert verify(graph).findings == []


def test_a_reshape_for_a_transpose():
    (finding,) = verify(chain([1, 6, 4], layer("r", "reshape", shape=[1, 4, 6]))).findings
    assert (finding.rule, finding.component) == ("scrambled-axes", "r")


CAUSAL = [layer("p", "pad", dim=2, before=2), conv1d("c", 3)]
LEAKS = {
    "output 0 reads input 1, through `pool2`;": [
        layer("pool2", "avgpool1d", kernelSize=2),
        layer("up", "upsample", scaleFactor=2),
    ],
    "output 0 reads input 7, through `n`, in training only": [
        layer("n", "batchNorm1d", numFeatures=2)
    ],
    "output 0 reads input 7, through `r`": [layer("r", "roll", dim=2, shift=1)],
}


@pytest.mark.parametrize(("witness", "steps"), LEAKS.items())
def test_a_leak_has_a_witness(witness, steps):
    path = save("g.json", chain([1, 2, 8], *CAUSAL, *steps).to_json())
    lenient, strict = (cli("check", path, "--causal=2:2", *more) for more in ([], ["--strict"]))
    assert (lenient.status, strict.status) == (0, 1)
    assert witness in lenient.out and "[future-leak]" in lenient.out


def test_a_causal_model_is_silent_and_a_flag_may_come_before_the_file():
    path = save("g.json", chain([1, 8, 2], layer("g", "gru", inputSize=2, hiddenSize=2)).to_json())
    assert cli("check", "--strict", "--causal", path).status == 0
    assert "0: it is causal" in cli("check", "--reads", path).out
    assert "IN:OUT" in cli("check", path, "--causal=time").err


def test_a_field_with_holes_is_printed_and_drawn():
    graph = chain(
        [1, 2, 21], conv1d("a", 3, padding=2, dilation=2), conv1d("b", 3, padding=4, dilation=4)
    )
    found = cli("check", save("g.json", graph.to_json()), "--reads", "--json", "--svg=f.svg").json()
    field = {key: found["reads"][key] for key in ("spans", "holes", "firstHole", "lookahead")}
    assert field == {"spans": [[4, 16]], "holes": 6, "firstHole": [5], "lookahead": 6}
    cells = [cell.attrib for cell in ET.parse("f.svg").iter() if cell.get("y") == "10"]
    assert [(int(cell["x"]), cell["class"]) for cell in cells] == [
        (x, "read" if x <= 10 else "later") for x in range(4, 17, 2)
    ]


def test_the_field_of_an_image():
    path = save("g.json", chain([1, 3, 9, 9], conv("c", 3, 4, padding=1)).to_json())
    assert "3 x 3: output [4, 4] reads inputs 3 to 5 by 3 to 5" in cli("check", path, "--reads").out
    assert cli("check", path, "--reads", "--svg").out.count('class="read"') == 3


def test_too_much_work_is_a_warning_and_no_stall():
    flips = [layer(f"f{i}", "flip", dim=2) for i in range(40)]
    path = save("g.json", chain([1, 2, 10**9], *flips).to_json())
    assert "30,000,000 steps" in cli("check", path, "--causal=2").out
