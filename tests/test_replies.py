import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.helpers import TRACK, cases, chain, curated, rebuild
from support.strategies import actions_on, graph_like, json_values

from neurarch_bench.common.errors import ReplyError
from neurarch_bench.common.loose_json import LooseReader
from neurarch_bench.tracks import TRACKS, load_track
from neurarch_bench.tracks.base import Split
from neurarch_bench.tracks.design.reply import read_plan

PLAN = [{"type": "update_params", "name": "fc", "params": {"outFeatures": 8, "note": 'a "b" é'}}]
FINAL = json.dumps({"actions": PLAN})
DRAFT = '{"actions": [{"type": "clear_canvas"}]}'


def outcome(reply):
    try:
        return {"actions": read_plan(reply)}
    except ReplyError as error:
        return {"error": error.reason}


@pytest.mark.parametrize("case", cases("replies.jsonl"), ids=lambda case: case["name"])
def test_labelled_replies(case):
    assert outcome(case["reply"]) == case["expect"]


@pytest.mark.parametrize("before", ["", f"{DRAFT}\nOn reflection:\n```json\n"])
def test_a_plan_cut_anywhere_is_never_completed_nor_replaced_by_a_draft(before):
    for end in range(1, len(FINAL)):
        assert outcome(before + FINAL[:end]) == {"error": "cut off"}, FINAL[:end]


@pytest.mark.parametrize(
    "reply",
    [
        f'{FINAL}\nThat is in the form {{"actions": [...]}} that you asked for.',
        f'{{"plan": {FINAL}}}',
        f"No `<think>` is needed. {FINAL}",
        f"<Thinking>{DRAFT}</Thinking>{FINAL}",
        f"[THINK]{DRAFT}[/THINK]{FINAL}",
        f'Start {{"actions": [{{"type": "upd... no: {FINAL}',
        f"\\text{{# heads}} is 8, so {FINAL}",
        f'{FINAL}\nSizes: {{"total": 12',
        f'{FINAL} The graph is now [{{"name": "fc", "type": "linear"}}].',
        FINAL.replace("8", "(2 + 2) * 4 / 2"),
        FINAL.replace('"type"', "type"),
        DRAFT + FINAL.replace('"actions"', "\u201cactions\u201d"),
    ],
)
def test_the_plan_is_found(reply):
    assert outcome(reply) == {"actions": PLAN}


def test_a_broken_last_plan_is_an_error_and_not_the_draft():
    broken = FINAL.replace(', "name"', ' "name"')
    assert outcome(f"{DRAFT} Better: {broken} Done.") == {"error": "malformed plan"}
    commented = '{"actions": [ // fix\n {"type": "update_param" "name": "a"}]} Done.'
    assert outcome(DRAFT + commented) == {"error": "malformed plan"}
    assert outcome(DRAFT + json.dumps({"actions": PLAN[0]})) == {"error": "no actions found"}


def test_a_tag_inside_a_string_is_text():
    plan = [{"type": "delete_component", "name": "</think><think>"}]
    assert outcome("Here: " + json.dumps({"actions": plan})) == {"actions": plan}


@pytest.mark.parametrize("number", ["1e999", "9" * 5000, "1/0", "1e200*1e200"])
def test_numbers_out_of_range(number):
    assert outcome(FINAL.replace("8", number)) == {"error": "non-finite number"}


@pytest.mark.parametrize(
    "unit",
    [
        "[",
        "{",
        '{"a":',
        "[{",
        '{"actions":[',
        "<think>",
        '{"',
        "{/*",
        '{"a"/*',
        '{"a"#',
        '{"a":(',
        "{'a':\"",
    ],
)
def test_long_hostile_replies_are_errors(unit):
    assert "error" in outcome(unit * 30_000 + "\n</think>")


@given(json_values)
def test_the_loose_reader_agrees_with_json_on_json(value):
    reader = LooseReader(text := json.dumps(value))
    read = reader.read_at(0)
    assert reader.non_finite or read == json.loads(text)


def test_a_vast_graph_is_cut_short_in_feedback_and_in_a_drawing():
    ends = [
        (f"{side}{i}", "add", {}, "x" if side == "a" else "hub")
        for side in "ab"
        for i in range(200)
    ]
    graph = chain(
        [1, 32], *ends[:200], ("hub", "add", {}, *(end[0] for end in ends[:200])), *ends[200:]
    )
    plan = [*rebuild(graph), {"type": "delete_component", "name": "hub"}]
    grade = TRACK.grade(TASKS[0], json.dumps(plan))
    assert len(grade.state.graph.connections) > 40_000
    assert (
        max(len(TRACK.feedback(TASKS[0], grade)), len(str(TRACK.exhibits(TASKS[0], grade))))
        < 250_000
    )


TASKS = curated()
NAMES = ["image", "conv1", "relu1", "head", "output"]
_pieces = st.sampled_from(
    [FINAL, DRAFT, "<think>", "</think>", "/*", "//", "\\", "\n", *"{}[]()\"':,*-1"]
)


@settings(max_examples=500)
@given(
    st.lists(_pieces, max_size=12).map("".join)
    | (json_values | st.lists(actions_on(NAMES), max_size=4)).map(
        lambda plan: json.dumps({"actions": plan})
    )
    | graph_like([{"actions": task.reference} for task in TASKS]).map(json.dumps),
    st.sampled_from(TASKS[:1] * 6 + TASKS),
)
def test_no_reply_raises_in_grading_or_feedback(reply, task):
    grade = TRACK.grade(task, reply)
    assert 0 <= grade.score <= 100 and grade.passed == (grade.score == 100)
    assert TRACK.feedback(task, grade).encode()
    assert TRACK.grade(task, '{"actions": []}', grade).score >= 0


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=pytest.mark.full) if n == "trained" else n for n in TRACKS]
)
@pytest.mark.parametrize("form", ["{} <reasoning>Done.</reasoning>", "<think>Hm.</think>{}"])
def test_every_track_reads_an_answer_beside_a_thought(name, form):
    track = load_track(name)
    task = track.select(Split(name))[0]
    answer = track.policies()["reference"](task, 0)
    assert track.grade(task, form.format(answer)).passed
    assert not track.grade(task, f"<reasoning>{answer}</reasoning>").passed


@pytest.mark.parametrize("litter", ["[{'", "[{}] ", "</think>"])
def test_a_reply_past_the_limit_of_steps_is_refused_and_no_draft_stands_in(litter):
    right = TRACK.policies()["reference"](TASKS[0], 0)
    assert TRACK.grade(TASKS[0], f"{litter * 2000}]\n\n{right}").passed
    (failure,) = TRACK.grade(TASKS[0], f"{right} {litter * 400_000}").failures
    assert "reply too long" in failure.message
