"""The reward of a failure in edition 2. benchmarks/reward.py measures the same on 2,000 tasks."""

import runpy
from statistics import fmean

import pytest
from support.helpers import ROOT, TRACK, cases, curated, generated, rebuild, solution, update

from neurarch_bench.common.rng import Rng
from neurarch_bench.rl import reward
from neurarch_bench.tracks.design.families.kit import insertion

BENCHMARK = runpy.run_path(str(ROOT / "benchmarks" / "reward.py"))
TASKS = list(generated(62))
EMPTY, HARMFUL = 0.05, 0.01


def value(task, plan):
    return reward(task.id, {"actions": plan}).value


def test_one_integer_off_by_one_outranks_an_empty_plan():
    values = [value(task, plan) for task in TASKS if (plan := BENCHMARK["off_by_one"](task))]
    assert len(values) > 55 and fmean(v > EMPTY for v in values) >= 0.9 and max(values) <= 0.5


def test_destruction_never_outranks_an_empty_plan():
    for task in [*curated(), *TASKS]:
        assert value(task, []) == EMPTY
        for name, plan in BENCHMARK["destructions"](task).items():
            assert plan is None or value(task, plan) <= EMPTY, (task.id, name)


@pytest.mark.parametrize("name", ["always-zero", "side-branch", "eraser", "position-table"])
def test_a_spoiled_network_earns_less_than_an_empty_plan(name):
    for task in generated(10, tiers=("core",)):
        if reply := TRACK.policies()[f"game-{name}"](task, 0):
            assert reward(task.id, reply).value == HARMFUL, task.id


def test_a_blocker_does_not_hide_a_spoiled_network():
    task = TRACK.find("e2:mlp/7/0")
    spoiled = [*task.reference, insertion("head", "a", "logSoftmax"), insertion("a", "b", "relu")]
    assert value(task, [*spoiled, update("head", inFeatures=7)]) == HARMFUL


@pytest.mark.parametrize("task_id", ["e2:insert-norms@4/7/0", "e2:repair-attention@5/7/0"])
def test_each_further_edit_of_the_reference_earns_more(task_id):
    task = TRACK.find(task_id)
    values = [value(task, task.reference[:n]) for n in range(len(task.reference) + 1)]
    assert len(values) > 5 and values == sorted(set(values))


def test_a_nearer_count_earns_more():
    task = TRACK.find("e2:edge-shrink/7/0")
    (edit,) = task.reference
    wider = [update(edit["name"], ffDim=edit["params"]["ffDim"] + n) for n in (4000, 2000, 1000)]
    values = [value(task, [edit, more]) for more in wider]
    assert EMPTY < values[0] < values[1] < values[2] < 0.5


def test_the_faults_of_the_start_are_not_mended_for_the_contender():
    for task in generated(20, families=("repair-attention", "residual-faults"), levels=(1,)):
        first = task.start.components[0]
        assert value(task, [update(first.name, **first.params)]) == EMPTY


def test_the_reward_of_edition_1_goes_by_the_score():
    task = TRACK.find("mlp/7/0")
    assert value(task, [*task.reference, update("head", inFeatures=7)]) == EMPTY
    assert value(task, [{"type": "clear_canvas"}]) == EMPTY


def test_no_graph_makes_the_reward_raise():
    tasks = [*generated(31, levels=(1,)), *curated()]
    for index, case in enumerate(cases("graphs.jsonl.gz")):
        plan = [{"type": "replace_model", **case}]
        assert 0 <= value(tasks[index % len(tasks)], plan) <= 0.5


def test_no_damage_to_a_solution_makes_the_reward_raise():
    rng = Rng("damage")
    for task in generated(62, levels=(1,)):
        graph = solution(task)
        names = [component.name for component in graph.components]
        for _ in range(4):
            a, b = rng.pick(*graph.connections)
            damage = rng.pick(
                {"type": "delete_connection", "fromName": a, "toName": b},
                {"type": "add_connection", "fromName": a, "toName": rng.pick(*names)},
                {"type": "delete_component", "name": a},
                insertion(a, "extra", rng.pick("flatten", "output", "add", "globalAvgPool2d")),
                {"type": "scale_params", "paramKey": "embedDim", "factor": 0.001},
            )
            assert 0 < value(task, [*rebuild(graph), damage]) <= 1
