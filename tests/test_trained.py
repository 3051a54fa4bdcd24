"""The trained track without PyTorch: a stand-in gives each design the loss that a test chooses."""

import json
import math
from statistics import fmean, pstdev

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.api_server import Said
from support.helpers import ROOT, apart, cli, load, rebuild, save, save_lines, update
from support.service import Client, serving

from neurarch_bench.common.errors import NoVerdict
from neurarch_bench.common.rng import Rng
from neurarch_bench.rl import Environment, reward
from neurarch_bench.serve.tools import TOOLS
from neurarch_bench.tracks import load_track
from neurarch_bench.tracks.base import Split
from neurarch_bench.tracks.trained import recipe, trainer
from neurarch_bench.tracks.trained.catalogue import KINDS
from neurarch_bench.tracks.trained.drafting import draft
from neurarch_bench.tracks.trained.grading import screen_reply
from neurarch_bench.tracks.trained.problems import PROBLEMS, rows_of
from neurarch_bench.tracks.trained.runs import SeedRun
from neurarch_bench.tracks.trained.scoring import MARGIN, Losses
from neurarch_bench.tracks.trained.sketches import parse, written
from neurarch_bench.tracks.trained.stock import STOCK, random_sketch

TRAINED = load_track("trained")
TASKS = TRAINED.select(Split())
ALLOY = TRAINED.find("e2:alloy")
FLOOR = ALLOY.problem.floor
SYNTHETIC = [problem for problem in PROBLEMS.values() if problem.rule]
ONLY = ("--track=trained", "--only=e2:alloy")


def reply(plan):
    return json.dumps({"actions": plan})


class Scripted:
    """Stands in for the workers. The start scores 0 and the reference 60."""

    def __init__(self):
        self.jobs, self._outcomes = [], {}
        self._script([], 0, 0)
        self._script(ALLOY.reference, 60, 60)

    def _script(self, plan, validation, test):
        (job,) = screen_reply(ALLOY, reply(plan)).jobs(ALLOY, [0])
        self._outcomes[job.source] = validation, test
        return reply(plan)

    def design(self, test, validation=None):
        """Return a new design's reply. It scores `test`, or raises it, or diverges for None."""
        plan = rebuild(draft(ALLOY.problem, parse(f"linear:{len(self._outcomes)} gelu")))
        return self._script(plan, test if validation is None else validation, test)

    def train(self, job):
        self.jobs.append(job)
        points = self._outcomes[job.source]
        if isinstance(points[1], Exception):
            raise points[1]
        validation, test = (math.nan if p is None else FLOOR + 10 ** (-p / 50) for p in points)
        return SeedRun.of([1.0] * recipe.CURVE_POINTS, [validation] * recipe.CURVE_POINTS, test)


@pytest.fixture
def workers(monkeypatch):
    scripted = Scripted()
    monkeypatch.setattr(trainer, "shared_pool", lambda: scripted)
    monkeypatch.setattr(trainer, "require_torch", lambda purpose: None)
    monkeypatch.setattr("importlib.metadata.version", lambda name: "0.0")
    monkeypatch.setattr(TRAINED, "trainer", trainer.Trainer())
    return scripted


def grade_replies(*replies, more=()):
    save_lines("replies.jsonl", [{"taskId": ALLOY.id, "reply": text} for text in replies])
    return cli("grade", "replies.jsonl", "--track=trained", "--out=out.json", *more)


def test_the_curated_problems_cover_the_kinds():
    assert {task.family for task in TASKS} == {*KINDS, "real"}
    assert [task.problem.name for task in TASKS if task.problem.rule is None] == [
        "digits",
        "letters",
        "splices",
    ]
    assert {task.problem.name for task in TASKS} == set(PROBLEMS)


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.id)
def test_the_start_the_reference_and_each_stock_design_may_be_trained(task):
    for name in ("noop", "reference", *(f"stock-{name}" for name in STOCK)):
        assert not screen_reply(task, TRAINED.policies()[name](task, 0)).failures, name


@pytest.mark.parametrize("problem", SYNTHETIC, ids=lambda problem: problem.name)
def test_rows_are_as_the_prompt_says_and_each_seed_has_a_rule_of_its_own(problem):
    rows = rows_of(problem, "a", "test", 400)
    for inputs, _ in rows:
        for tensor, values in zip(problem.inputs, inputs, strict=True):
            assert len(values) == math.prod(tensor.shape)
            assert not tensor.vocabulary or set(values) <= set(range(tensor.vocabulary))
    targets = [value for row in rows for value in row.target]
    if not problem.classifies:
        assert abs(fmean(targets)) < 0.3 and 0.7 < pstdev(targets) < 1.4
    assert rows[:3] == rows_of(problem, "a", "test", 3) != rows_of(problem, "a", "validation", 3)
    under_rules = [problem.rule(Rng(seed))(Rng("rows")) for seed in "abcd"]
    assert any(row != under_rules[0] for row in under_rules)


@given(st.sampled_from(list(PROBLEMS.values())), st.integers())
def test_a_sketch_reads_as_it_is_written(problem, seed):
    sketch = random_sketch(problem, Rng(str(seed)))
    assert parse(written(sketch)) == sketch


@given(st.lists(st.floats(0, 1e5), min_size=3, max_size=3), st.floats(1, 100))
def test_a_score_is_bounded_and_never_rises_with_the_loss(losses, factor):
    known = Losses([], [1.0] * 3, [0.1] * 3, "")
    worse = [loss * factor for loss in losses]
    assert 0 <= known.score_of(worse, FLOOR) <= known.score_of(losses, FLOOR) <= 100


@pytest.mark.parametrize(
    ("points", "score", "category"),
    [
        (130, 100, None),
        (60 - MARGIN, 60 - MARGIN, None),
        (59.9 - MARGIN, 59.9 - MARGIN, "learns-less"),
        (-20, 0, "learns-less"),
        (None, 0, "diverged"),
    ],
)
def test_the_score_and_the_pass_are_as_stated(workers, points, score, category):
    grade = TRAINED.grade(ALLOY, workers.design(points))
    assert grade.score == pytest.approx(score)
    assert [failure.category for failure in grade.failures] == [category] * bool(category)


def test_only_a_design_that_runs_and_fits_is_trained(workers):
    wide = [update("linear1", outFeatures=400), update("linear3", inFeatures=400)]
    later_layer = {"type": "add_component", "componentType": "moeLayer", "name": "m"}
    replies = ["no plan", reply(wide[:1]), reply(wide), reply([later_layer])]
    first = [TRAINED.grade(ALLOY, text).failures[0] for text in replies]
    assert len({failure.category for failure in first[:3]}) == 3
    assert "and the budget is 4,000" in first[2].message and "moeLayer" in first[3].message
    assert not workers.jobs


def test_reproduce_trains_nothing_and_says_so(workers):
    assert grade_replies(workers.design(30), workers.design(None), "no plan").status == 0
    workers.jobs.clear()
    outcome = cli("reproduce", "out.json")
    assert outcome.status == 0 and "--retrain" in outcome.out + outcome.err
    assert not workers.jobs


def test_a_changed_score_fails_reproduce_and_a_changed_loss_fails_retrain(workers):
    grade_replies(workers.design(30))
    honest = load("out.json")
    grade_replies(workers.design(50), more=["--overwrite", "--out=better.json"])
    forged = load("better.json")
    forged["rows"][0]["turns"][0]["reply"] = honest["rows"][0]["turns"][0]["reply"]
    assert cli("reproduce", save("forged.json", forged)).status == 0
    retrained = cli("reproduce", "forged.json", "--retrain")
    assert retrained.status == 1 and "retrains to" in retrained.out + retrained.err
    assert cli("reproduce", "out.json", "--retrain").status == 0
    honest["rows"][0]["score"] = 50
    assert cli("reproduce", save("raised.json", honest)).status == 1


def test_a_task_file_is_graded_and_retrained_but_needs_a_reference(workers):
    task = ALLOY.to_json() | {"id": "mine"}
    words = ("--track=trained", "--providers=reference", "--tasks=tasks.json")
    save("tasks.json", [task])
    assert cli(*words, "--out=out.json").status == 0
    assert cli("reproduce", "out.json", "--retrain").status == 0
    save("tasks.json", [task | {"reference": []}])
    assert "has no reference" in cli(*words).err


@pytest.mark.parametrize("damage", [None, {}, {"runs": 7}, {"startLosses": [-1, 1, 1]}])
def test_damaged_losses_are_named(workers, damage):
    grade_replies(workers.design(30))
    result = load("out.json")
    turn = result["rows"][0]["turns"][0]
    turn["facts"] = damage and turn["facts"] | damage
    outcome = cli("reproduce", save("damaged.json", result))
    assert outcome.status in (1, 2) and "damaged" in outcome.out + outcome.err


def test_a_lost_worker_is_an_error_and_resume_trains_only_what_is_missing(workers):
    good, lost = workers.design(30), workers.design(NoVerdict("a training worker was killed"), 0)
    assert grade_replies(good, lost).status == 3
    assert [row["status"] for row in load("out.json")["rows"]] == ["FAIL", "ERROR"]
    workers._script(json.loads(lost)["actions"], 70, 70)
    workers.jobs.clear()
    assert grade_replies(good, lost, more=["--resume"]).status == 0
    assert [row["score"] for row in load("out.json")["rows"]] == [30, 70]
    assert len(workers.jobs) == len(recipe.GRADED_SEEDS)


def test_an_episode_plays_every_turn_and_counts_the_best_on_validation(workers, server):
    designs = [workers.design(70, 20), workers.design(41, 50), workers.design(90, 30)]
    heard = []

    def answer(request):
        heard.append(request.user_texts[-1])
        return Said(designs[len(request.user_texts) - 1])

    server.answer = answer
    assert cli(*ONLY, "--providers=claude", "--turns=3", "--out=out.json").status == 0
    (row,) = load("out.json")["rows"]
    assert (row["status"], row["score"], len(row["turns"])) == ("FAIL", 41, 3)
    assert "validation loss: 0.4006" in heard[1]
    assert not any(word in text.lower() for text in heard[1:] for word in ("test", "pass", "0.042"))
    assert cli("reproduce", "out.json").status == 0


def test_the_tool_trains_on_a_seed_that_is_not_graded(workers):
    said = TRAINED.use_tool(ALLOY, workers.design(70, 20), None)
    assert "validation loss: 0.4006" in said and "0.042" not in said
    assert [job.seed in recipe.GRADED_SEEDS for job in workers.jobs] == [False]


def test_the_reward_rises_with_the_score(workers):
    replies = ["no plan", reply([]), *map(workers.design, (10, 40, 60))]
    values = [reward(ALLOY.id, text, track="trained").value for text in replies]
    assert values == sorted(set(values)) and (values[0], values[-1]) == (0, 1)
    environment = Environment(max_turns=2, track="trained")
    environment.reset(ALLOY.id)
    feedback, _, done, _ = environment.step(replies[-1])
    assert "validation loss" in feedback and not done


def test_the_service_and_the_tools_grade_it(workers):
    asked = {"track": "trained", "taskId": ALLOY.id, "reply": workers.design(58)}
    lost = asked | {"reply": workers.design(NoVerdict("a training worker was killed"), 0)}
    with serving() as port:
        status, graded = Client(port).post("/grade", asked)
        assert (status, graded["pass"], graded["score"]) == (200, True, 58)
        assert Client(port).post("/grade", lost)[0] == 503
        listed = Client(port).get("/tasks?track=trained&count=2")[1]
        assert [task["family"] for task in listed] == list(KINDS[:2])
    grade_task = next(call for tool, call in TOOLS if tool.name == "grade_task")
    assert grade_task(asked)["score"] == 58


def test_check_trains_a_graph_or_a_plan(workers):
    plan = json.loads(workers.design(20))
    graph = {key: plan["actions"][0][key] for key in ("components", "connections")}
    for content in (plan, graph):
        outcome = cli("check", save("mine.json", content), *ONLY, "--svg=curves.svg")
        assert outcome.status == 1 and "FAIL, score 20.0." in outcome.out
    with open("curves.svg") as picture:
        assert picture.read().count("<title>validation</title>") == len(recipe.GRADED_SEEDS)


def test_a_private_seed_gives_other_rules_and_is_not_printed():
    words = ("tasks", "--track=trained", "--generate=2", "--json")
    one, other = (apart(*words, NEURARCH_BENCH_SEED=seed * 32).stdout for seed in "ab")
    assert one and one != other and "a" * 32 not in one and "ruleSeed" not in one


def test_without_pytorch_a_run_names_the_extra_and_tasks_still_lists(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    hidden = {"PYTHONPATH": f"{tmp_path}:{ROOT}"}
    refused = apart(*ONLY, "--providers=reference", **hidden)
    assert refused.returncode == 2 and "the torch extra" in refused.stderr
    assert apart("tasks", "--track=trained", **hidden).returncode == 0
