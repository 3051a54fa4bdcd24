import pytest
from support.helpers import ROOT, TRACK, cli, load, save, save_lines

from neurarch_bench import BenchError
from neurarch_bench.rl import Environment, dataset, reward


def test_the_command_and_the_function_give_the_same_rows():
    rows = cli("dataset", "--generate=30", "--seed=3", "--tier=core", "--prompt=short").lines()
    assert len(rows) == 30 and rows == list(dataset(30, 3, tiers="core", prompt="short"))


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [({"levels": 5}, "--level=5"), ({"tiers": "Core, hard"}, "--tier=Core,hard"), ({}, "--json")],
)
def test_the_function_chooses_tasks_as_the_flags_do(monkeypatch, arguments, flag):
    monkeypatch.setenv("NEURARCH_BENCH_SEED", secret := "a secret of some length")
    ids = [line["taskId"] for line in cli("tasks", "--json", "--generate=4", flag).lines()]
    assert all("/private-" in task_id for task_id in ids)
    for seed in (None, secret):
        assert [row["task_id"] for row in dataset(4, seed, **arguments)] == ids


def test_a_private_seed_cannot_be_held_out_without_its_secret():
    with pytest.raises(BenchError, match="is private"):
        dataset(2, "train", exclude_seeds="private-000000000000")


def test_every_answer_passes_and_every_rejected_one_fails():
    for row in dataset(24, kind="sft"):
        assert reward(row["task_id"], row["messages"][-1]["content"]).passed
    pairs = list(dataset(24, kind="preference"))
    verdicts = {
        tuple(reward(row["task_id"], row[k][0]["content"]).passed for k in ("chosen", "rejected"))
        for row in pairs
    }
    assert len(pairs) == 24 and verdicts == {(True, False)}


def test_a_repair_chat_is_an_episode_that_really_happens():
    rows, env = list(dataset(24, kind="repair")), Environment()
    assert len(rows) == 24
    for row in rows:
        env.reset(row["task_id"])
        steps = [env.step(message["content"]) for message in row["messages"][2::2]]
        assert [step.details.passed for step in steps] == [False, True]
        assert env.messages == row["messages"]


def test_a_result_file_is_graded_again_and_not_believed():
    good = TRACK.policies()["reference"](TRACK.find("mlp/1/0"), 0)
    replies = [("mlp/1/0", good), ("mlp/1/0", "no"), ("mlp/1/1", "no")]
    save_lines("r.jsonl", [{"taskId": task, "reply": reply} for task, reply in replies])
    cli("grade", "r.jsonl", "--out=r.json")
    result = load("r.json")
    for row in result["rows"]:
        row |= {"pass": True, "status": "PASS"}
    save("r.json", result)
    (chat,) = cli("dataset", "--kind=sft", "--from=r.json").lines()
    (pair,) = cli("dataset", "--kind=preference", "--from=r.json").lines()
    assert chat["messages"][-1]["content"] == good and pair["rejected"][0]["content"] == "no"
    held = cli("dataset", "--kind=sft", "--from=r.json", "--exclude-seed=1")
    assert (held.status, held.out) == (1, "") and "no rows" in held.err


def test_an_evaluation_seed_and_its_twins_are_left_out(monkeypatch):
    with pytest.raises(BenchError, match="held out"):
        dataset(5, 7, exclude_seeds=[7])
    assert len(list(dataset(5, 1, families="mlp", exclude_seeds=7))) == 5
    same_for_every_seed = "neurarch_bench.tracks.design.generator.stream_name"
    monkeypatch.setattr(same_for_every_seed, lambda seed, address: address.rpartition("/")[2])
    assert list(dataset(5, 1, families="mlp", exclude_seeds=7)) == []


def test_rows_are_made_as_they_are_read():
    assert next(dataset(10_000_000))["task_id"].endswith("/0/0")


def test_a_file_is_not_replaced_unasked():
    assert cli("dataset", "--generate=2", "--out=d.jsonl").status == 0
    assert "--overwrite" in cli("dataset", "--generate=2", "--out=d.jsonl").err
    assert "--generate" in cli("dataset").err


def test_no_prompt_is_written_that_the_reward_could_not_find():
    assert "--graphs" in cli("dataset", "--track=proposals", "--graphs=2").err
    cli("--tasks", ROOT / "tasks" / "design" / "autoencoder.json", "--out=r.json")
    assert "--tasks" in cli("dataset", "--from=r.json").err


def test_intuition_trains_on_its_learning_set():
    assert {row["task_id"].partition("/")[0] for row in dataset(track="intuition")} == {
        "e2:learning"
    }


@pytest.mark.parametrize("kind", ["repair", "preference"])
def test_a_kind_that_a_track_cannot_fill_is_refused(kind):
    outcome = cli("dataset", "--track=intuition", f"--kind={kind}")
    assert outcome.status == 2 and "no failing replies" in outcome.err
