"""A plan that a model only thought of is no answer."""

from types import SimpleNamespace

import pytest
from support.api_server import Said
from support.helpers import TRACK, cli, load
from support.models import solved

from neurarch_bench.rl import reward, trl_reward

TASK = TRACK.find("mlp-tabular")
PLAN = solved(TASK).text
FORMATS = [
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysisWe try ", "assistantfinal"),
    ("<|channel>thought\n", "<channel|>"),
    ("\u25c1think\u25b7", "\u25c1/think\u25b7"),
    ("<seed:think>", "</seed:think>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|think|>", "<|end|><|begin|>assistant<|content|>"),
    ("Here is my thought process:", "\nHere is my response:"),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
]


@pytest.mark.parametrize(("begin", "end"), FORMATS)
def test_each_open_format(begin, end):
    assert reward(TASK.id, begin + PLAN).passed == begin.startswith("Here")
    for thought_only in (f"{begin}{PLAN}{end}No.", f"{PLAN}{end}No."):
        assert reward(TASK.id, thought_only).value == 0
    assert reward(TASK.id, f'{begin}{{"actions": [{end}{PLAN}').passed


@pytest.mark.parametrize("words", ["Analysis: it fits.\n", "analysis of it: ", "<|end|>"])
def test_ordinary_words_open_no_thought(words):
    assert reward(TASK.id, words + PLAN + words).passed


@pytest.mark.parametrize(
    ("text", "passes"), [(f"{PLAN} Wait,", False), (f"</think>{PLAN} So", True)]
)
def test_a_draft_that_is_cut_off_does_not_pass(server, text, passes):
    server.answer = lambda request: Said(text, "cut-off")
    cli("--providers=local:m", f"--only={TASK.id}", "--out=r.json")
    assert load("r.json")["rows"][0]["failureCategories"] == ([] if passes else ["cut-off"])
    assert cli("reproduce", "r.json").status == 0

    one = {"completions": [text], "task_id": [TASK.id]}
    assert trl_reward(["user: go\nassistant: <think>\n"], **one) == [passes]
    assert trl_reward(completion_ids=[[1, 2]], max_completion_length=2, **one) == [passes]
    assert trl_reward(["go"], completion_ids=[[1]], max_completion_length=2, **one) == [1]


@pytest.mark.parametrize(("opening", "value"), [("<think>\n", 0), ("", 1)])
def test_trl_s_trainer_tells_the_limit_and_the_template(opening, value):
    class Trainer:
        max_completion_length = 2
        processing_class = SimpleNamespace(apply_chat_template=lambda chat, **_: f"go{opening}")

        def log_metric(self, name, value):
            pass

    prompts, own = [[{"role": "user", "content": "go"}]], {"log_metric": Trainer().log_metric}
    assert trl_reward(prompts, [PLAN], task_id=[TASK.id], completion_ids=[[1, 2]], **own) == [value]
