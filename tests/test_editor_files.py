import pytest
from support.helpers import cli, save


def check(shape, *layers, links=(), flags=()):
    """A chain of (type, params), as the editor saves it, with every label the same."""
    parts = [("input", {"shape": shape}), *layers, ("output", {})]
    components = [
        {"id": f"n{i}", "type": kind, "name": "box", "position": {"x": 0, "y": i}, "params": params}
        for i, (kind, params) in enumerate(parts)
    ]
    pairs = links or [(i, i + 1) for i in range(len(parts) - 1)]
    connections = [{"id": f"c{a}", "from": f"n{a}", "to": f"n{b}"} for a, b in pairs]
    save("e.json", {"components": components, "connections": connections})
    return cli("check", "e.json", "--json", *flags).json()


CONV = ("conv2d", {"outChannels": 4, "kernelSize": 3})
TABLE = ("embedding", {"vocabSize": 10, "embeddingDim": 8, "maxSeqLen": 6})
HEAD = ("linear", {"inFeatures": 8, "outFeatures": 2})


@pytest.mark.parametrize(
    ("shape", "layers", "output"),
    [
        ([3, 8, 8], [("batchNorm", {}), CONV], [1, 4, 6, 6]),
        ([1, 8, 8], [CONV], [1, 4, 6, 6]),
        ([1, 3, 8, 8], [CONV], [1, 4, 6, 6]),
        ([1, 6, 8], [TABLE, ("causalAttention", {"dModel": 8, "numHeads": 2})], [1, 6, 8]),
        ([6], [TABLE, ("layerNorm", {})], [1, 6, 8]),
        ([5, 7], [("lstm", {"hiddenSize": 8}), HEAD], [1, 5, 2]),
    ],
)
def test_conventions_are_converted_with_a_note(shape, layers, output):
    answer = check(shape, *layers)
    assert answer["ok"] and answer["findings"] == [] and answer["notes"]
    assert list(answer["outputs"].values()) == [output]


def test_an_ambiguous_input_says_what_to_pass():
    assert "--input 1,32,8" in check([32, 8], HEAD)["error"]
    assert list(check([32, 8], HEAD, flags=["--input=1,32,8"])["outputs"].values()) == [[1, 32, 2]]


def test_an_unknown_layer_is_no_blocker():
    answer = check([8], ("selectiveScan", {}))
    assert answer["ok"] is None and "selectiveScan" in answer["error"]


def test_a_real_fault_is_reported_once():
    answer = check([8], HEAD, ("add", {}), ("layerNorm", {}), ("linear", {"outFeatures": 3}))
    assert [finding["rule"] for finding in answer["findings"]] == ["structure-input-count"]


def test_a_rope_box_is_a_setting_of_its_attention():
    attention = ("groupedQueryAttention", {"embedDim": 8, "numHeads": 2, "numKVHeads": 1})
    answer = check([1, 4, 8], ("rope", {"dim": 4}), attention, links=[(0, 2), (1, 2), (2, 3)])
    assert answer["ok"] and "rotary" in answer["notes"][-1]
