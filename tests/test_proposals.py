import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import ROOT, chain, cli, conv, linear, load, save, save_lines

from neurarch_bench import Graph, verify
from neurarch_bench.common.rng import Rng
from neurarch_bench.tracks import load_track
from neurarch_bench.tracks.base import Split
from neurarch_bench.tracks.proposals import generator
from neurarch_bench.tracks.proposals.fingerprint import fingerprint

TRACK = load_track("proposals")
(SPAM,) = TRACK.select(Split(only=("e2:spam",), options=(("graphs", 3),)))


def mlp(width, taken=300, hidden=None, classes=2, act="relu"):
    layers = linear("a", taken, width), ("act", act, {}), linear("b", hidden or width, classes)
    return chain([1, taken], *layers).to_json()


def outcomes(reply):
    return [graph["outcome"] for graph in TRACK.grade(SPAM, reply).facts["graphs"]]


def wrapped(*graphs):
    return json.dumps({"graphs": graphs})


@pytest.mark.full
def test_the_study_prints_with_no_key_and_reproduces():
    done = cli("--track=proposals", "--providers=reference,faulty", "--out=r.json")
    assert done.status == 0 and "nor money saved" in " ".join(done.out.split())
    good, bad = (entry["measures"] for entry in load("r.json")["board"])
    assert list(good) == ["toy", "workload"] and good["toy"]["returned"] == 4 * 6 * 3
    assert (good["toy"]["blocked"], good["workload"]["beyondGenerator"]) == (0, 0)
    assert bad["workload"]["priced"] == 72 and good["toy"]["structures"] > 30
    assert cli("reproduce", "r.json").status == cli("report", "r.json").status == 0
    result = load("r.json")
    result["board"][1]["measures"]["toy"]["sumDollars"] *= 2
    assert "sumDollars" in cli("reproduce", save("r.json", result)).out


def test_blocked_and_wrong_interface_are_counted_apart_by_repeat():
    repeats = [
        wrapped(mlp(8), mlp(8, hidden=9), mlp(8, taken=30)),
        wrapped(mlp(16, hidden=9), mlp(8, act="rleu"), mlp(8, classes=7, act="tanh")),
    ]
    save_lines("r.jsonl", [{"taskId": "spam", "reply": reply} for reply in repeats])
    result = cli(
        "grade", "r.jsonl", "--track=proposals", "--graphs=3", "--only=spam", "--format=json"
    ).json()
    toy = result["board"][0]["measures"]["toy"]
    assert (toy["returned"], toy["blocked"], toy["wrongInterface"]) == (6, 3, 2)
    assert toy["blockedShareByRepeat"] == toy["blockedShareRange"] == [0.3333, 0.6667]
    assert toy["blockers"] == {"input-width-mismatch": 2, "unknown-layer-type": 1}
    assert (toy["structures"], toy["priced"], toy["unpriceable"]) == (2, 2, 1)
    flops = 2 * (300 * 8 + 9 * 2) + 2 * (300 * 16 + 9 * 2)
    expected = 3 * flops * 10_000 * 20 / (0.35 * 70e12) / 3600 * 1.006
    assert toy["sumDollars"] == pytest.approx(expected, rel=1e-4)


def test_one_broken_graph_does_not_lose_the_others():
    a, b = json.dumps(mlp(8)), json.dumps(mlp(9))
    assert outcomes(f'{{"graphs": [{a}, {{"components": [oops]}}, {b}]}}') == [
        "fits",
        "malformed",
        "fits",
    ]
    assert outcomes(f"First:\n```json\n{a}\n```\nSecond:\n```json\n{b}\n```") == ["fits"] * 2
    assert outcomes(f"<think>{wrapped(mlp(3, hidden=4))}</think>{a}") == ["fits"]
    assert outcomes(f"{wrapped(mlp(3, hidden=4))} No, rather: {wrapped(mlp(3))}") == ["fits"]
    cut = TRACK.grade(SPAM, f'{{"graphs": [{a}, {b[:-40]}')
    assert cut.score == 33 and cut.failures[0].category == "cut-off"


def test_the_same_design_earns_once():
    grade = TRACK.grade(
        SPAM, wrapped(mlp(8), mlp(9), json.loads(json.dumps(mlp(8)).replace('"a"', '"z"')))
    )
    assert (grade.score, [f.category for f in grade.failures]) == (66, ["repeated-graph"])


def test_an_identity_or_a_default_written_out_makes_no_new_design():
    first, last = linear("a", 300, 8), linear("b", 8, 2)
    biased = ("b", "linear", {**last[2], "bias": True})
    bodies = [first, last], [first, ("i", "identity", {}), last], [first, biased]
    grade = TRACK.grade(SPAM, wrapped(*(chain([1, 300], *body).to_json() for body in bodies)))
    assert [failure.category for failure in grade.failures] == ["repeated-graph"] * 2


@given(
    st.lists(st.sampled_from(['{"components":', "[", "]", "}", '"graphs":[', "1", ",", "{", '"']))
)
def test_no_reply_raises(pieces):
    assert not TRACK.grade(SPAM, "".join(pieces)).passed


@given(st.integers(0, 10**6), st.randoms())
def test_a_fingerprint_ignores_names_order_and_sizes(seed, random):
    rng = Rng(str(seed))
    plan, depth = rng.pick(*generator._plans()), rng.between(1, 40)
    graph = plan.graph(depth, width=16)
    parts = [c._replace(name=c.name[::-1]) for c in graph.components]
    links = [(a[::-1], b[::-1]) for a, b in graph.connections]
    random.shuffle(parts)
    random.shuffle(links)
    report = verify(Graph(tuple(parts), tuple(links)))
    assert fingerprint(report) == fingerprint(verify(plan.graph(depth)))
    assert fingerprint(report) != fingerprint(verify(plan.graph(depth + 1)))
    assert generator.can_produce(report, fingerprint(report))


def test_the_same_layers_wired_otherwise_are_another_structure():
    def skip_from(source):
        layers = [linear("a", 4, 4), ("r", "relu", {}), linear("b", 4, 4), ("s", "relu", {})]
        return verify(chain([1, 4], *layers, ("sum", "add", {}, source, "s"), linear("h", 4, 2)))

    found = [generator.can_produce(r, fingerprint(r)) for r in map(skip_from, "ra")]
    assert found == [True, False]


def test_users_bring_their_own_sentences():
    Path("mine.txt").write_bytes("Forecast rain.\r\n\r\nTag birdsong.\r\n".encode("utf-16"))
    result = cli("--track=proposals", "--tasks=mine.txt", "--samples=1", "--format=json").json()
    assert [row["taskId"] for row in result["rows"]] == ["mine-1", "mine-2"]
    assert "generates no tasks" in cli("--track=proposals", "--generate=3").err
    assert "did you mean toy" in cli("--track=proposals", "--tier=toys").err


def test_check_quotes_any_graph_or_says_why_not():
    quote = cli("check", save("g.json", mlp(8, hidden=9)), "--samples=1000", "--epochs=2", "--json")
    assert quote.status == 1 and quote.json()["training"]["forwardFlops"] == 2 * (2400 + 18)
    llama = cli("check", ROOT / "examples" / "llama-3-8b.json", "--samples=1000")
    assert "A10G at 35%" in llama.out
    unflattened = chain([1, 3, 8, 8], conv("c", 3, 4), linear("head", 4, 2)).to_json()
    assert "unpriceable" in cli("check", save("g.json", unflattened), "--samples=9").out
    assert "needs samples" in cli("check", "g.json", "--epochs=9").err
