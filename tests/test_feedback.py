"""How much a failure tells, and that results record it."""

import re
from pathlib import Path

import pytest
from support.api_server import Said
from support.helpers import TRACK, cli, generated, load, update
from support.service import Client, serving

from neurarch_bench import BenchError
from neurarch_bench.rl import Environment, dataset, reward

TASK = TRACK.find("e2:mlp/7/0")
BLOCKED = [*TASK.reference, update("head", inFeatures=7)]
RUN = ["--providers=claude", "--only", TASK.id, "--turns=2"]


def told(level, plan, task=TASK):
    episode = Environment(feedback=level)
    episode.reset(task.id)
    return episode.step({"actions": plan}).feedback.partition("\n\n")[0]


def test_each_level_tells_more_of_a_blocker():
    symptom, place, mend = (told(level, BLOCKED) for level in ("symptom", "place", "mend"))
    assert "another size than its input" in symptom and "head" not in symptom
    assert "`head`" in place and not re.search(r"\d", place)
    assert "head: inFeatures is 7" in mend and "set inFeatures to" in mend
    assert told(None, BLOCKED) == place


def test_a_symptom_gives_the_figures_of_the_whole_and_names_no_layer():
    narrow = [*TASK.reference, update("fc1", outFeatures=2), update("fc2", inFeatures=2)]
    narrow += [update("norm1", numFeatures=2, normalizedShape=2)] * ("norm1" in str(TASK.reference))
    assert "`fc1`" in told("place", narrow) and "`fc1`" not in told("symptom", narrow)
    assert "This is not met: Nothing is narrower" in told("symptom", narrow)
    assert "It has 0 parameters" in told("symptom", [])


def test_an_action_that_fails_is_explained_at_every_level():
    assert 'no component named "nowhere"' in told("symptom", [update("nowhere", a=1)])


def test_edition_1_tells_the_mend():
    task = TRACK.find("mlp/7/0")
    assert told(None, BLOCKED, task) == told("mend", BLOCKED, task)


def copy_the_mends(task, level):
    episode, plan = Environment(5, feedback=level), []
    episode.reset(task.id)
    while not (step := episode.step({"actions": plan})).done:
        mends = re.findall(r"- (\w+): .*set (\w+) to (\d+)", step.feedback)
        plan = [update(name, **{key: int(size)}) for name, key, size in mends]
    return step.details.passed


def test_copying_the_feedback_passes_only_where_it_tells_the_mend():
    tasks = generated(10, families=("residual-faults",), levels=(1,))
    assert sum(copy_the_mends(task, "mend") for task in tasks) > 3
    assert not any(copy_the_mends(task, None) for task in tasks)


def test_a_run_records_its_level_and_is_ranked_apart(server):
    server.answer = lambda request: Said(str(BLOCKED))
    for name, flags in {"usual": [], "terse": ["--feedback=Symptom"]}.items():
        assert cli(*RUN, *flags, f"--out={name}.json").status == 0
    assert told("symptom", BLOCKED) in server.requests[-1].user_texts[1]
    assert [load(f"{name}.json")["mode"]["feedback"] for name in ("usual", "terse")] == [
        "place",
        "symptom",
    ]
    assert cli("reproduce", "usual.json", "terse.json").status == 0
    boards = cli("leaderboard", "usual.json", "terse.json", "--format=json").json()["boards"]
    assert [board["title"].split()[-1] for board in boards] == ["place", "symptom"]
    kept = Path("terse.json").read_bytes()
    assert cli(*RUN, "--out=terse.json", "--resume").status == 2
    assert Path("terse.json").read_bytes() == kept


def test_the_tool_tells_no_more_than_the_feedback():
    answer = TRACK.with_feedback("symptom").use_tool(TASK, str(BLOCKED), None)
    assert "does not run" in answer and "head" not in answer


def test_repair_data_takes_a_level():
    choice = {"kind": "repair", "families": "residual-faults", "levels": 1}
    for level, tells in [("mend", True), (None, False)]:
        rows = list(dataset(8, "train", feedback=level, **choice))
        assert any("; set " in row["messages"][3]["content"] for row in rows) == tells
        assert all(reward(row["task_id"], row["messages"]) for row in rows)


def test_http_and_python_give_the_same_feedback_and_names():
    episode = Environment(feedback="symptom")
    episode.reset(TASK.id)
    step = episode.step({"actions": BLOCKED})
    with serving() as port:
        client = Client(port)
        opened = client.post("/episode/start", {"taskId": TASK.id, "feedback": "symptom"})[1]
        answer = client.post(
            "/episode/step", {"episodeId": opened["episodeId"], "actions": BLOCKED}
        )
        assert client.post("/episode/start", {"taskId": TASK.id, "feedback": "all"})[0] == 400
    for name in ("feedback", "gain", "done", "reward", "value"):
        assert answer[1][name] == getattr(step, name)
    for name in ("reward", "value", "passed", "score"):
        assert answer[1][name] == getattr(step.details, name)
    assert answer[1]["categories"] == list(step.details.categories)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--feedback=mend", "add --turns"),
        ("--feedback=mend --turns=2 --track=systems", "only one level"),
        ("dataset --generate=1 --feedback=mend", "only --kind=repair"),
    ],
)
def test_a_level_that_would_do_nothing_is_refused(flags, cause):
    assert cause in cli(*flags.split()).err


def test_an_unknown_level_is_refused():
    with pytest.raises(BenchError, match="did you mean place"):
        Environment(feedback="plaice")
