"""Levels in every family, and the curriculum that climbs them."""

import pickle
from itertools import islice
from statistics import fmean

import pytest
from support.helpers import TRACK, cli, generated, grade

from neurarch_bench import BenchError
from neurarch_bench.rl import Curriculum, dataset
from neurarch_bench.tracks.design.families import FAMILIES, LEVELS
from neurarch_bench.tracks.design.requirements.base import Bounded

OPTIONAL = [name for name, family in FAMILIES.items() if not family.has_levels]


@pytest.mark.parametrize("family", OPTIONAL)
def test_every_level_can_be_solved_and_none_is_solved_already(family, request):
    count = request.config.getoption("--sweep") or (
        400 if request.config.getoption("--full") else 10
    )
    for task in generated(count, "3", families=(family,), levels=LEVELS):
        assert grade(task, task.reference).failures == (), task.id
        assert not grade(task, []).passed, task.id


def difficulty(task):
    """The length of the answer, over the room in its tightest range."""
    ranges = [r for r in task.requirements if isinstance(r, Bounded) and r.low > 10**4]
    room = [1 - r.low / (r.high or grade(task, task.reference).state.report.params) for r in ranges]
    return len(str(task.reference)) / max(1e-3, min(room, default=1))


@pytest.mark.parametrize("family", OPTIONAL)
def test_a_higher_level_asks_for_more_or_leaves_less_room(family):
    means = [
        fmean(map(difficulty, generated(8, families=(family,), levels=(n,)))) for n in (1, 3, 5)
    ]
    assert means == sorted(set(means))


def test_an_id_names_a_level_only_from_edition_2():
    tasks = generated(len(FAMILIES), levels=(2,))
    assert {(task.family, task.level) for task in tasks} == {(name, 2) for name in FAMILIES}
    assert TRACK.find("e2:mlp/7/0").level is None
    assert "have the form mlp/SEED" in cli("--only=mlp@1/7/0").err
    assert "hard tier" in cli("--generate=1", "--tier=core", "--level=1", "--edition=1").err


def play(curriculum, count, passes):
    tasks = []
    for row in islice(curriculum, count):
        tasks.append(task := TRACK.find(row["task_id"]))
        curriculum.record(task.id, passes(task))
    return tasks


def test_each_family_climbs_as_far_as_the_learner_passes():
    curriculum = Curriculum("train", families=["mlp", "cnn"], window=10, demote_at=0)
    tasks = play(curriculum, 300, lambda task: task.level <= {"mlp": 5, "cnn": 1}[task.family])
    assert curriculum.levels["mlp"] == 5 and len({task.id for task in tasks}) == 300
    assert {task.level for task in tasks if task.family == "cnn"} == {1, 2}
    assert {task.level for task in tasks[-100:] if task.family == "mlp"} > {5}  # some review
    play(curriculum, 200, lambda task: False)
    assert curriculum.levels == {"mlp": 1, "cnn": 1}


def test_its_rows_are_those_of_dataset():
    choice = {"tiers": "core", "levels": 2, "prompt": "short"}
    assert list(islice(Curriculum("a", **choice), 25)) == list(dataset(25, "a", **choice))


def test_a_pickled_curriculum_goes_on_where_it_was():
    curriculum = Curriculum("train", families="mlp", window=3, exclude_seeds=7)
    play(curriculum, 8, lambda task: True)
    copied = pickle.loads(pickle.dumps(curriculum))
    assert play(copied, 9, lambda task: True) == play(curriculum, 9, lambda task: True)


def test_its_reward_for_trl_records_each_reply():
    curriculum, logged = Curriculum("train", families="mlp", window=2), {}
    task = TRACK.find(next(curriculum)["task_id"])
    batch = {"task_id": [task.id] * 2, "log_metric": logged.__setitem__, "family": ["mlp"] * 2}
    assert curriculum.trl_reward(completions=[str(task.reference)] * 2, **batch) == [1, 1]
    assert logged == {"pass_rate": 1, "level": 2}


@pytest.mark.parametrize(
    "choice",
    [{"exclude_seeds": "train"}, {"window": 0}, {"promote_at": 70}, {"levels": 6}, {"tiers": "x"}],
    ids=str,
)
def test_a_bad_choice_is_refused_at_once(choice):
    with pytest.raises(BenchError):
        Curriculum("train", **choice)
