"""`grade` on episodes of several turns."""

import json
from pathlib import Path

from support.helpers import TRACK, cli, generated, load, save_lines

from neurarch_bench.rl import Environment

EASY, MENDED = generated(2, families=("mlp",))
RIGHT = TRACK.policies()["reference"]
BROKEN, MEND = TRACK.slip(MENDED)
FIRSTS = [{"taskId": EASY.id, "reply": RIGHT(EASY, 0)}, {"taskId": MENDED.id, "reply": BROKEN}]
FLAGS = ["--turns=2", "--control", "--out=r.json"]


def test_it_asks_for_the_missing_turns_and_then_grades_them():
    outcome = cli("grade", save_lines("a.jsonl", FIRSTS), *FLAGS, "--next=next.jsonl")
    assert outcome.status == 3 and "2 turns" in outcome.err and not Path("r.json").exists()
    second, fresh = map(json.loads, Path("next.jsonl").read_text().splitlines())
    episode = Environment()
    assert fresh["control"] and fresh["messages"] == episode.reset(MENDED.id)
    episode.step(BROKEN)
    assert not second["control"] and second["messages"] == episode.messages

    save_lines("a.jsonl", [*FIRSTS, fresh | {"reply": "No."}, second | {"reply": MEND}])
    outcome = cli("grade", "a.jsonl", *FLAGS, "--next=next.jsonl", "--conditions=No code was run.")
    assert outcome.status == 0 and Path("next.jsonl").read_text() == ""
    result = load("r.json")
    assert [[turn["pass"] for turn in row["turns"]] for row in result["rows"]] == [[1], [0, 1]]
    assert result["rows"][1]["control"][0]["reply"] == "No."
    assert result["mode"]["feedback"] == "place" and cli("reproduce", "r.json").status == 0
    assert "a: No code was run." in cli("leaderboard", "r.json").out


def test_a_reply_that_no_episode_comes_to_is_refused_and_not_lost():
    lines = [FIRSTS[0], FIRSTS[0] | {"turn": 2}]
    assert "line 2" in cli("grade", save_lines("a.jsonl", lines), "--turns=2").err


def test_a_turn_may_not_be_given_twice_or_be_no_number():
    twice = [FIRSTS[1], *[FIRSTS[1] | {"turn": 2}] * 2]
    assert "already at" in cli("grade", save_lines("a.jsonl", twice), "--turns=2").err
    wrong = [FIRSTS[1] | {"turn": "last"}]
    assert 'turn is "last"' in cli("grade", save_lines("a.jsonl", wrong), "--turns=2").err


def test_with_one_turn_a_field_named_turn_is_ignored():
    lines = [FIRSTS[0] | {"turn": 0}, FIRSTS[0] | {"turn": 7}]
    assert (
        cli("grade", save_lines("a.jsonl", lines), "--format=json").json()["mode"]["samples"] == 2
    )


def test_next_never_replaces_the_replies():
    save_lines("a.jsonl", FIRSTS)
    answered = save_lines("b.jsonl", [{"taskId": EASY.id, "reply": "mine"}])
    assert cli("grade", "a.jsonl", "--turns=2", f"--next={answered}").status == 2
