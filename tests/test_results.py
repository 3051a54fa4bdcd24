"""Result files: reproducing them, and catching each kind of tampering."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from support.helpers import ROOT, cli, generated, load, save, without_times
from support.strategies import graph_like

FROZEN = ROOT / "tests" / "cases" / "result-format-1.json"


@pytest.fixture
def checkout():
    Path("results").mkdir()
    cli(
        "--providers=reference,noop",
        "--generate=3",
        "--seed=7",
        "--turns=2",
        "--out=results/r.json",
    )
    assert cli("leaderboard").status == cli("reproduce").status == 0


@pytest.mark.full
def test_the_checked_in_results_reproduce_in_full(monkeypatch):
    monkeypatch.chdir(ROOT)
    outcome = cli("reproduce")
    notes = [line for line in outcome.out.splitlines() if "note:" in line]
    assert outcome.status == 0, outcome.out
    assert all("task file" in note or "stored losses" in note for note in notes)


def sort_keys(path):
    """Save the file as `jq -S` does."""
    Path(path).write_text(json.dumps(load(path), sort_keys=True, indent=2))
    return path


def test_a_result_saved_with_sorted_keys_reproduces():
    cli("--generate=6", "--out=r.json")
    assert cli("reproduce", sort_keys("r.json")).out == "ok    r.json: 6 rows reproduced\n"


def test_so_does_one_of_a_task_file_until_a_task_is_edited():
    cli("--tasks", save("t.json", [task.to_json() for task in generated(6)]), "--out=r.json")
    assert cli("reproduce", sort_keys("r.json")).status == 0
    result = load("r.json")
    result["tasks"][0]["spec"] += " Or do nothing."
    assert cli("reproduce", save("r.json", result)).status == 1


def test_shards_saved_with_sorted_keys_merge_into_the_whole_run():
    cli("--generate=6", "--out=whole.json")
    for number in (1, 2):
        cli("--generate=6", f"--shard={number}/2", f"--out=s{number}.json")
        assert cli("reproduce", sort_keys(f"s{number}.json")).status == 0
    assert cli("merge", "s1.json", "s2.json", "--out=merged.json").status == 0
    assert without_times(load("merged.json")) == without_times(load("whole.json"))


def flip_verdict(result):
    result["rows"][3].update({"status": "PASS", "pass": True, "score": 100})


def ease_task(result):
    result["tasks"][0]["requirements"].pop()


def drop_task(result):
    gone = result["tasks"].pop()["id"]
    result["rows"] = [row for row in result["rows"] if row["taskId"] != gone]


@pytest.mark.parametrize(
    ("tamper", "named"),
    [
        (flip_verdict, 'row noop e2:mlp/7/0: status is "PASS" but recomputes to "FAIL"'),
        (
            lambda r: r["rows"][3]["turns"][0].update(score=99),
            "row noop e2:mlp/7/0: turns[0].score is 99",
        ),
        (lambda r: r["rows"][0]["turns"][0].update(reply="{}"), "row reference e2:mlp/7/0: status"),
        (lambda r: r["rows"][3]["turns"].pop(), 'recomputes to "ERROR"'),
        (lambda r: r["rows"][0].update(tokens=5), "tokens is 5 but recomputes to 0"),
        (lambda r: r["rows"].pop(4), "row noop e2:kv-budget/7/0: is missing"),
        (lambda r: r["rows"].append(r["rows"][0]), "row reference e2:mlp/7/0: appears 2 times"),
        (lambda r: r["rows"].append(r["rows"][0] | {"sample": 1}), "#1: is not part of this run"),
        (drop_task, "tasks.e2:residual-faults@1/7/0 is missing"),
        (lambda r: r["tasks"].append(r["tasks"][0]), "not the size of the split"),
        (ease_task, "tasks.e2:mlp/7/0.requirements is"),
        (lambda r: r["split"].update(seed="8"), "tasks.e2:mlp/8/0 is missing"),
        (lambda r: r.update(promptHash="0"), "promptHash is"),
        (lambda r: r["board"][1].update(passed=3), "board.noop.passed is 3 but recomputes to 0"),
        (
            lambda r: r["board"].append(r["board"][0] | {"provider": "ghost"}),
            "board.ghost is stored but",
        ),
    ],
)
def test_a_tampered_result_is_caught_by_row_and_field(checkout, tamper, named):
    result = load("results/r.json")
    tamper(result)
    outcome = cli("reproduce", save("results/r.json", result))
    assert outcome.status == 1 and named in outcome.out


@pytest.mark.parametrize(
    ("tamper", "named"),
    [
        (
            lambda rows: rows.append(rows[0] | {"model": "ghost"}),
            "[anonymous / ghost] is stored but does not follow",
        ),
        (
            lambda rows: rows[1].update(passRate=0.9),
            "[anonymous / noop].passRate is 0.9 but recomputes to 0.0",
        ),
        (lambda rows: rows.pop(), "[anonymous / noop] is missing"),
        (lambda rows: rows.reverse(), "rows.order"),
    ],
)
def test_a_tampered_board_is_caught(checkout, tamper, named):
    board = load("leaderboard-data.json")
    tamper(board["boards"][0]["rows"])
    save("leaderboard-data.json", board)
    outcome = cli("reproduce")
    assert outcome.status == 1 and named in outcome.out


@pytest.mark.parametrize(
    "versions",
    [
        {"rubricVersion": 99, "generatorVersion": 99},
        {"rubricVersion": 99},
        {"rubricVersion": 0},
        {"rubricVersion": 1},
        {"generatorVersion": 1},
    ],
)
def test_a_version_that_never_existed_is_refused(checkout, versions):
    result = load("results/r.json") | versions
    for task in result["tasks"]:
        task["requirements"] = []
    for command in ("reproduce", "leaderboard", "report"):
        outcome = cli(command, save("forged.json", result))
        assert outcome.status == 2 and "no release" in outcome.err


def test_reworded_messages_make_no_difference_but_other_codes_do(checkout):
    result = load("results/r.json")
    row = result["rows"][3]
    row["failures"] = row["turns"][0]["failures"] = ["In other words."]
    assert cli("reproduce", save("r.json", result)).status == 0
    row["failureCategories"] = ["another-code"]
    assert cli("reproduce", save("r.json", result)).status == 1


@pytest.mark.full
def test_a_file_of_format_1_opens_whole_and_meets_the_schema(checkout):
    """That file is frozen: later releases must read it as it is."""
    schema = load(ROOT / "docs" / "result.schema.json")
    runs = [path for path in (ROOT / "results").rglob("*.json") if "loop" not in path.name]
    for path in (FROZEN, "results/r.json", *runs):
        jsonschema.validate(load(path), schema)
    assert cli("reproduce", FROZEN).status == cli("report", FROZEN).status == 0


@given(graph_like([load(FROZEN)]))
def test_no_damage_to_a_result_ends_in_a_traceback(damaged):
    shutil.copy(save("r.json", damaged), "copy.json")
    for words in (
        "reproduce r.json",
        "leaderboard r.json --breakdown",
        "report r.json",
        "merge r.json",
    ):
        assert cli(*words.split()).status in (0, 1, 2)


def test_a_newer_format_or_another_kind_of_file_is_refused_by_name():
    assert "upgrade neurarch-bench" in cli("reproduce", save("r.json", {"formatVersion": 2})).err
    assert "not a result file" in cli("reproduce", save("r.json", {"components": []})).err
