"""Editions: what was asked once is asked for ever, and what a release stored still opens.

The files in cases/release-1 were written by the first release. Never make them again.
"""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.helpers import ROOT, TRACK, apart, child_environment, cli, generated, load, save
from support.pins import hash_of, pinned_splits, read_pins
from support.service import Client, serving

from neurarch_bench import BenchError
from neurarch_bench.common.editions import EDITIONS, NEWEST
from neurarch_bench.rl import dataset, reward
from neurarch_bench.tracks import TRACKS
from neurarch_bench.tracks.design.families import families_of

RELEASED = ROOT / "tests" / "cases" / "release-1"
VOID = ["--only=branch-shapes@5/3/135,mlp/3/0"]


@pytest.fixture
def released():
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)
    shutil.copy("plugin.txt", "plugin.py")


def lines_of(name):
    return [json.loads(line) for line in gzip.decompress(Path(name).read_bytes()).splitlines()]


def built_in(edition):
    return [name for name, family in families_of(edition).items() if family.built_in]


@pytest.mark.parametrize(
    ("edition", "name"),
    [(edition, name) for edition in EDITIONS for name in pinned_splits(built_in(edition), edition)],
)
def test_tasks_and_prompts_are_pinned(edition, name):
    advice = "run scripts/rebuild_baselines.py" if edition == NEWEST else "this edition is released"
    flags = pinned_splits(built_in(edition), edition)[name]
    assert hash_of(flags) == read_pins()[str(edition)].get(name), advice


@pytest.mark.parametrize("edition", EDITIONS)
@pytest.mark.parametrize("split", [[], ["--generate=50", "--seed=7"]])
def test_the_reference_passes_everything(edition, split):
    (entry,) = cli(*split, f"--edition={edition}", "--format=json").json()["board"]
    assert entry["passed"] == entry["total"] == (50 if split else 12)


@pytest.mark.parametrize("track", TRACKS)
def test_an_id_says_its_edition(track):
    first = cli("tasks", "--json", f"--track={track}").lines()[0]
    assert first["taskId"].startswith(f"e{NEWEST}:")
    assert cli("tasks", "--json", f"--track={track}", f"--only={first['taskId']}").json() == first
    refused = cli(f"--track={track}", f"--only={first['taskId']}", "--edition=1")
    assert refused.status == 2 and "edition" in refused.err


def test_ids_of_two_editions_or_of_none_are_refused():
    assert "one edition at a time" in cli("--only=mlp/7/0,e2:mlp/7/0").err
    assert "no edition" in cli("--only=e9:mlp/7/0").err
    assert cli("--edition=9").status == 2


def test_python_and_http_choose_an_edition():
    assert next(dataset(1, edition=1))["task_id"] == "mlp/0/0"
    assert next(dataset(1))["task_id"] == "e2:mlp/0/0"
    with pytest.raises(BenchError, match="edition"):
        dataset(1, edition=9)
    with serving() as port:
        assert Client(port).get("/tasks?count=1&seed=7&edition=1")[1][0]["id"] == "mlp/7/0"


def test_released_results_reproduce_and_give_their_board(released):
    outcome = apart("reproduce", "--plugin=plugin.py")
    assert outcome.returncode == 0 and "corrected" not in outcome.stdout, outcome.stdout
    assert cli("reproduce", "loop.json").status == 0
    assert cli("report", "results", "--out=page.html").status == 0
    shards = ["results/shard-1.json", "results/shard-2.json"]
    assert cli("merge", *shards, "--out=merged.json").status == 0
    assert cli("reproduce", "merged.json").status == 0


def test_a_released_journal_resumes_in_its_own_edition(released):
    shutil.copy("half-finished.txt", "r.json.journal.jsonl")
    flags = "--generate=3 --seed=7 --tier=core --turns=2 --concurrency=1 --out=r.json --resume"
    assert cli("--providers=cmd:sh agent.sh", *flags.split()).status == 0
    assert load("r.json")["rows"][0]["taskId"] == "mlp/7/0"
    assert Path("calls.log").read_text().count("call") == 3


def test_released_datasets_are_graded_against_their_own_tasks(released):
    for row in lines_of("prompts.jsonl.gz"):
        assert row["prompt"] == [m._asdict() for m in TRACK.messages(TRACK.find(row["task_id"]))]
    for row in lines_of("sft.jsonl.gz") + lines_of("repair.jsonl.gz"):
        assert reward(row["task_id"], row["messages"]).passed


@pytest.mark.full
def test_a_released_task_file_and_plugin_still_run(released):
    for split in (["--tasks=tasks.json"], ["--plugin=plugin.py", "--generate=5"]):
        for edition in ([], *([f"--edition={number}"] for number in EDITIONS)):
            (entry,) = json.loads(apart(*split, *edition, "--format=json").stdout)["board"]
            assert entry["passed"] == entry["total"] > 0


GROWTH = """
import sys
import pytest
from neurarch_bench.layers.activations import Activation
from neurarch_bench.layers.base import variant
from neurarch_bench.tracks.design.families import FAMILIES

variant(Activation, "sine", function="torch.sin")
FAMILIES["twin"] = FAMILIES["mlp"]._replace(name="twin")

from neurarch_bench.rl import dataset
assert "sine" in next(dataset(1))["prompt"][0]["content"]
assert "twin" in {row["family"] for row in dataset(99)}
chosen = "(released or (pinned and 1-design and (mix or curated))) and not grown"
sys.exit(pytest.main([sys.argv[1], "-q", "-k", chosen]))
"""


@pytest.mark.full
def test_all_that_was_released_opens_after_the_newest_edition_has_grown():
    command = [sys.executable, "-c", GROWTH, __file__]
    done = subprocess.run(command, env=child_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", ["void", *(f"afterthought-{t}" for t in TRACKS[1:4])])
def test_a_verdict_that_the_grader_got_wrong_is_listed_as_corrected(released, name):
    outcome = cli("reproduce", f"{name}.json")
    assert outcome.status == 0 and "corrected: row" in outcome.out
    assert cli("report", f"{name}.json").status == cli("leaderboard", f"{name}.json").status == 0


def test_a_correction_excuses_no_other_change(released):
    result = load("results/design.json")
    result["rows"][0]["score"] -= 1
    assert cli("reproduce", save("edited.json", result)).status == 1


def test_a_void_task_is_shown_and_counts_in_no_score():
    outcome = cli(*VOID, "--providers=reference,noop", "--out=r.json")
    assert outcome.status == 0 and "VOID" in outcome.out and "void and in no score" in outcome.err
    totals = [(entry["passed"], entry["total"], entry["void"]) for entry in load("r.json")["board"]]
    assert totals == [(1, 1, 1), (0, 1, 1)]
    assert cli("reproduce", "r.json").status == cli("report", "r.json").status == 0


@pytest.mark.parametrize("ordinal", [135, 750, 5100, 8920, 10390, 12460, 16495])
def test_each_task_that_a_sweep_found_unsolvable_is_void_and_mended_since(ordinal):
    assert TRACK.find(f"branch-shapes@5/3/{ordinal}").why_void()
    assert "1/1" in cli(f"--only=e2:branch-shapes@5/3/{ordinal}").out


def test_no_dataset_holds_a_void_task():
    tasks = generated(136, "3", families=("branch-shapes",), levels=(5,), edition=1)
    rows = list(dataset(136, seed="3", families=["branch-shapes"], levels=[5], edition=1))
    assert [row["task_id"] for row in rows] == [task.id for task in tasks if not task.why_void()]
    assert len(rows) < 136


def test_a_task_file_is_recorded_in_the_latest_edition_of_its_tasks():
    save("t.json", [TRACK.find(name).to_json() for name in ("cnn-cifar", "e2:mlp/7/0")])
    cli("--tasks=t.json", "--out=r.json")
    assert load("r.json")["generatorVersion"] == 2 and cli("reproduce", "r.json").status == 0
    assert [task["id"] for task in load("r.json")["tasks"]] == ["e2:cnn-cifar", "e2:mlp/7/0"]
    assert "needs edition 2" in cli("--tasks=t.json", "--edition=1").err


def test_shards_of_two_editions_say_how_to_finish():
    cli("--generate=4", "--shard=1/2", "--edition=1", "--out=a.json")
    cli("--generate=4", "--shard=2/2", "--out=b.json")
    assert "--edition=1" in cli("merge", "a.json", "b.json").err


def test_a_model_cannot_pass_its_failures_off_as_void():
    cli("--providers=game-gut", "--generate=6", "--out=r.json")
    assert cli("reproduce", "r.json").status == 0
    forged = load("r.json") | {"models": {"game-gut": "my-model"}}
    assert "only a built-in policy" in cli("reproduce", save("r.json", forged)).out
