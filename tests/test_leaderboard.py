import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import TRACK, cases, chain, cli, curated, linear, save, save_lines

from neurarch_bench import verify
from neurarch_bench.interop.layout import NODE_WIDTH, lay_out
from neurarch_bench.interop.svg import draw
from neurarch_bench.tracks.base import Headline


@pytest.fixture(autouse=True)
def results_folder(sandbox):
    Path("results").mkdir()


def submit(name, model, submitter, solved):
    replies = [
        {"taskId": task.id, "reply": json.dumps({"actions": task.reference if i in solved else []})}
        for i, task in enumerate(curated())
    ]
    path = f"results/{name}.json"
    assert (
        cli(
            "grade",
            save_lines("r.jsonl", replies),
            "--model",
            model,
            "--as",
            submitter,
            "--out",
            path,
        ).status
        == 0
    )
    return path


def boards():
    return cli("leaderboard", "--format=json").json()["boards"]


def test_running_again_or_copying_a_lucky_run_cannot_inflate_a_row():
    submit("a", "m", "lab", range(3))
    shutil.copy(submit("b", "m", "lab", range(9)), "results/copy.json")
    submit("c", "m", "other", range(12))
    (board,) = boards()
    assert [(r["submitter"], r["passRate"], len(r["runs"])) for r in board["rows"]] == [
        ("other", 1, 1),
        ("lab", 0.5, 2),
    ]
    submit("d", "once", "lab", range(6))
    rows = {(row["model"], row["submitter"]): row for row in boards()[0]["rows"]}
    assert rows["m", "lab"]["interval"] == rows["once", "lab"]["interval"]
    assert [(r["submitters"], r["passRate"]) for r in board["byModel"]] == [
        (["lab", "other"], 0.6667)
    ]


def test_only_like_is_ranked_with_like(server):
    for name, flags in enumerate(
        [
            "",
            "--providers=noop --samples=2",
            "--turns=2",
            "--tools",
            "--generate=2",
            "--generate=2 --seed=1",
            "--only=cnn-cifar",
        ]
    ):
        cli(*flags.split(), f"--out=results/{name}.json")
    assert sorted(len(board["rows"]) for board in boards()) == [1, 1, 1, 1, 1, 2]


def test_shards_are_joined_and_incomplete_runs_stand_apart(server):
    cli("--shard=1/2", "--out=results/1.json")
    server.fault = lambda request: (401, {}, "no")
    cli("--providers=claude", "--out=results/claude.json")
    assert [run["reason"] for board in boards() for run in board["incomplete"]] == [
        "provider errors in 12 of 12 rows",
        "shard 1 of 2, without all the others",
    ]
    cli("--shard=2/2", "--out=results/2.json")
    (board,) = boards()
    assert [(row["model"], row["passed"]) for row in board["rows"]] == [("reference", 12)]
    assert "not ranked" in cli("leaderboard").out and cli("reproduce").status == 0


def test_formats():
    submit("a", "@model|x", "lab", range(3))
    assert ",'@model|x,lab,1,3,12,0,0.25," in cli("leaderboard", "--format=csv").out
    assert (
        r"| @model\|x | lab | 1 | 3/12 | 25.0% | 8.9 to 53.2% |"
        in cli("leaderboard", "--format=md").out
    )
    assert (
        "does-not-run" in cli("leaderboard", "--by-model", "--breakdown").out.split("failure  ")[1]
    )


def test_compare_says_when_a_gap_is_noise():
    weak, close, strong = (
        submit(n, n, "lab", s)
        for n, s in [("weak", [0, 1]), ("close", [1, 2, 3]), ("strong", range(10))]
    )
    assert "may be noise" in cli("compare", weak, close).out
    assert "lab/strong is better" in cli("compare", "weak", "lab/strong").out
    (found,) = cli("compare", strong, weak, "--format=json").json()
    assert (found["wins"], found["losses"], found["pValue"]) == (8, 0, 2 / 2**8)
    assert "did you mean strong?" in cli("compare", "weak", "strang").err
    cli("--generate=2", "--out=other.json")
    assert "no scored task in common" in cli("compare", weak, "other.json").err


def test_compare_says_when_the_prompts_differ():
    for prompt in ("full", "short"):
        cli("--generate=2", f"--prompt={prompt}", f"--out={prompt}.json")
    (found,) = cli("compare", "full.json", "short.json", "--format=json").json()
    assert "full prompt, single shot against short prompt" in found["on"]


def test_a_report_replaces_only_an_earlier_report():
    submit("a", "m", "lab", range(3))
    assert cli("report").status == cli("report").status == 0
    assert cli("report", "--out=results/a.json").status == 2


GRAPHS = cases("graphs.jsonl.gz")


@given(st.sampled_from(GRAPHS))
def test_any_graph_is_drawn_without_overlaps(graph):
    report = verify(graph)
    marked = ElementTree.fromstring(draw(report)).findall(".//*[@class='fault']")
    assert len(marked) == len({finding.component for finding in report.blockers} - {None})
    spots = lay_out(report.nodes).spots
    assert all(
        a is b or a.row != b.row or abs(a.x - b.x) > NODE_WIDTH for a in spots for b in spots
    )


def test_check_draws_shapes_and_keeps_names_as_text():
    name = '<script>"&\x00'
    outcome = cli("check", save("g.json", chain([1, 3], linear(name, 4, 2)).to_json()), "--svg")
    texts = list(ElementTree.fromstring(outcome.out).itertext())
    assert outcome.status == 1 and "[1, 3]" in texts and '✕ <script>"&\\x00' in texts
    assert cli("check", "g.json", "--svg=g.svg").out.endswith("BLOCKED: 1 fault.\n")
    assert Path("g.svg").read_text() == outcome.out


def test_a_track_may_rank_and_compare_on_a_real_number(monkeypatch):
    monkeypatch.setattr(TRACK, "headline", Headline("shortfall", lambda row: 100 - row["score"]))
    cli("--providers=reference,noop", "--out=r.json")
    (board,) = cli("leaderboard", "r.json", "--format=json").json()["boards"]
    first = board["rows"][0]["headline"]
    assert board["rows"][0]["model"] == "noop"
    assert first["interval"][0] < first["value"] < first["interval"][1]
    assert "shortfall" in cli("leaderboard", "r.json").out
    assert "shortfall" in cli("compare", "noop", "reference", "--in=r.json").out
    assert cli("reproduce", "r.json").status == 0
