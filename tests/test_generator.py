import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import COMMAND, TRACK, child_environment, cli, curated, generated, grade

from neurarch_bench.tracks.design.families import FAMILIES, LEVELS


def problem(task):
    return json.dumps([task.start.to_json(), [r.to_json() for r in task.requirements]])


def test_the_curated_references_pass_and_their_starts_fail():
    assert len(curated()) == 12
    for task in curated():
        assert grade(task, task.reference).failures == ()
        assert not grade(task, []).passed


@pytest.mark.parametrize("family", FAMILIES)
def test_references_pass_starts_fail_and_problems_differ(family):
    tasks = list(generated(40, families=(family,)))
    for task in tasks:
        assert grade(task, task.reference).failures == (), task.id
        assert not grade(task, []).passed, task.id
    assert len({problem(task) for task in [*tasks, *generated(40, "8", families=(family,))]}) == 80


@pytest.mark.parametrize("family", FAMILIES)
def test_every_task_can_be_solved(family, request):
    """Seed 3 is the one that showed void tasks in edition 1."""
    count = request.config.getoption("--sweep") or (
        300 if request.config.getoption("--full") else 20
    )
    for task in generated(count, "3", families=(family,)):
        assert grade(task, task.reference).failures == (), task.id


@given(st.integers().map(str) | st.text(min_size=1), st.integers(0, 10**6))
def test_a_task_is_a_function_of_its_id_and_survives_json(seed, index):
    task = generated(10**6 + 1, seed)[index]
    assert TRACK.find(task.id) == task
    again = TRACK.from_json(json.loads(json.dumps(TRACK.to_json(task))), "file")
    assert TRACK.messages(again) == TRACK.messages(task)
    assert grade(again, again.reference).passed


def test_a_larger_split_extends_a_smaller_and_a_family_keeps_its_tasks():
    assert list(generated(60)[:25]) == list(generated(25))
    assert [t for t in generated(72) if t.family == "cnn"] == list(generated(3, families=("cnn",)))


def test_a_short_split_mixes_tiers_and_levels():
    assert [FAMILIES[task.family].tiers[0] for task in generated(3)] == ["core", "serving", "hard"]
    assert {task.level for task in generated(24)} == {None, *LEVELS}
    assert {task.level for task in generated(12, tiers=("hard",), levels=(2, 5))} == {2, 5}
    assert {task.family for task in generated(9, tiers=("edge",))} == {"edge-design", "edge-shrink"}


def test_the_bytes_do_not_depend_on_the_process():
    words = ["tasks", "--json", "--with-reference", "--generate=120", "--seed=7"]
    environment = child_environment(PYTHONHASHSEED="4242")
    printed = subprocess.check_output([*COMMAND, *words], env=environment, text=True)
    assert printed == cli(*words).out


def test_the_reference_is_printed_only_when_asked_for():
    (line,) = cli("tasks", "--json", "--only=cnn/0/0").lines()
    assert {"taskId", "family", "messages", "start"} <= line.keys() and "reference" not in line
