"""Train a model to design networks, with TRL's GRPO and the verifier as the reward.

    pip install ".[train]"
    python examples/grpo.py --sft-steps=100

It measures the model on a held-out seed, warms it up on references if asked, runs GRPO, measures
it again and draws the reward curve. The defaults suit one 24 GB GPU; docs/training.md has flags
for a CPU.
"""

import argparse
import json
from pathlib import Path

import torch
from datasets import Dataset
from matplotlib.figure import Figure
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from neurarch_bench.rl import dataset, reward, trl_reward

GPU = torch.cuda.is_available()


def read_flags():
    parser = argparse.ArgumentParser(
        description=__doc__.partition("\n")[0],
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--model", default="Qwen/Qwen2.5-0.5B-Instruct", help="a hub name or a folder")
    add(
        "--families", default="insert-norms,repair-attention,trim-to-budget,mlp", help="to train on"
    )
    add("--eval-seed", default="held-out", help="never trained on")
    add("--eval-tasks", type=int, default=200, help="how many of its tasks")
    add("--eval-batch", type=int, default=32, help="tasks answered at once")
    add("--sft-steps", type=int, default=0, help="of the warm start")
    add("--sft-batch", type=int, default=8, help="references a step")
    add("--sft-lr", type=float, default=2e-5, help="its learning rate")
    add("--steps", type=int, default=300, help="of GRPO")
    add("--tasks-per-step", type=int, default=4, help="each is one group")
    add("--generations", type=int, default=8, help="replies to each task")
    add("--lr", type=float, default=2e-6, help="GRPO's learning rate")
    add("--max-tokens", type=int, default=1024, help="of a reply")
    add("--out", type=Path, default=Path("grpo-run"), help="a folder for the model and figures")
    return parser.parse_args()


def rows(args, count, seed, kind="prompts"):
    held_out = [args.eval_seed] * (seed != args.eval_seed)
    families = args.families.split(",")
    return list(
        dataset(count, seed, kind=kind, families=families, exclude_seeds=held_out, prompt="short")
    )


@torch.no_grad()
def evaluate(args, model, tokenizer, stage):
    """Greedy replies on the held-out seed, saved in the form that `neurarch-bench grade` reads."""
    tasks, replies = rows(args, args.eval_tasks, args.eval_seed), []
    model.eval()
    for start in range(0, len(tasks), args.eval_batch):
        chats = [task["prompt"] for task in tasks[start : start + args.eval_batch]]
        texts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
        batch = tokenizer(
            texts, padding=True, padding_side="left", add_special_tokens=False, return_tensors="pt"
        ).to(model.device)
        ids = model.generate(
            **batch, max_new_tokens=args.max_tokens, do_sample=False, use_cache=True
        )
        replies += tokenizer.batch_decode(
            ids[:, batch["input_ids"].shape[1] :], skip_special_tokens=True
        )
    lines = [{"taskId": task["task_id"], "reply": text} for task, text in zip(tasks, replies)]
    (args.out / f"{stage}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    rewards = [reward(line["taskId"], line["reply"]) for line in lines]
    passed, mean = sum(r.passed for r in rewards), sum(r.value for r in rewards) / len(rewards)
    print(f"{stage}: passed {passed}/{len(rewards)}, mean reward {mean:.3f}", flush=True)
    return {"passed": passed, "total": len(rewards), "meanReward": round(mean, 4)}


def shared_config(args):
    return {
        "output_dir": str(args.out),
        "per_device_train_batch_size": 1,
        "use_cpu": not GPU,
        "bf16": GPU and torch.cuda.is_bf16_supported(),
        "gradient_checkpointing": GPU,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
    }


def warm_start(args, model, tokenizer):
    chats = [row["messages"] for row in rows(args, args.sft_steps * args.sft_batch, "sft", "sft")]
    # Split so, only the reply is trained on.
    data = Dataset.from_list([{"prompt": chat[:-1], "completion": chat[-1:]} for chat in chats])
    config = SFTConfig(
        max_steps=args.sft_steps,
        gradient_accumulation_steps=args.sft_batch,
        learning_rate=args.sft_lr,
        max_length=None,
        **shared_config(args),
    )
    SFTTrainer(model, config, train_dataset=data, processing_class=tokenizer).train()


def grpo(args, model, tokenizer):
    config = GRPOConfig(
        max_steps=args.steps,
        num_generations=args.generations,
        gradient_accumulation_steps=args.generations * args.tasks_per_step,
        learning_rate=args.lr,
        max_completion_length=args.max_tokens,
        **shared_config(args),
    )
    data = Dataset.from_list(rows(args, args.steps * args.tasks_per_step, "grpo"))
    trainer = GRPOTrainer(model, trl_reward, config, data, processing_class=tokenizer)
    trainer.train()
    steps = (entry for entry in trainer.state.log_history if "reward" in entry)
    return [{key: entry[key] for key in ("step", "reward", "pass_rate")} for entry in steps]


def draw(curve, path):
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    for key, label in (("reward", "mean reward"), ("pass_rate", "pass rate")):
        axes.plot([p["step"] for p in curve], [p[key] for p in curve], marker=".", label=label)
    axes.set(xlabel="GRPO step", ylim=(-0.02, 1.02), title="On the training tasks of each step")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    figure.savefig(path, dpi=130)


def main():
    args = read_flags()
    args.out.mkdir(parents=True, exist_ok=True)
    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    model.to("cuda" if GPU else "cpu")

    summary = {"before": evaluate(args, model, tokenizer, "before")}
    if args.sft_steps:
        warm_start(args, model, tokenizer)
        summary["warm"] = evaluate(args, model, tokenizer, "warm")
    summary["curve"] = grpo(args, model, tokenizer)
    summary["after"] = evaluate(args, model, tokenizer, "after")

    model.save_pretrained(args.out / "model")
    tokenizer.save_pretrained(args.out / "model")
    draw(summary["curve"], args.out / "reward.png")
    (args.out / "summary.json").write_text(json.dumps(summary, indent=1))
    print(f"wrote {args.out}")


if __name__ == "__main__":
    main()
