"""Each adapter, in the real library."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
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

from neurarch_bench.rl import reward

TASKS = list(generated(3, families=("mlp",)))
RIGHT = [TRACK.policies()["reference"](task, 0) for task in TASKS]
NOOP = '{"actions": []}'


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


SCORE_IN_VERIFIERS = """
import asyncio, json, sys
import verifiers.v1 as vf
from verifiers.v1.trace import AgentInfo, TraceTask
from verifiers.v1.utils.loaders import load_taskset, taskset_config_type

name = "neurarch-bench-verifiers"
config = taskset_config_type(name)(id=name, count=3, seed=7, families=["mlp"])
for task, reply in zip(load_taskset(config), json.loads(sys.argv[1]), strict=True):
    seen = TraceTask(type=type(task).__name__, data=task.data)
    trace = vf.Trace(task=seen, agent=AgentInfo(config=vf.AgentConfig()), root_reply=reply)
    asyncio.run(task.score(trace))
    print(json.dumps([task.data.id, task.data.prompt, trace.reward, trace.metrics["passed"]]))
"""


def test_verifiers_loads_and_scores_the_taskset():
    """In an environment of its own, since it pins other versions of mcp and openai."""
    uv = [sys.executable, "-m", "uv", "run", "--no-project", "--isolated", "--python", "3.11"]
    packages = ["--with", "verifiers>=0.4,<0.5", "--with", str(ROOT), "--refresh-package"]
    replies = [RIGHT[0], NOOP, "no"]
    script = ["python", "-c", SCORE_IN_VERIFIERS, json.dumps(replies)]
    out = run(*uv, *packages, "neurarch-bench", *script, PYTHONPATH="")
    assert [json.loads(line) for line in out.splitlines()] == [
        [task.id, TRACK.messages(task)[1].content, *reward(task.id, reply)[:2]]
        for task, reply in zip(TASKS, replies)
    ]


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
