import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.helpers import cases, chain, cli, conv, linear, save
from support.strategies import graph_like, json_values

from neurarch_bench import Graph, GraphError, verify
from neurarch_bench.common.rng import Rng
from neurarch_bench.interop.check import Options, check
from neurarch_bench.interop.torch_export import export_source
from neurarch_bench.layers import KINDS
from neurarch_bench.layers.rules import RULES

CASES = cases("graphs.jsonl.gz")


def faults(graph):
    return [(finding.rule, finding.component) for finding in verify(graph).blockers]


def test_agrees_with_pytorch_on_the_labelled_graphs():
    assert len(CASES) == 1000
    for case in CASES:
        before = copy.deepcopy(case)
        answer, expected = verify(case).to_json(), case["expect"]
        keys = ("ok", "params", "kvBytesPerToken", "outputs") if expected["ok"] else ("ok",)
        assert {k: answer[k] for k in keys} == {k: expected[k] for k in keys}, case["name"]
        assert all(finding["rule"] in RULES for finding in answer["findings"])
        assert case == before


@given(st.sampled_from(CASES), st.randoms(use_true_random=False))
def test_names_and_the_order_of_components_change_nothing(case, rng):
    shuffled = json.loads(json.dumps(case).replace("_", "-"))
    rng.shuffle(shuffled["components"])
    assert (verify(shuffled).ok, verify(shuffled).params) == (verify(case).ok, verify(case).params)


@settings(max_examples=600)
@given(json_values | graph_like(CASES))
def test_no_json_value_raises_anything_but_a_named_error(value):
    try:
        report = verify(value)
    except GraphError:
        return
    json.dumps(report.to_json())
    assert report.ok == (report.params is not None)
    if report.ok:
        compile(export_source(report), "model.py", "exec")


def test_a_message_says_what_arrived_and_how_to_mend_it():
    (finding,) = verify(chain([1, 64, 8, 8], linear("head", 64, 10))).findings
    assert finding.message == (
        "head: inFeatures is 64 but its input is [1, 64, 8, 8]; "
        "flatten gives 4096, globalAvgPool2d gives 64"
    )


def test_spellings_are_read_alike():
    graph = {
        "components": [
            {"id": 1, "name": "x", "componentType": "Input", "params": {"shape": ["8", 3, 9.0, 9]}},
            {
                "id": "c",
                "type": "Conv_2D",
                "position": {},
                "params": {
                    "in_channels": "3",
                    "OUTCHANNELS": 4.0,
                    "kernel_size": 3,
                    "bias": "false",
                },
            },
            {"name": "out", "type": "output", "params": None},
        ],
        "connections": [{"from": 1, "to": "c"}, {"from": "c", "to": "out"}],
    }
    report = verify(graph)
    assert (report.findings, report.params, report.outputs) == ([], 108, {"out": [1, 4, 7, 7]})


@pytest.mark.parametrize("size", [0, -1, 1.5, True, "many", [], {}, float("nan"), 2**70, "1e400"])
def test_a_size_is_a_positive_whole_number(size):
    assert faults(chain([1, 4], linear("fc", 4, size))) == [("invalid-param", "fc")]


@pytest.mark.parametrize(
    ("layer", "rule", "hint"),
    [
        (("a", "lineer", {}), "unknown-layer-type", "did you mean linear?"),
        (
            ("a", "linear", {"inFeature": 4, "outFeatures": 2}),
            "structure-missing-params",
            "misspelling of inFeatures",
        ),
        (("a", "dropout", {"pp": 0.1}), "unknown-param", "did you mean p?"),
        (("a", "relu", {}, "x", "x"), "structure-input-count", "merge them first"),
        (("a", "l" * 600, {}), "unknown-layer-type", "lll..."),
        (("a", "mean", {"dim": -2}), "batch-axis", "use 1 to 1"),
        (("a", "slice", {"dim": 1, "start": 3, "end": 2}), "invalid-output-shape", "keeps nothing"),
    ],
)
def test_one_mistake_is_one_finding(layer, rule, hint):
    (finding,) = verify(chain([1, 4], layer)).findings
    assert (finding.rule, finding.component) == (rule, "a")
    assert hint in finding.message


WIDTH = "input-width-mismatch"
RELU = ("act", "relu", {})


def norm(name, features, kind="batchNorm2d"):
    return (name, kind, {"numFeatures": features})


@pytest.mark.parametrize(
    ("shape", "layers", "expected"),
    [
        # Independent faults are all found,
        ([1, 8], [linear("a", 9, 16), RELU, linear("b", 17, 4)], [(WIDTH, "a"), (WIDTH, "b")]),
        (
            [1, 8],
            [("a", "magic", {}), linear("b", 5, 16), RELU, linear("c", 17, 4)],
            [("unknown-layer-type", "a"), (WIDTH, "c")],
        ),
        (
            [1, 3, 8, 8],
            [conv("a", 4, 8), ("f", "flatten", {}), linear("b", 512, 2)],
            [(WIDTH, "a"), (WIDTH, "b")],
        ),
        (
            [1, 8],
            [linear("a", 9, 4), linear("b", 9, 4, "x"), ("sum", "add", {}, "a", "b")],
            [(WIDTH, "a"), (WIDTH, "b")],
        ),
        (
            [1, 4, 8],
            [("a", "attention", {"embedDim": 8, "numHeads": 3}), linear("b", 9, 2)],
            [("indivisible-size", "a"), (WIDTH, "b")],
        ),
        # and their echoes are not: a missing flatten, one wrong width, a wrong width and a skip.
        (
            [1, 4, 8, 8],
            [linear("a", 256, 16), norm("n", 16, "batchNorm1d"), linear("b", 16, 2)],
            [(WIDTH, "a")],
        ),
        ([1, 3, 8, 8], [conv("a", 3, 8), norm("n", 16), RELU, conv("b", 16, 4)], [(WIDTH, "n")]),
        ([1, 3, 8, 8], [conv("a", 3, 8), norm("n", 16), RELU, conv("b", 8, 4)], [(WIDTH, "n")]),
        (
            [1, 3, 8, 8],
            [conv("a", 3, 8), conv("b", 16, 16, 1), ("sum", "add", {}, "a", "b")],
            [(WIDTH, "b")],
        ),
        (
            [1, 8],
            [linear("a", 8, 4), ("sum", "add", {}, "x", "a"), linear("b", 4, 2)],
            [("merge-shape-mismatch", "sum")],
        ),
    ],
)
def test_every_independent_fault_and_no_echo(shape, layers, expected):
    assert faults(chain(shape, *layers)) == expected


def test_wiring_faults_are_each_reported_once():
    good = chain([1, 8], linear("first", 8, 8), RELU, linear("second", 8, 2))
    components, connections = good.components, good.connections
    looped = Graph(components, (*connections, ("second", "first")))
    assert [rule for rule, _ in faults(looped)] == ["structure-cycle"]
    typo = Graph(components, tuple((a, b.replace("second", "secnod")) for a, b in connections))
    (finding,) = verify(typo).findings
    assert (
        finding.rule == "structure-dangling-connection"
        and "did you mean second?" in finding.message
    )
    twice = chain([1, 8], RELU, linear("fc", 8, 8), RELU)
    assert faults(twice) == [("structure-duplicate-name", "act")]
    spare = components[2]._replace(name="spare")
    assert faults(Graph((*components, spare), connections)) == [("structure-unreachable", "spare")]
    assert faults(Graph((*components, spare), (*connections, ("x", "spare")))) == [
        ("structure-dead-end", "spare")
    ]
    assert faults(Graph()) == [("structure-no-input", None), ("structure-no-output", None)]


def test_a_deep_graph_written_backwards_needs_no_recursion():
    graph = chain([1, 4], *((f"n{i}", "relu", {}) for i in range(20_000)))
    assert verify(graph._replace(components=graph.components[::-1])).ok


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([], "a graph is an object"),
        ({"componnets": []}, "misspelt as componnets"),
        ({"components": [{"type": "relu"}]}, r"components\[0\].name is missing"),
        ({"components": [], "connections": [{"from": "a"}]}, r"connections\[0\].to is missing"),
        ({"components": [{}] * 200_001}, "the limit is 200,000"),
    ],
)
def test_what_is_not_a_graph_is_refused_by_place(value, cause):
    with pytest.raises(GraphError, match=cause):
        verify(value)


@pytest.mark.parametrize("half", [{"kvLatentDim": 32}, {"numExperts": 4}])
def test_a_block_with_half_an_option_is_blocked_wherever_it_stands(half):
    block = ("block", "decoderBlock", {"embedDim": 64, "numHeads": 4, "ffDim": 128, **half})
    for before in ([], [("odd", "mystery", {})]):
        answer, _ = check(chain([1, 8, 64], *before, block).to_json(), "graph", Options(samples=9))
        assert answer["findings"][-1]["rule"] == "structure-missing-params"
        assert answer["training"]["dollars"] is answer["layers"][-2]["params"] is None


@pytest.mark.parametrize("name", KINDS)
def test_no_mix_of_parameters_makes_check_raise(name):
    rng, keys = Rng(name), list(KINDS[name].fields)
    for _ in range(40):
        params = {key: rng.pick(1, 2, 4, 8, 8, 8, 0, -1, [2, 2]) for key in keys if rng.chance(0.8)}
        before = rng.pick([], [], [("odd", "mystery", {})], [linear("wrong", 3, 8)])
        graph = chain(
            [1, *[8] * rng.between(1, 4)], *before, ("it", name, params), linear("end", 8, 2)
        )
        assert check(graph.to_json(), "graph", Options(samples=9))[0]["ok"] is not None


def test_a_note_stays_a_comment_in_exported_source():
    notes = ["coding: utf-7", "a\nimport os", "b\rimport os\x00", 7]
    graph = chain([1, 4], linear("fc", 4, 2)).to_json() | {"notes": notes}
    source = cli("export", save("noted.json", graph)).out
    assert source.count("import os") == 2 and "coding" not in "".join(source.splitlines()[:2])
    assert "os" not in compile(source.encode(), "model.py", "exec").co_names
