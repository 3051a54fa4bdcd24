import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import ROOT, cli, load, save

from neurarch_bench.rl import Environment
from neurarch_bench.tracks import load_track
from neurarch_bench.tracks.base import Split
from neurarch_bench.tracks.intuition import audit, learners, policies
from neurarch_bench.tracks.intuition.bank import shipped_bank
from neurarch_bench.tracks.intuition.labels import earned_winner
from neurarch_bench.tracks.intuition.measures import fit_known_share
from neurarch_bench.tracks.intuition.prompt import read_answer

TRACK = load_track("intuition")
BANK = shipped_bank()
TEST = BANK.of_set("test")
FILE = ROOT / "tasks" / "intuition" / "bank.json"


def measures(*flags):
    board = cli("--track=intuition", "--format=json", *flags).json()["board"]
    return [entry["measures"] for entry in board]


def test_the_bank_is_whole_small_and_passes_its_audit():
    kinds = [question.family for question in TEST]
    assert sorted(map(kinds.count, set(kinds))) == [166, 167, 167]
    assert FILE.stat().st_size < 3_000_000 and cli("audit").status == 0
    for question in BANK.questions:
        models, optimizers = (len(set(part)) for part in zip(*question.choices))
        assert {"optimizer": models, "architecture": optimizers, "mixed": 1}[question.family] == 1


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda qs: [qs[0]._replace(answer=(qs[0].answer + 1) % 3)], "do not earn"),
        (lambda qs: [q.rotated(q.answer) for q in qs], "A, B and C are right"),
        (lambda qs: [qs[0], qs[0]], "twice"),
        (lambda qs: [qs[0], qs[0]._replace(id="learning/0")], "share a dataset"),
        (lambda qs: [q._replace(id="test/0") for q in BANK.of_set("unbalanced")], "over 42%"),
    ],
)
def test_the_audit_finds_a_planted_fault(spoil, words):
    assert any(words in fault for fault in audit.faults(BANK._replace(questions=spoil(TEST))))


def test_a_label_needs_a_gap_on_both_sets_of_seeds():
    setup, best = TEST[0].setup._replace(classifies=False), [0.5] * 20
    assert earned_winner(setup, [[0.6] * 20, best]) == 1
    for rival in ([0.56] * 20, [0.6] * 10 + [0.5] * 10, [0.4, 0.4] + [0.9] * 18, []):
        assert earned_winner(setup, [rival, best]) is None
    assert earned_winner(setup, [[0.95] * 20, [2.0] * 20]) is None


def test_reference_is_always_right_and_random_a_third():
    reference, random = measures("--providers=reference,random")
    assert reference["kinds"]["all"] == {"questions": 500, "accuracy": 1, "interval": [1, 1]}
    low, high = random["kinds"]["all"]["interval"]
    assert low < 1 / 3 < high < low + 0.1


def test_a_rule_that_ignores_the_data_gets_no_flip_wholly_right():
    reference, rule = (
        m["pairs"] for m in measures("--tier=pairs", "--providers=reference,rule-effective-rate")
    )
    assert (reference["flips"]["switchRate"], reference["stays"]["switchRate"]) == (1, 0)
    assert (
        rule["flips"]["bothRight"] == rule["flips"]["switchRate"] == 0 < rule["stays"]["bothRight"]
    )


@given(st.floats(0, 0.9))
def test_the_fit_recovers_the_share_that_is_known(a):
    found, r_squared = fit_known_share({k: a + (1 - a) / k for k in (2, 3, 5, 10)})
    assert found == pytest.approx(a, abs=1e-4) and r_squared == 1


def test_choices_are_nested_and_rotations_keep_the_winner():
    few, *_, many = BANK.of_set("choices")[:4]
    assert set(few.choices) < set(many.choices) and len(many.choices) == 10
    assert few.choices[few.answer] == many.choices[many.answer]
    turned = TRACK.select(Split(tiers=("rotations",)))[:3]
    assert {q.answer for q in turned} == {0, 1, 2} and len(
        {q.choices[q.answer] for q in turned}
    ) == 1


def test_a_learner_never_sees_the_dataset_that_it_is_asked_about(monkeypatch):
    seen = []
    monkeypatch.setitem(policies._LEARNERS, "tree", lambda qs: seen.extend(qs) or sum)
    policies._fitted.__wrapped__("tree", "test", learners.fold_of(TEST[0]))
    assert len(seen) > 300 and TEST[0].setup not in {question.setup for question in seen}


@pytest.mark.parametrize("fit", [learners.fit_logistic, learners.fit_tree])
def test_a_learner_finds_a_planted_rule(fit):
    def deepest(question):
        depths = [recipe.model.depth for recipe in question.choices]
        return depths.index(max(depths)) if depths.count(max(depths)) == 1 else None

    planted = [q._replace(answer=deepest(q)) for q in BANK.questions if deepest(q) is not None]
    rate = fit(planted[:150])
    picks = [(list(map(rate, learners.relative_features(q))), q.answer) for q in planted[150:250]]
    assert sum(ratings[answer] == max(ratings) for ratings, answer in picks) > 90


@pytest.mark.parametrize(
    ("reply", "picked"),
    [
        ("ANSWER: B", 1),
        ("Hmm.\r\n**Answer:** c.\r\n", 2),
        ("ANSWER: A\nNo, wait.\nANSWER: (B)", 1),
        ("ANSWER: A\nWait, no.\nANSWER: B (Adam)", 1),
        ("ANSWER: B\n\nAnswer: a lower rate would also do", 1),
        ("ANSWER: B because it is faster", 1),
        ("ANSWER: Recipe B<|im_end|>", 1),
        (r"ANSWER: $\boxed{\text{B}}$", 1),
        ("ANSWER: not sure", None),
        ("<think>ANSWER: A</think>", None),
        ("ANSWER: A or B", None),
        ("ANSWER: Because", None),
        ("ANSWER: D", None),
        ("B", None),
    ],
)
def test_the_last_answer_line_counts(reply, picked):
    assert read_answer(reply, 3) == picked


def test_nothing_gives_the_answer_away():
    question = TEST[0]
    other = question._replace(answer=(question.answer + 1) % 3, id="x")
    assert TRACK.messages(question) == TRACK.messages(other)
    (line,) = cli("tasks", "--track=intuition", "--only=test/0", "--json").lines()
    assert "answer" not in line and "losses" not in line["dataset"]
    assert "gives the answer away" in cli("--track=intuition", "--turns=2").err
    env = Environment(3, track="intuition")
    env.reset("test/0")
    assert env.step("no idea").done
    system = load_track("intuition", "9-shot").messages(question)[0].content
    seeds = set(map(int, re.findall(r"manual_seed\((\d+)\)", system)))
    assert len(seeds) == 9 and not seeds & {q.setup.seed for q in TEST}


def test_a_changed_bank_is_refused_and_never_run():
    bank = load(FILE)
    bank["questions"][0]["answer"] = "ABC"[(TEST[0].answer + 1) % 3]
    assert "hash differs" in cli("audit", save("bank.json", bank)).err
    assert "bankVersion" in cli("audit", save("bank.json", {"tasks": []})).err
    cli("--track=intuition", "--only=test/0", "--out=r.json")
    result = load("r.json")
    result["tasks"][0]["dataset"]["terms"][0][1] = "print(1)"
    assert "must be" in cli("reproduce", save("r.json", result)).err
    assert json.loads(json.dumps(BANK.to_json())) == load(FILE)
