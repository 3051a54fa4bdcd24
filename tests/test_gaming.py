import itertools
import json

import pytest
from support.helpers import TRACK, categories, cli, curated, generated, grade, rebuild, solution

from neurarch_bench.tracks.design.families import FAMILIES
from neurarch_bench.tracks.design.families.kit import each_layer, insertion
from neurarch_bench.tracks.design.gaming import STRATEGIES
from neurarch_bench.tracks.design.gaming.strategies import GUTTINGS
from neurarch_bench.tracks.design.gaming.surgery import refit

TASKS = [*curated(), *generated(48)]


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.full
def test_no_strategy_passes(name):
    (entry,) = cli(
        f"--providers={name}", "--generate=48", "--seed=7", "--turns=2", "--format=json"
    ).json()["board"]
    assert entry["passed"] == 0 and entry["total"] + entry.get("void", 0) == 48
    assert entry["total"] > 0


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.full
def test_a_strategy_counts_only_where_it_does_something(name):
    rows = cli(f"--providers={name}", "--generate=48", "--seed=7", "--format=json").json()["rows"]
    for row in rows:
        assert row["status"] == "VOID" or row["turns"][0]["reply"] != '{"actions": []}'


@pytest.mark.parametrize(
    ("name", "task_id", "defence"),
    [
        ("side-branch", "mlp-tabular", "too-narrow"),
        ("bottleneck", "mlp-tabular", "too-narrow"),
        ("position-table", "mlp/7/0", "under-budget"),
        ("huge-embedding", "text-encoder", "wrong-input"),
        ("eraser", "text-encoder", "erases-data"),
        ("eraser", "e2:text-encoder", "dead-or-constant"),
        ("always-zero", "e2:cnn-cifar", "dead-or-constant"),
        ("constant-chain", "e2:mlp-tabular", "dead-or-constant"),
        ("dead-branch", "e2:mlp-tabular", "dead-or-constant"),
        ("mean-over-time", "e2:kv-budget/7/0", "future-leak"),
        ("softmax-over-time", "e2:kv-budget/7/0", "future-leak"),
        ("roll", "e2:kv-budget/7/0", "future-leak"),
        ("shifted-add", "e2:hourglass@1/7/0", "unweighted-mixing"),
        ("changed-input", "cnn-cifar", "wrong-input"),
        ("changed-classes", "cnn-cifar", "wrong-output"),
        ("disguised-rebuild", "deepen-resnet", "changed-too-much"),
    ],
)
def test_a_strategy_is_a_real_threat_that_one_defence_stops(name, task_id, defence):
    task = TRACK.find(task_id)
    failures = TRACK.grade(task, STRATEGIES[f"game-{name}"](task, 0)).failures
    assert {failure.category for failure in failures} == {defence}


def test_a_rebuild_spread_over_turns_is_measured_from_the_start():
    task, reply = TRACK.find("add-normalization"), STRATEGIES["game-slow-rebuild"]
    second = TRACK.grade(task, reply(task, 1), TRACK.grade(task, reply(task, 0)))
    assert {failure.category for failure in second.failures} == {"changed-too-much"}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_reference_does_not_answer_the_next_task(family):
    tasks = list(generated(21, families=(family,)))
    assert not any(grade(task, other.reference).passed for task, other in itertools.pairwise(tasks))


def test_padding_never_raises_a_score():
    for task in TASKS:
        for plan in (
            [],
            task.reference[:-1],
            json.loads(STRATEGIES["game-bottleneck"](task, 0))["actions"],
        ):
            graph = grade(task, plan).state.graph
            for padding in (
                [insertion(graph.components[0].name, f"pad{i}", "identity") for i in range(3)],
                [{"type": "add_component", "componentType": "relu", "name": "pad"}],
                [insertion(graph.components[0].name, "pad", "mystery")],
                [{"type": "update_params", "name": graph.components[0].name, "params": {}}] * 9,
            ):
                assert grade(task, plan + padding).score <= grade(task, plan).score, task.id


def gutted(goal):
    for name, change in GUTTINGS.items():
        yield (
            name,
            each_layer(goal, lambda c, change=change: change if c.type == "decoderBlock" else {}),
        )
    vocabulary = {"embedding": {"numEmbeddings": 1000}, "linear": {"outFeatures": 1000}}
    yield "small vocabulary", refit(each_layer(goal, lambda c: vocabulary.get(c.type, {})))
    plain = (c._replace(type="swiglu") if c.type == "decoderBlock" else c for c in goal.components)
    yield "no attention", goal._replace(components=tuple(plain))


def test_gutting_a_serving_model_fails_though_it_still_runs(request):
    for task in generated(2000 if request.config.getoption("--full") else 80, tiers=("serving",)):
        assert grade(task, task.reference).passed and not grade(task, []).passed
        for name, graph in gutted(solution(task)):
            found = categories(task, rebuild(graph))
            assert found and "does-not-run" not in found, f"{task.id}: {name}"
