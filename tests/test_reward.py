import json
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.helpers import ROOT, TRACK, child_environment, cli, generated, load

from neurarch_bench import BenchError
from neurarch_bench.rl import Environment, compute_score, dataset, reward, trl_reward
from neurarch_bench.tracks import load_track

TASKS = list(generated(48))
NOOP = '{"actions": []}'


def right(task):
    return TRACK.policies()["reference"](task, 0)


def test_a_pass_beats_a_failure_which_beats_an_unreadable_reply():
    for task in TASKS:
        assert reward(task.id, right(task))[:2] == (1.0, True)
        assert reward(task.id, right(task)[:-9]).value == reward(task.id, "Hmm.").value == 0
        for reply in (NOOP, TRACK.slip(task)[0]):
            assert 0 < reward(task.id, reply).value <= 0.5


@given(st.text() | st.none() | st.binary() | st.floats())
def test_any_reply_gets_a_finite_reward(reply):
    assert math.isfinite(value := reward("mlp/7/0", reply).value) and 0 <= value < 1


def test_a_chat_or_a_parsed_plan_is_graded_as_its_text():
    text = right(task := TASKS[0])
    message = {"role": "assistant", "content": text}
    for reply in (json.loads(text), task.reference, message, [message]):
        assert float(reward(task.id, reply)) == 1
    assert not reward(task.id, [{"role": "user", "content": text}])


@pytest.mark.parametrize(
    "choice", [{"count": 24}, {"track": "systems"}, {"track": "proposals"}], ids=str
)
def test_a_repair_chat_earns_the_reward_of_a_pass(choice):
    rows = list(islice(dataset(kind="repair", **choice), 24 if "count" in choice else 2))
    assert {reward(row["task_id"], row["messages"], row["track"]).value for row in rows} == {1}


def test_a_chat_builds_on_earlier_replies_only_after_our_feedback():
    env = Environment()
    env.reset((task := TASKS[0]).id)
    broken, mend = TRACK.slip(task)
    first = env.step(json.loads(broken)).details
    assert json.loads(env.messages[-2]["content"]) == json.loads(broken)
    assert reward(task.id, env.messages) == first
    assert env.step(mend).details == reward(task.id, env.messages)
    assert reward(task.id, env.messages).passed
    env.messages[-2]["content"] = "Start again."
    assert reward(task.id, env.messages) == reward(task.id, mend) != reward(task.id, right(task))


@given(
    st.lists(
        st.fixed_dictionaries(
            {"role": st.sampled_from(["assistant", "user", "tool", None])},
            optional={"content": st.none() | st.text() | st.just(NOOP) | st.lists(st.integers())},
        )
    )
)
def test_any_chat_gets_the_reward_of_a_failure(chat):
    assert 0 <= reward("mlp/7/0", chat).value <= 0.05


def test_bytes_are_graded_as_their_text():
    assert reward("mlp/7/0", TRACK.policies()["reference"](TRACK.find("mlp/7/0"), 0).encode())


def test_padding_earns_nothing():
    for task in TASKS:
        reply = TRACK.slip(task)[0]
        plan = json.loads(reply)["actions"]
        spare = {"type": "add_component", "componentType": "relu", "name": "spare"}
        detour = [*plan, spare, {"type": "delete_component", "name": "spare"}]
        for padded in ("Let me think. " * 500 + reply, json.dumps({"actions": detour})):
            assert reward(task.id, padded).value <= reward(task.id, reply).value


def test_breaking_mending_and_repeating_earn_nothing():
    spare = '{"actions": [{"type": "add_component", "componentType": "relu", "name": "spare"}]}'
    mend = '{"actions": [{"type": "delete_component", "name": "spare"}]}'
    env = Environment(max_turns=7)
    for task in TASKS[:12]:
        env.reset(task.id)
        steps = [env.step(reply) for reply in (NOOP, NOOP, spare, mend, spare, mend, right(task))]
        assert [step.gain for step in steps[1:-1]] == [0] * 5
        assert steps[-1].done and sum(step.gain for step in steps) == pytest.approx(1)


def test_an_episode_keeps_its_conversation_and_ends():
    env = Environment(max_turns=2, prompt="short")
    with pytest.raises(BenchError, match="reset"):
        env.step(NOOP)
    assert [message["role"] for message in env.reset("mlp/7/0")] == ["system", "user"]
    first = env.step(NOOP)
    assert not first.done and env.messages[-1] == {"role": "user", "content": first.feedback}
    assert pickle.loads(pickle.dumps(env)).step(NOOP) == env.step(NOOP)
    with pytest.raises(BenchError, match="reset"):
        env.step(NOOP)


def test_rewards_pickle_and_agree_across_threads():
    ids, replies = [t.id for t in TASKS] * 3, [TRACK.slip(t)[0] for t in TASKS] * 3
    copied = pickle.loads(pickle.dumps(reward))
    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(copied, ids, replies))
    assert pickle.loads(pickle.dumps(together)) == list(map(reward, ids, replies))


def test_a_wrong_address_is_the_callers_mistake():
    for address in ("mpl/7/0", None, ""):
        with pytest.raises(BenchError):
            reward(address, NOOP)
    with pytest.raises(BenchError, match="unknown track null"):
        reward("mlp/7/0", NOOP, None)


def test_trl_takes_a_missing_track_for_the_default():
    columns = {"completions": [right(TASKS[0])] * 2, "task_id": [TASKS[0].id] * 2}
    assert trl_reward(**columns, track=[None, "design"]) == [1, 1]
    with pytest.raises(BenchError, match="must be a column"):
        trl_reward(**columns, track=["design"])


def test_trl_completions_may_be_text_or_chats():
    task, logged = TASKS[0], {}
    parts = [{"type": "text", "text": right(task)}]
    completions = [
        right(task),
        [{"role": "assistant", "content": right(task)}],
        [{"role": "assistant", "content": parts}, {"role": "tool", "content": "x"}],
        [{"role": "assistant", "content": None}],
    ]
    columns = {"task_id": [task.id] * 4, "trainer_state": None, "log_metric": logged.__setitem__}
    assert trl_reward(prompts=[""] * 4, completions=completions, **columns) == [1, 1, 1, 0]
    assert logged == {"pass_rate": 0.75}
    with pytest.raises(BenchError, match="task_id column"):
        trl_reward(prompts=[""], completions=[""])


def test_verl_gets_the_same_keys_for_every_sample():
    (row,) = cli("dataset", "--generate=1", "--seed=7").lines()
    scores = [
        compute_score(row["data_source"], reply, row["reward_model"]["ground_truth"], {}, more=1)
        for reply in (right(TASKS[0]), NOOP, "")
    ]
    assert [score["acc"] for score in scores] == [1, 0, 0]
    assert {tuple(score) for score in scores} == {("score", "acc", "task_score")}


def test_no_trainer_is_imported():
    code = "import sys, neurarch_bench.rl; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=child_environment()).split()
    assert not {b"torch", b"trl", b"verl", b"inspect_ai", b"verifiers", b"ray"} & set(loaded)


def test_the_short_prompt_explains_all_that_a_reference_uses():
    short = load_track("design", "short")
    for task in generated(240, "elsewhere"):
        (system, user), (full, same) = short.messages(task), TRACK.messages(task)
        assert user == same and len(system.content) < 0.7 * len(full.content)
        used = {action["type"] for action in task.reference}
        used |= {node.type for node in TRACK.grade(task, right(task)).state.report.nodes}
        assert not [name for name in used if name not in system.content], task.id


def test_the_short_prompt_is_recorded_and_ranked_apart():
    for prompt in ("short", "full"):
        cli("--generate=5", f"--prompt={prompt}", f"--out={prompt}.json")
    assert load("short.json")["split"]["prompt"] == "short"
    assert cli("reproduce", "short.json").status == 0
    assert len(cli("leaderboard", "short.json", "full.json", "--format=json").json()["boards"]) == 2


def test_a_required_behaviour_that_does_nothing_earns_nothing():
    canvas = load(ROOT / "examples" / "refund_canvas.json")
    retry = {"id": "again", "units": 2, "behavior": {"mode": "retry", "attempts": 1}}
    detour = [{"from": "price", "to": "again"}, {"from": "again", "to": "ledger"}]
    with_retry = {
        "components": [*canvas["components"], retry],
        "connections": [*canvas["connections"][:-1], *detour],
    }
    plain, padded = (reward("refund-hook", reply, "systems") for reply in (canvas, with_retry))
    assert "missing-behavior" in set(plain.categories) - set(padded.categories)
    assert reward("refund-hook", {"components": []}, "systems").value < padded.value == plain.value
