"""Each adapter, in the real library."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.api_server import Said
from support.helpers import (
    COMMAND,
    ROOT,
    TRACK,
    child_environment,
    cli,
    generated,
    load,
    save_lines,
)

from neurarch_bench.rl import Curriculum, Environment, reward

TASKS = list(generated(3, families=("mlp",)))
RIGHT = [TRACK.policies()["reference"](task, 0) for task in TASKS]
NOOP = '{"actions": []}'
PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"


def run(*command, **environment):
    done = subprocess.run(
        command, env=child_environment(**environment), capture_output=True, text=True, timeout=500
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]
    return done.stdout


@pytest.mark.parametrize("kind", ["prompts", "sft", "repair", "preference"])
def test_datasets_opens_each_kind(kind):
    from datasets import load_dataset

    rows = cli("dataset", f"--kind={kind}", "--generate=24").lines()
    cli("dataset", f"--kind={kind}", "--generate=24", "--out=d.jsonl")
    assert load_dataset("json", data_files="d.jsonl", cache_dir="cache")["train"].to_list() == rows


def save_tiny_model(folder):
    """Of its few words, one is a whole plan, so that chance gives GRPO something to learn."""
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, set_seed

    words = ["<end>", "what", "no", "perhaps", NOOP.replace(" ", "")]
    core = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "what"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<end>")
    tokenizer.chat_template = "{% for m in messages %}{{ m.content[:40] }} {% endfor %}"
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    set_seed(0)
    config = LlamaConfig(vocab_size=5, num_hidden_layers=1, eos_token_id=0, **sizes)
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def test_the_grpo_example_learns_from_our_reward():
    save_tiny_model("tiny")
    flags = "--model=tiny --eval-tasks=4 --sft-steps=1 --sft-batch=1 --steps=12 --lr=0.03"
    more = "--tasks-per-step=2 --generations=8 --max-tokens=1 --out=run"
    run(sys.executable, ROOT / "examples" / "grpo.py", *flags.split(), *more.split())
    summary = load("run/summary.json")
    curve = [point["reward"] for point in summary["curve"]]
    assert len(curve) == 12 and curve[0] < 0.03 < curve[-1]
    assert summary["after"]["meanReward"] == 0.05
    assert Path("run/reward.png").stat().st_size and cli("grade", "run/after.jsonl").status == 0


def test_the_teaching_script_runs_every_arm():
    flags = "--warm-steps=2 --steps=1 --eval-tasks=4 --work=models --out=."
    printed = run(sys.executable, ROOT / "benchmarks" / "teaching" / "run.py", *flags.split())
    assert printed.count(" of 4 ") == 6 and Path("teaching.svg").exists()


def test_trl_draws_from_a_curriculum_that_its_rewards_move():
    from datasets import IterableDataset
    from trl import GRPOConfig, GRPOTrainer

    class Lenient(Curriculum):
        def record(self, task_id, passed):
            super().record(task_id, True)

    save_tiny_model("tiny")
    curriculum = Lenient("train", families="mlp", prompt="short", window=4)
    options = {"use_cpu": True, "bf16": False, "report_to": "none", "save_strategy": "no"}
    sizes = {"per_device_train_batch_size": 4, "num_generations": 4, "max_completion_length": 1}
    config = GRPOConfig("run", max_steps=24, shuffle_dataset=False, **sizes, **options)
    rows = IterableDataset.from_generator(lambda: curriculum)
    GRPOTrainer("tiny", curriculum.trl_reward, config, rows).train()
    assert curriculum.levels == {"mlp": 5}


def test_inspect_evaluates_the_task_with_feedback():
    import inspect_ai
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    replies = [RIGHT[0], *TRACK.slip(TASKS[1]), "no", NOOP]
    outputs = [ModelOutput.from_content("mockllm/model", reply) for reply in replies]
    for output in outputs:
        output.usage = ModelUsage()  # or the mock fetches a tokenizer to count with
    (log,) = inspect_ai.eval(
        "neurarch_bench/benchmark",
        task_args={"count": 3, "seed": 7, "families": "mlp", "turns": 2},
        model=get_model("mockllm/model", custom_outputs=outputs),
        max_samples=1,
        display="none",
    )
    assert log.status == "success", log.error
    verdicts = {sample.id: sample.scores["verifier"].value for sample in log.samples}
    assert verdicts == dict(zip((task.id for task in TASKS), "CCI"))
    assert log.results.scores[0].metrics["accuracy"].value == pytest.approx(2 / 3)


@pytest.fixture(scope="module")
def vf_eval(tmp_path_factory):
    """In an environment of its own, since verifiers pins other versions of mcp and openai."""
    folder, uv = tmp_path_factory.mktemp("verifiers"), [sys.executable, "-m", "uv"]
    run(*uv, "venv", "--python", sys.executable, folder)
    packages = ["verifiers>=0.4,<0.5", ROOT, "--refresh-package", "neurarch-bench"]
    run(*uv, "pip", "install", "--python", folder, *packages)
    return folder / "bin" / "vf-eval"


def roll_out(vf_eval, server, *settings):
    tasks = "--env.taskset.count 3 --env.taskset.seed 7 --env.taskset.families mlp"
    model = f"--model small --client.base-url {server.base_url('local')}"
    offline = "--no-push --no-rich --client.api-key-var OPENAI_API_KEY --run.dir run"
    words = " ".join(["neurarch-bench-verifiers", tasks, model, offline, *settings]).split()
    # Without a key it can start no remote sandbox, and with uv on the path it fetches none.
    run(vf_eval, *words, PYTHONPATH="", PRIME_API_KEY="", PATH=PATH)
    episodes = map(json.loads, Path("outputs/run/traces.jsonl").read_text().splitlines())
    traces = [trace for episode in episodes for trace in episode["traces"]]
    return {t["task"]["data"]["id"]: t["rewards"]["verdict"]["score"] for t in traces}


def position_of(request):
    return [TRACK.messages(task)[1].content for task in TASKS].index(request.user_texts[0])


def test_verifiers_rolls_out_a_plain_chat(vf_eval, server):
    replies = [RIGHT[0], NOOP, "no"]
    server.answer = lambda request: Said(replies[position_of(request)])
    assert roll_out(vf_eval, server) == dict(zip((task.id for task in TASKS), (1, 0.05, 0)))
    for request in server.requests:
        prompt = [message._asdict() for message in TRACK.messages(TASKS[position_of(request)])]
        assert request.turns == prompt and not request.body.get("tools")
    assert len(server.requests) == 3


def test_verifiers_rolls_out_turns_with_feedback_and_the_tool(vf_eval, server):
    def answer(request):
        broken, mend = TRACK.slip(TASKS[position_of(request)])
        if len(request.user_texts) == 1:
            return Said(broken)
        return Said(mend) if len(request.tool_answers) == 2 else Said("", calls=(json.loads(mend),))

    server.answer = answer
    settings = [f"--env.taskset.task.{s}" for s in ("turns 3", "tools 1", "feedback symptom")]
    assert roll_out(vf_eval, server, *settings) == {task.id: 1 for task in TASKS}
    finals = [request for request in server.requests if len(request.tool_answers) == 2]
    assert len(finals) == 3
    for request in finals:
        task = TASKS[position_of(request)]
        episode = Environment(feedback="symptom")
        episode.reset(task.id)
        assert request.user_texts[1] == episode.step(TRACK.slip(task)[0]).feedback
        first, second = (str(text) for _, text in request.tool_answers)
        assert "This plan passes." in first and "No calls are left" in second


def test_verl_takes_the_recipe_with_nothing_cut():
    """Its trainer needs a GPU, so a stand-in takes the recipe's arguments to verl's own loaders."""
    packages = ["verl==0.9.1", "tensordict<=0.10", "pyvers", "hydra-core", "omegaconf<2.4"]
    packages += [
        "antlr4-python3-runtime==4.9.3",
        "codetiming",
        "torchdata",
        "cloudpickle",
        "orjson",
    ]
    install = [sys.executable, "-m", "uv", "pip", "install", "--no-deps", "--target=packages"]
    run(*install, *packages, "importlib-metadata", "zipp", "cachetools")
    recipe = (ROOT / "examples" / "verl_grpo.sh").read_text()
    stand_in = f"python {ROOT / 'tests' / 'support' / 'verl_loaders.py'}"
    script = recipe.replace("python -m verl.trainer.main_ppo", stand_in).replace("=3000", "=600")
    out = run("sh", "-c", script, PYTHONPATH=f"{ROOT}:packages", PATH=PATH)
    seen = json.loads(out.splitlines()[-1])
    assert seen["rows"] == [len(Path(f).read_text().splitlines()) for f in seen["files"]]
    assert (
        seen["longestPrompt"] <= seen["promptLimit"] and seen["longestReply"] <= seen["replyLimit"]
    )
    assert seen["longestPrompt"] > 512 < seen["longestReply"]  # verl's own limits
    assert seen["rewards"] == {"reference": [1], "noop": [0.05]}


def test_ray_workers_give_the_grades_of_one_process():
    lines = [
        {"taskId": task.id, "reply": reply}
        for task in generated(200)
        for reply in (TRACK.policies()["reference"](task, 0), NOOP, *(TRACK.slip(task) or ()))
    ]
    save_lines("replies.jsonl", lines)
    # Without a cluster file Ray asks the cloud's metadata address where it is, even with usage
    # reports off. The dead proxy keeps any other request on this machine.
    Path("ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    local = {
        "HOME": str(Path.cwd()),
        "RAY_ADDRESS": "local",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: listen on loopback
        **dict.fromkeys(("http_proxy", "https_proxy"), "http://127.0.0.1:1"),
        "no_proxy": "127.0.0.1,localhost",
    }
    out = run(sys.executable, ROOT / "examples" / "ray_grading.py", "replies.jsonl", **local)
    got = [json.loads(line) for line in out.splitlines() if line.startswith("{")]
    expected = [reward(line["taskId"], line["reply"])[:2] for line in lines]
    assert [(line["reward"], line["pass"]) for line in got] == expected


def test_the_official_mcp_client_lists_and_calls_each_tool():
    from mcp import Client, StdioServerParameters

    calls = {
        "audit_architecture": {"graph": load(ROOT / "examples" / "llama-3-8b.json")},
        "grade_task": {"taskId": TASKS[0].id, "actions": TASKS[0].reference},
        "generate_tasks": {"count": 2, "seed": 7},
    }

    async def session():
        arguments = [*COMMAND[1:], "mcp"]
        server = StdioServerParameters(command=COMMAND[0], args=arguments, env=child_environment())
        async with Client(server) as client:
            assert client.protocol_version == "2026-07-28"
            names = [tool.name for tool in (await client.list_tools()).tools]
            return [await client.call_tool(name, calls[name]) for name in names]

    audit, grade, tasks = (result.structured_content for result in asyncio.run(session()))
    assert audit["params"] == 8_030_261_248 and grade["pass"] and len(tasks["tasks"]) == 2
